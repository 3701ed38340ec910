/* The second mark: a plain search from the roots, with its own bitmap and stack, that shares
 * nothing with the marker but the lists of roots. All that it reaches must be marked. It may reach
 * less than the marker did, because any thread can free a root during the pause. */
#include "runtime/verify.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/offheap.h"
#include "collect/inspect.h"
#include "collect/mark.h"
#include "heap/marks.h"
#include "reflect/edges.h"
#include "world/scan.h"

struct second_mark {
    struct wisp__edge_walker walker;
    const wisp_heap *heap;
    const char *holder_kind; /* for messages */
    const char *holder;
    uint64_t *seen;
    uint32_t *stack;
    size_t count;
    size_t capacity;
};

void wisp__verify_fail(const wisp_heap *heap, const char *format, ...)
{
    char fault[WISP__LINE_BYTES];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(fault, sizeof fault, format, args);
    va_end(args);
    /* A log callback may buffer, and lose the line in the abort. */
    wisp__log(NULL, "verify: %s", fault);
    if (heap->log.write)
        wisp__log(&heap->log, "verify: %s", fault);
    abort();
}

/* Without memory it leaves part of the heap out. */
static void push(struct second_mark *mark, size_t granule)
{
    if (mark->count == mark->capacity) {
        size_t capacity = wisp__max(2 * mark->capacity, 1024);
        uint32_t *stack = wisp__realloc(mark->stack, capacity * sizeof *stack);
        if (!stack)
            return;
        mark->stack = stack;
        mark->capacity = capacity;
    }
    mark->stack[mark->count++] = (uint32_t)granule;
}

static void reach(size_t granule, void *arg)
{
    struct second_mark *mark = arg;
    const struct wisp__space *space = &mark->heap->space;
    uint64_t bit = (uint64_t)1 << granule % 64;
    if (mark->seen[granule / 64] & bit)
        return;
    if (!wisp__is_live(space, granule))
        wisp__verify_fail(mark->heap, "the marker missed an object of type %s at %p, held by %s %s",
                          wisp__type_at(space, granule)->name,
                          (void *)wisp__address_of(space, granule), mark->holder_kind,
                          mark->holder);
    mark->seen[granule / 64] |= bit;
    push(mark, granule);
}

/* A blocking thread runs on, so its stack may hold words that the marker never saw. So may any
 * thread's under ASan: a stale word can lead to a fake frame that code in the pause has reused. */
static void reach_if_marked(size_t granule, void *arg)
{
    const struct second_mark *mark = arg;
    if (wisp__is_live(&mark->heap->space, granule))
        reach(granule, arg);
}

static void reach_pointer(struct second_mark *mark, const void *pointer)
{
    const struct wisp__space *space = &mark->heap->space;
    size_t granule = wisp__object_holding(space, pointer);
    if (granule != WISP__NO_GRANULE)
        reach(granule, mark);
    else if (wisp__granule_of(space, pointer) < wisp__granule_count(space))
        wisp__verify_fail(mark->heap, "%s %s holds %p, which is freed memory", mark->holder_kind,
                          mark->holder, pointer);
}

static void reach_edge(struct wisp__edge_walker *walker, const struct wisp__edge *edge)
{
    struct second_mark *mark = (struct second_mark *)walker;
    size_t key = wisp__object_holding(&mark->heap->space, edge->key);
    if (key == WISP__NO_GRANULE || wisp__is_live(&mark->heap->space, key))
        reach_pointer(mark, edge->target);
}

static void held_by(struct second_mark *mark, const char *kind, const char *name)
{
    mark->holder_kind = kind;
    mark->holder = name;
}

static void reach_root(const wisp_root *root, void *obj, void *mark)
{
    const char *name = atomic_load(&root->name);
    held_by(mark, "root", name ? name : "(unnamed)");
    reach_pointer(mark, obj);
}

static void reach_roots(struct second_mark *mark, struct wisp__world *world)
{
    for (const wisp_thread *t = world->threads; t; t = t->next) {
        held_by(mark, "thread", t->name);
        wisp__scan_locals(t, t->regions.count || t->fake_stack ? reach_if_marked : reach, mark);
    }
    wisp__roots_visit(&world->roots, reach_root, mark);
    pthread_mutex_lock(&world->sources.lock);
    for (const wisp_root_source *source = world->sources.first; source; source = source->next) {
        held_by(mark, "root source", source->name);
        wisp__source_trace(source, &mark->walker.tracer);
    }
    pthread_mutex_unlock(&world->sources.lock);
    held_by(mark, "the", "finalizer queue");
    wisp__each_pending_finalizer(world->space, reach, mark);
}

static void mark_again(wisp_heap *heap)
{
    const struct wisp__space *space = &heap->space;
    struct second_mark mark = {
        .walker = wisp__edge_walker(reach_edge),
        .heap = heap,
        .seen = wisp__calloc(wisp__granule_count(space) / 64 + 1, sizeof *mark.seen)};
    if (!mark.seen)
        return;
    reach_roots(&mark, &heap->world);
    while (mark.count != 0) {
        size_t granule = mark.stack[--mark.count];
        const wisp_type *type = wisp__type_at(space, granule);
        held_by(&mark, "an object of type", type->name);
        wisp__edges_walk(&mark.walker, type, wisp__address_of(space, granule),
                         wisp__page_of(space, granule)->slot_bytes);
    }
    wisp__free(mark.stack);
    wisp__free(mark.seen);
}

void wisp__verify(wisp_heap *heap)
{
    wisp__verify_pages(heap);
    wisp__verify_objects(heap);
    mark_again(heap);
}
