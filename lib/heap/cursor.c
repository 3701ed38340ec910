#include "heap/cursor.h"

#include <string.h>

#include "base/offheap.h"
#include "base/sanitizer.h"
#include "base/testing.h"
#include "heap/marks.h"
#include "heap/poison.h"

/* Beyond this much of a run, the processor prefetches by itself. */
#define PREFETCH_BYTES ((size_t)1024)
/* One less than a batch has bits, so that its last run ends at a clear one. */
#define MOST_BATCH_SLOTS ((size_t)63)

bool wisp__cursors_reach(struct wisp__cursors *cursors, uint32_t pool_number)
{
    if (pool_number < cursors->count)
        return true;
    size_t count = wisp__max(2 * cursors->count, wisp__round_up(pool_number + 1, 64));
    struct wisp__pool_cursor *old = cursors->by_pool_number;
    struct wisp__pool_cursor *grown =
        wisp__calloc_aligned(WISP__CURSOR_BYTES, count * sizeof *grown);
    if (!grown)
        return false;
    if (old)
        memcpy(grown, old, cursors->count * sizeof *grown);
    /* A child that is forked at any point revokes these cursors, and must find them whole. This
     * fence, and those below, keep the compiler from reordering the stores that the child reads. */
    atomic_signal_fence(memory_order_seq_cst);
    cursors->by_pool_number = grown;
    cursors->count = count;
    wisp__free(old);
    return true;
}

void wisp__cursor_take_window(struct wisp__space *space, struct wisp__cursors *cursors,
                              struct wisp__pool_cursor *cursor, struct wisp__page *page)
{
    size_t bytes = cursor->window_bytes ? cursor->window_bytes : WISP__FIRST_WINDOW_BYTES;
    cursor->window_bytes = (uint16_t)wisp__min(2 * bytes, WISP__PAGE_BYTES);
    size_t end = page->slot_count;
    if (bytes < WISP__PAGE_BYTES)
        end = wisp__min(end, page->next_slot + wisp__max(1, bytes / page->slot_bytes));
    cursor->window = wisp__slot_granule(space, page, page->next_slot);
    cursor->window_end = wisp__slot_granule(space, page, end);
    cursor->window_all_free = page->all_free;
    cursor->zeroes_runs = !page->zeroed && !cursor->pool->is_unzeroed;
    cursor->slot_bytes = (uint16_t)page->slot_bytes;
    wisp__step("cursor.cutting");
    page->next_slot = (uint16_t)end;
    if (end < page->slot_count)
        wisp__pool_push(cursor->pool, page);
    if (!cursor->active) {
        cursor->active = true;
        cursor->next_active = cursors->first_active;
        atomic_signal_fence(memory_order_seq_cst);
        cursors->first_active = (uint32_t)(cursor - cursors->by_pool_number);
    }
}

WISP__INLINE void open_run(const struct wisp__space *space, struct wisp__pool_cursor *cursor,
                           char *start, size_t bytes)
{
    if (WISP__UNLIKELY(space->poisons))
        wisp__unpoison(start, bytes);
    cursor->run.end = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    cursor->run.next = start;
    atomic_signal_fence(memory_order_seq_cst);
    cursor->run.end = start + bytes;
    atomic_signal_fence(memory_order_seq_cst);
    if (cursor->zeroes_runs)
        memset(start, 0, bytes);
}

/* Gives the colour to stamp with. */
static uint8_t begin_stamping(const struct wisp__space *space,
                              const struct wisp__pool_cursor *cursor)
{
    wisp__step("cursor.stamping");
    /* Pairs with the acquire in weak get's slow path: whoever sees the stamp sees that the sweeper
     * cleared the serial of the slot's last object. Also with the marker's read_mark. */
    wisp__fence(memory_order_release);
    return wisp__colour_of_new(space, cursor->pool->layout);
}

