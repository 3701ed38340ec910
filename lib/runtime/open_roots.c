/* log_open_roots=1. */
#include "heap/marks.h"
#include "runtime/heap.h"

enum {
    MOST_LINES = 100
};

struct open_roots {
    const wisp_heap *heap;
    size_t count;
};

static void log_root(const wisp_root *root, void *obj, void *arg)
{
    struct open_roots *open = arg;
    const struct wisp__space *space = &open->heap->space;
    const char *name = atomic_load(&root->name);
    size_t granule = wisp__granule_of_object(space, obj);
    if (open->count++ < MOST_LINES)
        wisp__log(&open->heap->log, "root \"%.200s\" is still open, and holds %s",
                  name ? name : "unnamed",
                  granule == WISP__NO_GRANULE
                      ? "nothing"
                      : space->page_types[granule / WISP__PAGE_GRANULES]->name);
}

void wisp__log_open_roots(wisp_heap *heap)
{
    struct open_roots open = {heap, 0};
    wisp__roots_visit(&heap->world.roots, log_root, &open);
    if (open.count > MOST_LINES)
        wisp__log(&heap->log, "%zu more roots are still open", open.count - MOST_LINES);
    for (const wisp_root_source *source = heap->world.sources.first; source; source = source->next)
        wisp__log(&heap->log, "root source \"%.200s\" is still open", source->name);
}
