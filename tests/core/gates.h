/* Holding other threads at the steps of base/testing.h, to play one interleaving exactly. */
#ifndef WISP_TESTS_CORE_GATES_H
#define WISP_TESTS_CORE_GATES_H

#include "base/testing.h"

#include "fixture.h"

/* Holds every thread but the main one at a step. */
typedef struct Gate {
    const char *_Atomic step;
    atomic_int arrivals;
    atomic_bool lets_later_ones_pass;
} Gate;

static Gate gates[2];
static pthread_t main_thread;

static inline void wait_at_gates(const char *step)
{
    if (pthread_equal(pthread_self(), main_thread))
        return;
    for (Gate *gate = gates; gate < gates + COUNT_OF(gates); gate++) {
        const char *held = atomic_load(&gate->step);
        if (held && strcmp(held, step) == 0 && !atomic_load(&gate->lets_later_ones_pass)) {
            atomic_fetch_add(&gate->arrivals, 1);
            WAIT_UNTIL(atomic_load(&gate->step) != held);
        }
    }
}

static inline void install_gates(void)
{
    main_thread = pthread_self();
    atomic_store(&wisp__test_on_step, wait_at_gates);
}

static inline void close_gate(Gate *gate, const char *step)
{
    atomic_store(&gate->arrivals, 0);
    atomic_store(&gate->lets_later_ones_pass, false);
    atomic_store(&gate->step, step);
}

static inline void await_arrival(Gate *gate)
{
    WAIT_UNTIL(atomic_load(&gate->arrivals) > 0);
}

static inline void open_gate(Gate *gate)
{
    atomic_store(&gate->step, NULL);
}

static inline void hold_a_collection_at(wisp_thread *t, const char *step)
{
    close_gate(&gates[0], step);
    wisp_request_collect(wisp_thread_heap(t));
    await_arrival(&gates[0]);
}

static inline void finish_the_collection(wisp_thread *t)
{
    open_gate(&gates[0]);
    WAIT_UNTIL(stats_of(t).collections > 0);
}

/* One call, made in a scope on another thread. */
typedef struct Errand {
    wisp_heap *heap;
    void (*call)(wisp_thread *t, struct Errand *errand);
    void *obj;
    wisp_weak weak;
    atomic_bool attached;
    atomic_bool may_start;
    atomic_bool done;
    pthread_t thread;
} Errand;

static inline void *run_errand(void *arg)
{
    Errand *errand = arg;
    wisp_thread *t = wisp_current(errand->heap);
    REQUIRE(t);
    atomic_store(&errand->attached, true);
    WAIT_UNTIL(atomic_load(&errand->may_start));
    wisp_enter(t);
    errand->call(t, errand);
    wisp_leave(t);
    atomic_store(&errand->done, true);
    return NULL;
}

static inline void prepare_errand(wisp_thread *t, Errand *errand)
{
    errand->heap = wisp_thread_heap(t);
    errand->thread = start_thread(run_errand, errand);
    WAIT_UNTIL(atomic_load(&errand->attached));
}

static inline void hold_errand_at(Errand *errand, const char *step)
{
    close_gate(&gates[1], step);
    atomic_store(&errand->may_start, true);
    await_arrival(&gates[1]);
}

static inline void finish_errand(Errand *errand)
{
    open_gate(&gates[1]);
    join_thread(errand->thread);
}

#endif
