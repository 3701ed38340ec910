/* The free bitmap and its hint are sequentially consistent. Setting a bit thereby hands the page's
 * contents to whoever clears it, and a thread that raises the hint past a chunk either sees a bit
 * that was just set there, or its setter sees the raised hint.
 *
 * Each longer length has a hint of its own, before which no such run starts. Offers leave these to
 * the next search, which lowers them to `lowest_offer`. Two searches that race can leave one too
 * high, so no request is refused until a search without them has failed too. */
#include "heap/pages.h"

#include <sched.h>

#include "base/testing.h"
#include "heap/holes.h"
#include "heap/pool.h"
#include "heap/serial.h"

static uint64_t bit_of(size_t page)
{
    return (uint64_t)1 << (page % WISP__CHUNK_PAGES);
}

static void lower(_Atomic size_t *hint, size_t chunk)
{
    size_t seen = atomic_load(hint);
    while (chunk < seen && !atomic_compare_exchange_weak(hint, &seen, chunk))
        continue;
}

static void raise_hint_past(struct wisp__space *space, size_t chunk)
{
    size_t hint = chunk;
    if (atomic_load(&space->first_free_chunk) == chunk &&
        atomic_compare_exchange_strong(&space->first_free_chunk, &hint, chunk + 1) &&
        atomic_load(&space->free[chunk]) != 0)
        lower(&space->first_free_chunk, chunk);
}

void wisp__chunk_offer(struct wisp__space *space, size_t chunk, uint64_t pages)
{
    atomic_fetch_or(&space->free[chunk], pages);
    lower(&space->first_free_chunk, chunk);
    lower(&space->lowest_offer, chunk);
}

/* How many of the pages [at, end) lie in the chunk of `at`. */
static size_t span_in_chunk(size_t at, size_t end)
{
    return wisp__min(end - at, WISP__CHUNK_PAGES - at % WISP__CHUNK_PAGES);
}

void wisp__pages_offer(struct wisp__space *space, size_t first, size_t count)
{
    for (size_t at = first, end = first + count; at < end; at += span_in_chunk(at, end))
        wisp__chunk_offer(space, at / WISP__CHUNK_PAGES,
                          wisp__bit_run(at % WISP__CHUNK_PAGES, span_in_chunk(at, end)));
}

/* Takes all of the run, or none of it. */
static bool claim_run(struct wisp__space *space, size_t first, size_t count)
{
    for (size_t at = first, end = first + count; at < end; at += span_in_chunk(at, end)) {
        _Atomic uint64_t *word = &space->free[at / WISP__CHUNK_PAGES];
        uint64_t wanted = wisp__bit_run(at % WISP__CHUNK_PAGES, span_in_chunk(at, end));
        uint64_t bits = atomic_load(word);
        wisp__step("pages.claiming");
        do {
            if ((bits & wanted) != wanted) {
                wisp__pages_offer(space, first, at - first);
                return false;
            }
        } while (!atomic_compare_exchange_weak(word, &bits, bits & ~wanted));
    }
    return true;
}

/* The first run of `count` pages that looks free, in the chunks from `from` on. */
static size_t find_run_from(struct wisp__space *space, size_t from, size_t count, size_t page_count)
{
    size_t start = 0;
    size_t length = 0;
    for (size_t chunk = wisp__max(from, atomic_load(&space->first_free_chunk));
         chunk < page_count / WISP__CHUNK_PAGES; chunk++) {
        wisp__step("pages.searching");
        uint64_t bits = atomic_load(&space->free[chunk]);
        if (bits == 0)
            raise_hint_past(space, chunk);
        while (bits != 0) {
            size_t low = (size_t)__builtin_ctzll(bits);
            uint64_t taken_above = ~(bits >> low);
            size_t ones = taken_above ? (size_t)__builtin_ctzll(taken_above) : 64;
            if (start + length != chunk * WISP__CHUNK_PAGES + low) {
                start = chunk * WISP__CHUNK_PAGES + low;
                length = 0;
            }
            length += ones;
            if (length >= count)
                return start;
            bits &= ~wisp__bit_run(low, ones);
        }
    }
    return WISP__NO_PAGE;
}

static void lower_run_hints(struct wisp__space *space)
{
    if (atomic_load(&space->lowest_offer) == SIZE_MAX)
        return;
    /* The offer may have lengthened a run that starts in the chunk before. */
    size_t chunk = wisp__less(atomic_exchange(&space->lowest_offer, SIZE_MAX), 1);
    for (size_t count = 2; count <= WISP__CHUNK_PAGES; count++)
        lower(&space->run_hints[count], chunk);
}

/* Does not go over the same short gaps as the last search did. */
static size_t find_hinted_run(struct wisp__space *space, size_t count, size_t page_count)
{
    lower_run_hints(space);
    size_t hinted = wisp__min(count, WISP__CHUNK_PAGES);
    size_t hint = atomic_load(&space->run_hints[hinted]);
    size_t first = find_run_from(space, hint, hinted, page_count);
    size_t reached = wisp__min(first, page_count) / WISP__CHUNK_PAGES;
    wisp__step("pages.hinting");
    if (reached > hint)
        atomic_compare_exchange_strong(&space->run_hints[hinted], &hint, reached);
    return count == hinted ? first : find_run_from(space, reached, count, page_count);
}

/* Relaxed: the count guards no memory. */
static bool count_as_used(struct wisp__space *space, size_t count)
{
    size_t used = atomic_load_explicit(&space->used_pages, memory_order_relaxed);
    do {
        if (count > space->max_pages - used)
            return false;
    } while (!atomic_compare_exchange_weak_explicit(&space->used_pages, &used, used + count,
                                                    memory_order_relaxed, memory_order_relaxed));
    return true;
}

