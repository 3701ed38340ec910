/* Allocation, beyond the inline bump. */
#include <errno.h>
#include <string.h>

#include <wisp/object.h>

#include "base/sanitizer.h"
#include "base/testing.h"
#include "collect/pace.h"
#include "collect/request.h"
#include "heap/marks.h"
#include "heap/pages.h"
#include "heap/poison.h"
#include "reflect/hooks.h"
#include "runtime/take.h"
#include "world/suspend.h"

/* Zeroing more than this would hold up a stop. */
#define ZERO_IN_SCOPE_BYTES WISP__MIB

static void *out_of_memory(wisp_thread *t, const struct wisp__layout *layout, size_t bytes)
{
    wisp__fail(ENOMEM, "no room for %zu bytes of type %s: %zu of at most %zu bytes are in use",
               bytes, layout->type->name, atomic_load(&t->space->used_pages) * WISP__PAGE_BYTES,
               t->space->max_pages * WISP__PAGE_BYTES);
    return NULL;
}

struct zeroing {
    struct wisp__space *space;
    size_t first;
    size_t bytes;
    size_t bytes_to_zero;
};

static void zero_pages(void *arg)
{
    const struct zeroing *zeroing = arg;
    for (size_t done = 0; done < zeroing->bytes; done += WISP__PAGE_BYTES)
        if (!wisp__page_make_resident(zeroing->space, zeroing->first + done / WISP__PAGE_BYTES) &&
            done < zeroing->bytes_to_zero)
            memset(zeroing->space->base + zeroing->first * WISP__PAGE_BYTES + done, 0,
                   wisp__min(zeroing->bytes_to_zero - done, WISP__PAGE_BYTES));
}

static void *make_large(wisp_thread *t, const struct wisp__need *need)
{
    struct wisp__space *space = t->space;
    size_t bytes = need->placement.slot_bytes;
    struct zeroing zeroing = {space, (size_t)(need->memory - space->base) / WISP__PAGE_BYTES, bytes,
                              need->pool->is_unzeroed ? WISP__GRANULE_BYTES : bytes};
    if (WISP__UNLIKELY(space->poisons))
        wisp__unpoison(need->memory, zeroing.bytes);
    /* Until they are assigned, a collection sees nothing in these pages. */
    if (zeroing.bytes_to_zero > ZERO_IN_SCOPE_BYTES)
        wisp__run_suspended(t->host, zero_pages, &zeroing);
    else
        zero_pages(&zeroing);
    wisp__step("large.zeroed");
    wisp__pages_assign(space, zeroing.first, need->pool, zeroing.bytes);
    /* Pairs with the acquire in weak get's slow path, as for a run of small slots. */
    wisp__fence(memory_order_release);
    wisp__set_mark(space, zeroing.first * WISP__PAGE_GRANULES,
                   wisp__colour_of_new(space, need->pool->layout));
    wisp__cursors_note_floating(space, &t->cursors, need->pool, zeroing.bytes);
    wisp__account_add(&t->heap->collector.account, wisp__round_up(zeroing.bytes, WISP__PAGE_BYTES));
    return need->memory;
}

/* An object that waits for its finalizer also keeps what it refers to. A thread is taken to have
 * added the queue's average for each of its objects, but no more than it has allocated. */
static void pay_for_finalizers(wisp_thread *t, struct wisp__pool_cursor *cursor, size_t slot_bytes)
{
    struct wisp__collector *collector = &t->heap->collector;
    size_t each = wisp__max(atomic_load(&collector->finalizers.bytes_each), slot_bytes);
    size_t objects = wisp__max(cursor->window_bytes / slot_bytes, 1);
    size_t bytes = wisp__min(objects * each, wisp__max(t->bytes_since_finalizable, slot_bytes));
    t->bytes_since_finalizable = 0;
    /* Small windows make for many short waits, in place of a few long ones. */
    if (wisp__pace_finalizers(collector, t, bytes))
        cursor->window_bytes = (uint16_t)wisp__max(WISP__RUN_BYTES * slot_bytes / each / 2, 1);
}

