/* Deciding when to collect, and when to ask the program to drop data.
 *
 * The figures only steer, so all are relaxed; what must be exact, max_bytes, is the space's. */
#ifndef WISP_COLLECT_PACER_H
#define WISP_COLLECT_PACER_H

#include "world/world.h"

struct wisp__collector;

struct wisp__pacer {
    _Atomic uint64_t floor_bytes;
    _Atomic uint64_t live_bytes; /* of slots, at the last sweep */
    _Atomic uint64_t room_bytes; /* below max_bytes, at the last sweep */
    _Atomic uint64_t last_pause_at;
    _Atomic uint64_t last_pause_ns;
    _Atomic uint64_t earlier_bytes;                        /* allocated before the last pause */
    _Alignas(WISP__CACHE_LINE) _Atomic uint64_t new_bytes; /* allocated since */
    /* Off-heap bytes, counted before and since the last pause. Their sum is exact. */
    _Atomic int64_t old_external_bytes;
    _Atomic int64_t new_external_bytes;
    _Atomic int64_t settled_external_bytes; /* the old ones, when no finalizer last was waiting */
};

/* What a pause found in the threads' cursors. */
struct wisp__revocation {
    size_t allocating_threads;
    size_t unused_bytes;
    size_t uncounted_bytes;
};

void wisp__pacer_init(struct wisp__collector *collector);
void wisp__pacer_restart(struct wisp__collector *collector, struct wisp__revocation revocation);
void wisp__pacer_note_pause(struct wisp__pacer *pacer, uint64_t pause_ns);
void wisp__pacer_note_sweep(struct wisp__collector *collector, uint64_t live_bytes);

/* No finalizer is waiting, so all off-heap memory from before the last pause is live. */
void wisp__pacer_settle_external(struct wisp__pacer *pacer);
void wisp__pacer_add(struct wisp__pacer *pacer, size_t bytes);
void wisp__pacer_add_external(struct wisp__pacer *pacer, size_t bytes);
void wisp__pacer_remove_external(struct wisp__collector *collector, size_t bytes);
uint64_t wisp__pacer_external_bytes(const struct wisp__pacer *pacer);

/* Counts the thread's recent allocation, and collects if that is due. May park. */
void wisp__pace(struct wisp__collector *collector, wisp_thread *t);
/* The same for a caller that must not park: the background thread collects. */
void wisp__pace_without_parking(struct wisp__collector *collector, wisp_thread *t);

/* For an allocation that found no page. Collects, and says whether to try again. Start `wait` as
 * zero, and call it after seeing that no sweep is running. May park and block. */
struct wisp__limit_wait {
    uint64_t deadline;
    uint64_t swept_before_try; /* collections whose sweep the last try is sure to have seen */
    bool finalizers_may_free_more;
};
bool wisp__await_room(struct wisp__collector *collector, wisp_thread *t,
                      struct wisp__limit_wait *wait, size_t pages);

#endif
