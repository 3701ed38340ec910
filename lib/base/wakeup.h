/* An event count: sleeping until a condition changes, with no lock and no lost wake-up.
 *
 * A waiter takes a ticket, checks its condition, then waits on the ticket. A notifier changes the
 * condition, then notifies. Zero is a valid initial state, and any state is valid after fork. */
#ifndef WISP_BASE_WAKEUP_H
#define WISP_BASE_WAKEUP_H

#include "base/os.h"

/* All accesses are sequentially consistent: either the notifier sees the sleeper, or the futex
 * sees the new sequence. */
struct wisp__wakeup {
    _Atomic uint32_t sequence;
    _Atomic uint32_t sleepers;
};

static inline uint32_t wisp__wakeup_ticket(struct wisp__wakeup *wakeup)
{
    return atomic_load(&wakeup->sequence);
}

/* May return early. */
static inline void wisp__wakeup_wait(struct wisp__wakeup *wakeup, uint32_t ticket,
                                     uint64_t timeout_ns)
{
    atomic_fetch_add(&wakeup->sleepers, 1);
    wisp__futex_wait(&wakeup->sequence, ticket, timeout_ns);
    atomic_fetch_sub(&wakeup->sleepers, 1);
}

/* Whether a notification came within `ns` of spinning, which is cheaper than a short sleep. */
static inline bool wisp__wakeup_spin(struct wisp__wakeup *wakeup, uint32_t ticket, uint64_t ns)
{
    for (uint64_t end = wisp__now() + ns; wisp__wakeup_ticket(wakeup) == ticket;) {
        if (wisp__now() >= end)
            return false;
        wisp__cpu_relax();
    }
    return true;
}

static inline void wisp__wakeup_notify(struct wisp__wakeup *wakeup)
{
    atomic_fetch_add(&wakeup->sequence, 1);
    if (atomic_load(&wakeup->sleepers) != 0)
        wisp__futex_wake(&wakeup->sequence);
}

#endif
