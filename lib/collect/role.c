#include "collect/role.h"

#include "base/check.h"
#include "base/testing.h"
#include "world/world.h"

enum {
    FREE,
    HELD,
    LENT,
    BORROWED
};

static bool try_move(struct wisp__role *role, int from, int to)
{
    return atomic_compare_exchange_strong(&role->state, &from, to);
}

static void announce(struct wisp__role *role, int state)
{
    atomic_store(&role->state, state);
    wisp__wakeup_notify(role->changed);
}

/* Relaxed, here and below: a thread asks only whether it is the holder itself. */
static void set_holder(struct wisp__role *role, const void *holder)
{
    atomic_store_explicit(&role->holder, holder, memory_order_relaxed);
}

bool wisp__role_is_mine(const struct wisp__role *role)
{
    return atomic_load_explicit(&role->holder, memory_order_relaxed) == wisp__this_host();
}

bool wisp__role_try_take(struct wisp__role *role)
{
    if (atomic_load(&role->forks_waiting) != 0 || !try_move(role, FREE, HELD))
        return false;
    set_holder(role, wisp__this_host());
    return true;
}

void wisp__role_take(struct wisp__role *role)
{
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(role->changed);
        if (wisp__role_try_take(role))
            return;
        wisp__wakeup_wait(role->changed, ticket, WISP__FOREVER);
    }
}

void wisp__role_release(struct wisp__role *role)
{
    WISP__CHECK(wisp__role_is_mine(role));
    wisp__step("role.releasing");
    set_holder(role, NULL);
    announce(role, FREE);
    wisp__step("role.released");
}

void wisp__role_lend(struct wisp__role *role)
{
    WISP__CHECK(wisp__role_is_mine(role));
    /* Either a fork sees the loan before it sleeps, or this sees the fork and wakes it. */
    atomic_store(&role->state, LENT);
    if (atomic_load(&role->forks_waiting) != 0)
        wisp__wakeup_notify(role->changed);
}

void wisp__role_take_back(struct wisp__role *role)
{
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(role->changed);
        if (try_move(role, LENT, HELD))
            return;
        wisp__wakeup_wait(role->changed, ticket, WISP__FOREVER);
    }
}

void wisp__role_before_fork(struct wisp__role *role)
{
    atomic_fetch_add(&role->forks_waiting, 1);
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(role->changed);
        if (try_move(role, FREE, HELD) || try_move(role, LENT, BORROWED))
            break;
        wisp__wakeup_wait(role->changed, ticket, WISP__FOREVER);
    }
    atomic_fetch_sub(&role->forks_waiting, 1);
}

void wisp__role_after_fork_in_parent(struct wisp__role *role)
{
    announce(role, atomic_load(&role->state) == BORROWED ? LENT : FREE);
}

void wisp__role_after_fork_in_child(struct wisp__role *role)
{
    set_holder(role, NULL);
    atomic_store(&role->state, FREE);
}