static void count_stamped(const struct wisp__space *space, struct wisp__cursors *cursors,
                          const struct wisp__pool_cursor *cursor, size_t bytes)
{
    wisp__cursors_note_floating(space, cursors, cursor->pool, bytes);
    cursors->uncounted_bytes += bytes;
}

WISP__INLINE void prefetch(const char *start, size_t bytes)
{
    bytes = wisp__min(bytes, PREFETCH_BYTES);
    /* Four lines at a time, so that the many short runs all take the same branch. */
    for (size_t at = 0; at < bytes; at += 4 * WISP__CACHE_LINE)
#pragma GCC unroll 4
        for (size_t line = 0; line < 4; line++)
            __builtin_prefetch(start + wisp__min(at + line * WISP__CACHE_LINE, bytes - 1));
}

static __attribute__((noinline)) void take_run_of_free_window(struct wisp__space *space,
                                                              struct wisp__cursors *cursors,
                                                              struct wisp__pool_cursor *cursor)
{
    size_t stride = cursor->slot_bytes / WISP__GRANULE_BYTES;
    size_t first = cursor->window;
    size_t end = wisp__min(cursor->window_end, first + cursor->pool->slots_per_run * stride);
    size_t bytes = (end - first) * WISP__GRANULE_BYTES;
    cursor->window = end;
    open_run(space, cursor, wisp__address_of(space, first), bytes);
    if (cursor->pool->is_unzeroed)
        prefetch(cursor->run.next, bytes);
    wisp__marks_fill(space, first, end, stride, begin_stamping(space, cursor));
    count_stamped(space, cursors, cursor, bytes);
}

/* Gives the bytes in the batch. */
static size_t stamp_batch(struct wisp__space *space, const struct wisp__pool_cursor *cursor,
                          uint8_t mark)
{
    size_t stride = cursor->slot_bytes / WISP__GRANULE_BYTES;
    size_t count = 0;
    _Atomic uint8_t *marks = &space->marks[cursor->batch_start];
    for (uint64_t slots = cursor->batch; slots != 0; slots &= slots - 1, count++)
        atomic_store_explicit(&marks[(size_t)__builtin_ctzll(slots) * stride], mark,
                              memory_order_relaxed);
    return count * cursor->slot_bytes;
}

/* A bit for each free slot in [first, end). No branch depends on a mark, so their misses overlap.
 */
static uint64_t free_slots(const _Atomic uint8_t *marks, size_t first, size_t end, size_t stride)
{
    uint64_t slots = 0;
    for (size_t at = end; at != first;) {
        at -= stride;
        slots =
            2 * slots + (atomic_load_explicit(&marks[at], memory_order_relaxed) == WISP__MARK_FREE);
    }
    return slots;
}

/* False if the window has no more free slots. */
static __attribute__((noinline)) bool take_batch(struct wisp__space *space,
                                                 struct wisp__cursors *cursors,
                                                 struct wisp__pool_cursor *cursor)
{
    size_t stride = cursor->slot_bytes / WISP__GRANULE_BYTES;
    size_t span = wisp__min(2 * (size_t)cursor->pool->slots_per_run, MOST_BATCH_SLOTS) * stride;
    uint64_t slots = 0;
    while (slots == 0) {
        size_t first = cursor->window;
        if (first == cursor->window_end)
            return false;
        cursor->batch_start = (uint32_t)first;
        cursor->window = wisp__min(cursor->window_end, first + span);
        slots = free_slots(space->marks, first, cursor->window, stride);
    }
    for (size_t at = cursor->window; at < wisp__min(cursor->window + span, cursor->window_end);
         at += wisp__max(stride, WISP__CACHE_LINE))
        __builtin_prefetch((const void *)&space->marks[at]);
    atomic_signal_fence(memory_order_seq_cst);
    cursor->batch = slots;
    atomic_signal_fence(memory_order_seq_cst);
    count_stamped(space, cursors, cursor,
                  stamp_batch(space, cursor, begin_stamping(space, cursor)));
    return true;
}

