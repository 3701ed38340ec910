/* The second mark: a plain search from the roots, with its own bitmap and stack, that shares
 * nothing with the marker but the lists of roots. All that it reaches must be marked. It may reach
 * less than the marker did, because any thread can free a root during the pause. */
#include "runtime/verify.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/offheap.h"
#include "collect/inspect.h"
#include "collect/root_set.h"
#include "heap/marks.h"
#include "reflect/edges.h"
#include "runtime/block.h"

struct second_mark {
    struct wisp__edge_walker walker;
    const wisp_heap *heap;
    const char *holder_kind; /* for messages */
    const char *holder;
    uint64_t *seen;
    struct wisp__vector stack; /* of granules, as uint32_t */
    bool holder_may_have_changed;
    bool holder_is_untyped;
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
    uint32_t *top = wisp__vector_push(&mark->stack, sizeof *top);
    if (top)
        *top = (uint32_t)granule;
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

static void reach_from_holder(size_t granule, void *arg)
{
    const struct second_mark *mark = arg;
    if (!mark->holder_may_have_changed || wisp__is_live(&mark->heap->space, granule))
        reach(granule, arg);
}

static void reach_pointer(struct second_mark *mark, const void *pointer)
{
    const struct wisp__space *space = &mark->heap->space;
    size_t granule = wisp__object_holding(space, pointer);
    if (granule != WISP__NO_GRANULE)
        reach_from_holder(granule, mark);
    else if (!mark->holder_is_untyped &&
             wisp__granule_of(space, pointer) < wisp__granule_count(space))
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
    mark->holder_is_untyped = false;
}

static bool note_holder(const struct wisp__root_holder *holder, void *arg)
{
    static const char *const kinds[WISP__ROOT_KINDS] = {[WISP__ROOT_HANDLE] = "root",
                                                        [WISP__ROOT_SOURCE] = "root source",
                                                        [WISP__ROOT_LOCALS] = "thread",
                                                        [WISP__ROOT_FINALIZER_QUEUE] =
                                                            "the queue of"};
    struct second_mark *mark = arg;
    held_by(mark, kinds[holder->kind], holder->name ? holder->name : "(unnamed)");
    /* A blocking thread runs on, so its stack may hold words that the marker never saw. So may any
     * thread's under ASan: a stale word can lead to a fake frame that the pause has reused. */
    mark->holder_may_have_changed =
        holder->thread && (holder->thread->regions.count || holder->thread->fake_stack);
    return true;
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
    wisp__root_set_visit(&heap->world, WISP__ALL_ROOTS,
                         &(struct wisp__root_set_visitor){note_holder, &mark.walker.tracer,
                                                          reach_from_holder, &mark});
    while (mark.stack.count != 0) {
        size_t granule = ((const uint32_t *)mark.stack.items)[--mark.stack.count];
        const wisp_type *type = wisp__type_at(space, granule);
        wisp__verify_reached_object(heap, granule);
        held_by(&mark, "an object of type", type->name);
        mark.holder_is_untyped = wisp__has_any_bits(type);
        /* Its plain values change unseen. wisp__verify_objects has checked its members. */
        mark.holder_may_have_changed = mark.holder_is_untyped && type->guarded;
        wisp__edges_walk(&mark.walker, type, wisp__address_of(space, granule),
                         wisp__page_of(space, granule)->slot_bytes);
    }
    wisp__free(mark.stack.items);
    wisp__free(mark.seen);
}

void wisp__verify(wisp_heap *heap)
{
    wisp__verify_pages(heap);
    wisp__verify_objects(heap);
    heap->space.shadow_is_stale = false;
    mark_again(heap);
    wisp__verify_globals(heap);
}
