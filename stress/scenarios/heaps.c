/* Every thread works in two heaps, with their scopes nested either way, while both collect and the
 * main thread creates and destroys others. */
#include "stress/stress.h"

#include <inttypes.h>

enum {
    OPERATIONS_PER_STEP = 16
};

typedef struct Resident {
    stress_canary canary;
    wisp_weak abroad; /* to an object of the other heap */
} Resident;
WISP_STATIC_TYPE(Resident, WISP_FIELDS(WISP_WEAK(Resident, abroad)));

static wisp_heap *second_heap;
static void *second_roots[STRESS_SHARED_SLOTS];
static wisp_root_source *second_source;

static Resident *new_resident(stress_worker *w, wisp_thread *t)
{
    wisp_thread *own = w->t;
    w->t = t;
    Resident *resident = STRESS_NEW(w, Resident);
    stress_litter(w, 2);
    w->t = own;
    return resident;
}

static void swap_in(wisp_thread *t, wisp_thread *other, void **slot, Resident *resident)
{
    Resident *old = WISP_EXCHANGE(t, *slot, resident);
    if (old) {
        stress_check_alive(t, old);
        STRESS_CHECK(!wisp_type_of(other, old), "a heap took another's object for its own");
        stress_resolve(other, old->abroad);
    }
}

static void step(stress_worker *w)
{
    wisp_thread *first = w->t, *second = STRESS_NEED(wisp_current(second_heap));
    bool first_is_outer = stress_one_in(w, 2);
    wisp_enter(first_is_outer ? first : second);
    wisp_enter(first_is_outer ? second : first);
    for (int i = 0; i < OPERATIONS_PER_STEP; i++) {
        Resident *here = new_resident(w, first), *there = new_resident(w, second);
        here->abroad = there->canary.self;
        there->abroad = here->canary.self;
        if (stress_one_in(w, 4096))
            stress_collect(stress_one_in(w, 2) ? first : second);
        wisp_poll(first);
        wisp_poll(second);
        stress_check_alive(first, here);
        stress_check_alive(second, there);
        swap_in(first, second, &w->shared->strong[stress_below(w, STRESS_SHARED_SLOTS)], here);
        swap_in(second, first, &second_roots[stress_below(w, STRESS_SHARED_SLOTS)], there);
    }
    wisp_leave(first);
    wisp_leave(second);
}

static void use_a_passing_heap(stress_worker *w)
{
    wisp_heap *heap = STRESS_NEED(wisp_heap_create(NULL));
    wisp_thread *t = STRESS_NEED(wisp_attach(heap, "main"));
    wisp_enter(t);
    Resident *resident = new_resident(w, t);
    stress_collect(t);
    stress_check_alive(t, resident);
    wisp_leave(t);
    wisp_detach(t);
    STRESS_CHECK(wisp_heap_destroy(heap) == 0, "%s", wisp_last_error());
}

static void tick(stress_worker *w)
{
    wisp_request_collect(second_heap);
    if (stress_one_in(w, 8))
        use_a_passing_heap(w);
}

static void setup(stress_worker *w)
{
    (void)w;
    second_heap = STRESS_NEED(wisp_heap_create(NULL));
    second_source = STRESS_NEED(
        wisp_root_source_range(second_heap, "residents", second_roots, COUNT_OF(second_roots)));
}

static bool has_collected_both(void)
{
    return stress_stats(second_heap).collections >= 2;
}

static void finish(stress_worker *w)
{
    (void)w;
    wisp_root_source_free(second_source);
    stress_collect(STRESS_NEED(wisp_current(second_heap)));
    uint64_t left = stress_stats(second_heap).live_objects;
    STRESS_CHECK(left == 0, "%" PRIu64 " objects of the second heap outlived every root", left);
    STRESS_CHECK(wisp_heap_destroy(second_heap) == 0, "%s", wisp_last_error());
}

STRESS_SCENARIO(.name = "heaps", .summary = "two heaps that share every thread", .setup = setup,
                .step = step, .tick = tick, .has_shown_enough = has_collected_both,
                .finish = finish);
