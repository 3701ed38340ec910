/* The slow paths of entering, leaving and polling.
 *
 * A nonzero stack_span lets wisp_enter skip all this. Only its thread makes it nonzero, and then
 * checks the request; the collector sets the request, and then zeroes the span. All four are
 * sequentially consistent, so a span never stays nonzero under a request. */
#include "base/testing.h"
#include "world/scan.h"
#include "world/suspend.h"

/* Whether the thread may run. If so, its next enter can take the fast path. */
static bool rearm(wisp_thread *t)
{
    struct wisp__world *world = t->world;
    uintptr_t span = (uintptr_t)(t->host->stack_high - t->host->stack_low);
    t->fast.stack_low = (uintptr_t)t->host->stack_low;
    if (!atomic_load(&world->fences_at_enter) && !atomic_load(&t->is_straggler))
        __atomic_store_n(&t->fast.stack_span, span, __ATOMIC_SEQ_CST);
    /* Puts the depth that wisp_enter stored into the sequentially consistent order. */
    __atomic_fetch_add(&t->fast.depth, 0, __ATOMIC_SEQ_CST);
    wisp__step("scope.entering");
    if (atomic_load(&world->request) == WISP__STOP_NONE)
        return true;
    __atomic_store_n(&t->fast.stack_span, 0, __ATOMIC_SEQ_CST);
    return false;
}

/* A thread that goes from one long scope straight into the next is almost never outside when a
 * retry comes. So it calls for one itself, between the two. */
static void let_postponed_collection_run(wisp_thread *t)
{
    if (__atomic_load_n(&t->fast.depth, __ATOMIC_RELAXED) != 1 || !atomic_load(&t->is_straggler))
        return;
    atomic_store(&t->is_straggler, false);
    wisp__stop_running(t);
    wisp__let_retry_begin(t);
    __atomic_store_n(&t->fast.depth, 1, __ATOMIC_RELAXED);
}

void wisp__enter_slow(wisp_thread *t)
{
    wisp__refuse_in_hook("wisp_enter");
    if (t->host != wisp__this_host())
        wisp__misuse("wisp_enter", t->name, "its handle was used on another thread's stack");
    if (!wisp__on_known_stack(t->host, wisp__stack_pointer()))
        wisp__misuse("wisp_enter", t->name, "unknown stack: a fiber needs wisp_set_stack");
    wisp__note_progress(t);
    let_postponed_collection_run(t);
    while (!rearm(t)) {
        if (__atomic_load_n(&t->fast.depth, __ATOMIC_RELAXED) > 1) {
            wisp__safepoint(t);
            break;
        }
        /* The collector may have counted this thread as out, so it takes the scope back. */
        wisp__stop_running(t);
        wisp__park(t);
        __atomic_store_n(&t->fast.depth, 1, __ATOMIC_RELAXED);
    }
    wisp__note_scope(t);
}

void wisp__leave_unmatched(wisp_thread *t)
{
    wisp__misuse("wisp_leave", t->name, "no scope is open");
}

void wisp__poll_slow(wisp_thread *t)
{
    wisp__refuse_in_hook("wisp_poll");
    if (wisp__in_scope(t))
        wisp__park(t);
}

void wisp_set_stack(wisp_thread *t, void *low, size_t size)
{
    struct wisp__host *host = t->host;
    for (wisp_thread *each = host->attachments; each; each = each->next_on_host) {
        if (wisp__in_scope(each) || each->regions.count != 0)
            wisp__misuse("wisp_set_stack", t->name, "a scope is open across a stack switch");
        __atomic_store_n(&each->fast.stack_span, 0, __ATOMIC_SEQ_CST);
    }
    host->stack_low = low ? low : host->own_stack_low;
    host->stack_high = low ? (char *)low + size : host->own_stack_high;
}

wisp_heap *wisp_thread_heap(wisp_thread *t)
{
    return t->heap;
}
