/* Telling those who watch a heap: the statistics, on_phase, the log, the timeline and USDT probes.
 *
 * `event` belongs to whichever thread may make the cycle's next move. The calls that run the
 * program's callbacks under the role lend it meanwhile. */
#ifndef WISP_COLLECT_REPORTER_H
#define WISP_COLLECT_REPORTER_H

#include <wisp/stats.h>

#include "collect/cycle.h"
#include "collect/mark.h"
#include "collect/sweep.h"
#include "world/stop.h"

/* Why a thread that allocates is made to wait. */
enum wisp__slowing {
    WISP__SLOWED_BY_LATE_THREAD,
    WISP__SLOWED_BY_LIMIT,
    WISP__SLOWED_BY_FINALIZERS,
    WISP__SLOWED_BY_MARKING,
    WISP__SLOWINGS
};

struct wisp__reporter {
    struct wisp__world *world;
    struct wisp__cycle *cycle;
    const wisp_config *config;
    wisp_phase_event event; /* of the current attempt */
    uint64_t phase_began_at;
    char advice[WISP__LINE_BYTES / 2]; /* the types to guard, until they have been logged */
    bool has_advised;
    struct wisp__vector held_lines; /* each of WISP__LINE_BYTES, for the log after the sweep */

    pthread_mutex_t lock; /* for the two below, and held only to copy */
    wisp_stats stats;
    char late_thread[WISP__THREAD_NAME_BYTES];

    /* Relaxed: these order nothing. */
    _Atomic uint64_t slowed_ns[WISP__SLOWINGS];
    _Atomic uint64_t slowing_noted_at[WISP__SLOWINGS];
    _Atomic unsigned slowings_to_log; /* one bit for each */
};

void wisp__reporter_init(struct wisp__reporter *reporter, struct wisp__world *world,
                         struct wisp__cycle *cycle, const wisp_config *config);
void wisp__reporter_destroy(struct wisp__reporter *reporter);

/* The phases, in order. All but the last need the role. A later pause of a mark has no cause. */
void wisp__report_stop(struct wisp__reporter *reporter, enum wisp__cause cause);
void wisp__report_postponed(struct wisp__reporter *reporter,
                            const struct wisp__postponement *postponement);
void wisp__report_mark(struct wisp__reporter *reporter);
void wisp__report_resume(struct wisp__reporter *reporter);
void wisp__report_sweep(struct wisp__reporter *reporter);
void wisp__report_done(struct wisp__reporter *reporter);

/* These only count, and run no callback. */
void wisp__report_traced(struct wisp__reporter *reporter, const struct wisp__marking *marking);
void wisp__report_marked(struct wisp__reporter *reporter);
void wisp__report_concurrent(struct wisp__reporter *reporter, uint64_t start, uint64_t end);
void wisp__report_pause(struct wisp__reporter *reporter, uint64_t pause_ns);
void wisp__report_tally(struct wisp__reporter *reporter, const struct wisp__sweep_tally *tally);

/* Logs a line from a pause. A log callback gets it only after the sweep, because it may take a lock
 * that a stopped thread holds. False without memory. */
bool wisp__report_line(struct wisp__reporter *reporter, const char *line);

/* Counts a wait. True if there is now a line for wisp__report_slowings to log. The slowed thread
 * does not log it, since it may hold a lock that the program's log takes. */
bool wisp__report_slowed(struct wisp__reporter *reporter, enum wisp__slowing why, uint64_t ns);
void wisp__report_slowings(struct wisp__reporter *reporter);

/* The figures that the reporter keeps. The rest are zero. */
wisp_stats wisp__reporter_stats(struct wisp__reporter *reporter);

/* Fails with EAGAIN, naming the thread that postponed the last attempt. */
int wisp__fail_postponed(struct wisp__reporter *reporter);

#endif
