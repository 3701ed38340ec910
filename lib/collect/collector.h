/* One heap's collector: its parts, and their life cycle. cycle.c shows how they work together. */
#ifndef WISP_COLLECT_COLLECTOR_H
#define WISP_COLLECT_COLLECTOR_H

#include "collect/account.h"
#include "collect/cycle.h"
#include "collect/finalizer.h"
#include "collect/mark.h"
#include "collect/pressure.h"
#include "collect/reporter.h"
#include "collect/sweep.h"
#include "collect/team.h"
#include "world/stop.h"

struct wisp__collector {
    struct wisp__space *space;
    struct wisp__world *world;
    const wisp_config *config;
    void (*verify)(wisp_heap *heap); /* if set, runs in the pause that ends the tracing */
    _Atomic uint32_t room_waiters;   /* threads whose allocation waits at max_bytes */
    _Atomic uint64_t shed_again_at;  /* after the system refused to take free pages back */

    struct wisp__cycle cycle;
    struct wisp__reporter reporter;
    struct wisp__worker background;
    struct wisp__pressure pressure;
    struct wisp__finalizers finalizers;
    struct wisp__team team;
    struct wisp__marking marking;
    struct wisp__sweep sweep;
    struct wisp__account account;
};

int wisp__collector_init(struct wisp__collector *collector, struct wisp__world *world,
                         const wisp_config *config);
/* Finalizes all that is left and stops the threads. While suspended. */
int wisp__collector_shut_down(struct wisp__collector *collector);
void wisp__collector_destroy(struct wisp__collector *collector);
/* In the child, while a pause that it inherited is still on. */
void wisp__collector_after_fork(struct wisp__collector *collector);

unsigned wisp__debt_level(const struct wisp__collector *collector);

/* How much processor time a stop lets each late thread use, given the heap's debt. */
uint64_t wisp__busy_patience(const struct wisp__collector *collector);

/* The body of the background thread. `arg` is the collector. */
void wisp__background_main(void *arg);

#endif
