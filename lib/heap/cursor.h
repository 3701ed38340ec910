/* One thread's cursors: where its next object of each pool comes from.
 *
 * A cursor owns a window, a range of slots cut from one page. It takes free slots from the window
 * and stamps them with the current colour. Adjacent ones make a run, which it zeroes; allocation
 * then bumps through the run. Among survivors the runs are short, so there it stamps a batch of
 * slots at once, and cuts runs from that.
 *
 * - A stamped slot that holds no object is in the run or in the batch. One in the batch is not yet
 *   zeroed, so no marker may read it: it is born marked, or else read only in a pause.
 * - Only the owner touches its cursors, in a scope, except that each pause revokes them all. */
#ifndef WISP_HEAP_CURSOR_H
#define WISP_HEAP_CURSOR_H

#include "heap/marks.h"
#include "heap/pool.h"

/* A thread's first window of a pool is small, and each later one doubles, so that many types on
 * many threads share pages and do not each count a whole page toward the next collection. */
#define WISP__FIRST_WINDOW_BYTES ((size_t)512)

struct wisp__pool_cursor {
    _Alignas(WISP__CURSOR_BYTES) struct wisp__cursor run;
    struct wisp__pool *pool;
    size_t window; /* the next granule to look at */
    size_t window_end;
    uint64_t batch;       /* a bit for each slot */
    uint32_t batch_start; /* the granule of the slot that bit zero stands for */
    uint32_t next_active;
    uint16_t window_bytes; /* of the next window; zero for the first size */
    uint16_t slot_bytes;   /* the pool's, which is on another cache line */
    bool active;
    bool window_all_free;
    bool zeroes_runs;
};

_Static_assert(sizeof(struct wisp__pool_cursor) == WISP__CURSOR_BYTES, "layouts index cursors");

struct wisp__cursors {
    struct wisp__pool_cursor *by_pool_number;
    size_t count;
    uint32_t first_active;  /* the list of those that have had a window since the last pause */
    size_t uncounted_bytes; /* stamped, but pacing has not yet been told */
    size_t floating_bytes;  /* born marked, since the last pause */
};

static inline void wisp__cursors_note_floating(const struct wisp__space *space,
                                               struct wisp__cursors *cursors,
                                               const struct wisp__pool *pool, size_t bytes)
{
    if (wisp__is_tracing(space) && wisp__is_born_marked(pool->layout))
        cursors->floating_bytes += bytes;
}

/* Makes room for a pool number. This moves the cursors. */
bool wisp__cursors_reach(struct wisp__cursors *cursors, uint32_t pool_number);

/* Cuts the cursor's next window from a page that the caller owns, and puts the rest of the page
 * back in the pool. */
void wisp__cursor_take_window(struct wisp__space *space, struct wisp__cursors *cursors,
                              struct wisp__pool_cursor *cursor, struct wisp__page *page);

/* Takes the window's next run. False if the window has no more. */
bool wisp__cursor_take_run(struct wisp__space *space, struct wisp__cursors *cursors,
                           struct wisp__pool_cursor *cursor);

/* Frees each batch, and the unused tail of each run, so that a stale stack word cannot revive,
 * trace or finalize a slot that never held an object. Gives the bytes freed. */
size_t wisp__cursors_revoke(struct wisp__space *space, struct wisp__cursors *cursors);

/* Moves cursors that are in use to `pile`, which starts as zero, and forgets their counts of bytes.
 * This needs no memory. */
void wisp__cursors_pile(struct wisp__cursors *pile, struct wisp__cursors *cursors);

/* Takes the newest set of cursors off the pile. It is empty if the pile is. */
struct wisp__cursors wisp__cursors_unpile(struct wisp__cursors *pile);

/* Revokes and frees every set of cursors on the pile. Gives the bytes freed in the heap. */
size_t wisp__cursors_revoke_pile(struct wisp__space *space, struct wisp__cursors *pile);

#endif
