/* The scavenger takes pages out of the free bitmap like any allocator, so it owns what it discards.
 * Relaxed accesses to `resident` are ordered by that ownership. */
#include "heap/scavenge.h"

#include "base/testing.h"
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

/* The kernel would in time fill the holes of a partly discarded huge page again. */
static void set_split(struct wisp__space *space, size_t chunk, bool split)
{
    struct wisp__page *first = &space->pages[chunk * WISP__CHUNK_PAGES];
    if (chunk >= space->first_huge_chunk && first->chunk_is_split != split) {
        wisp__advise_huge(space->base + chunk * WISP__CHUNK_BYTES, WISP__CHUNK_BYTES, !split);
        first->chunk_is_split = split;
    }
}

void wisp__scavenge_chunk(struct wisp__space *space, size_t chunk, unsigned keep_ticks)
{
    _Atomic uint64_t *resident = &space->resident[chunk];
    uint64_t written = atomic_load_explicit(resident, memory_order_relaxed);
    if (written == UINT64_MAX)
        set_split(space, chunk, false);
    if ((atomic_load(&space->free[chunk]) & written) == 0)
        return;

    atomic_fetch_add(&space->scavenger_steps, 1);
    uint64_t owned = atomic_exchange(&space->free[chunk], 0);
    written = atomic_load_explicit(resident, memory_order_relaxed);
    wisp__step("scavenge.owned");
    uint64_t expired = 0;
    for (size_t i = 0; i < WISP__CHUNK_PAGES; i++) {
        struct wisp__page *page = &space->pages[chunk * WISP__CHUNK_PAGES + i];
        if (((owned & written) >> i & 1) && page->idle_ticks++ >= keep_ticks)
            expired |= (uint64_t)1 << i;
    }
    if (expired) {
        /* Neighbours that went back earlier share system pages of the side tables. */
        uint64_t gone = discard(space, chunk, expired | (owned & ~written), expired) & written;
        atomic_fetch_and_explicit(resident, ~gone, memory_order_relaxed);
        atomic_fetch_sub_explicit(&space->resident_pages, (size_t)__builtin_popcountll(gone),
                                  memory_order_relaxed);
        set_split(space, chunk, (written & ~gone) != 0);
    }
    wisp__chunk_offer(space, chunk, owned);
    atomic_fetch_add(&space->scavenger_steps, 1);
}
