#include "heap/finalizable.h"

#include "base/check.h"
#include "base/testing.h"

struct wisp__page *wisp__finalizable_page_from(const struct wisp__space *space, size_t from)
{
    for (size_t end = wisp__page_count(space); from < end;
         from = wisp__round_up(from + 1, WISP__CHUNK_PAGES)) {
        uint64_t bits = atomic_load(&space->finalizable[from / WISP__CHUNK_PAGES]) >>
                        (from % WISP__CHUNK_PAGES);
        if (bits != 0)
            return &space->pages[from + (size_t)__builtin_ctzll(bits)];
    }
    return NULL;
}

uint64_t wisp__finalizable_queue_due(struct wisp__space *space, _Atomic uint64_t *total)
{
    uint64_t added = 0;
    WISP__EACH_FINALIZABLE_PAGE (space, page) {
        if (atomic_load(&page->due_finalizers) == 0)
            continue;
        uint16_t due = atomic_exchange(&page->due_finalizers, 0);
        added += due;
        atomic_fetch_add(total, due);
        atomic_fetch_add(&page->pending_finalizers, due);
        wisp__step("finalizer.queueing");
        /* Release pairs with the acquire in wisp__finalizable_take: the finalizer sees every serial
         * that the sweep cleared. */
        WISP__EACH_MARK_WITH (space, page, WISP__MARK_DUE, granule)
            atomic_store_explicit(&space->marks[granule],
                                  wisp__mark(space, granule) ^
                                      (WISP__MARK_DUE | WISP__MARK_PENDING),
                                  memory_order_release);
    }
    return added;
}

void wisp__finalizable_take(struct wisp__space *space, struct wisp__page *page, size_t granule)
{
    /* One operation, since a concurrent marker may be changing the colour. */
    unsigned mark = atomic_fetch_and_explicit(&space->marks[granule], (uint8_t)~WISP__MARK_PENDING,
                                              memory_order_acquire);
    WISP__CHECK(mark & WISP__MARK_PENDING);
    atomic_fetch_sub(&page->pending_finalizers, 1);
}

uint64_t wisp__finalizable_recount(struct wisp__space *space)
{
    uint64_t total = 0;
    WISP__EACH_FINALIZABLE_PAGE (space, page) {
        uint16_t counted = atomic_load(&page->pending_finalizers);
        if (counted == 0)
            continue;
        uint16_t pending = 0;
        WISP__EACH_MARK_WITH (space, page, WISP__MARK_PENDING, granule)
            pending++;
        /* Writing only what is wrong keeps the table shared with the parent. */
        if (pending != counted)
            atomic_store(&page->pending_finalizers, pending);
        total += pending;
    }
    return total;
}

bool wisp__make_everything_due(struct wisp__space *space)
{
    WISP__CHECK(wisp__is_stopped(space));
    bool found = false;
    WISP__EACH_FINALIZABLE_PAGE (space, page) {
        WISP__EACH_MARK_WITH (space, page, WISP__MARK_COLOURS, granule) {
            unsigned mark = wisp__mark(space, granule);
            if (mark & WISP__MARK_FINALIZED)
                continue;
            wisp__set_mark(space, granule, mark | WISP__MARK_FINALIZED | WISP__MARK_DUE);
            atomic_fetch_add(&page->due_finalizers, 1);
            found = true;
        }
    }
    return found;
}
