/* The collector's side of stopping. One thread at a time may call these, from outside any scope. */
#ifndef WISP_WORLD_STOP_H
#define WISP_WORLD_STOP_H

#include "world/world.h"

/* What an attempt that gave up found out. */
struct wisp__postponement {
    uint64_t retry_after_ns;
    char late_thread[WISP__THREAD_NAME_BYTES]; /* the one that has been late longest */
    char complaint[WISP__LINE_BYTES];          /* a line for the log, or empty */
};

/* What a pause found in the threads' cursors. */
struct wisp__revocation {
    size_t allocating_threads;
    size_t unused_bytes;
    size_t uncounted_bytes;
    size_t floating_bytes;
};

/* Tries once. On success the world stays stopped, and locked, until wisp__world_release. On failure
 * every thread has been released again. It goes on waiting for late threads that are computing, or
 * waiting for a processor, until one has used `busy_patience_ns` of processor time. */
bool wisp__world_stop(struct wisp__world *world, uint64_t busy_patience_ns,
                      struct wisp__postponement *postponement);

/* With the world stopped, these take back each thread's runs of slots and its block of roots, and
 * send its weak gets to the slow path. */
struct wisp__revocation wisp__world_revoke_cursors(struct wisp__world *world);
void wisp__world_recall_root_blocks(struct wisp__world *world);
void wisp__world_close_weak_gets(struct wisp__world *world);

/* With the world stopped, these turn each thread's barrier on or off, as the space needs, and put
 * its buffer on the world's list. */
void wisp__world_set_barrier(struct wisp__world *world);
void wisp__world_take_greys(struct wisp__world *world);

void wisp__world_release(struct wisp__world *world);

/* In a child that was forked in a pause, whose thread is gone. It leaves the lock free. */
void wisp__world_release_after_fork(struct wisp__world *world);

/* Gives threads that are still parked from earlier pauses a moment to run, so that collections
 * asked for back to back cannot starve them. */
void wisp__world_let_parked_run(struct wisp__world *world);

#endif
