/* Kills race with each other, with the release of the last root, and with collections. */
#include "stress/stress.h"

#include <inttypes.h>
#include <sched.h>

enum {
    CONTENDED_SLOTS = 8,
    OPERATIONS_PER_STEP = 32
};

typedef struct Victim {
    stress_canary canary;
    wisp_root *_Atomic root;
    atomic_uint wins, disposals, finalizations;
} Victim;

static _Atomic uint64_t made, disposed, finalized;

static void release(Victim *victim)
{
    wisp_root_free(atomic_exchange(&victim->root, NULL));
}

static void dispose(wisp_thread *t, void *self)
{
    Victim *victim = self;
    stress_check(victim);
    STRESS_CHECK(atomic_fetch_add(&victim->disposals, 1) == 0, "dispose ran twice");
    STRESS_CHECK(!wisp_weak_get(t, victim->canary.self), "a weak pointer resolves in dispose");
    release(victim);
    atomic_fetch_add_explicit(&disposed, 1, memory_order_relaxed);
}

static void finalize(wisp_thread *t, void *self)
{
    Victim *victim = self;
    stress_check(victim);
    STRESS_CHECK(atomic_load(&victim->disposals) == 1, "finalize ran before dispose");
    STRESS_CHECK(atomic_fetch_add(&victim->finalizations, 1) == 0, "finalize ran twice");
    STRESS_CHECK(!wisp_kill(t, victim), "a kill won after dispose");
    atomic_fetch_add_explicit(&finalized, 1, memory_order_relaxed);
}

WISP_STATIC_TYPE(Victim, .dispose = dispose, .finalize = finalize);

/* The victim that loses its slot loses its root, killed or not. */
static void replace(stress_worker *w, wisp_weak *slot)
{
    Victim *victim = STRESS_NEW(w, Victim);
    atomic_fetch_add_explicit(&made, 1, memory_order_relaxed);
    atomic_store(&victim->root, STRESS_NEED(wisp_root_new(w->t, victim)));
    stress_remember(w, victim);
    Victim *old = stress_resolve(w->t, WISP_EXCHANGE(w->t, *slot, victim->canary.self));
    if (old)
        release(old);
}

static void attack(stress_worker *w, Victim *victim)
{
    /* Lets others reach the same victim, however few CPUs there are. */
    if (stress_one_in(w, 256))
        sched_yield();
    wisp_poll(w->t);
    if (wisp_kill(w->t, victim)) {
        STRESS_CHECK(atomic_fetch_add(&victim->wins, 1) == 0, "two kills won");
        STRESS_CHECK(atomic_load(&victim->disposals) == 1, "the winning kill did not dispose");
    }
    STRESS_CHECK(!wisp_weak_get(w->t, victim->canary.self), "a weak pointer outlived a kill");
    STRESS_CHECK(wisp_is_killed(w->t, victim), "a killed object is not reported as killed");
    STRESS_CHECK(!wisp_weak_of(w->t, victim).bits, "a killed object got a weak pointer");
    wisp_poll(w->t);
    stress_check(victim);
    STRESS_CHECK(!atomic_load(&victim->finalizations), "a reachable object was finalized");
}

static void step(stress_worker *w)
{
    wisp_enter(w->t);
    for (int i = 0; i < OPERATIONS_PER_STEP; i++) {
        wisp_weak *slot = &w->shared->weak[stress_below(w, CONTENDED_SLOTS)];
        Victim *victim = stress_resolve(w->t, WISP_LOAD(*slot));
        if (!victim || stress_one_in(w, 4))
            replace(w, slot);
        if (victim && !stress_one_in(w, 4))
            attack(w, victim);
        stress_recall(w);
    }
    wisp_leave(w->t);
}

static void release_the_rest(stress_worker *w)
{
    wisp_enter(w->t);
    for (int i = 0; i < CONTENDED_SLOTS; i++) {
        Victim *victim = stress_resolve(w->t, w->shared->weak[i]);
        if (victim)
            release(victim);
    }
    wisp_leave(w->t);
}

static void audit(void)
{
    STRESS_CHECK(made == disposed && made == finalized,
                 "%" PRIu64 " made, %" PRIu64 " disposed, %" PRIu64 " finalized", made, disposed,
                 finalized);
}

STRESS_SCENARIO(.name = "kill", .summary = "kills that race with kills, roots and collections",
                .step = step, .finish = release_the_rest, .audit = audit);
