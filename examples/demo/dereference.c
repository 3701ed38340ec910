/* The cost of a weak pointer beside a raw one. Each step needs the result of the one before. */
#include "demo.h"

typedef struct Stop {
    struct Stop *next;
    wisp_weak weak_next;
    uint64_t payload[2];
} Stop;
WISP_STATIC_TYPE(Stop, WISP_FIELDS(WISP_REF(Stop, next, Stop), WISP_WEAK(Stop, weak_next)));

typedef struct Stops {
    size_t length;
    Stop *at[];
} Stops;
WISP_STATIC_TYPE(Stops, WISP_FIELDS(WISP_FLEX_REFS(Stops, at, Stop)));

enum {
    STEPS = 500000,
    ROUNDS = 5
};

/* One cycle through all the stops, in random order. */
static Stop *new_tour(wisp_thread *t, size_t count)
{
    uint64_t random = 1;
    Stops *stops = or_exit(WISP_NEW_FLEX(t, Stops, count));
    for (size_t i = 0; i < count; i++) {
        Stop *stop = or_exit(WISP_NEW(t, Stop));
        size_t other = random_below(&random, i + 1);
        stops->at[i] = stops->at[other];
        stops->at[other] = stop;
    }
    for (size_t i = 0; i < count; i++) {
        stops->at[i]->next = stops->at[(i + 1) % count];
        stops->at[i]->weak_next = wisp_weak_of(t, stops->at[i]->next);
    }
    return stops->at[0];
}

static void keep_best(double *best_ns, double started)
{
    double ns = (seconds_now() - started) * 1e9 / STEPS;
    if (*best_ns == 0 || ns < *best_ns)
        *best_ns = ns;
}

Cost time_dereference(wisp_thread *t, size_t count)
{
    Cost cost = {0};
    wisp_enter(t);
    Stop *stop = new_tour(t, count);
    wisp_collect(t);
    for (int round = 0; round < ROUNDS; round++) {
        double started = seconds_now();
        for (int i = 0; i < STEPS; i++)
            stop = stop->next;
        WISP_KEEP(stop);
        keep_best(&cost.raw_ns, started);

        started = seconds_now();
        for (int i = 0; i < STEPS; i++)
            stop = or_exit(wisp_weak_get(t, stop->weak_next));
        WISP_KEEP(stop);
        keep_best(&cost.weak_ns, started);
    }
    wisp_leave(t);
    return cost;
}
