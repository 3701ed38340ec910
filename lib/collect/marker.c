/* A marker's stack: what enters it from outside the loop, and what leaves it for the team.
 * NOLINTBEGIN(performance-no-int-to-ptr) */
#include "collect/marker.h"

#include <string.h>

#include "base/offheap.h"
#include "collect/gears.h"
#include "collect/marker_loops.h"
#include "collect/team.h"

enum {
    GIFT_ITEMS = 256
};

void wisp__leave_for_rescan(struct wisp__space *space, uintptr_t item)
{
    /* Release pairs with the acquire in a rescan that is already running: if it takes the flag, it
     * sees the mark, and with an exchange other markers' too. */
    atomic_exchange_explicit(&wisp__page_of(space, wisp__item_granule(space, item))->needs_rescan,
                             true, memory_order_release);
    atomic_store(&space->needs_rescan, true);
}

static void give(struct wisp__team *team, const uintptr_t *items, size_t count)
{
    if (!wisp__team_give(team, items, count))
        for (size_t i = 0; i < count; i++)
            wisp__leave_for_rescan(team->space, items[i]);
}

__attribute__((noinline)) uintptr_t *wisp__marker_spill(struct wisp__marker *marker, uintptr_t *top)
{
    give(marker->team, marker->stack, WISP__BATCH_ITEMS);
    top -= WISP__BATCH_ITEMS;
    memmove(marker->stack, marker->stack + WISP__BATCH_ITEMS,
            (size_t)(top - marker->stack) * sizeof *top);
    return top;
}

/* Older items stand for far more work than newer ones, so a fair share is every other one. From a
 * deep stack it is every other block, since markers that take turns in a row share cache lines. */
static void share(struct wisp__marker *marker)
{
    uintptr_t gift[GIFT_ITEMS];
    uintptr_t *stack = marker->stack;
    size_t queued = (size_t)(marker->top - stack);
    size_t block = queued < 2 * GIFT_ITEMS ? 1 : GIFT_ITEMS / 2;
    size_t count = wisp__min(queued / 2, GIFT_ITEMS);
    gift[0] = stack[0];
    for (size_t i = 1; i < count; i++)
        gift[i] = stack[2 * i - i % block];
    if (count == 0 || !wisp__team_give(marker->team, gift, count))
        return;
    for (size_t i = 0; i < count; i++)
        stack[i] = stack[2 * i - i % block + block];
    memmove(stack + count, stack + 2 * count, (queued - 2 * count) * sizeof *stack);
    marker->top -= count;
    marker->scanned_since_gift = 0;
}

uintptr_t wisp__mark_for_stack(struct wisp__space *space, size_t offset, unsigned paint)
{
    size_t granule = offset >> WISP__GRANULE_SHIFT;
    /* Only an object's first granule has a mark, and the pointer may be to a later one. */
    if (wisp__mark(space, granule) == WISP__MARK_FREE &&
        (granule = wisp__space_object_at(space, offset)) == WISP__NO_GRANULE)
        return 0;
    /* A CAS, since the finalizer thread or the ephemerons' index may be changing a flag. Acquire is
     * as in read_mark. Whoever scans the object gets it through a queue, which orders the rest. */
    uint8_t mark = wisp__mark(space, granule);
    do {
        if (mark == WISP__MARK_FREE || (mark & space->marked_colour))
            return 0;
    } while (!atomic_compare_exchange_weak_explicit(
        &space->marks[granule], &mark,
        (uint8_t)((mark & ~(unsigned)(WISP__MARK_COLOURS | WISP__MARK_AWAITED)) | paint),
        memory_order_acquire, memory_order_relaxed));
    return mark & WISP__MARK_AWAITED ? wisp__task(granule, WISP__TASK_WAKE_EPHEMERONS)
                                     : (uintptr_t)wisp__address_of(space, granule);
}

__attribute__((noinline)) uintptr_t *wisp__mark_slowly(struct wisp__marker *marker, uintptr_t *top,
                                                       uintptr_t pointer)
{
    *top = wisp__mark_for_stack(marker->team->space, pointer - marker->base, marker->paint);
    return top + (*top != 0);
}

__attribute__((noinline)) uintptr_t *wisp__flush_edges(struct wisp__marker *marker, uintptr_t *top)
{
    struct locals locals = locals_of(marker, top);
    for (size_t i = 0, count = marker->edge_count; i < count; i++)
        mark_edge(&locals, marker->edges[i]);
    marker->edge_count = 0;
    return locals.top;
}

void wisp__marker_visit(struct wisp__marker *marker, const void *obj)
{
    marker->top = follow(marker, with_headroom(marker, marker->top), (uintptr_t)obj, 0);
}

