#include "collect/sweep.h"

#include <string.h>

#include "base/check.h"
#include "base/testing.h"
#include "heap/marks.h"
#include "heap/poison.h"
#include "world/timeline.h"

enum {
    TALLY_WORDS = sizeof(struct wisp__sweep_tally) / sizeof(uint64_t)
};

void wisp__sweep_open(struct wisp__sweep *sweep)
{
    WISP__CHECK(atomic_load(&sweep->unfinished) == 0);
    sweep->chunk_count = wisp__page_count(sweep->space) / WISP__CHUNK_PAGES;
    /* An empty heap still needs one claim, whose holder ends the sweep. */
    size_t claims = wisp__max(sweep->chunk_count, 1);
    atomic_store(&sweep->unfinished, claims);
    atomic_store(&sweep->unclaimed, claims);
}

struct wisp__sweep_tally wisp__sweep_take_tally(struct wisp__sweep *sweep)
{
    WISP__CHECK(atomic_load(&sweep->unfinished) == 0);
    uint64_t words[TALLY_WORDS];
    struct wisp__sweep_tally tally;
    for (size_t i = 0; i < TALLY_WORDS; i++)
        words[i] = atomic_exchange(&sweep->totals[i], 0);
    memcpy(&tally, words, sizeof tally);
    return tally;
}

static void sweep_pages(struct wisp__sweep *sweep, size_t chunk)
{
    struct wisp__space *space = sweep->space;
    struct wisp__sweep_tally tally = {0};
    /* Relaxed: an unswept page's bit and colour date from before the pause. */
    uint64_t taken = ~atomic_load_explicit(&space->free[chunk], memory_order_relaxed);
    if (taken == 0)
        return;
    uint64_t start = wisp__span_begin(sweep->timeline);
    for (; taken != 0; taken &= taken - 1) {
        struct wisp__page *page =
            &space->pages[chunk * WISP__CHUNK_PAGES + (size_t)__builtin_ctzll(taken)];
        if (atomic_load_explicit(&page->colour, memory_order_relaxed) !=
            wisp__other_colour(space->page_colour))
            continue;
        if (WISP__UNLIKELY(space->poisons))
            wisp__poison_dead(space, page);
        wisp__sweep_page(space, page, &tally);
    }
    wisp__span_end(sweep->timeline, "sweep", start);
    uint64_t words[TALLY_WORDS];
    memcpy(words, &tally, sizeof words);
    for (size_t i = 0; i < TALLY_WORDS; i++)
        if (words[i] != 0)
            atomic_fetch_add(&sweep->totals[i], words[i]);
}

enum wisp__swept wisp__sweep_chunk(struct wisp__sweep *sweep)
{
    size_t left = atomic_load(&sweep->unclaimed);
    do {
        if (left == 0)
            return WISP__SWEPT_NOTHING;
    } while (!atomic_compare_exchange_weak(&sweep->unclaimed, &left, left - 1));
    wisp__step("sweep.claimed");
    if (sweep->chunk_count != 0)
        sweep_pages(sweep, sweep->chunk_count - left);
    return atomic_fetch_sub(&sweep->unfinished, 1) == 1 ? WISP__SWEPT_THE_LAST
                                                        : WISP__SWEPT_A_CHUNK;
}
