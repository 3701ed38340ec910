/* Taking memory for one object, without waiting for any. These need a scope, and never park. */
#ifndef WISP_RUNTIME_TAKE_H
#define WISP_RUNTIME_TAKE_H

#include <string.h>

#include "runtime/heap.h"

/* One allocation that needs memory. Any thread may take that memory for it. */
struct wisp__need {
    struct wisp__pool *pool;
    struct wisp__placement placement;
    /* A small object. Or the first of a large object's pages, which are not yet zeroed or
     * assigned, so that a collection sees nothing in them. */
    char *memory;
};

/* The thread's cursor for a pool number. NULL without memory. It may move the other cursors. */
struct wisp__pool_cursor *wisp__cursor_for(wisp_thread *t, uint32_t pool_number);

/* Sets need->memory. False if the heap has no room. Helping a sweep may run the program's
 * callbacks, so a caller that holds a lock forbids it. */
bool wisp__take(wisp_thread *t, struct wisp__need *need, bool may_sweep);

/* The start of even an unzeroed object is zero, so that a tool never meets a stale header. The
 * fence is for a child that is forked in between. */
static inline void *wisp__bump(struct wisp__pool_cursor *cursor, size_t slot_bytes)
{
    char *obj = cursor->run.next;
    memset(obj, 0, WISP__GRANULE_BYTES);
    atomic_signal_fence(memory_order_seq_cst);
    cursor->run.next = obj + slot_bytes;
    return obj;
}

static inline bool wisp__has_slot(wisp_thread *t, struct wisp__pool_cursor *cursor)
{
    return cursor->run.next != cursor->run.end ||
           wisp__cursor_take_run(t->space, &t->cursors, cursor);
}

/* NULL if the thread has none yet, or is under torture. */
static inline struct wisp__pool_cursor *wisp__fast_cursor(wisp_thread *t, size_t offset)
{
    return offset < t->fast.cursor_bytes ? (struct wisp__pool_cursor *)(t->fast.cursors + offset)
                                         : NULL;
}

#endif
