/* A JSON save lets nobody in who was kept out, and keeps nobody out whom it can let in. */
#include <grp.h>
#include <linux/posix_acl.h>
#include <sys/xattr.h>

#include "../json/folder.h"
#include "../json/types.h"

#define ACCESS_ACL "system.posix_acl_access"
#define NO_ID UINT32_MAX

enum {
    SAVER = 61001,
    FRIEND = 61002,
    OTHER_GROUP = 61003
};

typedef struct Acl {
    uint32_t version;
    struct {
        uint16_t tag, rights;
        uint32_t id;
    } entries[5];
} Acl;

static Acl acl_of(uint16_t friend_rights, uint16_t group_rights, uint16_t other_rights)
{
    return (Acl){2,
                 {{ACL_USER_OBJ, 6, NO_ID},
                  {ACL_USER, friend_rights, FRIEND},
                  {ACL_GROUP_OBJ, group_rights, NO_ID},
                  {ACL_MASK, 6, NO_ID},
                  {ACL_OTHER, other_rights, NO_ID}}};
}

/* Skips the case if the attribute cannot be set here. */
static bool give(const char *name, const char *attribute, const void *value, size_t size)
{
    if (setxattr(scratch(name), attribute, value, size, 0) == 0)
        return true;
    tap_skip("this user or file system cannot have the attribute");
    return false;
}

static bool has(const char *name, const char *attribute, const void *value, size_t size)
{
    char found[256];
    return getxattr(scratch(name), attribute, found, sizeof found) == (ssize_t)size &&
           memcmp(found, value, size) == 0;
}

static bool lacks(const char *name, const char *attribute)
{
    return getxattr(scratch(name), attribute, NULL, 0) < 0;
}

static struct stat status_of(const char *name)
{
    struct stat status;
    REQUIRE(stat(scratch(name), &status) == 0);
    return status;
}

static void make_file(const char *name, mode_t mode)
{
    write_file(name, "{}");
    REQUIRE(chmod(scratch(name), mode) == 0);
}

static int save(const char *name)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    int error = wisp_json_save(t, WISP_NEW(t, Node), scratch(name), NULL);
    wisp_leave(t);
    close_heap(t);
    return error;
}

static int save_unprivileged(const char *name)
{
    REQUIRE(setgroups(0, NULL) == 0 && setegid(SAVER) == 0 && seteuid(SAVER) == 0);
    int error = save(name);
    REQUIRE(seteuid(0) == 0 && setegid(0) == 0);
    return error;
}

/* Skips the case if the file cannot be given away. */
static bool give_away(const char *name, uid_t owner)
{
    if (geteuid() == 0 && chown(scratch(name), owner, OTHER_GROUP) == 0)
        return true;
    tap_skip("it needs root");
    return false;
}

static void the_acl_stays(void)
{
    Acl acl = acl_of(6, 0, 0);
    make_file("acl", 0600);
    REQUIRE(symlink("acl", scratch("link")) == 0);
    if (!give("acl", ACCESS_ACL, &acl, sizeof acl))
        return;
    CHECK_EQ(save("link"), 0);
    CHECK(has("acl", ACCESS_ACL, &acl, sizeof acl));
    CHECK_EQ(status_of("acl").st_mode & 0777, 0660);
}

static void the_folders_default_acl_reaches_only_new_files(void)
{
    Acl inherited = acl_of(6, 4, 0);
    Acl own = acl_of(0, 6, 4);
    REQUIRE(mkdir(scratch("folder"), 0700) == 0);
    make_file("folder/plain", 0640);
    make_file("folder/own", 0600);
    if (!give("folder", "system.posix_acl_default", &inherited, sizeof inherited) ||
        !give("folder/own", ACCESS_ACL, &own, sizeof own))
        return;
    CHECK(save("folder/plain") == 0 && lacks("folder/plain", ACCESS_ACL));
    CHECK_EQ(status_of("folder/plain").st_mode & 0777, 0640);
    CHECK(save("folder/own") == 0 && has("folder/own", ACCESS_ACL, &own, sizeof own));
    CHECK(save("folder/new") == 0 && has("folder/new", ACCESS_ACL, &inherited, sizeof inherited));
}

static void user_attributes_stay(void)
{
    make_file("noted", 0600);
    if (give("noted", "user.origin", "here", 4) && give("noted", "user.empty", "", 0))
        CHECK(save("noted") == 0 && has("noted", "user.origin", "here", 4) &&
              has("noted", "user.empty", "", 0));
}

static void a_label_stays_or_the_save_fails(void)
{
    make_file("labelled", 0666);
    if (!give_away("labelled", SAVER) || !give("labelled", "security.SMACK64", "secret", 6) ||
        !give("labelled", "security.of_the_content", "hash", 4))
        return;
    CHECK_EQ(save_unprivileged("labelled"), EPERM);
    CHECK(strstr(wisp_last_error(), "security.SMACK64"));
    CHECK_EQ(status_of("labelled").st_size, 2);
    CHECK(save("labelled") == 0 && has("labelled", "security.SMACK64", "secret", 6));
    CHECK(lacks("labelled", "security.of_the_content"));
}

static void root_keeps_the_owners(void)
{
    make_file("owned", 0640);
    if (!give_away("owned", FRIEND))
        return;
    CHECK_EQ(save("owned"), 0);
    struct stat status = status_of("owned");
    CHECK(status.st_uid == FRIEND && status.st_gid == OTHER_GROUP);
    CHECK_EQ(status.st_mode & 0777, 0640);
}

static void a_group_that_cannot_be_kept_gains_nothing(void)
{
    static const mode_t before_and_after[][2] = {{0660, 0600}, {0664, 0604}, {0606, 0600}};
    for (size_t i = 0; i < COUNT_OF(before_and_after); i++) {
        make_file("regrouped", before_and_after[i][0]);
        if (!give_away("regrouped", SAVER))
            return;
        CHECK_EQ(save_unprivileged("regrouped"), 0);
        CHECK_EQ(status_of("regrouped").st_mode & 0777, before_and_after[i][1]);
    }
    Acl before = acl_of(6, 4, 6);
    Acl after = acl_of(6, 0, 4);
    if (give_away("regrouped", SAVER) && give("regrouped", ACCESS_ACL, &before, sizeof before))
        CHECK(save_unprivileged("regrouped") == 0 &&
              has("regrouped", ACCESS_ACL, &after, sizeof after));
}

int main(void)
{
    make_scratch_folder();
    if (geteuid() == 0)
        (void)!chown(scratch_folder, SAVER, SAVER);
    TAP_RUN(the_acl_stays);
    TAP_RUN(the_folders_default_acl_reaches_only_new_files);
    TAP_RUN(user_attributes_stay);
    TAP_RUN(a_label_stays_or_the_save_fails);
    TAP_RUN(root_keeps_the_owners);
    TAP_RUN(a_group_that_cannot_be_kept_gains_nothing);
    return tap_done();
}