void wisp__marker_visit_granule(struct wisp__marker *marker, size_t granule)
{
    uintptr_t obj = marker->base + granule * WISP__GRANULE_BYTES;
    uintptr_t *item = with_headroom(marker, marker->top);
    marker->top = follow(marker, item, obj, obj);
    /* Millions of finalizable objects come this way. Those with nothing to scan would only keep the
     * helpers spinning, on the processor that the finalizers need next. */
    if (marker->top != item && *item == obj &&
        marker->page_scans[granule / WISP__PAGE_GRANULES] == 0)
        marker->top = item;
}

void wisp__marker_push(struct wisp__marker *marker, uintptr_t item)
{
    marker->top = with_headroom(marker, marker->top);
    *marker->top++ = item;
}

/* Backwards, so that the targets come off the stack in order. The processor cannot foresee the jump
 * to the next piece, so this prefetches it, and the marks that follow those of adjacent targets. */
void wisp__marker_visit_refs(struct wisp__marker *marker, void *const *refs, size_t count)
{
    uintptr_t marks = marker->marks_by_address;
    uint8_t unmarked = marker->unmarked;
    uint8_t paint = marker->paint;
    uintptr_t *top = marker->top;
    uintptr_t last = marker->base; /* always inside the heap, unless that is empty */
    while (count != 0 && marker->heap_bytes != 0) {
        top = with_headroom(marker, top);
        for (size_t stop = count - wisp__min(count, WISP__MARK_STACK_HEADROOM / 2); count > stop;) {
            uintptr_t pointer = wisp__read_field(&refs[--count]);
            __builtin_prefetch((const char *)((uintptr_t)&refs[count] + WISP__PIECE_BYTES));
            if (is_neighbour(pointer, last) && read_mark(mark_of(marks, pointer)) == unmarked) {
                __atomic_store_n(mark_of(marks, pointer), paint, __ATOMIC_RELAXED);
                *top++ = pointer;
                __builtin_prefetch(mark_of(marks, pointer + WISP__PAGE_BYTES), 1);
            } else if (pointer - marker->base < marker->heap_bytes) {
                top = follow(marker, top, pointer, last);
                last = pointer & ~(WISP__GRANULE_BYTES - 1);
            }
        }
    }
    marker->top = top;
}

size_t wisp__marker_drain(struct wisp__marker *marker, size_t budget)
{
    struct wisp__team *team = marker->team;
    struct wisp__gear gear = {0};
    for (size_t total = 0, deferred = marker->unguarded.count;;) {
        size_t scanned = wisp__gears_run(marker, &gear);
        total += scanned;
        marker->scanned_since_gift += scanned;
        size_t read = wisp__less(total, marker->unguarded.count - deferred);
        if (scanned < WISP__RUN_OBJECTS || read >= budget)
            return read;
        if (atomic_load_explicit(&team->hungry, memory_order_relaxed) &&
            marker->scanned_since_gift >=
                atomic_load_explicit(&team->share_after, memory_order_relaxed))
            share(marker);
    }
}

void wisp__marker_give_all(struct wisp__marker *marker)
{
    marker->top = wisp__flush_edges(marker, with_headroom(marker, marker->top));
    while (marker->top != marker->stack) {
        size_t count = wisp__min((size_t)(marker->top - marker->stack), WISP__BATCH_ITEMS);
        marker->top -= count;
        give(marker->team, marker->top, count);
    }
}

void wisp__marker_begin(struct wisp__marker *marker)
{
    const struct wisp__space *space = marker->team->space;
    marker->base = (uintptr_t)space->base;
    marker->heap_bytes = wisp__page_count(space) * WISP__PAGE_BYTES;
    marker->marks_by_address = (uintptr_t)space->marks - marker->base / WISP__GRANULE_BYTES;
    marker->deferral = marker->team->deferral;
    marker->page_scans =
        marker->deferral == WISP__DEFER_UNGUARDED ? space->guarded_scans : space->page_scans;
    marker->unmarked = wisp__other_colour(space->marked_colour);
    marker->paint = (uint8_t)marker->team->paint;
}

static void trace_strong(wisp_tracer *tracer, const void *obj)
{
    wisp__marker_visit((struct wisp__marker *)tracer, obj);
}

static void trace_ephemeron(wisp_tracer *tracer, void **key, void **value)
{
    wisp__ephemeron_visit((struct wisp__marker *)tracer, key, value, true);
}

struct wisp__marker *wisp__marker_create(struct wisp__team *team)
{
    struct wisp__marker *marker =
        wisp__calloc_aligned(_Alignof(struct wisp__marker), sizeof *marker);
    if (marker) {
        marker->tracer = (wisp_tracer){
            .strong = trace_strong, .structs = wisp__scan_structs, .ephemeron = trace_ephemeron};
        marker->team = team;
        marker->top = marker->stack;
    }
    return marker;
}

void wisp__marker_destroy(struct wisp__marker *marker_or_null)
{
    if (marker_or_null)
        wisp__free(marker_or_null->unguarded.items);
    wisp__free(marker_or_null);
}
/* NOLINTEND(performance-no-int-to-ptr) */
