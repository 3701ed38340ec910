/* One marker: a private stack of marked objects that are still to be scanned.
 *
 * - Marks are set without a read-modify-write. Two markers may both take one object; they then
 *   write the same mark and scan it twice, which is harmless.
 * - A marked object is scanned, or queued on a marker or in the team, or its page needs a rescan.
 */
#ifndef WISP_COLLECT_MARKER_H
#define WISP_COLLECT_MARKER_H

#include "collect/ephemeron.h"
#include "reflect/tracer.h"

#define WISP__PAUSE_HOOK "a trace hook or a root callback"

enum {
    WISP__BATCH_ITEMS = 2048,
    WISP__MARK_STACK_ITEMS = 4096,
    WISP__PREFETCH_DEPTH = 16
};

/* Granules whose cache line has been asked for. */
struct wisp__prefetch_queue {
    uint32_t granules[WISP__PREFETCH_DEPTH];
    uint32_t added;
    uint32_t taken;
};

struct wisp__marker {
    _Alignas(WISP__CACHE_LINE) wisp_tracer tracer;
    struct wisp__team *team;
    unsigned paint;
    size_t scanned_since_gift;
    struct wisp__ephemeron_list ephemerons;
    struct wisp__prefetch_queue edges;   /* not yet marked: their mark bytes are on the way */
    struct wisp__prefetch_queue objects; /* marked: their first bytes are on the way */
    uint64_t *top;
    uint64_t stack[WISP__MARK_STACK_ITEMS];
};

/* Free it with wisp__free. */
struct wisp__marker *wisp__marker_create(struct wisp__team *team);

/* Marks and queues an object unless it is marked. Ignores a pointer that is not into the heap. */
void wisp__marker_visit(struct wisp__marker *marker, const void *obj);
void wisp__marker_visit_granule(struct wisp__marker *marker, size_t granule);

/* Queues an object that is already marked. */
void wisp__marker_rescan(struct wisp__marker *marker, size_t granule);

/* Puts a batch on the empty stack. */
void wisp__marker_refill(struct wisp__marker *marker, unsigned paint, const uint64_t *items,
                         size_t count);

/* Scans until it has nothing queued. Gives about how many objects that took. */
size_t wisp__marker_drain(struct wisp__marker *marker);

#endif
