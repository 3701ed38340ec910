#include "heap/serial.h"

#include "base/testing.h"

/* Relaxed: the sweeper needs the flag only for objects that died before a pause. */
static void note_serials(struct wisp__space *space, struct wisp__page *page)
{
    if (atomic_load_explicit(&page->has_serials, memory_order_relaxed))
        return;
    atomic_store_explicit(&page->has_serials, true, memory_order_relaxed);
    size_t index = wisp__page_index(space, page);
    wisp__touch_serials(space, index / WISP__CHUNK_PAGES, (uint64_t)1 << index % WISP__CHUNK_PAGES);
}

/* Relaxed: the numbers only have to differ. Racing threads can push the counter past the last
 * serial by one each, which is far from wrapping. */
static uint32_t draw(struct wisp__page *page)
{
    if (atomic_load_explicit(&page->next_serial, memory_order_relaxed) > WISP__LAST_SERIAL)
        return 0;
    uint32_t serial = atomic_fetch_add_explicit(&page->next_serial, 1, memory_order_relaxed);
    return serial > WISP__LAST_SERIAL ? 0 : serial;
}

uint32_t wisp__serial_assign(struct wisp__space *space, size_t granule)
{
    uint32_t found = wisp__serial(space, granule);
    if (found != 0)
        return found;
    struct wisp__page *page = wisp__page_of(space, granule);
    note_serials(space, page);
    uint32_t drawn = draw(page);
    wisp__step("serial.drawn");
    /* Release pairs with the acquire in weak get; acquire with a rival's release. */
    return atomic_compare_exchange_strong_explicit(&space->serials[granule], &found, drawn,
                                                   memory_order_acq_rel, memory_order_acquire)
               ? drawn
               : found;
}

bool wisp__serial_kill(struct wisp__space *space, size_t granule)
{
    note_serials(space, wisp__page_of(space, granule));
    wisp__step("serial.killing");
    /* Sequentially consistent, so that every thread sees the tombstone once kill returns. */
    return atomic_exchange(&space->serials[granule], WISP__TOMBSTONE) != WISP__TOMBSTONE;
}
