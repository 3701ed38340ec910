/* Waiting for room at max_bytes.
 *
 * - Waiters form a queue, under `lock`. While it is not empty, every thread that needs a page joins
 *   it. So the room that a collection frees goes to the waiters first, in their order.
 * - Whichever waiter runs first takes memory for all the others, so nobody has to wait for a thread
 *   to be scheduled. A waiter's record is on its stack, which keeps the object alive.
 * - The lock's holder is in a scope, and does not park. It lets a sweep end before it serves the
 * queue. */
#ifndef WISP_RUNTIME_ROOM_H
#define WISP_RUNTIME_ROOM_H

#include <pthread.h>

#include <wisp/base.h>

struct wisp__need;

struct wisp__room {
    pthread_mutex_t lock;
    struct wisp__waiter *first;
    _Atomic uint32_t still_waking; /* waiters that have been served, and have not yet gone on */
};

/* Meets the need, collecting if it must. False if a whole collection, begun after the call, left no
 * room for it, or if none could start within alloc_wait_ms. In a scope; may park and block. */
bool wisp__find_room(wisp_thread *t, struct wisp__need *need);

/* In the child, where no waiter is left. */
void wisp__room_after_fork(wisp_heap *heap);

#endif
