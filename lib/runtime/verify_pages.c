/* The invariants of heap/space.h, marks.h and serial.h, as they stand after a mark. */
#include "heap/marks.h"
#include "heap/pool.h"
#include "heap/serial.h"
#include "runtime/verify.h"

static bool has_bit(const _Atomic uint64_t *bitmap, size_t page)
{
    return atomic_load(&bitmap[page / WISP__CHUNK_PAGES]) >> page % WISP__CHUNK_PAGES & 1;
}

static const char *fault_of_slot(const struct wisp__space *space, const struct wisp__page *page,
                                 size_t granule)
{
    unsigned mark = wisp__mark(space, granule);
    unsigned colour = mark & WISP__MARK_COLOURS;
    uint32_t serial = atomic_load(&page->has_serials) ? wisp__serial(space, granule) : 0;
    if (mark == WISP__MARK_FREE)
        return serial ? "a free slot has a serial" : NULL;
    if (colour == 0 || colour == WISP__MARK_COLOURS)
        return "an object has no colour, or both";
    if (mark & WISP__MARK_DUE)
        return "a finalizer was never queued";
    if ((mark & WISP__MARK_PENDING) && !wisp__mark_is_live(space, (uint8_t)mark))
        return "an object that awaits its finalizer is not marked";
    if (serial != WISP__TOMBSTONE && serial >= atomic_load(&page->next_serial))
        return "a serial is ahead of its page's counter";
    return NULL;
}

static size_t count_marks(const struct wisp__space *space, size_t index)
{
    const wisp__mark_word *words = (const void *)&space->marks[index * WISP__PAGE_GRANULES];
    size_t count = 0;
    for (size_t i = 0; i < WISP__PAGE_GRANULES / sizeof *words; i++)
        for (uint64_t word = __atomic_load_n(&words[i], __ATOMIC_RELAXED); word; word >>= 8)
            count += (uint8_t)word != WISP__MARK_FREE;
    return count;
}

static const char *fault_of_slots(const struct wisp__space *space, size_t index)
{
    const struct wisp__page *page = &space->pages[index];
    size_t objects = 0;
    size_t pending = 0;
    for (size_t slot = 0; slot < page->slot_count; slot++) {
        size_t granule = wisp__slot_granule(space, page, slot);
        const char *fault = fault_of_slot(space, page, granule);
        if (fault)
            return fault;
        objects += wisp__mark(space, granule) != WISP__MARK_FREE;
        pending += (wisp__mark(space, granule) & WISP__MARK_PENDING) != 0;
    }
    if (objects != count_marks(space, index))
        return "a mark is not at the start of a slot";
    return pending > atomic_load(&page->pending_finalizers) ? "a queued finalizer is not counted"
                                                            : NULL;
}

static const char *fault_of_page(const struct wisp__space *space, size_t index)
{
    const struct wisp__page *page = &space->pages[index];
    const struct wisp__pool *pool = page->pool;
    if (has_bit(space->free, index) && (pool || page->pages_from_head))
        return "it is both free and in use";
    if (!pool)
        return count_marks(space, index) ? "it has marks but no slots" : NULL;
    if (space->page_types[index] != pool->layout->type || space->page_scans[index] != pool->scan ||
        page->slot_count != pool->slots_per_page ||
        (pool->slot_bytes && page->slot_bytes != pool->slot_bytes))
        return "it does not match its pool";
    if (has_bit(space->finalizable, index) && !pool->finalizable)
        return "it is wrongly listed as having finalizers";
    for (size_t i = 1; i < wisp__pages_for(page->slot_bytes); i++)
        if (page[i].pool || page[i].pages_from_head != i)
            return "its large object overlaps another page";
    return fault_of_slots(space, index);
}

void wisp__verify_pages(const wisp_heap *heap)
{
    const struct wisp__space *space = &heap->space;
    size_t in_use = 0;
    for (size_t index = 0; index < wisp__page_count(space); index++) {
        const struct wisp__pool *pool = space->pages[index].pool;
        const char *fault = fault_of_page(space, index);
        if (fault)
            wisp__verify_fail(heap, "page %zu, of type %s, is corrupt: %s", index,
                              pool ? pool->layout->type->name : "(none)", fault);
        in_use += pool ? wisp__pages_for(space->pages[index].slot_bytes) : 0;
    }
    /* A thread may be zeroing pages that it has taken but not yet assigned. */
    size_t counted = atomic_load(&space->used_pages);
    if (in_use > counted || counted > space->max_pages)
        wisp__verify_fail(heap, "%zu pages are in use, but the count is %zu of at most %zu", in_use,
                          counted, space->max_pages);
}
