/* Telling those who watch a collection: on_phase, the log, the timeline and USDT probes.
 *
 * collector->progress belongs to the holder of the role up to the sweep, and then to whoever ends
 * the sweep. The next attempt waits for that. */
#ifndef WISP_COLLECT_PHASE_H
#define WISP_COLLECT_PHASE_H

#include "collect/collector.h"

void wisp__phase_stop(struct wisp__collector *collector, enum wisp__cause cause);
void wisp__phase_postponed(struct wisp__collector *collector);
void wisp__phase_mark(struct wisp__collector *collector);
void wisp__phase_sweep(struct wisp__collector *collector);
void wisp__phase_done(struct wisp__collector *collector, const struct wisp__sweep_tally *tally);

#endif
