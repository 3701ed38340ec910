#include "base/object_lock.h"

#include <errno.h>

#include "base/os.h"

enum {
    SPINS = 100,
    SLEEP_NS = 1000000000
};

void wisp__object_lock_wait(wisp__object_lock *lock)
{
    for (int spin = 0; spin < SPINS; spin++) {
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
        if (wisp__object_lock_try(lock))
            return;
    }
    int saved_errno = errno;
    uint32_t contended = wisp__object_lock_held_word() | WISP__LOCK_WAITERS;
    /* Acquire pairs with the release in wisp__object_lock_release. */
    while ((atomic_exchange_explicit(&lock->word, contended, memory_order_acquire) |
            WISP__LOCK_WAITERS) == contended)
        wisp__futex_wait(&lock->word, contended, SLEEP_NS);
    errno = saved_errno;
}

void wisp__object_lock_wake(wisp__object_lock *lock)
{
    int saved_errno = errno;
    wisp__futex_wake(&lock->word);
    errno = saved_errno;
}
