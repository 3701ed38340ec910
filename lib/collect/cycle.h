/* Where a heap is in its cycle of collection. cycle.c has the states' meanings, and every move.
 *
 * Any thread may read the state. It changes with sequentially consistent stores, so a thread that
 * sees a state also sees all the work that led to it. */
#ifndef WISP_COLLECT_CYCLE_H
#define WISP_COLLECT_CYCLE_H

#include "collect/role.h"

enum wisp__cycle_state {
    WISP__IDLE,
    WISP__STOPPING,
    WISP__MARKING,
    WISP__TRACING,
    WISP__DOOMING,
    WISP__MARKED,
    WISP__SWEEPING,
    WISP__SWEPT,
    WISP__REPORTING
};

enum wisp__cause {
    WISP__CAUSE_NONE,
    WISP__CAUSE_GROWTH,
    WISP__CAUSE_LIMIT,
    WISP__CAUSE_REQUEST,
    WISP__CAUSE_IDLE,
    WISP__CAUSE_INSPECTION,
    WISP__CAUSE_TORTURE
};

enum {
    WISP__STATE_BITS = 4
};

struct wisp__cycle {
    /* The state, and above it the number of finished collections: one load gives both. */
    _Atomic uint64_t position;
    _Atomic int wanted;        /* an enum wisp__cause: why a collection should start */
    _Atomic uint64_t retry_at; /* zero unless the last attempt to stop was postponed */
    _Atomic bool
        wants_whole_mark;        /* the next mark should take one pause, and keep no new garbage */
    struct wisp__wakeup changed; /* the role was released, or a sweep has ended */
    struct wisp__role role;
};

static inline enum wisp__cycle_state wisp__state_at(uint64_t position)
{
    return (enum wisp__cycle_state)(position & ((1U << WISP__STATE_BITS) - 1));
}

static inline enum wisp__cycle_state wisp__cycle_state(const struct wisp__cycle *cycle)
{
    return wisp__state_at(atomic_load(&cycle->position));
}

static inline bool wisp__is_sweeping(const struct wisp__cycle *cycle)
{
    return wisp__cycle_state(cycle) == WISP__SWEEPING;
}

/* Whether a concurrent mark is between two pauses. */
static inline bool wisp__is_marking(const struct wisp__cycle *cycle)
{
    enum wisp__cycle_state state = wisp__cycle_state(cycle);
    return state == WISP__TRACING || state == WISP__DOOMING;
}

/* Whether objects have been found dead, and not yet freed. In a scope this cannot become true. */
static inline bool wisp__holds_dead(const struct wisp__cycle *cycle)
{
    enum wisp__cycle_state state = wisp__cycle_state(cycle);
    return state >= WISP__DOOMING && state <= WISP__SWEEPING;
}

static inline uint64_t wisp__collections_swept(const struct wisp__cycle *cycle)
{
    uint64_t position = atomic_load(&cycle->position);
    return (position >> WISP__STATE_BITS) + (wisp__state_at(position) >= WISP__SWEPT);
}

static inline uint64_t wisp__collections_finished(const struct wisp__cycle *cycle)
{
    return atomic_load(&cycle->position) >> WISP__STATE_BITS;
}

/* A collection has started once its mark has. */
static inline uint64_t wisp__collections_started(const struct wisp__cycle *cycle)
{
    uint64_t position = atomic_load(&cycle->position);
    return (position >> WISP__STATE_BITS) + (wisp__state_at(position) >= WISP__MARKING);
}

static inline bool wisp__is_postponed(const struct wisp__cycle *cycle)
{
    return atomic_load(&cycle->retry_at) != 0;
}

struct wisp__collector;

/* A wish for one collection. */
struct wisp__collection {
    struct wisp__collector *collector;
    enum wisp__cause cause;
    uint64_t after;             /* any collection but the first so many will do */
    uint64_t deadline;          /* for a stop that is postponed */
    void (*inspect)(void *arg); /* if set, runs in the pause, after the mark */
    void *inspect_arg;
    bool done; /* such a collection has run, and been swept */
};

/* Tries to stop the world and mark. On success a concurrent mark or the sweep has begun. With the
 * role held, in IDLE. */
bool wisp__cycle_attempt(const struct wisp__collection *collection);

/* Takes a concurrent mark one step on: a slice of work, or a pause if that is `least_gap_ns` or
 * more after the last. Gives how long until another step is worth taking. With the role held. */
uint64_t wisp__cycle_advance(struct wisp__collector *collector, uint64_t least_gap_ns);

/* Sweeps one chunk, or reports a finished sweep. False if there is nothing to do. It never waits,
 * but may run the program's callbacks, so the caller does not hold the role. */
bool wisp__cycle_help(struct wisp__collector *collector);

/* Brings the cycle to a state that a child can inherit, without running a callback or waiting for
 * one. The role is then taken or borrowed. */
void wisp__cycle_before_fork(struct wisp__collector *collector);
void wisp__cycle_after_fork_in_parent(struct wisp__collector *collector);
void wisp__cycle_after_fork_in_child(struct wisp__collector *collector);

#endif
