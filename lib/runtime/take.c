#include "runtime/take.h"

#include "base/check.h"
#include "heap/holes.h"
#include "heap/pages.h"

struct wisp__pool_cursor *wisp__cursor_for(wisp_thread *t, uint32_t pool_number)
{
    if (!wisp__cursors_reach(&t->cursors, pool_number))
        return NULL;
    t->fast.cursors = (char *)t->cursors.by_pool_number;
    /* Under torture the fast paths never see the cursors, so that every allocation is counted. */
    if (WISP__LIKELY(!t->heap->config.torture))
        t->fast.cursor_bytes = t->cursors.count * WISP__CURSOR_BYTES;
    return &t->cursors.by_pool_number[pool_number];
}

static struct wisp__page *pop_page(struct wisp__space *space, struct wisp__pool *pool)
{
    struct wisp__page *page;
    while ((page = wisp__pool_pop(pool)) && !wisp__page_reclaim(space, page))
        continue;
    return page;
}

/* A page with free slots, or NULL at the limit. `sweep_chunks` is how much of a running sweep it
 * may do before it grows the heap instead. */
static struct wisp__page *find_page(wisp_thread *t, struct wisp__pool *pool, size_t sweep_chunks)
{
    struct wisp__space *space = t->space;
    for (size_t swept = 0;; swept++) {
        struct wisp__page *page = pop_page(space, pool);
        if (page)
            return page;
        bool helped = swept < sweep_chunks && wisp__cycle_help(&t->heap->collector);
        if (helped && (page = pop_page(space, pool)))
            return page;
        /* While the sweep can still free pages, untouched ones stay untouched. */
        if (helped && wisp__free_resident_pages(space) == 0)
            continue;
        size_t index = wisp__pages_take(space, 1);
        if (index == WISP__NO_PAGE)
            return NULL;
        space->pages[index].zeroed = wisp__page_make_resident(space, index);
        return wisp__pages_assign(space, index, pool, pool->slot_bytes);
    }
}

static char *take_slot(wisp_thread *t, const struct wisp__need *need, size_t sweep_chunks)
{
    struct wisp__pool_cursor *cursor = wisp__cursor_for(t, need->placement.pool_number);
    if (!cursor)
        return NULL;
    cursor->pool = need->pool;
    while (!wisp__has_slot(t, cursor)) {
        struct wisp__page *page = find_page(t, need->pool, sweep_chunks);
        if (!page)
            return NULL;
        wisp__cursor_take_window(t->space, &t->cursors, cursor, page);
    }
    return wisp__bump(cursor, need->placement.slot_bytes);
}

static char *take_pages(wisp_thread *t, size_t count, size_t sweep_chunks)
{
    for (size_t swept = 0; swept < sweep_chunks && wisp__cycle_help(&t->heap->collector);)
        swept++;
    size_t first = wisp__pages_take(t->space, count);
    return first == WISP__NO_PAGE ? NULL : t->space->base + first * WISP__PAGE_BYTES;
}

bool wisp__take(wisp_thread *t, struct wisp__need *need, bool may_sweep)
{
    enum {
        SWEEP_BEFORE_GROWING = 16
    };
    WISP__CHECK(wisp__in_scope(t));
    size_t pages = wisp__pages_for(need->placement.slot_bytes);
    size_t sweep_chunks = may_sweep ? SWEEP_BEFORE_GROWING + pages - 1 : 0;
    need->memory = need->placement.slot_bytes > WISP__LARGEST_SLOT
                       ? take_pages(t, pages, sweep_chunks)
                       : take_slot(t, need, sweep_chunks);
    return need->memory != NULL;
}
