/* Sweeping one page: see sweep.h. Each release fence here pairs with the acquire load of the mark
 * in weak get's slow path: whoever sees a dead slot's new mark sees its serial cleared. */
#include <string.h>

#include "base/sanitizer.h"
#include "base/testing.h"
#include "collect/sweep.h"
#include "heap/holes.h"
#include "heap/marks.h"
#include "heap/pages.h"
#include "heap/pool.h"
#include "heap/quarantine.h"
#include "heap/serial.h"

struct census {
    size_t marked; /* doomed ones included */
    size_t doomed;
    size_t dead;
};

typedef uint8_t mark_vector __attribute__((vector_size(16), may_alias));

static size_t sum_of_lanes(mark_vector lanes)
{
    uint64_t halves[2];
    memcpy(halves, &lanes, sizeof halves);
    const uint64_t even = 0x00ff00ff00ff00ffU;
    uint64_t pairs =
        (halves[0] & even) + (halves[0] >> 8 & even) + (halves[1] & even) + (halves[1] >> 8 & even);
    return (pairs * 0x0001000100010001U) >> 48;
}

/* False if some mark has a flag, and so needs a closer look. A page has 128 vectors, so no lane
 * overflows. Nothing writes the marks of an unswept page that has no finalizer pending. */
static bool count_plain_marks(const struct wisp__space *space, size_t first, struct census *census)
{
    const mark_vector *marks = (const mark_vector *)&space->marks[first];
    mark_vector marked = {0};
    mark_vector unused = {0};
    mark_vector seen = {0};
    uint8_t colour = space->marked_colour;
#pragma GCC unroll 4
    for (size_t i = 0; i < WISP__PAGE_GRANULES / sizeof *marks; i++) {
        marked -= (mark_vector)(marks[i] == colour);
        unused -= (mark_vector)(marks[i] == WISP__MARK_FREE);
        seen |= marks[i];
    }
    census->marked = sum_of_lanes(marked);
    census->dead = WISP__PAGE_GRANULES - sum_of_lanes(unused) - census->marked;
    return sum_of_lanes(seen & (uint8_t)~WISP__MARK_COLOURS) == 0;
}

static void clear_serials(struct wisp__space *space, const struct wisp__page *page, size_t first)
{
    size_t stride = page->slot_bytes / WISP__GRANULE_BYTES;
    for (size_t granule = first; granule < first + page->slot_count * stride; granule += stride) {
        uint8_t mark = wisp__mark(space, granule);
        if (mark == WISP__MARK_FREE || wisp__mark_is_live(space, mark))
            continue;
        /* Reading first leaves untouched parts of the table without memory. */
        uint32_t serial = wisp__serial(space, granule);
        bool still_killed = serial == WISP__TOMBSTONE && (mark & WISP__MARK_DOOMED);
        if (serial != 0 && !still_killed)
            atomic_store_explicit(&space->serials[granule], 0, memory_order_relaxed);
    }
    wisp__step("sweep.serials_cleared");
    wisp__fence(memory_order_release);
}

static void free_plain_dead(struct wisp__space *space, size_t first, bool all)
{
    wisp__mark_word *words = (wisp__mark_word *)&space->marks[first];
    uint64_t kept = WISP__EVERY_BYTE(space->marked_colour);
    if (all) {
        wisp__marks_fill(space, first, first + WISP__PAGE_GRANULES, 1, WISP__MARK_FREE);
        return;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < WISP__PAGE_GRANULES / sizeof *words; i++)
        __atomic_store_n(&words[i], __atomic_load_n(&words[i], __ATOMIC_RELAXED) & kept,
                         __ATOMIC_RELAXED);
}

/* Never writes a live slot's mark, which the finalizer thread may be changing. */
static struct census sweep_each_slot(struct wisp__space *space, struct wisp__page *page,
                                     size_t first)
{
    struct census census = {0};
    size_t due = 0;
    size_t stride = page->slot_bytes / WISP__GRANULE_BYTES;
    for (size_t granule = first; granule < first + page->slot_count * stride; granule += stride) {
        unsigned mark = wisp__mark(space, granule);
        if (mark & space->marked_colour) {
            census.marked++;
        } else if (mark != WISP__MARK_FREE) {
            census.dead++;
            wisp__set_mark(space, granule, WISP__MARK_FREE);
        }
        if (mark & WISP__MARK_DOOMED) {
            census.doomed++;
            if (page->pool->finalizable && !(mark & WISP__MARK_FINALIZED)) {
                mark |= WISP__MARK_FINALIZED | WISP__MARK_DUE;
                due++;
            }
            wisp__set_mark(space, granule, mark & ~(unsigned)WISP__MARK_DOOMED);
        }
    }
    if (due != 0)
        atomic_fetch_add_explicit(&page->due_finalizers, (uint16_t)due, memory_order_relaxed);
    return census;
}

void wisp__sweep_page(struct wisp__space *space, struct wisp__page *page,
                      struct wisp__sweep_tally *tally)
{
    size_t first = wisp__slot_granule(space, page, 0);
    struct census census = {0};
    /* The load of the count acquires the finalizer thread's last write to a mark. */
    bool plain = page->slot_count > 16 && atomic_load(&page->pending_finalizers) == 0 &&
                 count_plain_marks(space, first, &census);
    if ((!plain || census.dead != 0) &&
        atomic_load_explicit(&page->has_serials, memory_order_relaxed))
        clear_serials(space, page, first);
    if (!plain)
        census = sweep_each_slot(space, page, first);
    else if (census.dead != 0)
        free_plain_dead(space, first, census.marked == 0);

    tally->live_objects += census.marked - census.doomed;
    tally->live_bytes += (census.marked - census.doomed) * page->slot_bytes;
    tally->doomed_bytes += census.doomed * page->slot_bytes;
    tally->freed_objects += census.dead;
    tally->freed_bytes += census.dead * page->slot_bytes;
    wisp__step("sweep.publishing");
    bool is_quarantined =
        WISP__UNLIKELY(space->poisons) && wisp__quarantine_keeps(space, page, census.dead != 0);
    if (census.marked == 0 && !is_quarantined) {
        wisp__pages_release(space, page);
        return;
    }
    tally->fragmented_bytes +=
        wisp__round_up(page->slot_bytes, WISP__PAGE_BYTES) - census.marked * page->slot_bytes;
    atomic_store_explicit(&page->colour, space->page_colour, memory_order_relaxed);
    if (census.marked < page->slot_count && !wisp__page_is_retired(page) && !is_quarantined) {
        page->next_slot = 0;
        page->all_free = false;
        page->zeroed = false;
        wisp__page_offer_holes(page, census.dead != 0);
        wisp__pool_push(page->pool, page);
    }
}
