/* Allocation, beyond the inline bump. */
#include <errno.h>
#include <string.h>

#include <wisp/object.h>

#include "base/sanitizer.h"
#include "base/testing.h"
#include "heap/marks.h"
#include "heap/pages.h"
#include "heap/poison.h"
#include "reflect/hooks.h"
#include "runtime/heap.h"
#include "world/suspend.h"

/* How much one allocation sweeps, in chunks, before it grows the heap instead. */
enum {
    SWEEP_BEFORE_GROWING = 16
};
/* Zeroing more than this would hold up a stop. */
#define ZERO_IN_SCOPE_BYTES WISP__MIB

static void finish_sweep(void *collector)
{
    wisp__sweep_finish(collector);
}

/* Whether the sweep may have freed something. Does not collect. */
static bool sweep_for_room(wisp_thread *t)
{
    struct wisp__collector *collector = &t->heap->collector;
    wisp__step("limit.no_page");
    if (!wisp__is_sweeping(&collector->sweep))
        return false;
    wisp__run_suspended(t->host, finish_sweep, collector);
    return true;
}

/* A page with free slots, or NULL at the limit. Does not park. */
static struct wisp__page *find_page(wisp_thread *t, struct wisp__pool *pool)
{
    struct wisp__space *space = t->space;
    for (int swept = 0;; swept++) {
        struct wisp__page *page = wisp__pool_pop(pool);
        if (page)
            return page;
        bool helped = swept < SWEEP_BEFORE_GROWING && wisp__sweep_help(&t->heap->collector);
        if (helped && (page = wisp__pool_pop(pool)))
            return page;
        /* While the sweep can still free pages, untouched ones stay untouched. */
        if (helped && atomic_load(&space->resident_pages) <= atomic_load(&space->used_pages))
            continue;
        size_t index = wisp__pages_take(space, 1);
        if (index == WISP__NO_PAGE)
            return NULL;
        space->pages[index].zeroed = wisp__page_make_resident(space, index);
        return wisp__pages_assign(space, index, pool, pool->slot_bytes);
    }
}

/* Where allocation may park, collect or be slowed. Gives whether it was slowed. */
static bool checkpoint(wisp_thread *t, const struct wisp__pool *pool, size_t slot_bytes)
{
    struct wisp__collector *collector = &t->heap->collector;
    bool slowed = pool->finalizable && wisp__finalizers_are_behind(&collector->finalizer);
    if (slowed)
        wisp__finalizers_keep_pace(collector, t,
                                   wisp__max(WISP__FIRST_WINDOW_BYTES / slot_bytes, 1));
    wisp__pace(collector, t);
    wisp__safepoint(t);
    return slowed;
}

static void *out_of_memory(wisp_thread *t, const struct wisp__layout *layout, size_t bytes)
{
    wisp__fail(ENOMEM, "no room for %zu bytes of type %s: %zu of at most %zu bytes are in use",
               bytes, layout->type->name, atomic_load(&t->space->used_pages) * WISP__PAGE_BYTES,
               t->space->max_pages * WISP__PAGE_BYTES);
    return NULL;
}

static bool refill(wisp_thread *t, struct wisp__pool_cursor *cursor)
{
    struct wisp__collector *collector = &t->heap->collector;
    struct wisp__limit_wait wait = {0};
    bool slowed = checkpoint(t, cursor->pool, cursor->pool->slot_bytes);
    while (!wisp__cursor_take_run(t->space, &t->cursors, cursor)) {
        struct wisp__page *page = find_page(t, cursor->pool);
        if (slowed)
            cursor->window_bytes = 0;
        if (page)
            wisp__cursor_take_window(t->space, &t->cursors, cursor, page);
        else if (!sweep_for_room(t) && !wisp__await_room(collector, t, &wait, 1))
            return false;
    }
    return true;
}

struct zeroing {
    struct wisp__space *space;
    size_t first;
    size_t bytes;
};

