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

uint64_t wisp__help_mark(struct wisp__collector *collector, bool may_lead)
{
    struct wisp__cycle *cycle = &collector->cycle;
    if (wisp__team_assist(&collector->team))
        return 0;
    /* Taking the role only to find that a retry is not due would wake every other waiter. */
    uint64_t until_retry = wisp__less(atomic_load(&cycle->retry_at), wisp__now());
    if (until_retry != 0)
        return until_retry;
    /* Whoever has the role notifies when it lets go. */
    if (!may_lead || !wisp__role_try_take(&cycle->role))
        return WISP__FOREVER;
    uint64_t wait = wisp__is_marking(cycle) ? wisp__cycle_advance(collector, 0) : 0;
    wisp__role_release(&cycle->role);
    return wait;
}

/* The deadline is for late threads. So it moves on by the time that a concurrent mark takes. */
static bool finish(struct wisp__collector *collector, uint64_t collections, uint64_t *deadline)
{
    struct wisp__cycle *cycle = &collector->cycle;
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(&cycle->changed);
        if (wisp__collections_finished(cycle) >= collections)
            return true;
        if (wisp__cycle_help(collector))
            continue;
        if (!wisp__is_marking(cycle)) {
            wisp__wakeup_wait(&cycle->changed, ticket, WISP__FOREVER);
            continue;
        }
        uint64_t start = wisp__now();
        uint64_t retry_at = atomic_load(&cycle->retry_at);
        bool is_postponed = retry_at != 0;
        if (is_postponed && start >= *deadline)
            return false;
        uint64_t wait = wisp__help_mark(collector, true);
        /* A step of its own has used up the ticket. The wait is bounded, so a new one is safe. */
        if (wait != WISP__FOREVER)
            ticket = wisp__wakeup_ticket(&cycle->changed);
        if (is_postponed)
            wait = wisp__min(wait, *deadline - start);
        if (wait != 0)
            wisp__wakeup_wait(&cycle->changed, ticket, wait);
        /* A retry that is due, and is not made, is waiting for the marker. */
        bool was_marking =
            !is_postponed || (retry_at <= start && atomic_load(&cycle->retry_at) == retry_at);
        if (was_marking && *deadline != WISP__FOREVER)
            *deadline += wisp__now() - start;
    }
}

bool wisp__finish_collection(struct wisp__collector *collector, uint64_t deadline)
{
    return finish(collector, wisp__collections_started(&collector->cycle), &deadline);
}

void wisp__finish_sweep(struct wisp__collector *collector)
{
    uint64_t position = atomic_load(&collector->cycle.position);
    if (wisp__state_at(position) >= WISP__MARKED)
        finish(collector, (position >> WISP__STATE_BITS) + 1, &(uint64_t){WISP__FOREVER});
}

bool wisp__collect_if_wanted(struct wisp__collector *collector)
{
    struct wisp__cycle *cycle = &collector->cycle;
    bool collected = false;
    wisp__finish_sweep(collector);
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
    uint64_t own = 0; /* the number of the collection that this call started */
    for (bool tried = false; own == 0; tried = true) {
        if (!finish(collector, wisp__collections_started(cycle), &collection->deadline)) {
            if (!has_been_met(collection))
                wisp__request_collection(collector, collection->cause);
            return;
        }
        uint32_t ticket = wisp__wakeup_ticket(&cycle->changed);
        if (has_been_met(collection))
            break;
        if (wisp__cycle_state(cycle) >= WISP__MARKING)
            continue;
        uint64_t now = wisp__now();
        uint64_t retry_at = atomic_load(&cycle->retry_at);
        /* The deadline is for late threads, not for another thread's long mark. */
        if (tried && retry_at != 0 && now >= collection->deadline) {
            wisp__request_collection(collector, collection->cause);
            return;
        }
        if (now >= retry_at && wisp__role_try_take(&cycle->role)) {
            if (!has_been_met(collection) && wisp__cycle_state(cycle) == WISP__IDLE &&
                wisp__cycle_attempt(collection))
                own = wisp__collections_started(cycle);
            wisp__role_release(&cycle->role);
            continue;
        }
        /* Whoever has the role notifies when it lets go. */
        uint64_t until = now < retry_at ? retry_at : WISP__FOREVER;
        if (retry_at != 0)
            until = wisp__min(until, wisp__max(collection->deadline, now));
        wisp__wakeup_wait(&cycle->changed, ticket, until == WISP__FOREVER ? until : until - now);
    }
    collection->done = finish(collector, own ? own : collection->after + 1, &collection->deadline);
}
