/* Any text is a path or is refused, a path survives a save, and none loads a file from outside. */
#include "folder.h"
#include "fuzz.h"
#include "types.h"

const char fuzz_corpus[] = "path";
size_t fuzz_accepted;

static wisp_thread *set_up(void)
{
    make_scratch_folder();
    INSIST(mkdir(scratch("root"), 0700) == 0 && mkdir(scratch("root/inner"), 0700) == 0);
    INSIST(symlink("..", scratch("root/out")) == 0);
    write_file("secret.json", "{\"id\": 666}");
    write_file("root/café.json", "{\"id\": 1}");
    write_file("root/inner/a.json", "{\"id\": 1, \"next\": {\"$id\": \"part\", \"id\": 1}}");
    wisp_thread *t = open_heap(NULL);
    wisp_json_options options = options_for(WISP_TYPEOF(Node));
    INSIST(wisp_json_mount(t, "m", scratch("root"), &options) == 0);
    INSIST(wisp_json_mount(t, "", scratch("root/inner"), &options) == 0);
    return t;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static wisp_thread *t;
    if (!t)
        t = set_up();
    wisp_enter(t);
    const char *path = wisp_string_data(wisp_string_new(t, data, size));
    All *all = WISP_NEW(t, All);
    int error = wisp_soft_from_path(t, path, &all->soft);
    INSIST(!*path || error == wisp_path_check(path));
    if (all->soft.entry) {
        All *copy = saved_and_loaded(t, all);
        INSIST(copy && strcmp(wisp_soft_path(copy->soft), path) == 0);
        Node *node = WISP_SOFT_LOAD(t, Node, copy->soft);
        INSIST(!node || node->id == 1);
        fuzz_accepted += node != NULL;
    }
    wisp_leave(t);
    return 0;
}