static void zero_pages(void *arg)
{
    const struct zeroing *zeroing = arg;
    for (size_t done = 0; done < zeroing->bytes; done += WISP__PAGE_BYTES)
        if (!wisp__page_make_resident(zeroing->space, zeroing->first + done / WISP__PAGE_BYTES))
            memset(zeroing->space->base + zeroing->first * WISP__PAGE_BYTES + done, 0,
                   wisp__min(zeroing->bytes - done, WISP__PAGE_BYTES));
}

static void *new_large(wisp_thread *t, struct wisp__pool *pool, size_t bytes)
{
    struct wisp__collector *collector = &t->heap->collector;
    struct wisp__space *space = t->space;
    struct wisp__limit_wait wait = {0};
    size_t count = wisp__pages_for(bytes);
    if (count > space->max_pages)
        return out_of_memory(t, pool->layout, bytes);
    checkpoint(t, pool, bytes);
    for (size_t swept = 0; swept < SWEEP_BEFORE_GROWING + count && wisp__sweep_help(collector);)
        swept++;
    struct zeroing zeroing = {.space = space, .bytes = bytes};
    while ((zeroing.first = wisp__pages_take(space, count)) == WISP__NO_PAGE)
        if (!sweep_for_room(t) && !wisp__await_room(collector, t, &wait, count))
            return out_of_memory(t, pool->layout, bytes);
    if (WISP__UNLIKELY(space->poisons))
        wisp__unpoison(space->base + zeroing.first * WISP__PAGE_BYTES, bytes);
    /* Until they are assigned, a collection sees nothing in these pages. */
    if (bytes > ZERO_IN_SCOPE_BYTES)
        wisp__run_suspended(t->host, zero_pages, &zeroing);
    else
        zero_pages(&zeroing);
    wisp__step("large.zeroed");
    wisp__pages_assign(space, zeroing.first, pool, bytes);
    /* Pairs with the acquire in weak get's slow path, as for a run of small slots. */
    wisp__fence(memory_order_release);
    wisp__set_mark(space, zeroing.first * WISP__PAGE_GRANULES, space->colour);
    wisp__pacer_add(&collector->pacer, count * WISP__PAGE_BYTES);
    return wisp__address_of(space, zeroing.first * WISP__PAGE_GRANULES);
}

static inline void *bump(struct wisp__pool_cursor *cursor, size_t slot_bytes)
{
    char *obj = cursor->run.next;
    cursor->run.next = obj + slot_bytes;
    __builtin_prefetch(obj + WISP__RUN_BYTES);
    return obj;
}

/* While a late thread postpones collection, the retries are the background thread's. */
static void torture(wisp_thread *t)
{
    wisp_heap *heap = t->heap;
    struct wisp__collection collection = {.collector = &heap->collector,
                                          .cause = WISP__CAUSE_TORTURE};
    if ((atomic_fetch_add(&heap->tortured_allocations, 1) + 1) % heap->config.torture == 0 &&
        atomic_load(&heap->collector.retry_at) == 0)
        wisp__run_suspended(t->host, wisp__collect, &collection);
}

static __attribute__((noinline)) void *new_slow(wisp_thread *t, const struct wisp__layout *layout,
                                                struct wisp__placement placement)
{
    if (!wisp__cursors_reach(&t->cursors, placement.pool_number))
        return out_of_memory(t, layout, placement.slot_bytes);
    t->fast.cursors = (char *)t->cursors.by_pool_number;
    /* Under torture the fast paths never see the cursors, so that every allocation comes here. */
    if (WISP__UNLIKELY(t->heap->config.torture))
        torture(t);
    else
        t->fast.cursor_bytes = t->cursors.count * WISP__CURSOR_BYTES;
    struct wisp__pool_cursor *cursor = &t->cursors.by_pool_number[placement.pool_number];
    if (cursor->run.next != cursor->run.end || wisp__cursor_take_run(t->space, &t->cursors, cursor))
        return bump(cursor, placement.slot_bytes);