/* For an allocation that needs a new window, or pages of its own. Here it may collect, be slowed,
 * park and wait for room. */
static void *new_from_pages(wisp_thread *t, struct wisp__pool_cursor *cursor,
                            struct wisp__placement placement)
{
    struct wisp__collector *collector = &t->heap->collector;
    struct wisp__need need = {.pool = cursor->pool, .placement = placement};
    bool is_large = placement.slot_bytes > WISP__LARGEST_SLOT;
    if (wisp__pages_for(placement.slot_bytes) > t->space->max_pages)
        return NULL;
    if (need.pool->finalizable)
        pay_for_finalizers(t, cursor, placement.slot_bytes);
    wisp__pace(collector, t, is_large ? placement.slot_bytes : 0, 0);
    if (is_large)
        t->bytes_since_finalizable += placement.slot_bytes;
    wisp__safepoint(t);
    if (!is_large)
        wisp__pace_withheld_slots(collector, t, need.pool);
    if (!wisp__find_room(t, &need))
        return NULL;
    /* Before a large object's pages are touched, the free ones that it could not use go back. */
    void *obj = wisp__materialize(is_large ? make_large(t, &need) : need.memory);
    wisp__shed_free_pages(collector, t);
    return obj;
}

static void begin_tortured_mark(void *arg)
{
    struct wisp__collector *collector = arg;
    wisp__want_collection(&collector->cycle, WISP__CAUSE_TORTURE);
    wisp__collect_if_wanted(collector);
}

/* A concurrent mark begins as soon as the last has ended, and is finished at the next count. While
 * a late thread postpones collection, the retries are the background thread's. */
static void torture(wisp_thread *t)
{
    wisp_heap *heap = t->heap;
    struct wisp__cycle *cycle = &heap->collector.cycle;
    struct wisp__collection collection = {.collector = &heap->collector,
                                          .cause = WISP__CAUSE_TORTURE,
                                          .after = heap->config.concurrent
                                                       ? wisp__collections_finished(cycle)
                                                       : wisp__collections_started(cycle)};
    if ((atomic_fetch_add(&heap->tortured_allocations, 1) + 1) % heap->config.torture == 0 &&
        !wisp__is_postponed(cycle))
        wisp__run_suspended(t->host, wisp__collect, &collection);
    if (heap->config.concurrent && !t->does_chores && wisp__cycle_state(cycle) == WISP__IDLE &&
        !wisp__is_postponed(cycle))
        wisp__run_suspended(t->host, begin_tortured_mark, &heap->collector);
}

static __attribute__((noinline)) void *new_slow(wisp_thread *t, const struct wisp__layout *layout,
                                                struct wisp__placement placement)
{
    struct wisp__pool_cursor *cursor = wisp__cursor_for(t, placement.pool_number);
    if (!cursor)
        return out_of_memory(t, layout, placement.slot_bytes);
    if (WISP__UNLIKELY(t->heap->config.torture))
        torture(t);
    if (wisp__has_slot(t, cursor))
        return wisp__bump(cursor, placement.slot_bytes);

    if (!cursor->pool && !(cursor->pool = wisp__pool_for(t->space, layout, placement)))
        return out_of_memory(t, layout, placement.slot_bytes);
    if (cursor->pool->finalizable && atomic_load(&t->heap->collector.finalizers.refusing)) {
        wisp__fail(ECANCELED, "type %s: the heap is being destroyed", layout->type->name);
        return NULL;
    }
    void *obj = new_from_pages(t, cursor, placement);
    return obj ? obj : out_of_memory(t, layout, placement.slot_bytes);
}

/* Zero, with errno, if there is no such object. */
WISP__INLINE size_t size_with_flex(const struct wisp__layout *layout, size_t flex_count)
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
        wisp__fast_cursor(t, (size_t)placement.pool_number * WISP__CURSOR_BYTES);
    void *obj = cursor && wisp__has_slot(t, cursor) ? wisp__bump(cursor, placement.slot_bytes)
                                                    : new_slow(t, layout, placement);
    if (WISP__UNLIKELY(!obj))
        return NULL;
    __builtin_prefetch((char *)obj + WISP__RUN_BYTES);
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
