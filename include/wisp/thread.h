/* Attaching threads, scopes and blocking regions.
 *
 * Inside a scope a thread may touch managed objects, and its locals keep them alive. A collection
 * waits only for threads that are inside a scope and not in a blocking region. */
#ifndef WISP_THREAD_H
#define WISP_THREAD_H

#include <wisp/abi.h>

WISP__BEGIN

/* Attaches the calling thread, or counts one more use of its attachment. `name` appears in
 * messages; it is copied, cut to 63 bytes, and may be NULL. Needs no scope; may park, and blocks
 * during a pause. Fails with ENOMEM, or EINVAL for a NULL heap. */
WISP__API wisp_thread *wisp_attach(wisp_heap *heap, const char *name);

/* Undoes one wisp_attach. Thread exit detaches too, after the key destructors, which may still use
 * the handle. A handle that wisp_current has given stays valid. NULL is ignored. Needs no scope;
 * may park, and blocks during a pause. The last detach with a scope still open is misuse. */
WISP__API void wisp_detach(wisp_thread *t);

/* The calling thread's attachment, made on demand: for threads that others own. It lasts until the
 * thread exits or the heap is destroyed. Needs no scope. The first call parks, blocks and fails as
 * wisp_attach does. */
WISP__API wisp_thread *wisp_current(wisp_heap *heap);

/* The heap that `t` is attached to. Needs no scope, never parks or blocks, cannot fail. */
WISP__API wisp_heap *wisp_thread_heap(wisp_thread *t);

WISP__INLINE void wisp__enter_at(wisp_thread *t, const char *place)
{
    struct wisp__fast *fast = wisp__fast_of(t);
    uint32_t depth = __atomic_load_n(&fast->depth, __ATOMIC_RELAXED);
    /* Relaxed: the place is only for messages, and the fence below orders the depth. */
    if (WISP__LIKELY(depth == 0)) {
        __atomic_store_n(&fast->depth, 1, __ATOMIC_RELAXED);
        __atomic_store_n(&fast->entered_at, place, __ATOMIC_RELAXED);
    } else {
        __atomic_store_n(&fast->depth, depth + 1, __ATOMIC_RELAXED);
    }
    /* The collector's membarrier makes this a full fence: either it sees the depth, or we see the
     * zero that it stored in stack_span. Without membarrier, stack_span is always zero. */
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    /* Acquire keeps the scope's accesses after the check. */
    uintptr_t span = __atomic_load_n(&fast->stack_span, __ATOMIC_ACQUIRE);
    if (WISP__UNLIKELY(wisp__stack_pointer() - fast->stack_low >= span))
        wisp__enter_slow(t);
}

/* Opens a scope. Scopes nest, also inside a blocking region. May park, and does not otherwise
 * block. Entering on a stack that is not the thread's (see wisp_set_stack) is misuse. */
WISP__INLINE void wisp_enter(wisp_thread *t)
{
    wisp__enter_at(t, "an indirect call");
}

/* A direct call also records its file and line, to show if the scope postpones collection. */
#define wisp_enter(t) wisp__enter_at((t), __FILE__ ":" WISP__TEXT_OF(__LINE__))

/* Closes a scope. Never parks or blocks. With no scope open it is misuse. */
WISP__INLINE void wisp_leave(wisp_thread *t)
{
    struct wisp__fast *fast = wisp__fast_of(t);
    uint32_t depth = __atomic_load_n(&fast->depth, __ATOMIC_RELAXED);
    /* Release pairs with the collector's acquire load: it sees all that the scope wrote. Storing a
     * constant in the usual case keeps successive scopes off one dependency chain. */
    if (WISP__LIKELY(depth == 1))
        __atomic_store_n(&fast->depth, 0, __ATOMIC_RELEASE);
    else if (depth != 0)
        __atomic_store_n(&fast->depth, depth - 1, __ATOMIC_RELAXED);
    else
        wisp__leave_unmatched(t);
}

/* Lets a waiting collection run: for long loops in a scope. May park, and does not otherwise block;
 * does nothing outside one; cannot fail. */
WISP__INLINE void wisp_poll(wisp_thread *t)
{
    /* Relaxed: only a hint, which the slow path checks again. */
    if (WISP__UNLIKELY(__atomic_load_n(&wisp__fast_of(t)->stop_requested, __ATOMIC_RELAXED)))
        wisp__poll_slow(t);
}

/* Starts a region in which collections, of every heap, do not wait for this thread. Its locals
 * keep their objects alive, but it may touch only their plain value fields. Regions nest. The cost
 * is a scan of the thread's stack. Works in or out of a scope, never blocks, keeps errno, cannot
 * fail: without memory for the scan, the thread postpones collection instead. */
WISP__API void wisp_blocking_begin(wisp_thread *t);

/* Ends a blocking region. May park, and does not otherwise block; keeps errno. With no region open,
 * or with a scope still open inside it, it is misuse. */
WISP__API void wisp_blocking_end(wisp_thread *t);

/* How many scopes and blocking regions were open at some point. */
typedef struct wisp_nesting {
    uint32_t scopes;
    uint32_t regions;
} wisp_nesting;

/* The current nesting: take it before setjmp. Needs no scope, never parks or blocks, cannot fail.
 */
WISP__API wisp_nesting wisp_nesting_save(wisp_thread *t);

/* After longjmp: closes the scopes of this heap, and the blocking regions, opened since `saved`.
 * Needs no scope; may park, and does not otherwise block. Restoring a deeper nesting than the
 * current one is misuse. */
WISP__API void wisp_nesting_restore(wisp_thread *t, wisp_nesting saved);

/* For fiber schedulers: the calling thread's next scopes, on every heap, run on the `size` bytes
 * at `low`; NULL means the thread's own stack. Call it at each switch. Needs no scope, never parks
 * or blocks. A scope does not span a switch: calling it with one open is misuse. */
WISP__API void wisp_set_stack(wisp_thread *t, void *low, size_t size);

WISP__END

#endif
