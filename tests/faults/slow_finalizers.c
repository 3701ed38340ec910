/* A stuck finalizer stops no other thread, and a thread that sleeps is told from a runnable one. */
#include <sched.h>

#include "base/proc.h"
#include "process.h"
#include "runtime/heap.h"

enum stall {
    IN_A_REGION,
    IN_ITS_SCOPE,
    SPINNING,
    STALLS
};

static enum stall stall;
static atomic_bool stalled;
static atomic_bool released;
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static void stall_once(wisp_thread *t, Resource *self)
{
    (void)self;
    if (atomic_exchange(&stalled, true))
        return;
    /* Stalling in the scope from the start would postpone the collection that finds the backlog. */
    wisp_blocking_begin(t);
    WAIT_UNTIL(wisp__finalizers_backlog(&t->heap->collector.finalizers) > 0);
    if (stall != IN_A_REGION)
        wisp_blocking_end(t);
    while (stall == SPINNING && !atomic_load(&released))
        wisp_poll(t);
    pthread_mutex_lock(&gate);
    pthread_mutex_unlock(&gate);
    if (stall == IN_A_REGION)
        wisp_blocking_end(t);
}

static void drop_resources(wisp_thread *t, Fate *fate, int count)
{
    wisp_enter(t);
    for (int i = 0; i < count; i++)
        new_resource(t, fate, stall_once);
    wisp_leave(t);
}

static void a_stuck_finalizer_delays_only_other_finalizers(void)
{
    for (stall = 0; stall < STALLS; stall++) {
        wisp_thread *t = open_manual_heap();
        Fate fate = {0};
        stalled = released = false;
        pthread_mutex_lock(&gate);
        for (int round = 0; round < 2; round++) {
            drop_resources(t, &fate, 1000);
            CHECK_EQ(wisp_collect(t), 0);
            WAIT_UNTIL(atomic_load(&stalled));
        }
        drop_resources(t, &fate, 100000);
        CHECK_EQ(fate.finalized, 0);
        atomic_store(&released, true);
        pthread_mutex_unlock(&gate);
        close_heap(t);
        CHECK_EQ(fate.finalized, 102000);
    }
}

static void yield_then_block(void *id)
{
    atomic_store((_Atomic pid_t *)id, wisp__thread_id());
    atomic_store(&stalled, true);
    while (!atomic_load(&released))
        sched_yield();
    pthread_mutex_lock(&gate);
    pthread_mutex_unlock(&gate);
}

static void a_runnable_thread_is_told_from_a_blocked_one(void)
{
    _Atomic pid_t id = 0;
    struct wisp__worker worker = {.name = "a) S (name", .run = yield_then_block, .arg = &id};
    stalled = released = false;
    CHECK(!wisp__thread_activity(atomic_load(&id)).runnable);
    pthread_mutex_lock(&gate);
    REQUIRE(wisp__worker_start(&worker) == 0);
    WAIT_UNTIL(atomic_load(&stalled) && wisp__thread_activity(atomic_load(&id)).runnable);
    WAIT_UNTIL(wisp__thread_activity(atomic_load(&id)).cpu_ns != 0);
    atomic_store(&released, true);
    WAIT_UNTIL(!wisp__thread_activity(atomic_load(&id)).runnable);
    pthread_mutex_unlock(&gate);
    wisp__worker_stop(&worker, &worker.wakeup);
}

int main(void)
{
    ignore_verify_and_torture();
    TAP_RUN(a_stuck_finalizer_delays_only_other_finalizers);
    TAP_RUN(a_runnable_thread_is_told_from_a_blocked_one);
    return tap_done();
}
