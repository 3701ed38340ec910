#include "collect/ephemeron_pages.h"

#include "base/testing.h"
#include "heap/pool.h"

enum {
    BATCH = 128 /* pairs whose keys' marks are on their way from memory */
};

static const struct wisp__pool *pool_of_pairs(const struct wisp__space *space)
{
    for (const struct wisp__pool *pool = atomic_load(&space->all_pools); pool; pool = pool->next)
        if (pool->layout->op_count == 1 && pool->layout->ops[0].kind == WISP__OP_EPHEMERON)
            return pool;
    return NULL;
}

/* Loops over the indexes of the pages in use that hold the type of the pool `like`. */
#define EACH_PAGE_LIKE(space, like, index)                                                         \
    for (size_t index = 0, index##_end = wisp__page_count(space); index < index##_end; index++)    \
        if ((space)->page_types[index] == (like)->layout->type && (space)->pages[index].pool)

void wisp__pairs_put_off(struct wisp__team *team)
{
    struct wisp__space *space = team->space;
    WISP__CHECK(wisp__is_stopped(space));
    const struct wisp__pool *pairs = team->ephemerons.put_off = pool_of_pairs(space);
    if (!pairs)
        return;
    EACH_PAGE_LIKE (space, pairs, index)
        space->page_scans[index] = 0;
}

bool wisp__pairs_take_up(struct wisp__team *team)
{
    struct wisp__space *space = team->space;
    const struct wisp__pool *pairs = team->ephemerons.put_off;
    WISP__CHECK(team->busy == 1 && !team->shared);
    if (!pairs)
        return false;
    team->ephemerons.put_off = NULL;
    EACH_PAGE_LIKE (space, pairs, index)
        space->page_scans[index] = pairs->scan;
    /* Only now: queueing can wake helpers, which read page_scans. */
    EACH_PAGE_LIKE (space, pairs, index)
        wisp__marker_push(team->lead,
                          wisp__task(index * WISP__PAGE_GRANULES, WISP__TASK_READ_PAIRS));
    return true;
}

/* NULL unless `key` is in the heap. */
static const _Atomic uint8_t *mark_of_key(const struct wisp__marker *marker, const void *key)
{
    size_t offset = (uintptr_t)key - marker->base;
    return offset < marker->heap_bytes ? &marker->team->space->marks[offset >> WISP__GRANULE_SHIFT]
                                       : NULL;
}

/* Relaxed: a mark that is missed only sends its pair the slow way. */
static void read_batch(struct wisp__marker *marker, void **const *pairs, size_t count)
{
    void *values[BATCH];
    size_t alive = 0;
    uint8_t colour = marker->team->space->marked_colour;
    for (size_t i = 0; i < count; i++) {
        const _Atomic uint8_t *mark = mark_of_key(marker, pairs[i][0]);
        if (mark && (atomic_load_explicit(mark, memory_order_relaxed) & colour))
            values[alive++] = pairs[i][1];
        else
            wisp__ephemeron_visit(marker, &pairs[i][0], &pairs[i][1], false);
    }
    wisp__marker_visit_refs(marker, values, alive);
}

size_t wisp__pairs_read_page(struct wisp__marker *marker, const struct wisp__page *page)
{
    const struct wisp__space *space = marker->team->space;
    void **pairs[BATCH];
    size_t count = 0;
    wisp__step("mark.page_of_pairs");
    WISP__EACH_MARK_WITH (space, page, space->marked_colour, granule) {
        pairs[count] = (void *)wisp__address_of(space, granule);
        __builtin_prefetch((const void *)mark_of_key(marker, pairs[count][0]));
        if (++count == BATCH) {
            read_batch(marker, pairs, count);
            count = 0;
        }
    }
    read_batch(marker, pairs, count);
    return page->slot_count / 4;
}
