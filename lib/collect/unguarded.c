#include "collect/unguarded.h"

#include "base/check.h"
#include "heap/pool.h"

static size_t weight_of(size_t slot_bytes)
{
    return 1 + slot_bytes / 128;
}

/* Keeps the types sorted. A new one takes over the last place, with its weight, so a type that
 * matters still comes to the top among many. */
static void add_blame(struct wisp__blame *blame, const wisp_type *type, size_t weight)
{
    struct wisp__blamed_type *at = blame->types;
    while (at->type && at->type != type && at < blame->types + WISP__BLAMED_TYPES - 1)
        at++;
    struct wisp__blamed_type entry = {type, at->weight + weight};
    for (; at > blame->types && at[-1].weight < entry.weight; at--)
        at[0] = at[-1];
    *at = entry;
    blame->objects++;
    blame->weight += weight;
}

void wisp__scan_unguarded(struct wisp__marker *lead, size_t granule, struct wisp__blame *blame)
{
    const struct wisp__space *space = lead->team->space;
    WISP__CHECK(wisp__is_stopped(space));
    /* Stray bits in a barrier can mark a slot that is then revoked before it holds an object. */
    if (!(wisp__mark(space, granule) & space->marked_colour))
        return;
    const struct wisp__page *page = wisp__page_of(space, granule);
    size_t reports = lead->tracer.reports;
    wisp__scan_whole(lead, granule);
    add_blame(blame, page->pool->layout->type,
              weight_of(page->slot_bytes) + (lead->tracer.reports - reports) / 4);
}

size_t wisp__guarded_weight(const struct wisp__space *space)
{
    size_t weight = 0;
    for (size_t index = 0, end = wisp__page_count(space); index < end; index++) {
        /* The load of `pool` acquires the rest of a new page's description. */
        const struct wisp__page *page = &space->pages[index];
        const struct wisp__pool *pool = page->pool;
        if (pool && pool->layout->is_guarded && (pool->scan != 0 || pool->finalizable))
            weight += page->slot_count * weight_of(page->slot_bytes);
    }
    return weight;
}
