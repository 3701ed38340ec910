/* The count is relaxed: the sweep's own counters order one sweep's uses before the next's. */
#include "heap/quarantine.h"

#define MOST_BYTES (32 * WISP__MIB)

enum {
    SWEEPS = 32
};

void wisp__quarantine_open(struct wisp__space *space, uint64_t limit_bytes)
{
    struct wisp__quarantine *quarantine = &space->quarantine;
    size_t asked = atomic_exchange_explicit(&quarantine->pages_asked, 0, memory_order_relaxed);
    quarantine->renews = asked <= quarantine->most_pages;
    uint64_t most_bytes = atomic_load(&quarantine->is_off) ? 0 : MOST_BYTES;
    quarantine->most_pages = wisp__min(limit_bytes / 8, most_bytes) / WISP__PAGE_BYTES;
}

bool wisp__quarantine_keeps(struct wisp__space *space, struct wisp__page *page, bool has_new_dead)
{
    struct wisp__quarantine *quarantine = &space->quarantine;
    size_t sweeps = has_new_dead         ? SWEEPS
                    : quarantine->renews ? wisp__less(page->quarantine, 1)
                                         : 0;
    size_t pages = wisp__pages_for(page->slot_bytes);
    bool keeps =
        sweeps != 0 && pages <= quarantine->most_pages &&
        atomic_fetch_add_explicit(&quarantine->pages_asked, pages, memory_order_relaxed) + pages <=
            quarantine->most_pages;
    page->quarantine = keeps ? (uint8_t)sweeps : 0;
    return keeps;
}
