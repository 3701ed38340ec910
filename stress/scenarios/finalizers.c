/* Finalizers that read what their objects refer to, allocate, block, ask for collections, and hand
 * their objects back to the workers. */
#include "stress/stress.h"

#include <inttypes.h>
#include <sched.h>

enum {
    MAX_RING = 4,
    RINGS_PER_STEP = 8
};

typedef struct Keepsake {
    stress_canary canary;
} Keepsake;
WISP_STATIC_TYPE(Keepsake);

/* One of a ring of objects, all with finalizers. */
typedef struct Mourner {
    stress_canary canary;
    WISP_GUARDED(struct Mourner *) next;
    WISP_GUARDED(Keepsake *) keepsake;
    uint64_t next_id, keepsake_id;
    atomic_uint finalizations;
} Mourner;

static _Atomic uint64_t made, finalized, kept_by_a_stack;
static atomic_bool saw_revival;
/* The finalizer thread, as a worker. */
static stress_worker undertaker;
static StressShared *_Atomic revival_table;

static void check_belongings(const Mourner *mourner)
{
    stress_check(mourner);
    STRESS_CHECK(stress_check(mourner->next) == mourner->next_id &&
                     stress_check(mourner->keepsake) == mourner->keepsake_id,
                 "what a finalized object refers to was freed");
}

static void finalize(wisp_thread *t, void *self)
{
    Mourner *mourner = self;
    stress_worker *w = &undertaker;
    w->t = t;
    STRESS_CHECK(atomic_fetch_add(&mourner->finalizations, 1) == 0, "finalize ran twice");
    STRESS_CHECK(!wisp_weak_get(t, mourner->canary.self),
                 "a weak pointer leads to a finalized object");
    /* With scopes open, a stale stack word may rightly keep the odd keepsake alive by itself. */
    void *keepsake = wisp_weak_get(t, mourner->keepsake->canary.self);
    STRESS_CHECK(!keepsake || keepsake == mourner->keepsake, "a weak pointer changed its target");
    atomic_fetch_add_explicit(&kept_by_a_stack, keepsake != NULL, memory_order_relaxed);
    if (stress_one_in(w, 8))
        stress_litter(w, 2);
    StressShared *table = atomic_load(&revival_table);
    if (table && stress_one_in(w, 16384)) {
        STRESS_CHECK(wisp_await_finalizers(t) == EDEADLK, "a finalizer waited for itself");
        wisp_request_collect(wisp_thread_heap(t));
        wisp_blocking_begin(t);
        sched_yield();
        wisp_blocking_end(t);
    }
    check_belongings(mourner);
    if (table && stress_one_in(w, 16))
        WISP_STORE(t, table->strong[stress_below(w, STRESS_SHARED_SLOTS / 2)], mourner);
    atomic_fetch_add_explicit(&finalized, 1, memory_order_relaxed);
}

WISP_STATIC_TYPE(Mourner,
                 WISP_FIELDS(WISP_REF(Mourner, next, Mourner),
                             WISP_REF(Mourner, keepsake, Keepsake)),
                 .finalize = finalize, .guarded = true);

static Mourner *make_ring(stress_worker *w)
{
    Mourner *first = NULL, *last = NULL;
    uint32_t count = 1 + stress_below(w, MAX_RING);
    for (uint32_t i = 0; i < count || !first; i++) {
        Mourner *mourner = STRESS_NEW(w, Mourner);
        WISP_STORE(w->t, mourner->keepsake, STRESS_NEW(w, Keepsake));
        mourner->keepsake_id = mourner->keepsake->canary.id;
        WISP_STORE(w->t, mourner->next, first);
        mourner->next_id = first ? first->canary.id : 0;
        last = last ? last : mourner;
        first = mourner;
    }
    WISP_STORE(w->t, last->next, first);
    last->next_id = first->canary.id;
    atomic_fetch_add_explicit(&made, count, memory_order_relaxed);
    return first;
}

/* The first half of the shared table holds revived objects, and the second half live ones. */
static void step(stress_worker *w)
{
    wisp_enter(w->t);
    for (int i = 0; i < RINGS_PER_STEP; i++) {
        uint32_t slot = stress_below(w, STRESS_SHARED_SLOTS / 2);
        Mourner *revived = WISP_LOAD(w->shared->strong[slot]);
        Mourner *ring = make_ring(w);
        stress_remember(w, ring);
        Mourner *live =
            WISP_EXCHANGE(w->t, w->shared->strong[STRESS_SHARED_SLOTS / 2 + slot], ring);
        wisp_poll(w->t);
        if (live) {
            check_belongings(live);
            stress_check_alive(w->t, live->keepsake);
            STRESS_CHECK(!atomic_load(&live->finalizations), "a reachable object was finalized");
        }
        if (revived) {
            check_belongings(revived);
            STRESS_CHECK(!wisp_weak_get(w->t, revived->canary.self), "a weak pointer came back");
            atomic_store_explicit(&saw_revival, true, memory_order_relaxed);
        }
        stress_recall(w);
    }
    wisp_leave(w->t);
}

static void setup(stress_worker *w)
{
    undertaker.random = random_next(&w->random);
    atomic_store(&revival_table, w->shared);
}

static bool has_seen_a_revival(void)
{
    return atomic_load(&saw_revival);
}

static void finish(stress_worker *w)
{
    atomic_store(&revival_table, NULL);
    STRESS_CHECK(wisp_await_finalizers(w->t) == 0, "%s", wisp_last_error());
}

static void audit(void)
{
    STRESS_CHECK(made == finalized, "%" PRIu64 " made, %" PRIu64 " finalized", made, finalized);
    STRESS_CHECK(kept_by_a_stack <= finalized / 4,
                 "%" PRIu64 " weak pointers led to what only a finalizer keeps", kept_by_a_stack);
}

STRESS_SCENARIO(.name = "finalizers", .summary = "finalizers that read, allocate, block and revive",
                .setup = setup, .step = step, .has_shown_enough = has_seen_a_revival,
                .finish = finish, .audit = audit);
