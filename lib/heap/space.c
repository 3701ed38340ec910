#include "heap/space.h"

#include <errno.h>

#include "base/report.h"
#include "base/testing.h"
#include "heap/huge.h"
#include "heap/marks.h"
#include "heap/pages.h"
#include "heap/poison.h"
#include "heap/pool.h"
#include "heap/serial.h"
#include "heap/shadow.h"

enum table {
    LINEAGES, /* always at its full size, right below the data */
    DATA,
    MARKS,
    SERIALS,
    PAGES,
    TYPES,
    SCANS,
    GUARDED_SCANS,
    FREE,
    RESIDENT,
    SERIALS_TOUCHED,
    FINALIZABLE,
    TABLE_COUNT
};

static const size_t bytes_per_chunk[TABLE_COUNT] = {
    [LINEAGES] = WISP__CHUNK_PAGES * sizeof(void *),
    [DATA] = WISP__CHUNK_BYTES,
    [MARKS] = WISP__CHUNK_PAGES * WISP__PAGE_GRANULES,
    [SERIALS] = WISP__CHUNK_PAGES * WISP__PAGE_GRANULES * sizeof(uint32_t),
    [PAGES] = WISP__CHUNK_PAGES * sizeof(struct wisp__page),
    [TYPES] = WISP__CHUNK_PAGES * sizeof(void *),
    [SCANS] = WISP__CHUNK_PAGES * sizeof(uint64_t),
    [GUARDED_SCANS] = WISP__CHUNK_PAGES * sizeof(uint64_t),
    [FREE] = sizeof(uint64_t),
    [RESIDENT] = sizeof(uint64_t),
    [SERIALS_TOUCHED] = sizeof(uint64_t),
    [FINALIZABLE] = sizeof(uint64_t),
};

/* Each table starts on a huge page. */
static size_t table_offset(size_t chunks, int table)
{
    size_t offset = 0;
    for (int i = 0; i < table; i++)
        offset += i == LINEAGES ? sizeof(struct wisp__lineages)
                                : wisp__round_up(chunks * bytes_per_chunk[i], WISP__CHUNK_BYTES);
    return offset;
}

static void *table_start(const struct wisp__space *space, int table)
{
    return (char *)space->lineages + table_offset(space->reserved_pages / WISP__CHUNK_PAGES, table);
}

static bool reserve(struct wisp__space *space, size_t bytes)
{
    size_t chunks = (bytes + WISP__CHUNK_BYTES - 1) / WISP__CHUNK_BYTES;
    space->reserved_pages = chunks * WISP__CHUNK_PAGES;
    space->mapping_bytes = table_offset(chunks, TABLE_COUNT) + WISP__CHUNK_BYTES;
    space->mapping = wisp__reserve(space->mapping_bytes);
    return space->mapping != NULL;
}

static bool reserve_what_fits(struct wisp__space *space)
{
    size_t bytes = WISP__MAX_SPACE_BYTES;
    while (!reserve(space, bytes))
        if ((bytes /= 2) < WISP__CHUNK_BYTES)
            return false;
    if (bytes == WISP__MAX_SPACE_BYTES)
        return true;
    /* Address space is scarce: leave the rest of the program at least half of what it had. */
    wisp__unreserve(space->mapping, space->mapping_bytes);
    return reserve(space, bytes / 2);
}

int wisp__space_init(struct wisp__space *space, const wisp_config *config)
{
    if (!(config->reserve_bytes ? reserve(space, config->reserve_bytes) : reserve_what_fits(space)))
        return wisp__fail(ENOMEM, "the system refuses to reserve the heap's address space");
    space->lineages = (void *)wisp__round_up((uintptr_t)space->mapping, WISP__CHUNK_BYTES);
    space->base = table_start(space, DATA);
    space->marks = table_start(space, MARKS);
    space->serials = table_start(space, SERIALS);
    space->pages = table_start(space, PAGES);
    space->page_types = table_start(space, TYPES);
    space->page_scans = table_start(space, SCANS);
    space->guarded_scans = table_start(space, GUARDED_SCANS);
    space->free = table_start(space, FREE);
    space->resident = table_start(space, RESIDENT);
    space->serials_touched = table_start(space, SERIALS_TOUCHED);
    space->finalizable = table_start(space, FINALIZABLE);
    space->max_pages = space->reserved_pages;
    if (config->max_bytes)
        space->max_pages = wisp__min(space->max_pages, config->max_bytes / WISP__PAGE_BYTES);
    space->marked_colour = space->fresh_colour = WISP__MARK_COLOUR_A;
    space->live_colours = space->page_colour = WISP__MARK_COLOUR_A;
    /* Without the address space for it, verify does not check the barrier. */
    if (config->verify)
        space->shadow = wisp__reserve(space->reserved_pages * WISP__SHADOW_BYTES_PER_PAGE);
    space->serial_seed = wisp__random_seed();
    pthread_mutex_init(&space->grow_lock, NULL);
    wisp__poison_init(space, config->torture != 0);
    wisp__huge_pages_init(space, config->huge_pages_after_bytes);
    return 0;
}

