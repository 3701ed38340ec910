#include "heap/cursor.h"

#include <string.h>

#include "base/offheap.h"
#include "base/sanitizer.h"
#include "base/testing.h"
#include "heap/marks.h"
#include "heap/poison.h"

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
    cursor->window_bytes = (uint32_t)wisp__min(2 * bytes, WISP__PAGE_BYTES);
    size_t end = page->slot_count;
    if (bytes < WISP__PAGE_BYTES)
        end = wisp__min(end, page->next_slot + wisp__max(1, bytes / page->slot_bytes));
    cursor->window = wisp__slot_granule(space, page, page->next_slot);
    cursor->window_end = wisp__slot_granule(space, page, end);
    cursor->window_all_free = page->all_free;
    cursor->window_zeroed = page->zeroed;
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

bool wisp__cursor_take_run(struct wisp__space *space, struct wisp__cursors *cursors,
                           struct wisp__pool_cursor *cursor)
{
    size_t first = cursor->window;
    size_t end = cursor->window_end;
    if (first == end)
        return false;
    size_t stride = cursor->pool->slot_bytes / WISP__GRANULE_BYTES;
    while (!cursor->window_all_free && first < end && wisp__mark(space, first) != WISP__MARK_FREE)
        first += stride;
    /* A run is at most as long as allocation prefetches ahead, so zeroing it hits the cache. */
    uint32_t most_slots = (uint32_t)WISP__RUN_BYTES / (uint32_t)cursor->pool->slot_bytes;
    end = wisp__min(end, first + wisp__max(most_slots, 1) * stride);
    if (!cursor->window_all_free) {
        size_t limit = end;
        for (end = first; end < limit && wisp__mark(space, end) == WISP__MARK_FREE;)
            end += stride;
    }
    cursor->window = end;
    if (first == end)
        return false;

    size_t bytes = (end - first) * WISP__GRANULE_BYTES;
    char *start = wisp__address_of(space, first);
    if (WISP__UNLIKELY(space->poisons))
        wisp__unpoison(start, bytes);
    if (!cursor->window_zeroed)
        memset(start, 0, bytes);
    cursor->run.end = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    cursor->run.next = start;
    atomic_signal_fence(memory_order_seq_cst);
    cursor->run.end = start + bytes;
    wisp__step("cursor.stamping");
    /* Pairs with the acquire in weak get's slow path: whoever sees the stamp sees that the sweeper
     * cleared the serial of the slot's last object. */
    wisp__fence(memory_order_release);
    wisp__marks_fill(space, first, end, stride, wisp__colour_of_new(space, cursor->pool->layout));
    wisp__cursors_note_floating(space, cursors, cursor->pool, bytes);
    cursors->uncounted_bytes += bytes;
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
        /* Each pause quarters the next window. A busy cursor soon doubles it again, and one that
         * has fallen quiet goes back to the first size. */
        uint32_t quarter = cursor->window_bytes / 4;
        *cursor = (struct wisp__pool_cursor){
            .pool = cursor->pool, .window_bytes = quarter > WISP__FIRST_WINDOW_BYTES ? quarter : 0};
    }
    return freed;
}
