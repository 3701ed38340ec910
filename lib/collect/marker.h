/* One marker: a private stack of marked objects that are still to be scanned.
 *
 * - Marks are set without a read-modify-write. Two markers may both take one object; they then
 *   write the same mark and scan it twice, which is harmless. A mark with flags takes a CAS.
 * - A marked object is scanned, or queued on a marker, in the team or in a thread's buffer, or on
 *   the list of unguarded objects, or else its page needs a rescan.
 */
#ifndef WISP_COLLECT_MARKER_H
#define WISP_COLLECT_MARKER_H

#include "base/sanitizer.h"
#include "base/vector.h"
#include "collect/ephemeron.h"
#include "heap/marks.h"
#include "reflect/tracer.h"

#define WISP__PAUSE_HOOK "a trace hook or a root callback"

enum {
    WISP__BATCH_ITEMS = 2048,
    WISP__MARK_STACK_ITEMS = 4096,
    WISP__MARK_STACK_HEADROOM = 1024, /* what may be pushed between two checks */
    WISP__EDGE_BUFFER = 128,
    WISP__PIECE_BYTES = 4096 /* of a large array, scanned at one go */
};

/* Which objects a marker leaves unread, for a pause to scan. */
enum wisp__deferral {
    WISP__DEFER_NOTHING,
    WISP__DEFER_HOOKED,
    WISP__DEFER_UNGUARDED /* and hooked */
};

struct wisp__marker {
    _Alignas(WISP__CACHE_LINE) wisp_tracer tracer;
    struct wisp__team *team;
    size_t scanned_since_gift;
    struct wisp__ephemeron_list ephemerons;
    struct wisp__vector unguarded; /* granules, as uint32_t, not yet handed in to the team */
    struct wisp__marker *next_guest;

    /* Fixed from one wisp__marker_begin to the next. */
    uintptr_t base;
    size_t heap_bytes;
    uintptr_t marks_by_address; /* plus an address's granule number, the address of its mark */
    const uint64_t *page_scans;
    uint8_t unmarked;
    uint8_t paint;
    enum wisp__deferral deferral;

    size_t edge_count;
    uintptr_t *top;
    uintptr_t edges[WISP__EDGE_BUFFER]; /* not yet marked: their mark bytes are on the way */
    uintptr_t stack[WISP__MARK_STACK_ITEMS];
};

/* A stack item is an object's address, or else a task: odd, with a granule and a task number. */
#define WISP__TASK_WAKE_EPHEMERONS ((size_t)INT32_MAX)
#define WISP__TASK_READ_PAIRS ((size_t)INT32_MAX - 1) /* of the granule's page */

static inline uintptr_t wisp__task(size_t granule, size_t number)
{
    return number << 33 | granule << 1 | 1;
}

static inline size_t wisp__task_number(uintptr_t item)
{
    return item & 1 ? item >> 33 : 0;
}

static inline size_t wisp__item_granule(const struct wisp__space *space, uintptr_t item)
{
    return item & 1 ? (uint32_t)(item >> 1)
                    : (item - (uintptr_t)space->base) >> WISP__GRANULE_SHIFT;
}

/* Reads a strong field, which the program may be writing. All that the marker then reads of the
 * target is at addresses computed from the value, and both processors keep such loads in order. So
 * this pairs with the release in WISP_STORE. TSan has to be told with an acquire. */
static inline uintptr_t wisp__read_field(const void *field)
{
#ifdef WISP__TSAN
    return __atomic_load_n((const uintptr_t *)field, __ATOMIC_ACQUIRE);
#else
    return __atomic_load_n((const uintptr_t *)field, __ATOMIC_RELAXED);
#endif
}

/* Marks the object that holds the byte at `offset`, whatever its flags. Gives its stack item, or
 * zero if it was marked already or there is none. Any thread may call it. */
uintptr_t wisp__mark_for_stack(struct wisp__space *space, size_t offset, unsigned paint);

/* For an item that there is no memory to queue. */
void wisp__leave_for_rescan(struct wisp__space *space, uintptr_t item);

struct wisp__marker *wisp__marker_create(struct wisp__team *team);
void wisp__marker_destroy(struct wisp__marker *marker_or_null);

/* Marks and queues an object unless it is marked. Ignores a pointer that is not into the heap. */
void wisp__marker_visit(struct wisp__marker *marker, const void *obj);
void wisp__marker_visit_granule(struct wisp__marker *marker, size_t granule);

/* The same for consecutive strong pointers. */
void wisp__marker_visit_refs(struct wisp__marker *marker, void *const *refs, size_t count);

/* Queues an item whose object is already marked. */
void wisp__marker_push(struct wisp__marker *marker, uintptr_t item);

/* Takes on the team's mode, and the heap's present size. A marker passes over pointers into pages
 * that were added since: they were stored under the barrier, or the next pause will read them. */
void wisp__marker_begin(struct wisp__marker *marker);

/* Scans until it has nothing queued, or has scanned about `budget` objects. Gives about how many it
 * scanned, without those that it deferred. */
size_t wisp__marker_drain(struct wisp__marker *marker, size_t budget);

static inline bool wisp__marker_is_empty(const struct wisp__marker *marker)
{
    return marker->top == marker->stack && marker->edge_count == 0;
}

/* Gives all that it has queued to the team. */
void wisp__marker_give_all(struct wisp__marker *marker);

/* Scans every field of an object now, even one that it would defer or take in pieces. */
void wisp__scan_whole(struct wisp__marker *marker, size_t granule);

/* Scans a task, or an object that is not a few plain references. Gives its weight, in objects. */
size_t wisp__scan_by_ops(struct wisp__marker *marker, uintptr_t item);
void wisp__scan_structs(wisp_tracer *marker, const struct wisp__layout *layout, char *structs,
                        size_t count);

#endif
