/* The soak: weak pointers, kills, graph mutation and finalizers together, as fast as they go and
 * under the heap's own pacing. Every object gets a weak pointer. It prints its progress, and in a
 * run of at least FLAT_AFTER_SECONDS requires that memory is flat. */
#include "stress/stress.h"

#include <inttypes.h>

enum {
    OBJECTS_PER_STEP = 256,
    SHARED_ONE_IN = 16,
    GUARDED_ONE_IN = 16
};
enum {
    REPORT_SECONDS = 10,
    FLAT_AFTER_SECONDS = 30,
    FLAT_SLACK_MIB = 8
};
#define FLAT_FACTOR 1.25

typedef struct Actor {
    stress_canary canary;
    WISP_GUARDED(struct Actor *) partner;
} Actor;
WISP_STATIC_TYPE(Actor, WISP_FIELDS(WISP_REF(Actor, partner, Actor)), .guarded = true);

typedef struct Guarded {
    Actor actor;
    atomic_uint disposals, finalizations;
} Guarded;

static _Atomic uint64_t objects, guarded, finalized;
static uint64_t started_ns, reports;

/* Means, not peaks: the heap rightly grows for a moment whenever a collection is postponed. */
static struct {
    double total_mib;
    double samples;
} thirds[3];
static double peak_mib;

static void dispose(wisp_thread *t, void *self)
{
    (void)t;
    stress_check(self);
    STRESS_CHECK(atomic_fetch_add(&((Guarded *)self)->disposals, 1) == 0, "dispose ran twice");
}

static void finalize(wisp_thread *t, void *self)
{
    Guarded *obj = self;
    STRESS_CHECK(atomic_load(&obj->disposals) == 1, "finalize ran before dispose");
    STRESS_CHECK(atomic_fetch_add(&obj->finalizations, 1) == 0, "finalize ran twice");
    STRESS_CHECK(!wisp_weak_get(t, obj->actor.canary.self), "a weak pointer resolves in finalize");
    Actor *partner = WISP_LOAD(obj->actor.partner);
    if (partner)
        stress_check(partner);
    atomic_fetch_add_explicit(&finalized, 1, memory_order_relaxed);
}

WISP_STATIC_TYPE(Guarded, WISP_BASE(Guarded, actor, Actor), .dispose = dispose,
                 .finalize = finalize);

static void meet_others(stress_worker *w, Actor *actor)
{
    uint32_t slot = stress_below(w, STRESS_SHARED_SLOTS);
    Actor *other =
        stress_resolve(w->t, WISP_EXCHANGE(w->t, w->shared->weak[slot], actor->canary.self));
    if (other && stress_one_in(w, 4)) {
        wisp_kill(w->t, other);
        STRESS_CHECK(!wisp_weak_get(w->t, other->canary.self), "a weak pointer outlived a kill");
    }
    Actor *held = WISP_LOAD(w->shared->strong[slot]);
    if (!held || stress_one_in(w, 4)) {
        /* Chains stay short: half of the new holders start without a partner. */
        WISP_STORE(w->t, actor->partner, stress_one_in(w, 2) ? other : NULL);
        WISP_STORE(w->t, w->shared->strong[slot], actor);
        return;
    }
    stress_check_alive(w->t, held);
    Actor *former = WISP_EXCHANGE(w->t, held->partner, actor);
    if (former)
        stress_check_alive(w->t, former);
}

static void step(stress_worker *w)
{
    uint64_t guarded_now = 0;
    wisp_enter(w->t);
    for (int i = 0; i < OBJECTS_PER_STEP; i++) {
        bool is_shared = i % SHARED_ONE_IN == 0;
        bool is_guarded = is_shared && stress_one_in(w, GUARDED_ONE_IN);
        Actor *actor = is_guarded ? &STRESS_NEW(w, Guarded)->actor : STRESS_NEW(w, Actor);
        guarded_now += is_guarded;
        STRESS_CHECK(wisp_weak_get(w->t, actor->canary.self) == actor, "a new weak pointer misses");
        if (is_shared) {
            stress_remember(w, actor);
            stress_recall(w);
            meet_others(w, actor);
        }
    }
    wisp_leave(w->t);
    atomic_fetch_add_explicit(&objects, OBJECTS_PER_STEP, memory_order_relaxed);
    atomic_fetch_add_explicit(&guarded, guarded_now, memory_order_relaxed);
}

static double elapsed_seconds(void)
{
    return (double)(now_ns() - started_ns) / NS_PER_S;
}

static void report(stress_worker *w)
{
    double seconds = elapsed_seconds();
    uint64_t count = atomic_load(&objects);
    wisp_stats stats = stress_stats(w->heap);
    printf("%6.0f s: %" PRIu64 " weakly referenced objects (%.3f x 2^32, %.1fM a second), ",
           seconds, count, (double)count / 0x1p32, (double)count / seconds / 1e6);
    printf("%.1f MiB resident, %" PRIu64 " collections, %" PRIu64 " postponed, %" PRIu64
           " finalizers pending\n",
           read_proc_mib("/proc/self/status", "VmRSS"), stats.collections, stats.postponed,
           stats.pending_finalizers);
}

static void watch_memory(stress_worker *w)
{
    double seconds = elapsed_seconds(), resident = read_proc_mib("/proc/self/status", "VmRSS");
    size_t third = seconds < w->seconds ? (size_t)(3 * (seconds / w->seconds)) : 2;
    thirds[third].total_mib += resident;
    thirds[third].samples++;
    peak_mib = resident > peak_mib ? resident : peak_mib;
    if (seconds >= (double)(reports + 1) * REPORT_SECONDS && seconds < w->seconds) {
        reports++;
        report(w);
    }
}

static void setup(stress_worker *w)
{
    (void)w;
    started_ns = now_ns();
}

static void finish(stress_worker *w)
{
    report(w);
    if (w->seconds < FLAT_AFTER_SECONDS)
        return;
    double first = thirds[0].total_mib / thirds[0].samples;
    double last = thirds[2].total_mib / thirds[2].samples;
    printf("resident: a mean of %.1f MiB in the first third and %.1f in the last, at most %.1f\n",
           first, last, peak_mib);
    STRESS_CHECK(last <= first * FLAT_FACTOR + FLAT_SLACK_MIB, "memory is not flat");
}

static void audit(void)
{
    STRESS_CHECK(guarded == finalized, "%" PRIu64 " made, %" PRIu64 " finalized", guarded,
                 finalized);
}

STRESS_SCENARIO(.name = "mixed",
                .summary = "weak pointers, kills, mutation and finalizers: the soak",
                .paces_itself = true, .setup = setup, .step = step, .tick = watch_memory,
                .finish = finish, .audit = audit);
