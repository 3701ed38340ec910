/* The collector's role: the right to stop the world, to give pages back, or to fork.
 *
 * - One thread at a time holds it, and only while that thread is suspended or outside every scope.
 * - The program's fork handler may hold a lock that the program's callbacks take. So the holder
 *   lends the role while it runs a callback, and fork may borrow it then. Nothing else may.
 * - A waiting fork gets the role before anyone else.
 * - The state is sequentially consistent, so each holder sees all that the last one wrote. */
#ifndef WISP_COLLECT_ROLE_H
#define WISP_COLLECT_ROLE_H

#include "base/wakeup.h"

struct wisp__role {
    _Atomic int state;
    _Atomic uint32_t forks_waiting;
    const void *_Atomic holder;   /* for checks */
    struct wisp__wakeup *changed; /* notified when the role is released or lent */
};

bool wisp__role_try_take(struct wisp__role *role);
void wisp__role_take(struct wisp__role *role);
void wisp__role_release(struct wisp__role *role);
bool wisp__role_is_mine(const struct wisp__role *role);

/* These bracket a callback. Taking the role back waits for a fork that has borrowed it. */
void wisp__role_lend(struct wisp__role *role);
void wisp__role_take_back(struct wisp__role *role);

/* Takes the role or borrows it. The parent gives it up again; in the child it is simply free. */
void wisp__role_before_fork(struct wisp__role *role);
void wisp__role_after_fork_in_parent(struct wisp__role *role);
void wisp__role_after_fork_in_child(struct wisp__role *role);

#endif
