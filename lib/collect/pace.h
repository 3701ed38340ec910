/* What a thread does for the collector as it allocates: it counts its bytes, starts a collection
 * that is due, and pays for debt. policy.h has the terms and the numbers. */
#ifndef WISP_COLLECT_PACE_H
#define WISP_COLLECT_PACE_H

#include "collect/collector.h"

/* Beside what its cursors have used, a thread is about to take `large_bytes` of pages, and has just
 * added `external_bytes`. In a scope; may park and sleep. */
void wisp__pace(struct wisp__collector *collector, wisp_thread *t, size_t large_bytes,
                size_t external_bytes);

/* The same for a caller that must not park: the background thread collects. */
void wisp__pace_without_parking(struct wisp__collector *collector, wisp_thread *t);

/* For a thread that makes an object with dispose or finalize, or adds external bytes, and so adds
 * to the finalizers' backlog. False if that is not large enough to slow it. May park and sleep. */
bool wisp__pace_finalizers(struct wisp__collector *collector, wisp_thread *t, size_t bytes);

/* Just before a thread takes a window from `pool`. A concurrent mark empties the pools in its last
 * pause. Until its sweep, a thread that needs a new page past the soft limit pays for that page. In
 * a scope; may park and sleep. */
void wisp__pace_withheld_slots(struct wisp__collector *collector, wisp_thread *t,
                               const struct wisp__pool *pool);

/* Gives back the free pages that the soft limit has no room for. In a scope; may park. */
void wisp__shed_free_pages(struct wisp__collector *collector, wisp_thread *t);

/* Counts a wait, and has the background thread log the first of its kind. */
void wisp__note_slowing(struct wisp__collector *collector, enum wisp__slowing why, uint64_t ns);

#endif
