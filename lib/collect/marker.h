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
    WISP__MARK_STACK_HEADROOM = 1024, /* what may be pushed between two checks */
    WISP__EDGE_BUFFER = 128,
    WISP__PIECE_BYTES = 4096 /* of a large array, scanned at one go */
};

struct wisp__marker {
    _Alignas(WISP__CACHE_LINE) wisp_tracer tracer;
    struct wisp__team *team;
    size_t scanned_since_gift;
    struct wisp__ephemeron_list ephemerons;

    /* Fixed for a phase. */
    uintptr_t base;
    size_t heap_bytes;
    uintptr_t marks_by_address; /* plus an address's granule number, the address of its mark */
    const uint64_t *page_scans;
    uint8_t unmarked;
    uint8_t paint;

    size_t edge_count;
    uintptr_t *top;
    uintptr_t edges[WISP__EDGE_BUFFER]; /* not yet marked: their mark bytes are on the way */
    uintptr_t stack[WISP__MARK_STACK_ITEMS];
};

/* A stack item is an object's address, or else a task: odd, with a granule and a task number. */
#define WISP__TASK_WAKE_EPHEMERONS ((size_t)INT32_MAX)

static inline uintptr_t wisp__task(size_t granule, size_t number)
{
    return number << 33 | granule << 1 | 1;
}

static inline size_t wisp__task_number(uintptr_t item)
{
    return item & 1 ? item >> 33 : 0;
}

static inline size_t wisp__item_granule(const struct wisp__marker *marker, uintptr_t item)
{
    return item & 1 ? (uint32_t)(item >> 1) : (item - marker->base) >> WISP__GRANULE_SHIFT;
}

/* Free it with wisp__free. */
struct wisp__marker *wisp__marker_create(struct wisp__team *team);

/* Marks and queues an object unless it is marked. Ignores a pointer that is not into the heap. */
void wisp__marker_visit(struct wisp__marker *marker, const void *obj);
void wisp__marker_visit_granule(struct wisp__marker *marker, size_t granule);

/* The same for consecutive strong pointers. */
void wisp__marker_visit_refs(struct wisp__marker *marker, void *const *refs, size_t count);

/* Queues an item whose object is already marked. */
void wisp__marker_push(struct wisp__marker *marker, uintptr_t item);

/* Prepares an idle marker to mark with `paint`. */
void wisp__marker_begin(struct wisp__marker *marker, unsigned paint);

/* Scans until it has nothing queued. Gives about how many objects that took. */
size_t wisp__marker_drain(struct wisp__marker *marker);

/* Scans a task, or an object that is not a few plain references. Gives its weight, in objects. */
size_t wisp__scan_by_ops(struct wisp__marker *marker, uintptr_t item);
void wisp__scan_structs(wisp_tracer *marker, const struct wisp__layout *layout, char *structs,
                        size_t count);

#endif
