/* A one-word lock for a managed object. Zeroed, it is free, and it needs no clean-up.
 *
 * Its holder never parks, allocates managed memory or runs users' code, so a waiter may stay in its
 * scope: the wait ends without a collection.
 *
 * The word names the fork generation of its holder. After fork, a lock that a vanished thread held
 * counts as free, so holders order their stores to leave the object usable after each one. */
#ifndef WISP_BASE_OBJECT_LOCK_H
#define WISP_BASE_OBJECT_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/fork.h"

typedef struct {
    _Atomic uint32_t word;
} wisp__object_lock;

enum {
    WISP__LOCK_HELD = 1,
    WISP__LOCK_WAITERS = 2,
    WISP__LOCK_GENERATION_SHIFT = 2
};

void wisp__object_lock_wait(wisp__object_lock *lock);
void wisp__object_lock_wake(wisp__object_lock *lock);

static inline uint32_t wisp__object_lock_held_word(void)
{
    return wisp__fork_generation() << WISP__LOCK_GENERATION_SHIFT | WISP__LOCK_HELD;
}

/* For checks: whether some thread holds it. Relaxed, since the holder reads its own store. */
static inline bool wisp__object_lock_is_held(const wisp__object_lock *lock)
{
    return (atomic_load_explicit(&lock->word, memory_order_relaxed) &
            ~(uint32_t)WISP__LOCK_WAITERS) == wisp__object_lock_held_word();
}

static inline bool wisp__object_lock_try(wisp__object_lock *lock)
{
    uint32_t held = wisp__object_lock_held_word();
    uint32_t seen = atomic_load_explicit(&lock->word, memory_order_relaxed);
    /* Acquire pairs with the release in wisp__object_lock_release. */
    return (seen & ~(uint32_t)WISP__LOCK_WAITERS) != held &&
           atomic_compare_exchange_strong_explicit(&lock->word, &seen, held, memory_order_acquire,
                                                   memory_order_relaxed);
}

static inline void wisp__object_lock_acquire(wisp__object_lock *lock)
{
    if (!wisp__object_lock_try(lock))
        wisp__object_lock_wait(lock);
}

static inline void wisp__object_lock_release(wisp__object_lock *lock)
{
    if (atomic_exchange_explicit(&lock->word, 0, memory_order_release) & WISP__LOCK_WAITERS)
        wisp__object_lock_wake(lock);
}

#endif
