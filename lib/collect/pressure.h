/* The thread that asks the program to drop data, at most once per collection. */
#ifndef WISP_COLLECT_PRESSURE_H
#define WISP_COLLECT_PRESSURE_H

#include "collect/cycle.h"
#include "collect/finalizer.h"

struct wisp__pressure {
    const struct wisp__cycle *cycle;
    struct wisp__finalizers *finalizers;
    const wisp_config *config;
    struct wisp__worker worker;
};

void wisp__pressure_init(struct wisp__pressure *pressure, const struct wisp__cycle *cycle,
                         struct wisp__finalizers *finalizers, const wisp_config *config);

/* Starts or wakes the thread, if the heap has a soft limit and on_pressure. */
void wisp__pressure_after_collection(struct wisp__pressure *pressure);

#endif
