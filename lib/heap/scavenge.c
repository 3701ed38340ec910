/* The scavenger takes pages out of the free bitmap like any allocator, so it owns what it discards.
 * Relaxed accesses to `resident` are ordered by that ownership. */
#include "heap/scavenge.h"

#include "base/testing.h"
#include "heap/huge.h"
#include "heap/pages.h"

static bool discard_run(struct wisp__space *space, size_t first, size_t count)
{
    size_t granule = first * WISP__PAGE_GRANULES;
    size_t granules = count * WISP__PAGE_GRANULES;
    wisp__discard(&space->marks[granule], granules);
    wisp__discard(&space->serials[granule], granules * sizeof *space->serials);
    return wisp__discard(wisp__address_of(space, granule), count * WISP__PAGE_BYTES);
}

/* Discards aligned runs of `pages` that hold any of `expired`; gives the pages that are now zero.
 */
static uint64_t discard(struct wisp__space *space, size_t chunk, uint64_t pages, uint64_t expired)
{
    size_t unit = wisp__pages_for(wisp__system_page_bytes());
    uint64_t discarded = 0;
    for (size_t at = 0; at < WISP__CHUNK_PAGES; at += unit) {
        size_t first = at;
        while (at < WISP__CHUNK_PAGES && (~pages & wisp__bit_run(at, unit)) == 0)
            at += unit;
        uint64_t run = wisp__bit_run(first, at - first);
        if ((run & expired) && discard_run(space, chunk * WISP__CHUNK_PAGES + first, at - first))
            discarded |= run;
    }
    return discarded;
}

/* Relaxed: the caller owns the pages, and the counts only steer. */
static void forget(_Atomic uint64_t *bitmap_word, _Atomic size_t *count, uint64_t pages)
{
    pages &= atomic_fetch_and_explicit(bitmap_word, ~pages, memory_order_relaxed);
    atomic_fetch_sub_explicit(count, (size_t)__builtin_popcountll(pages), memory_order_relaxed);
}

size_t wisp__scavenge_chunk(struct wisp__space *space, size_t chunk, unsigned keep_ticks)
{
    _Atomic uint64_t *resident = &space->resident[chunk];
    if ((atomic_load(&space->free[chunk]) & atomic_load_explicit(resident, memory_order_relaxed)) ==
        0)
        return 0;

    atomic_fetch_add(&space->scavenger_steps, 1);
    uint64_t owned = atomic_exchange(&space->free[chunk], 0);
    uint64_t written = atomic_load_explicit(resident, memory_order_relaxed);
    wisp__step("scavenge.owned");
    uint64_t expired = 0;
    for (size_t i = 0; i < WISP__CHUNK_PAGES; i++) {
        struct wisp__page *page = &space->pages[chunk * WISP__CHUNK_PAGES + i];
        if (((owned & written) >> i & 1) && page->idle_ticks++ >= keep_ticks)
            expired |= (uint64_t)1 << i;
    }
    uint64_t gone = 0;
    if (expired) {
        wisp__huge_pages_before_discard(space, chunk);
        /* Neighbours that went back earlier share system pages of the side tables. */
        gone = discard(space, chunk, expired | (owned & ~written), expired);
        forget(resident, &space->resident_pages, gone);
        forget(&space->serials_touched[chunk], &space->serial_pages, gone);
    }
    wisp__chunk_offer(space, chunk, owned);
    atomic_fetch_add(&space->scavenger_steps, 1);
    return (size_t)__builtin_popcountll(gone & written);
}
