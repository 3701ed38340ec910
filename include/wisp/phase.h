/* Following the phases of each collection. */
#ifndef WISP_PHASE_H
#define WISP_PHASE_H

#include <wisp/base.h>

WISP__BEGIN

/* A collection goes through STOP, MARK, SWEEP and DONE. An attempt that gives up on a late thread
 * goes through STOP and POSTPONED. A concurrent mark has several pauses, each of STOP, MARK and
 * RESUME. Its SWEEP comes while the threads run, unless it ends the last pause in place of RESUME.
 */
typedef enum wisp_phase {
    WISP_PHASE_STOP,      /* the threads are about to be asked to stop */
    WISP_PHASE_MARK,      /* they have stopped */
    WISP_PHASE_SWEEP,     /* the mark has ended, and they are about to be released */
    WISP_PHASE_DONE,      /* the sweep has ended */
    WISP_PHASE_POSTPONED, /* they have been released, and nothing was collected */
    WISP_PHASE_RESUME     /* they have been released, and the mark goes on beside them */
} wisp_phase;

/* What is known so far about one attempt; the rest is zero. Later versions may add fields. */
typedef struct wisp_phase_event {
    wisp_phase phase;
    const char *cause;   /* "growth", "limit", "request", "idle", "inspection" or "torture" */
    uint64_t collection; /* counts from 1; a postponed attempt has the number of the next */
    uint64_t start_ns;   /* of the attempt, on CLOCK_MONOTONIC */
    uint64_t stop_ns;    /* how long stopping took */
    uint64_t mark_ns;
    uint64_t sweep_ns;     /* beside the running program */
    uint64_t bytes_before; /* of objects, at the pause */
    uint64_t bytes_after;  /* of those that were kept, for finalizers too */

    /* Of the whole collection so far. start_ns, stop_ns and mark_ns are of its latest pause. */
    uint64_t pauses;
    uint64_t longest_pause_ns;
    uint64_t concurrent_ns;     /* that the lead marker has run beside the program */
    uint64_t unguarded_objects; /* as in wisp_stats, from SWEEP on */
    const char *unguarded_type;
} wisp_phase_event;

/* Runs on any thread, never twice at once for one heap. At MARK and SWEEP it lengthens the pause,
 * and must not wait for a lock that a stopped thread may hold. Of the API it may call only
 * wisp_heap_stats. */
typedef void wisp_phase_fn(const wisp_phase_event *event, void *arg);

WISP__END

#endif
