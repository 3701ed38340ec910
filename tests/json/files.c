/* Mounted directories, and atomic saving. */
#include <glob.h>

#include "folder.h"
#include "types.h"

static wisp_thread *t;

static wisp_soft soft_to(const char *path)
{
    wisp_soft soft = {0};
    CHECK_EQ(wisp_soft_from_path(t, path, &soft), 0);
    return soft;
}

static int error_of(const char *path)
{
    return wisp_soft_load(t, soft_to(path), NULL) ? 0 : errno;
}

static void a_file_loads_with_its_parts_and_dependencies(void)
{
    write_file("root/a.json",
               "{\"$depends\": [\"m/b\"], \"next\": {\"$id\": \"tail\", \"id\": 2}}");
    write_file("root/b.json", "{\"id\": 3, \"$depends\": [\"m/a\"]}");
    Node *a = WISP_SOFT_LOAD(t, Node, soft_to("m/a"));
    REQUIRE(a);
    CHECK(WISP_PATH_FIND(t, Node, "m/a#tail") == a->next && WISP_PATH_FIND(t, Node, "m/b"));
    WISP_KEEP(a);
}

static void a_faulty_file_publishes_nothing(void)
{
    write_file("root/c.json", "{\"id\": 1}");
    Node *old = WISP_SOFT_LOAD(t, Node, soft_to("m/c"));
    write_file("root/c.json", "{\"next\": {\"$id\": \"part\"}, \"id\": true}");
    CHECK(!wisp_soft_reload(t, soft_to("m/c")) && strstr(wisp_last_error(), "root/c.json: id: "));
    CHECK(old && WISP_PATH_FIND(t, Node, "m/c") == old && !wisp_path_find(t, "m/c#part", NULL));
    CHECK_EQ(error_of("m/missing"), ENOENT);
}

static void no_path_leaves_the_directory(void)
{
    write_file("secret.json", "{}");
    REQUIRE(symlink("../secret.json", scratch("root/link.json")) == 0);
    REQUIRE(symlink("..", scratch("root/up")) == 0);
    REQUIRE(symlink(scratch_folder, scratch("root/absolute")) == 0);
    CHECK_EQ(error_of("m/link"), EACCES);
    CHECK_EQ(error_of("m/up/secret"), EACCES);
    CHECK_EQ(error_of("m/absolute/secret"), EACCES);
    CHECK_EQ(wisp_soft_from_path(t, "m/../secret", &(wisp_soft){0}), EINVAL);
}

static void only_regular_files_within_the_limit_are_read(void)
{
    REQUIRE(mkfifo(scratch("root/fifo.json"), 0600) == 0);
    REQUIRE(mkdir(scratch("root/folder.json"), 0700) == 0);
    write_file("root/huge.json", "{}");
    REQUIRE(truncate(scratch("root/huge.json"), WISP_JSON_DEFAULT_MAX_BYTES + 1) == 0);
    CHECK_EQ(error_of("m/fifo"), EINVAL);
    CHECK_EQ(error_of("m/folder"), EISDIR);
    CHECK_EQ(error_of("m/huge"), EFBIG);
    CHECK_EQ(wisp_json_save(t, WISP_NEW(t, Node), scratch("root/fifo.json"), NULL), EINVAL);
    CHECK_EQ(wisp_json_mount(t, "n", scratch("root/huge.json"), NULL), ENOTDIR);
    CHECK_EQ(wisp_json_mount(t, "m", scratch("root"), NULL), EEXIST);
}

static int id_in(const char *name)
{
    wisp_json_options options = options_for(WISP_TYPEOF(Node));
    Node *node = wisp_json_load(t, scratch(name), &options);
    return node ? node->id : -1;
}

static void a_save_keeps_links_and_rights(void)
{
    Node *node = WISP_NEW(t, Node);
    CHECK_EQ(wisp_json_save(t, node, scratch("saved.json"), NULL), 0);
    REQUIRE(chmod(scratch("saved.json"), 0640) == 0 &&
            symlink("saved.json", scratch("alias")) == 0);
    node->id = 9;
    CHECK_EQ(wisp_json_save(t, node, scratch("alias"), NULL), 0);
    CHECK_EQ(id_in("saved.json"), 9);
    struct stat status;
    CHECK(stat(scratch("saved.json"), &status) == 0 && (status.st_mode & 0777) == 0640);
    CHECK_EQ(wisp_json_save(t, node, scratch("nowhere/x.json"), NULL), ENOENT);
    REQUIRE(symlink("gone.json", scratch("dangling")) == 0);
    CHECK_EQ(wisp_json_save(t, node, scratch("dangling"), NULL), ENOENT);
}

static void a_save_that_fails_midway_leaves_the_old_file(void)
{
    write_file("kept.json", "{\"id\": 5}");
    struct rlimit usual;
    REQUIRE(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){20, usual.rlim_max}) == 0);
    int error = wisp_json_save(t, WISP_NEW(t, Node), scratch("kept.json"), NULL);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &usual) == 0);
    CHECK_EQ(error, EFBIG);
    CHECK_EQ(id_in("kept.json"), 5);
    glob_t left;
    CHECK_EQ(glob(scratch(".wisp*"), 0, NULL, &left), GLOB_NOMATCH);
    globfree(&left);
}

static void a_save_past_the_limit_names_the_option_and_leaves_the_old_file(void)
{
    write_file("kept.json", "{\"id\": 6}");
    wisp_json_options options = WISP_JSON_OPTIONS_INIT;
    options.max_bytes = 100;
    void *too_large[] = {WISP_NEW(t, All), WISP_NEW_FLEX(t, Row, 100)};
    for (size_t i = 0; i < COUNT_OF(too_large); i++) {
        CHECK_EQ(wisp_json_save(t, too_large[i], scratch("kept.json"), &options), EFBIG);
        CHECK(strstr(wisp_last_error(), "max_bytes in wisp_json_options raises that"));
        CHECK_EQ(id_in("kept.json"), 6);
    }
}

int main(void)
{
    make_scratch_folder();
    REQUIRE(mkdir(scratch("root"), 0700) == 0);
    t = open_heap(NULL);
    wisp_json_options options = options_for(WISP_TYPEOF(Node));
    REQUIRE(wisp_json_mount(t, "m", scratch("root"), &options) == 0);
    wisp_enter(t);
    TAP_RUN(a_file_loads_with_its_parts_and_dependencies);
    TAP_RUN(a_faulty_file_publishes_nothing);
    TAP_RUN(no_path_leaves_the_directory);
    TAP_RUN(only_regular_files_within_the_limit_are_read);
    TAP_RUN(a_save_keeps_links_and_rights);
    TAP_RUN(a_save_that_fails_midway_leaves_the_old_file);
    TAP_RUN(a_save_past_the_limit_names_the_option_and_leaves_the_old_file);
    wisp_leave(t);
    close_heap(t);
    return tap_done();
}
