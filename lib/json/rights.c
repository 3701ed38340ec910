/* A call that would change nothing is left out: sandboxes often forbid fchown, and a security
 * module may refuse even the label that a file has. */
#include "json/rights.h"

#include <endian.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/error_text.h"
#include "json/file.h"

#define POSIX_ACL "system.posix_acl_access"
#define NFS4_ACL "system.nfs4_acl"

struct copy {
    struct wisp__json_job *job;
    const char *path;
    int fd;
    bool same_group;
    char names[XATTR_LIST_MAX];
    char value[XATTR_SIZE_MAX];
    char present[XATTR_SIZE_MAX];
};

static bool means_none(int error)
{
    return error == ENODATA || error == ENOTSUP || error == ENOSYS || error == ENOENT;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool cannot_keep(const struct copy *copy, const char *name)
{
    int error = errno;
    return wisp__json_fail(copy->job, NULL, error, "cannot keep its attribute %s: %s", name,
                           wisp__error_text(error));
}

/* Only root may give a file away. Whether the group is the old one. */
static bool copy_owners(int fd, const struct stat *old, const struct stat *now)
{
    if (now->st_uid != old->st_uid && fchown(fd, old->st_uid, old->st_gid) == 0)
        return true;
    return now->st_gid == old->st_gid || fchown(fd, (uid_t)-1, old->st_gid) == 0;
}

static bool copy_attribute(struct copy *copy, const char *name)
{
    ssize_t size = getxattr(copy->path, name, copy->value, sizeof copy->value);
    if (size < 0)
        return means_none(errno);
    return (fgetxattr(copy->fd, name, copy->present, sizeof copy->present) == size &&
            memcmp(copy->present, copy->value, (size_t)size) == 0) ||
           fsetxattr(copy->fd, name, copy->value, (size_t)size, 0) == 0;
}

/* The rest of "security." vouches for the old content, or grants a program privileges. */
static bool is_label(const char *name)
{
    return strcmp(name, "security.selinux") == 0 || strcmp(name, "security.SMACK64") == 0;
}

static bool copy_labels_and_notes(struct copy *copy)
{
    ssize_t size = listxattr(copy->path, copy->names, sizeof copy->names);
    if (size < 0)
        return means_none(errno) || wisp__json_system_fault(copy->job, "list its attributes");
    for (const char *name = copy->names; name < copy->names + size; name += strlen(name) + 1) {
        if (starts_with(name, "user."))
            (void)copy_attribute(copy, name); /* it guards nothing, and may be unreadable */
        else if (is_label(name) && !copy_attribute(copy, name))
            return cannot_keep(copy, name);
    }
    return true;
}

/* With another group, that group gets no rights. The old one's members now count among the others,
 * who therefore get no more than it had. */
static mode_t mode_for_another_group(mode_t mode)
{
    return (mode & S_IRWXU) | (mode & (mode >> 3) & S_IRWXO);
}

/* The same for an ACL, whose entries are sorted: the group, then the mask, then the others. */
static void fit_acl_to_another_group(char *acl, size_t size)
{
    struct posix_acl_xattr_entry entry;
    uint16_t group_had = UINT16_MAX;
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + sizeof entry <= size;
         at += sizeof entry) {
        memcpy(&entry, acl + at, sizeof entry);
        unsigned tag = le16toh(entry.e_tag);
        if (tag == ACL_GROUP_OBJ || tag == ACL_MASK)
            group_had &= entry.e_perm;
        if (tag == ACL_GROUP_OBJ)
            entry.e_perm = 0;
        if (tag == ACL_OTHER)
            entry.e_perm &= group_had;
        memcpy(acl + at, &entry, sizeof entry);
    }
}

static bool copy_permissions(struct copy *copy, mode_t mode)
{
    ssize_t size = getxattr(copy->path, POSIX_ACL, copy->value, sizeof copy->value);
    if (size > 0) {
        if (!copy->same_group)
            fit_acl_to_another_group(copy->value, (size_t)size);
        /* This sets the mode too. */
        return fsetxattr(copy->fd, POSIX_ACL, copy->value, (size_t)size, 0) == 0 ||
               cannot_keep(copy, POSIX_ACL);
    }
    if (size < 0 && !means_none(errno))
        return cannot_keep(copy, POSIX_ACL);
    /* The folder's default ACL may have given it entries, which the mode would bring to life. */
    if (fgetxattr(copy->fd, POSIX_ACL, NULL, 0) > 0 && fremovexattr(copy->fd, POSIX_ACL) != 0)
        return wisp__json_system_fault(copy->job, "remove the ACL that its folder gives");
    if (fchmod(copy->fd, copy->same_group ? mode & 0777 : mode_for_another_group(mode)) != 0)
        return wisp__json_system_fault(copy->job, "keep its mode");
    /* After the mode, which would rewrite it. Its entry for the group suits no other group. */
    return !copy->same_group || copy_attribute(copy, NFS4_ACL) || cannot_keep(copy, NFS4_ACL);
}

bool wisp__json_copy_rights(struct wisp__json_job *job, int fd, const char *path,
                            const struct stat *old)
{
    struct stat now;
    if (fstat(fd, &now) != 0)
        return wisp__json_system_fault(job, "write");
    struct copy *copy = wisp__json_alloc(sizeof *copy);
    if (!copy)
        return wisp__json_no_memory(job);
    copy->job = job;
    copy->path = path;
    copy->fd = fd;
    copy->same_group = copy_owners(fd, old, &now);
    bool copied = copy_labels_and_notes(copy) && copy_permissions(copy, old->st_mode);
    wisp__json_free(copy);
    return copied;
}
