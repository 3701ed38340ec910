/* The markers of one heap, and the work that they share.
 *
 * - The thread that holds the collector role leads; helpers sleep until it shares work.
 * - All marking work is on a busy marker's private stack, or in `shared`. So marking is over when
 *   no marker is busy and `shared` is empty; both are read under `lock`.
 * - During a concurrent mark, a thread of the program may join as a guest, for one short slice.
 * - While the team is closed, only the lead holds work. Its mode changes only then.
 * - The lock also hands the stopped world to a helper, and the helper's marks back to the lead. */
#ifndef WISP_COLLECT_TEAM_H
#define WISP_COLLECT_TEAM_H

#include "base/worker.h"
#include "collect/marker.h"

struct wisp__team {
    struct wisp__space *space;
    struct wisp__timeline *timeline;
    struct wisp__marker *lead;
    struct wisp__helper *helpers;
    uint32_t helper_count;
    unsigned paint;               /* the mark that this stage gives */
    enum wisp__deferral deferral; /* WISP__DEFER_NOTHING unless the mark is concurrent */
    struct wisp__ephemerons ephemerons;
    /* The granules, as uint32_t, of the objects that markers deferred. Under the lock while open.
     */
    struct wisp__vector unguarded;
    /* Relaxed hints that busy markers read without the lock. */
    _Atomic bool hungry;
    _Atomic bool marking;
    _Atomic uint32_t share_after; /* objects to scan between two gifts */

    _Alignas(WISP__CACHE_LINE) pthread_mutex_t lock;
    struct wisp__wakeup wakeup;
    struct wisp__batch *shared;
    struct wisp__batch *spare;
    uint32_t shared_count;
    uint32_t busy;
    uint32_t idle;
    _Atomic uint32_t closures; /* written under the lock */
    uint32_t guest_count;
    bool guest_found_nothing;
    struct wisp__marker *idle_guests;
};

int wisp__team_init(struct wisp__team *team, struct wisp__space *space, uint32_t markers);
void wisp__team_destroy(struct wisp__team *team);
void wisp__team_after_fork(struct wisp__team *team);

/* Starts the helpers once the heap is large enough to use them. Never during a stop. */
void wisp__team_prepare(struct wisp__team *team, struct wisp__worker *runs_beside);

/* Bracket one mark. In between, the lead counts as busy. Both need the team closed. */
void wisp__team_begin(struct wisp__team *team);
void wisp__team_end(struct wisp__team *team);

/* These nest. Closing waits for each other marker to end its slice, and give its work back. */
void wisp__team_close(struct wisp__team *team);
void wisp__team_open(struct wisp__team *team);

/* While closed. */
void wisp__team_set_mode(struct wisp__team *team, unsigned paint, enum wisp__deferral deferral);
void wisp__team_clear_reported(struct wisp__team *team);
/* Forgets the queued objects, which stay marked. */
void wisp__team_drop_work(struct wisp__team *team);

/* In a pause, with the team open: the lead works until no marker has anything left. */
void wisp__team_drain(struct wisp__team *team);

/* The lead works, and lowers `*budget`, without waiting for anyone. True if it found nothing more
 * to do; a helper may still have some. */
bool wisp__team_work(struct wisp__team *team, size_t *budget);

/* Marks for a moment as a guest. False if no work was on offer. While suspended. */
bool wisp__team_assist(struct wisp__team *team);

/* Shares at most WISP__BATCH_ITEMS items. False without memory. */
bool wisp__team_give(struct wisp__team *team, const uintptr_t *items, size_t count);

#endif
