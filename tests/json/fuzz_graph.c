/* Any bytes give a graph or a named error, and a graph that loads can be saved and loaded again. */
#include <errno.h>

#include "fuzz.h"
#include "types.h"

const char fuzz_corpus[] = "graph";
size_t fuzz_accepted;

static void ignore(const char *line, void *arg)
{
    (void)line, (void)arg;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static wisp_thread *t;
    if (!t) {
        t = wisp_attach(wisp_heap_create(NULL), "fuzz");
        INSIST(t && wisp_type_register(WISP_TYPEOF(Special)) == 0);
    }
    wisp_json_options options = options_for(WISP_TYPEOF(All));
    options.strict = false;
    options.on_warning = ignore;
    options.max_bytes = 1 << 20;
    wisp_enter(t);
    All *all = wisp_json_parse(t, (const char *)data, size, &options);
    INSIST(all ? saved_and_loaded(t, all) != NULL
               : errno == EINVAL || errno == ERANGE || errno == EFBIG || errno == ENOTSUP ||
                     errno == ENAMETOOLONG);
    fuzz_accepted += all != NULL;
    wisp_leave(t);
    return 0;
}