void wisp__space_destroy(struct wisp__space *space)
{
    wisp__poison_destroy(space);
    wisp__pools_destroy(space);
    pthread_mutex_destroy(&space->grow_lock);
    if (space->shadow)
        wisp__unreserve((void *)space->shadow, space->reserved_pages * WISP__SHADOW_BYTES_PER_PAGE);
    wisp__unreserve(space->mapping, space->mapping_bytes);
}

static bool commit_pages(struct wisp__space *space, size_t first, size_t count)
{
    for (int table = 0; table < TABLE_COUNT; table++) {
        size_t unit = bytes_per_chunk[table];
        size_t from = first / WISP__CHUNK_PAGES * unit;
        size_t to = (first + count) / WISP__CHUNK_PAGES * unit;
        /* A huge page is given only where all of it is accessible at the first touch. */
        if (table >= DATA && table <= SERIALS)
            to = wisp__round_up(to, WISP__CHUNK_BYTES);
        if (!wisp__commit((char *)table_start(space, table) + from, to - from))
            return false;
    }
    return !space->shadow ||
           wisp__commit((char *)space->shadow + first * WISP__SHADOW_BYTES_PER_PAGE,
                        count * WISP__SHADOW_BYTES_PER_PAGE);
}

static bool grow_locked(struct wisp__space *space, size_t first, size_t wanted)
{
    size_t room = space->reserved_pages - first;
    size_t least = wisp__min(room, wisp__round_up(wanted, WISP__CHUNK_PAGES));
    /* Untouched pages cost nothing, and large steps save system calls. */
    size_t added = wisp__max(least, wisp__round_up(first / 4, WISP__CHUNK_PAGES));
    if (added > room || !commit_pages(space, first, added)) {
        added = least;
        if (added == 0 || !commit_pages(space, first, added))
            return false;
    }
    for (size_t index = first; index < first + added; index++)
        wisp__serial_counter_init(space, index);
    /* Release pairs with wisp__page_count. */
    atomic_store_explicit(&space->page_count, first + added, memory_order_release);
    wisp__step("space.grown");
    wisp__pages_offer(space, first, added);
    return true;
}

bool wisp__space_grow(struct wisp__space *space, size_t seen_count, size_t wanted)
{
    /* With the lock busy, a grower may have raised the count but not yet offered its pages. */
    bool waited = pthread_mutex_trylock(&space->grow_lock) != 0;
    if (waited)
        pthread_mutex_lock(&space->grow_lock);
    bool grew =
        waited || wisp__page_count(space) != seen_count || grow_locked(space, seen_count, wanted);
    pthread_mutex_unlock(&space->grow_lock);
    return grew;
}

/* Relaxed: the bits and their count only steer. */
void wisp__touch_serials(struct wisp__space *space, size_t chunk, uint64_t pages)
{
    enum {
        PAGES_BETWEEN_REVIEWS = 256
    };
    _Atomic uint64_t *word = &space->serials_touched[chunk];
    if ((atomic_load_explicit(word, memory_order_relaxed) & pages) == pages)
        return;
    size_t added = (size_t)__builtin_popcountll(
        pages & ~atomic_fetch_or_explicit(word, pages, memory_order_relaxed));
    size_t before = atomic_fetch_add_explicit(&space->serial_pages, added, memory_order_relaxed);
    if (before % PAGES_BETWEEN_REVIEWS + added >= PAGES_BETWEEN_REVIEWS) {
        atomic_store(&space->serials_have_spread, true);
        wisp__wakeup_notify(space->housekeeper);
    }
}

size_t wisp__space_object_at(const struct wisp__space *space, size_t offset)
{
    size_t index = offset / WISP__PAGE_BYTES;
    if (index >= wisp__page_count(space))
        return WISP__NO_GRANULE;
    index -= space->pages[index].pages_from_head;
    const struct wisp__page *page = &space->pages[index];
    if (!page->pool)
        return WISP__NO_GRANULE;
    size_t slot = (offset - index * WISP__PAGE_BYTES) / page->slot_bytes;
    if (slot >= page->slot_count)
        return WISP__NO_GRANULE;
    size_t granule = wisp__slot_granule(space, page, slot);
    return wisp__mark(space, granule) == WISP__MARK_FREE ? WISP__NO_GRANULE : granule;
}
