#include "heap/holes.h"

#include "base/testing.h"
#include "heap/huge.h"
#include "heap/marks.h"
#include "heap/pages.h"
#include "heap/pool.h"

enum {
    IN_USE = 0,
    FRESH = 1, /* and one more for each tick */
    PUNCHING = 254,
    PUNCHED = 255
};

/* A page's `holes` has a bit for each of its parts. */
#define PARTS ((size_t)8)
#define PART_BYTES (WISP__PAGE_BYTES / PARTS)
/* Less than this is not worth breaking up a huge page. */
#define WORTHWHILE_PARTS (WISP__CHUNK_PAGES * PARTS / 8)

static size_t bytes_of(unsigned parts)
{
    return (size_t)__builtin_popcount(parts) * PART_BYTES;
}

void wisp__page_offer_holes(struct wisp__page *page, bool has_new_free_slots)
{
    /* Relaxed: the end of the sweep publishes it to the background thread, and the push to others.
     */
    if (has_new_free_slots ||
        atomic_load_explicit(&page->hole_state, memory_order_relaxed) == IN_USE)
        atomic_store_explicit(&page->hole_state, FRESH, memory_order_relaxed);
}

bool wisp__page_reclaim(struct wisp__space *space, struct wisp__page *page)
{
    if (atomic_load(&page->hole_state) == IN_USE)
        return true;
    if (atomic_exchange(&page->hole_state, IN_USE) == PUNCHING)
        return false;
    /* The holes count as resident again, since the page will soon be filled. */
    if (page->holes != 0) {
        atomic_fetch_sub_explicit(&space->hole_bytes, bytes_of(page->holes), memory_order_relaxed);
        page->holes = 0;
    }
    return true;
}

/* The parts that no object touches, in whole system pages. */
static unsigned empty_parts(const struct wisp__space *space, const struct wisp__page *page)
{
    size_t unit = wisp__max(wisp__system_page_bytes() / PART_BYTES, 1);
    uint64_t empty = wisp__bit_run(0, PARTS);
    WISP__EACH_MARK_WITH (space, page, UINT8_MAX, granule) {
        size_t start = granule % WISP__PAGE_GRANULES * WISP__GRANULE_BYTES;
        size_t first = start / PART_BYTES / unit * unit;
        size_t end = wisp__round_up((start + page->slot_bytes - 1) / PART_BYTES + 1, unit);
        if ((empty &= ~wisp__bit_run(first, end - first)) == 0)
            break;
    }
    return (unsigned)empty;
}

static void punch(struct wisp__space *space, struct wisp__page *page, unsigned parts)
{
    char *start = space->base + wisp__page_index(space, page) * WISP__PAGE_BYTES;
    while (parts != 0) {
        size_t first = (size_t)__builtin_ctz(parts);
        size_t count = (size_t)__builtin_ctz(~(parts >> first));
        unsigned run = (unsigned)wisp__bit_run(first, count);
        if (wisp__discard(start + first * PART_BYTES, count * PART_BYTES)) {
            page->holes |= (uint8_t)run;
            atomic_fetch_add_explicit(&space->hole_bytes, bytes_of(run), memory_order_relaxed);
        }
        parts &= ~run;
    }
}

/* Whether the caller now owns the page. */
static bool age_or_take(struct wisp__page *page, unsigned keep_ticks)
{
    uint8_t state = atomic_load(&page->hole_state);
    if (state == IN_USE || state == PUNCHED)
        return false;
    uint8_t next = state >= FRESH + keep_ticks ? PUNCHING : state + 1;
    return atomic_compare_exchange_strong(&page->hole_state, &state, next) && next == PUNCHING;
}

void wisp__punch_holes(struct wisp__space *space, size_t chunk, unsigned keep_ticks)
{
    struct wisp__page *pages = &space->pages[chunk * WISP__CHUNK_PAGES];
    uint8_t parts[WISP__CHUNK_PAGES];
    uint64_t owned = 0;
    size_t gain = 0;
    atomic_fetch_add(&space->scavenger_steps, 1);
    for (size_t i = 0; i < WISP__CHUNK_PAGES; i++) {
        if (!age_or_take(&pages[i], keep_ticks))
            continue;
        owned |= (uint64_t)1 << i;
        parts[i] = (uint8_t)(empty_parts(space, &pages[i]) & ~(unsigned)pages[i].holes);
        gain += (size_t)__builtin_popcount(parts[i]);
    }
    bool worthwhile = gain >= WORTHWHILE_PARTS || (gain != 0 && !wisp__chunk_is_huge(space, chunk));
    if (worthwhile)
        wisp__huge_pages_before_holes(space, chunk);
    for (; owned != 0; owned &= owned - 1) {
        size_t i = (size_t)__builtin_ctzll(owned);
        wisp__step("holes.punching");
        if (worthwhile)
            punch(space, &pages[i], parts[i]);
        uint8_t state = PUNCHING;
        if (!atomic_compare_exchange_strong(&pages[i].hole_state, &state, PUNCHED)) {
            atomic_store(&pages[i].hole_state, PUNCHED);
            wisp__pool_push(pages[i].pool, &pages[i]);
        }
    }
    atomic_fetch_add(&space->scavenger_steps, 1);
}
