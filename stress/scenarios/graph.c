/* Threads rewire one graph without a lock. Each cuts parts off and holds them in a local alone,
 * plain, tagged or pointing inside, across allocations and blocking regions. */
#include "stress/stress.h"

#include <sched.h>

enum {
    EDGES = 3,
    MAX_WALK = 12,
    OPERATIONS_PER_STEP = 32
};

typedef struct Vertex {
    stress_canary canary;
    WISP_GUARDED(struct Vertex *) edges[EDGES];
    uint64_t last_word;
} Vertex;
WISP_STATIC_TYPE(Vertex, WISP_FIELDS(WISP_REFS(Vertex, edges, Vertex)), .guarded = true);

static Vertex *const *random_edge(stress_worker *w, Vertex *vertex)
{
    return &vertex->edges[stress_below(w, EDGES)];
}

/* Checks each vertex of a random walk, and gives the last. */
static Vertex *walk(stress_worker *w, Vertex *vertex)
{
    stress_check_alive(w->t, vertex);
    for (uint32_t left = stress_below(w, MAX_WALK); left > 0; left--) {
        Vertex *next = WISP_LOAD(*random_edge(w, vertex));
        if (next) {
            stress_check_alive(w->t, next);
            vertex = next;
        }
    }
    return vertex;
}

static Vertex *pick(stress_worker *w)
{
    void **slot = &w->shared->strong[stress_below(w, STRESS_SHARED_SLOTS)];
    Vertex *start = WISP_LOAD(*slot);
    if (!start || stress_one_in(w, 256)) {
        start = STRESS_NEW(w, Vertex);
        WISP_STORE(w->t, *slot, start);
    }
    return walk(w, start);
}

static void insert(stress_worker *w)
{
    Vertex *const *edge = random_edge(w, pick(w));
    Vertex *vertex = STRESS_NEW(w, Vertex), *expected = WISP_LOAD(*edge);
    do
        WISP_STORE(w->t, vertex->edges[0], expected);
    while (!WISP_CAS(w->t, *edge, &expected, vertex));
}

static void let_collections_in(stress_worker *w)
{
    if (stress_one_in(w, 32)) {
        wisp_blocking_begin(w->t);
        sched_yield();
        wisp_blocking_end(w->t);
    }
    stress_litter(w, 2);
    wisp_poll(w->t);
}

static void cut_and_move(stress_worker *w)
{
    Vertex *cut = WISP_EXCHANGE(w->t, *random_edge(w, pick(w)), NULL);
    if (!cut)
        return;
    uint64_t id = stress_check_alive(w->t, cut);
    static const size_t offsets[] = {0, 1, 7, offsetof(Vertex, last_word)};
    size_t offset = offsets[stress_below(w, COUNT_OF(offsets))];
    char *held = (char *)cut + offset;
    /* Hides from the compiler that `cut` would do as well. */
    __asm__ volatile("" : "+r"(held));
    let_collections_in(w);
    __asm__ volatile("" : "+r"(held));
    cut = (Vertex *)(void *)(held - offset);
    STRESS_CHECK(stress_check_alive(w->t, cut) == id, "a local's object was replaced");
    walk(w, cut);
    if (stress_one_in(w, 2))
        WISP_STORE(w->t, *random_edge(w, pick(w)), cut);
}

static void step(stress_worker *w)
{
    wisp_enter(w->t);
    for (int i = 0; i < OPERATIONS_PER_STEP; i++) {
        insert(w);
        cut_and_move(w);
        if (stress_one_in(w, 4)) {
            Vertex *target = pick(w);
            WISP_STORE(w->t, *random_edge(w, pick(w)), target);
        }
    }
    wisp_leave(w->t);
}

STRESS_SCENARIO(.name = "graph", .summary = "one graph, rewired by every thread without a lock",
                .step = step);
