/* The collector's side of stopping. One thread at a time may call these, from outside any scope. */
#ifndef WISP_WORLD_STOP_H
#define WISP_WORLD_STOP_H

#include "world/world.h"

/* What an attempt that gave up found out. */
struct wisp__postponement {
    uint64_t retry_after_ns;
    char late_thread[WISP__THREAD_NAME_BYTES]; /* the one that has been late longest */
};

/* Tries once. On success the world stays stopped, and locked, until wisp__world_release. On failure
 * every thread has been released again. */
bool wisp__world_stop(struct wisp__world *world, struct wisp__postponement *postponement);

void wisp__world_release(struct wisp__world *world);

/* Gives threads that are still parked from earlier pauses a moment to run, so that collections
 * asked for back to back cannot starve them. */
void wisp__world_let_parked_run(struct wisp__world *world);

#endif
