/* The buffers in which threads leave work for a concurrent marker.
 *
 * - A thread fills its own buffer, in a scope. A pause, or the thread's detaching, takes it away.
 * - Full buffers go on one list. Any thread pushes, and the marker takes the whole list at once.
 *   Both are sequentially consistent, so the marker sees the items and the objects behind them. */
#ifndef WISP_WORLD_GREY_H
#define WISP_WORLD_GREY_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "base/offheap.h"

enum {
    WISP__GREY_ITEMS = 254
};

/* Objects that are marked, but not yet scanned, as items of a marker's stack. */
struct wisp__grey {
    struct wisp__grey *next;
    size_t count;
    uintptr_t items[WISP__GREY_ITEMS];
};

/* Moves a thread's buffer, if it has one, to the list. */
static inline void wisp__grey_hand_in(struct wisp__grey *_Atomic *list, struct wisp__grey **own)
{
    struct wisp__grey *grey = *own;
    if (!grey)
        return;
    /* First, so that a child that is forked here does not put it on the list a second time. */
    *own = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    grey->next = atomic_load(list);
    while (!atomic_compare_exchange_weak(list, &grey->next, grey))
        continue;
}

static inline void wisp__greys_free(struct wisp__grey *first)
{
    for (struct wisp__grey *next; first; first = next) {
        next = first->next;
        wisp__free(first);
    }
}

#endif
