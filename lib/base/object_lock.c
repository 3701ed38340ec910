#include "base/object_lock.h"

#include "base/os.h"

enum {
    SPINS = 100
};

void wisp__object_lock_wait(wisp__object_lock *lock)
{
    for (int spin = 0; spin < SPINS; spin++) {
        wisp__cpu_relax();
        if (wisp__object_lock_try(lock))
            return;
    }
    uint32_t contended = wisp__object_lock_held_word() | WISP__LOCK_WAITERS;
    /* Acquire pairs with the release in wisp__object_lock_release. */
    while ((atomic_exchange_explicit(&lock->word, contended, memory_order_acquire) |
            WISP__LOCK_WAITERS) == contended)
        wisp__futex_wait(&lock->word, contended, WISP__FOREVER);
}

void wisp__object_lock_wake(wisp__object_lock *lock)
{
    wisp__futex_wake(&lock->word);
}
