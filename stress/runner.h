/* What the command line needs of the rest of wisp-stress. */
#ifndef WISP_STRESS_RUNNER_H
#define WISP_STRESS_RUNNER_H

#include "stress/stress.h"

typedef struct stress_plan {
    const stress_scenario *scenario;
    unsigned threads;
    double seconds;
    uint64_t seed;
} stress_plan;

/* Makes violations, crashes and hangs print the command that repeats `plan`, and prints it now. */
void stress_watch(const stress_plan *plan);

/* Puts off the verdict that the run has hung. */
void stress_note_progress(void);

/* Returns only if the scenario holds. */
void stress_run(const stress_plan *plan);

#endif