    if (!cursor->pool && !(cursor->pool = wisp__pool_for(t->space, layout, placement)))
        return out_of_memory(t, layout, placement.slot_bytes);
    if (cursor->pool->finalizable && atomic_load(&t->heap->collector.finalizer.refusing)) {
        wisp__fail(ECANCELED, "type %s: the heap is being destroyed", layout->type->name);
        return NULL;
    }
    if (placement.slot_bytes > WISP__LARGEST_SLOT)
        return new_large(t, cursor->pool, placement.slot_bytes);
    return refill(t, cursor) ? bump(cursor, placement.slot_bytes)
                             : out_of_memory(t, layout, placement.slot_bytes);
}

/* Zero, with errno, if there is no such object. */
static size_t size_with_flex(const struct wisp__layout *layout, size_t flex_count)
{
    const wisp_type *type = layout->type;
    size_t bytes;
    if (!layout->flex) {
        wisp__fail(EINVAL, "type %s lists no flexible member, but the count is %zu", type->name,
                   flex_count);
        return 0;
    }
    if (__builtin_mul_overflow(flex_count, layout->flex->size, &bytes) ||
        bytes > WISP__MAX_SPACE_BYTES) {
        wisp__fail(ENOMEM, "type %s: a count of %zu for field %s overflows any heap", type->name,
                   flex_count, layout->flex->name);
        return 0;
    }
    return wisp__max(type->size, layout->flex->offset + bytes);
}

/* Mistakes in the program's own code are logged too, though not in a flood. */
static __attribute__((noinline)) void *refuse(wisp_thread *t)
{
    enum {
        MOST_LINES = 100
    };
    if (atomic_fetch_add(&t->heap->refusals, 1) < MOST_LINES)
        wisp__log(&t->heap->log, "%s", wisp_last_error());
    return NULL;
}

static __attribute__((noinline)) void *initialize(wisp_thread *t, const struct wisp__layout *layout,
                                                  void *obj, size_t flex_count)
{
    int error = wisp__run_init(t, layout, wisp__materialize(obj), flex_count);
    if (!error)
        return obj;
    wisp__fail(error, "type %s: its init hook failed", layout->type->name);
    return NULL;
}

WISP__INLINE void *allocate(wisp_thread *t, const wisp_type *type, size_t flex_count, bool init)
{
    if (WISP__UNLIKELY(!wisp__in_scope(t))) {
        wisp__refuse_in_hook("wisp_new");
        wisp__misuse("wisp_new", t->name, "allocating outside a scope, or in a blocking region");
    }
    const struct wisp__layout *layout = wisp__layout_if_ready(type);
    if (WISP__UNLIKELY(!layout) && !(layout = wisp__layout_of(type)))
        return refuse(t);
    size_t bytes = flex_count ? size_with_flex(layout, flex_count) : type->size;
    if (WISP__UNLIKELY(bytes == 0))
        return refuse(t);

    struct wisp__placement placement = wisp__place(layout, bytes);
    struct wisp__pool_cursor *cursor =
        (size_t)placement.pool_number * WISP__CURSOR_BYTES < t->fast.cursor_bytes
            ? &t->cursors.by_pool_number[placement.pool_number]
            : NULL;
    void *obj = cursor && cursor->run.next != cursor->run.end ? bump(cursor, placement.slot_bytes)
                                                              : new_slow(t, layout, placement);
    if (WISP__UNLIKELY(!obj))
        return NULL;
    return WISP__UNLIKELY(layout->has_init && init) ? initialize(t, layout, obj, flex_count)
                                                    : wisp__materialize(obj);
}

void *wisp_new(wisp_thread *t, const wisp_type *type, size_t flex_count)
{
    return allocate(t, type, flex_count, true);
}

void *wisp__new_without_init(wisp_thread *t, const wisp_type *type, size_t flex_count)
{
    return allocate(t, type, flex_count, false);
}