size_t wisp__pages_take(struct wisp__space *space, size_t count)
{
    if (!count_as_used(space, count))
        return WISP__NO_PAGE;
    for (bool uses_hints = count > 1;;) {
        size_t seen_count = wisp__page_count(space);
        size_t steps = atomic_load(&space->scavenger_steps);
        size_t first = uses_hints ? find_hinted_run(space, count, seen_count)
                                  : find_run_from(space, 0, count, seen_count);
        if (first != WISP__NO_PAGE) {
            if (claim_run(space, first, count))
                return first;
        } else if (!wisp__space_grow(space, seen_count, count)) {
            if (uses_hints)
                uses_hints = false;
            else if (steps % 2 == 0 && steps == atomic_load(&space->scavenger_steps))
                break;
            else /* The room may be in the pages that the scavenger held. */
                sched_yield();
        }
    }
    atomic_fetch_sub_explicit(&space->used_pages, count, memory_order_relaxed);
    return WISP__NO_PAGE;
}

/* Relaxed: only the page's owner changes its bit. */
bool wisp__page_make_resident(struct wisp__space *space, size_t index)
{
    _Atomic uint64_t *word = &space->resident[index / WISP__CHUNK_PAGES];
    space->pages[index].idle_ticks = 0;
    if (atomic_load_explicit(word, memory_order_relaxed) & bit_of(index))
        return false;
    atomic_fetch_or_explicit(word, bit_of(index), memory_order_relaxed);
    atomic_fetch_add_explicit(&space->resident_pages, 1, memory_order_relaxed);
    return true;
}

struct wisp__page *wisp__pages_assign(struct wisp__space *space, size_t first,
                                      struct wisp__pool *pool, size_t slot_bytes)
{
    struct wisp__page *page = &space->pages[first];
    page->slot_bytes = slot_bytes;
    page->slot_count = pool->slots_per_page;
    page->next_slot = 0;
    page->all_free = true;
    space->page_types[first] = pool->layout->type;
    space->lineages->of_page[first] = pool->layout->lineage;
    space->page_scans[first] = pool->scan;
    space->guarded_scans[first] = pool->layout->is_guarded ? pool->scan : WISP__SCAN_BY_OPS;
    for (uint32_t i = 1; i < wisp__pages_for(slot_bytes); i++)
        atomic_store_explicit(&page[i].pages_from_head, i, memory_order_relaxed);
    /* Release pairs with the load of `pool` by a concurrent marker, or a forked child: neither may
     * find a pool on a half-described page. */
    atomic_store_explicit(&page->pool, pool, memory_order_release);
    /* Relaxed: a running sweep only needs to see that this is not the old colour. */
    atomic_store_explicit(&page->colour, space->page_colour, memory_order_relaxed);
    if (pool->finalizable)
        atomic_fetch_or(&space->finalizable[first / WISP__CHUNK_PAGES], bit_of(first));
    return page;
}

void wisp__pages_release(struct wisp__space *space, struct wisp__page *page)
{
    size_t first = wisp__page_index(space, page);
    size_t count = wisp__pages_for(page->slot_bytes);
    if (page->pool->finalizable)
        atomic_fetch_and(&space->finalizable[first / WISP__CHUNK_PAGES], ~bit_of(first));
    wisp__page_reclaim(space, page);
    /* Relaxed, here and below: offering the pages publishes it all. */
    atomic_store_explicit(&page->pool, NULL, memory_order_relaxed);
    atomic_store_explicit(&page->colour, 0, memory_order_relaxed);
    atomic_store_explicit(&page->has_serials, false, memory_order_relaxed);
    for (size_t i = 1; i < count; i++)
        atomic_store_explicit(&page[i].pages_from_head, 0, memory_order_relaxed);
    /* Only the first page draws serials, so only it can have retired. */
    size_t retired = wisp__page_is_retired(page);
    if (retired) {
        wisp__discard(space->base + first * WISP__PAGE_BYTES, WISP__PAGE_BYTES);
        atomic_fetch_sub_explicit(&space->resident_pages, 1, memory_order_relaxed);
    }
    wisp__pages_offer(space, first + retired, count - retired);
    atomic_fetch_sub_explicit(&space->used_pages, count, memory_order_relaxed);
}

/* Gives how many pages from `index` on are in use. Writing only what is wrong keeps the tables
 * shared with the parent. */
static size_t settle_taken_page(struct wisp__space *space, size_t index)
{
    struct wisp__page *page = &space->pages[index];
    if (page->pool) {
        /* Without a colour no sweep would look at it. */
        if (atomic_load(&page->colour) == 0)
            atomic_store(&page->colour, space->page_colour);
        return wisp__pages_for(page->slot_bytes);
    }
    if (!wisp__page_is_retired(page)) {
        page->pages_from_head = 0;
        wisp__pages_offer(space, index, 1);
    }
    return 0;
}

void wisp__pages_after_fork(struct wisp__space *space)
{
    size_t used = 0;
    space->shadow_is_stale = true;
    for (size_t index = 0, end = wisp__page_count(space); index < end;) {
        bool is_free = atomic_load(&space->free[index / WISP__CHUNK_PAGES]) & bit_of(index);
        size_t count = is_free ? 0 : settle_taken_page(space, index);
        used += count;
        index += wisp__max(count, 1);
    }
    atomic_store(&space->used_pages, used);
    atomic_store(&space->first_free_chunk, 0);
}
