/* The mark phase, from the roots to the last ephemeron, in one pause or beside the program.
 *
 * A mark has two stages. Tracing finds what the roots reach. Dooming then finds what only the
 * unreachable objects with finalizers reach. Everything here needs the collector's role.
 *
 * A concurrent mark traces beside the program, under the barrier of barrier.c:
 *
 * - The first pause only reads the stacks and the root sources.
 * - The markers then read the root handles and every guarded object that they find. They mark the
 *   other objects, but leave them on a list, unread.
 * - When they run out of work, a pause reads the stacks, the sources and that whole list again. If
 *   what it finds there can be traced within a small budget, tracing is over. If not, the program
 *   resumes, and so do the markers.
 *
 * No thread can reach what is unmarked after that, so dooming needs no barrier. It takes a pause
 * only to run trace hooks. A mark that is "whole" does all that is left in the current pause. */
#ifndef WISP_COLLECT_MARK_H
#define WISP_COLLECT_MARK_H

#include "collect/policy.h"
#include "collect/unguarded.h"
#include "world/world.h"

enum wisp__mark_stage {
    WISP__STAGE_TRACING,
    WISP__STAGE_DOOMING,
    WISP__STAGE_DONE
};

enum wisp__mark_need {
    WISP__NEEDS_MORE_WORK,
    WISP__NEEDS_PAUSE,
    WISP__NEEDS_NOTHING /* the mark is over */
};

struct wisp__marking {
    struct wisp__world *world;
    struct wisp__team *team;
    enum wisp__mark_stage stage;
    bool is_whole;
    bool has_read_handles; /* and the queue of finalizers */
    bool has_found_finalizable;
    bool has_lost_work; /* a thread vanished in a fork, perhaps in the middle of a barrier */
    bool has_too_many_unguarded;
    unsigned pauses;
    unsigned futile_pauses; /* that had nothing new to read, and still did not end the tracing */
    size_t unguarded_read;  /* how much of the team's list the last pause read */
    size_t guarded_weight;
    size_t pause_weight;      /* of all the pauses so far */
    struct wisp__grey *greys; /* taken from the threads, and not yet scanned */
    struct wisp__root_costs costs;
    struct wisp__blame blame; /* of the last pause that traced */
};

/* In the first pause, with the last sweep finished. */
void wisp__mark_begin(struct wisp__marking *marking, struct wisp__world *world,
                      struct wisp__team *team, bool is_whole);

/* In each pause, with the cursors revoked, the sources' lock held and the team closed. */
void wisp__mark_in_pause(struct wisp__marking *marking);

/* Works for a short while beside the program. */
enum wisp__mark_need wisp__mark_beside(struct wisp__marking *marking);

/* Frees what a mark holds, if the heap is destroyed in the middle of one. */
void wisp__mark_abandon(struct wisp__marking *marking);

#endif
