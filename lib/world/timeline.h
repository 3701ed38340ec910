/* A file of what each thread did for the collector, in the array form of Chrome's trace format.
 * That form may lack its closing bracket, so the file of a running or crashed process loads too.
 * A forked child records nothing. */
#ifndef WISP_WORLD_TIMELINE_H
#define WISP_WORLD_TIMELINE_H

#include "world/world.h"

/* Sets world->timeline. Fails with ENOMEM, or the error of opening the file. */
int wisp__timeline_open(struct wisp__world *world, const char *path_pattern);
/* Drops what the file held, once the heap is sure to exist. NULL is ignored. */
void wisp__timeline_begin(struct wisp__timeline *timeline);
/* These two do nothing without a timeline. A failed write is logged once. */
void wisp__timeline_flush(struct wisp__timeline *timeline);
void wisp__timeline_close(struct wisp__timeline *timeline);

/* `unguarded_type` may be NULL. It names the type that made a pause longest. */
void wisp__timeline_record(struct wisp__timeline *timeline, const char *name, uint64_t start,
                           uint64_t end, const char *unguarded_type);

/* A span of the calling thread. Without a timeline, neither reads the clock. */
static inline uint64_t wisp__span_begin(const struct wisp__timeline *timeline)
{
    return WISP__UNLIKELY(timeline) ? wisp__now() : 0;
}

static inline void wisp__span_end(struct wisp__timeline *timeline, const char *name, uint64_t start)
{
    if (WISP__UNLIKELY(timeline))
        wisp__timeline_record(timeline, name, start, wisp__now(), NULL);
}

#endif