/* The first adjacent slots of a batch that is not empty. */
WISP__INLINE char *first_run_of_batch(const struct wisp__space *space,
                                      const struct wisp__pool_cursor *cursor, size_t *bytes)
{
    size_t first = (size_t)__builtin_ctzll(cursor->batch);
    *bytes = (size_t)__builtin_ctzll(~(cursor->batch >> first)) * cursor->slot_bytes;
    return wisp__address_of(space, cursor->batch_start) + first * cursor->slot_bytes;
}

bool wisp__cursor_take_run(struct wisp__space *space, struct wisp__cursors *cursors,
                           struct wisp__pool_cursor *cursor)
{
    if (cursor->batch == 0) {
        if (cursor->window == cursor->window_end)
            return false;
        if (cursor->window_all_free) {
            take_run_of_free_window(space, cursors, cursor);
            return true;
        }
        if (!take_batch(space, cursors, cursor))
            return false;
    }
    size_t bytes;
    char *start = first_run_of_batch(space, cursor, &bytes);
    open_run(space, cursor, start, bytes);
    cursor->batch &=
        (cursor->batch | (cursor->batch - 1)) + 1; /* clears the lowest adjacent bits */
    if (cursor->batch != 0 || take_batch(space, cursors, cursor)) {
        start = first_run_of_batch(space, cursor, &bytes);
        prefetch(start, bytes);
    }
    return true;
}

size_t wisp__cursors_revoke(struct wisp__space *space, struct wisp__cursors *cursors)
{
    size_t freed = 0;
    while (cursors->first_active != 0) {
        struct wisp__pool_cursor *cursor = &cursors->by_pool_number[cursors->first_active];
        cursors->first_active = cursor->next_active;
        if (cursor->run.end) {
            wisp__marks_fill(space, wisp__granule_of(space, cursor->run.next),
                             wisp__granule_of(space, cursor->run.end),
                             cursor->pool->slot_bytes / WISP__GRANULE_BYTES, WISP__MARK_FREE);
            if (WISP__UNLIKELY(space->poisons))
                wisp__poison(space, cursor->run.next, (size_t)(cursor->run.end - cursor->run.next));
            freed += (size_t)(cursor->run.end - cursor->run.next);
        }
        freed += stamp_batch(space, cursor, WISP__MARK_FREE);
        /* Each pause quarters the next window. A busy cursor soon doubles it again, and one that
         * has fallen quiet goes back to the first size. */
        uint16_t quarter = cursor->window_bytes / 4;
        *cursor = (struct wisp__pool_cursor){
            .pool = cursor->pool, .window_bytes = quarter > WISP__FIRST_WINDOW_BYTES ? quarter : 0};
    }
    return freed;
}

/* No pool has the number zero, so that cursor's place can hold the rest of the pile. */
void wisp__cursors_pile(struct wisp__cursors *pile, struct wisp__cursors *cursors)
{
    _Static_assert(sizeof *pile <= sizeof *cursors->by_pool_number, "a pile fits in a cursor");
    memcpy(cursors->by_pool_number, pile, sizeof *pile);
    *pile = *cursors;
    pile->uncounted_bytes = pile->floating_bytes = 0;
    *cursors = (struct wisp__cursors){0};
}

struct wisp__cursors wisp__cursors_unpile(struct wisp__cursors *pile)
{
    struct wisp__cursors top = *pile;
    if (top.by_pool_number) {
        memcpy(pile, top.by_pool_number, sizeof *pile);
        top.by_pool_number[0] = (struct wisp__pool_cursor){0};
    }
    return top;
}

size_t wisp__cursors_revoke_pile(struct wisp__space *space, struct wisp__cursors *pile)
{
    size_t freed = 0;
    while (pile->by_pool_number) {
        struct wisp__cursors top = wisp__cursors_unpile(pile);
        freed += wisp__cursors_revoke(space, &top);
        wisp__free(top.by_pool_number);
    }
    return freed;
}
