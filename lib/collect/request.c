#include "collect/request.h"

/* Below this, sweeping takes less time than waking a thread to do it. */
#define SWEEP_AT_ONCE_PAGES (16 * WISP__MIB / WISP__PAGE_BYTES)

bool wisp__want_collection(struct wisp__cycle *cycle, enum wisp__cause cause)
{
    int none = WISP__CAUSE_NONE;
    return atomic_compare_exchange_strong(&cycle->wanted, &none, cause);
}

void wisp__request_collection(struct wisp__collector *collector, enum wisp__cause cause)
{
    if (wisp__want_collection(&collector->cycle, cause))
        wisp__worker_wake(&collector->background);
}

bool wisp__collect_if_wanted(struct wisp__collector *collector)
{
    struct wisp__cycle *cycle = &collector->cycle;
    bool collected = false;
    wisp__cycle_finish(collector);
    if (wisp__role_try_take(&cycle->role)) {
        struct wisp__collection collection = {
            .collector = collector, .cause = (enum wisp__cause)atomic_load(&cycle->wanted)};
        collected = collection.cause != WISP__CAUSE_NONE &&
                    wisp__cycle_state(cycle) == WISP__IDLE && wisp__cycle_attempt(&collection);
        wisp__role_release(&cycle->role);
    }
    if (wisp__worker_is_caller(&collector->background))
        return collected;
    bool small = atomic_load(&collector->space->used_pages) <= SWEEP_AT_ONCE_PAGES;
    if ((collected && small) || wisp__worker_wake(&collector->background) != 0)
        while (wisp__cycle_help(collector))
            continue;
    return collected;
}

/* Another thread's collection will do, unless this one has to look at the marks. */
static bool has_been_met(const struct wisp__collection *collection)
{
    return !collection->inspect &&
           wisp__collections_started(&collection->collector->cycle) > collection->after;
}

void wisp__collect(void *arg)
{
    struct wisp__collection *collection = arg;
    struct wisp__collector *collector = collection->collector;
    struct wisp__cycle *cycle = &collector->cycle;
    for (bool tried = false, collected = false; !collected; tried = true) {
        wisp__cycle_finish(collector);
        uint32_t ticket = wisp__wakeup_ticket(&cycle->changed);
        if (has_been_met(collection))
            break;
        uint64_t now = wisp__now();
        uint64_t retry_at = atomic_load(&cycle->retry_at);
        /* The deadline is for late threads, not for another thread's long mark. */
        if (tried && retry_at != 0 && now >= collection->deadline) {
            wisp__request_collection(collector, collection->cause);
            return;
        }
        if (now >= retry_at && wisp__role_try_take(&cycle->role)) {
            collected = !has_been_met(collection) && wisp__cycle_state(cycle) == WISP__IDLE &&
                        wisp__cycle_attempt(collection);
            wisp__role_release(&cycle->role);
            continue;
        }
        /* Whoever has the role notifies when it lets go. */
        uint64_t until = now < retry_at ? retry_at : WISP__FOREVER;
        if (retry_at != 0)
            until = wisp__min(until, wisp__max(collection->deadline, now));
        wisp__wakeup_wait(&cycle->changed, ticket, until == WISP__FOREVER ? until : until - now);
    }
    wisp__cycle_finish(collector);
    collection->done = true;
}
