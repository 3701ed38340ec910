#include "heap/huge.h"

enum table {
    OBJECTS,
    SERIALS,
    MARKS,
    TABLES
};

static const size_t chunks_per_region[TABLES] = {[OBJECTS] = 1, [SERIALS] = 4, [MARKS] = 16};

/* The side tables fill more slowly than the objects, so their huge pages begin later. */
static size_t first_huge_region(const struct wisp__space *space, enum table table)
{
    size_t chunk = table == OBJECTS ? space->first_huge_chunk : 16 * space->first_huge_chunk;
    return chunk / chunks_per_region[table];
}

static char *region_start(const struct wisp__space *space, enum table table, size_t region)
{
    void *tables[TABLES] = {
        [OBJECTS] = space->base, [SERIALS] = space->serials, [MARKS] = space->marks};
    return (char *)tables[table] + region * WISP__CHUNK_BYTES;
}

/* A region's first page has a bit for each table, set if the region is not as it started out. */
static uint8_t *flags_of(const struct wisp__space *space, enum table table, size_t region)
{
    return &space->pages[region * chunks_per_region[table] * WISP__CHUNK_PAGES].huge_page_changes;
}

static bool may_be_huge(const struct wisp__space *space, enum table table, size_t region)
{
    return space->first_huge_chunk != SIZE_MAX && region >= first_huge_region(space, table);
}

static bool is_huge(const struct wisp__space *space, enum table table, size_t region)
{
    return may_be_huge(space, table, region) &&
           (*flags_of(space, table, region) >> table & 1) == (table == SERIALS);
}

static void set_huge(struct wisp__space *space, enum table table, size_t region, bool huge)
{
    if (is_huge(space, table, region) == huge)
        return;
    wisp__advise_huge(region_start(space, table, region), WISP__CHUNK_BYTES, huge);
    *flags_of(space, table, region) ^= (uint8_t)(1U << table);
}

void wisp__huge_pages_init(struct wisp__space *space, size_t after_bytes)
{
    wisp__advise_huge(space->mapping, space->mapping_bytes, false);
    space->first_huge_chunk = SIZE_MAX;
    if (after_bytes == WISP_OFF)
        return;
    space->first_huge_chunk = (after_bytes + WISP__CHUNK_BYTES - 1) / WISP__CHUNK_BYTES;
    for (enum table table = 0; table < TABLES; table++) {
        size_t first = first_huge_region(space, table);
        size_t end = space->reserved_pages / WISP__CHUNK_PAGES / chunks_per_region[table];
        if (table != SERIALS && first < end)
            wisp__advise_huge(region_start(space, table, first), (end - first) * WISP__CHUNK_BYTES,
                              true);
    }
}

bool wisp__chunk_is_huge(const struct wisp__space *space, size_t chunk)
{
    return is_huge(space, OBJECTS, chunk);
}

void wisp__huge_pages_before_holes(struct wisp__space *space, size_t chunk)
{
    set_huge(space, OBJECTS, chunk, false);
    space->pages[chunk * WISP__CHUNK_PAGES].chunk_has_had_holes = true;
}

void wisp__huge_pages_before_discard(struct wisp__space *space, size_t chunk)
{
    for (enum table table = 0; table < TABLES; table++)
        set_huge(space, table, chunk / chunks_per_region[table], false);
}

static size_t pages_touched(const struct wisp__space *space, enum table table, size_t region)
{
    const _Atomic uint64_t *bitmap = table == SERIALS ? space->serials_touched : space->resident;
    size_t count = 0;
    /* Relaxed: a count that is a moment old does no harm. */
    for (size_t i = 0; i < chunks_per_region[table]; i++)
        count += (size_t)__builtin_popcountll(atomic_load_explicit(
            &bitmap[region * chunks_per_region[table] + i], memory_order_relaxed));
    return count;
}

/* A page that waits in its pool may have holes. One that is in use or free has none. */
static bool may_have_holes(struct wisp__space *space, size_t chunk)
{
    struct wisp__page *pages = &space->pages[chunk * WISP__CHUNK_PAGES];
    bool found = false;
    for (size_t i = 0; pages->chunk_has_had_holes && !found && i < WISP__CHUNK_PAGES; i++)
        found = atomic_load(&pages[i].hole_state) != 0;
    return pages->chunk_has_had_holes = found;
}

static void review_region(struct wisp__space *space, enum table table, size_t region)
{
    size_t pages = chunks_per_region[table] * WISP__CHUNK_PAGES;
    size_t touched = pages_touched(space, table, region);
    if (touched == 0) {
        set_huge(space, table, region, table != SERIALS);
    } else if (table == OBJECTS) {
        set_huge(space, table, region, touched == pages && !may_have_holes(space, region));
    } else if (touched >= pages - pages / 8) {
        set_huge(space, table, region, true);
        /* Left to itself, the kernel would take minutes to get here. */
        wisp__make_huge_now(region_start(space, table, region), WISP__CHUNK_BYTES);
        for (size_t i = 0; table == SERIALS && i < chunks_per_region[table]; i++)
            wisp__touch_serials(space, region * chunks_per_region[table] + i, UINT64_MAX);
    }
}

void wisp__huge_pages_review(struct wisp__space *space, size_t chunk)
{
    for (enum table table = 0; table < TABLES; table++) {
        size_t region = chunk / chunks_per_region[table];
        if ((chunk + 1) % chunks_per_region[table] == 0 && may_be_huge(space, table, region) &&
            !is_huge(space, table, region))
            review_region(space, table, region);
    }
}
