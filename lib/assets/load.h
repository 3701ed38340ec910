/* Loads, and those who want them. All of it is managed, and changes under the assets lock.
 *
 * A want is an edge to a load, from a request or from a load that depends on it. It is open while
 * it is among that load's waiters, and is settled once, with an object or an error.
 *
 *   HELD     a reload behind its path's load       -> QUEUED when that one ends
 *   QUEUED   waits for a thread                    -> RUNNING, by the pool or by a waiter
 *   RUNNING  its loader runs, without the lock     -> BUILT; QUEUED if it has to start again
 *   BUILT    has a result or an error              -> ENDED with an error, or once every load that
 *   ENDED    its waiters are settled                  it reaches through open wants is BUILT too
 *
 * Invariants
 * 1. A path has at most one load, entry->load, and at most one HELD behind it.
 * 2. A BUILT load occupies no thread, so a cycle of declared dependencies cannot hang. A loader
 *    that waits instead runs what it waits for, and fails if that leads back to its own thread.
 * 3. Every load that has not ended is reachable from the lists in wisp__assets.
 * 4. While a load is RUNNING, its output belongs to its runner.
 * 5. A load whose path has become an alias publishes nothing: its waiters ask again.
 * 6. The dependencies of a BUILT load have at least its priority. */
#ifndef WISP_ASSETS_LOAD_H
#define WISP_ASSETS_LOAD_H

#include "assets/assets.h"
#include "assets/forest.h"

enum wisp__load_state {
    WISP__LOAD_HELD = 1,
    WISP__LOAD_QUEUED = 2,
    WISP__LOAD_RUNNING = 4,
    WISP__LOAD_BUILT = 8,
    WISP__LOAD_ENDED = 16
};

/* How a load or a want ended. */
typedef struct wisp__outcome {
    int error;
    const char *reason;                      /* a constant, for want of a message; may be NULL */
    WISP_GUARDED(wisp_string *) message;     /* may be NULL */
    WISP_GUARDED(wisp_path_entry *) culprit; /* where the failure began */
} wisp__outcome;

typedef struct wisp__want {
    WISP_GUARDED(wisp_path_entry *) entry;
    WISP_GUARDED(wisp_path_entry *) resolved; /* where its aliases ended when it was submitted */
    bool reload;
    WISP_GUARDED(wisp_request *) request; /* its owner is this or `dependent` */
    WISP_GUARDED(wisp_load *) dependent;
    WISP_GUARDED(struct wisp__want *) next; /* of the same owner */
    WISP_GUARDED(wisp_load *) spare; /* allocated ahead, for when the path has no load to join */
    WISP_GUARDED(wisp__keeper *) holder; /* keeps the pin of the path */

    WISP_GUARDED(wisp_load *) load; /* while it is open */
    WISP_GUARDED(struct wisp__want *) previous_waiter;
    WISP_GUARDED(struct wisp__want *) next_waiter;
    struct wisp__want *next_pending; /* of its dependent's group; not traced */

    WISP_GUARDED(void *) result;
    wisp__outcome outcome;
} wisp__want;

/* A BUILT load's place in its group: see group.c. */
struct wisp__group {
    wisp_load *joined; /* leads to the leader, which has NULL */
    wisp_load *next_member;
    wisp__want *blocker;
    /* Of the leader only. */
    wisp_load *last_member;
    wisp__want *pending;
    wisp__want *last_pending;
};

struct wisp_load {
    wisp__assets *assets;
    WISP_GUARDED(wisp_path_entry *) entry;
    enum wisp__load_state state;
    wisp_priority priority;
    bool reload;
    WISP_GUARDED(wisp_load *) held;
    WISP_GUARDED(wisp_load *) previous; /* in its list */
    WISP_GUARDED(wisp_load *) next;
    WISP_GUARDED(wisp__want *) waiters; /* the latest first */
    _Atomic bool abandoned;

    const struct wisp__host *runner;
    WISP_GUARDED(wisp__mount *) mount;
    WISP_GUARDED(wisp_request *) awaited; /* by its loader */
    wisp_load *nested; /* the load that its loader runs during that wait; not traced */
    const char *relative_path;
    char *cause; /* on the runner's stack */
    bool saw_cancel;

    /* Its output. */
    WISP_GUARDED(void *) result;
    WISP_GUARDED(wisp__parts *) parts;
    WISP_GUARDED(wisp__keeper *) kept;
    WISP_GUARDED(wisp__want *) needs; /* its dependencies */
    WISP_GUARDED(wisp__want *) last_need;
    wisp__outcome outcome;

    /* Not traced. */
    struct wisp__group group;
    struct wisp__tree_node node;

    /* Not traced, and meaningless once the lock is released. */
    wisp_load *next_due[WISP__DUTIES];
    bool is_due[WISP__DUTIES];
    wisp_load *next_found;
    uint64_t found_in;
};

struct wisp_request {
    _Atomic int state;
    _Atomic size_t done;
    size_t count;
    bool has_failed;
    wisp_root *_Atomic root;
    WISP_GUARDED(wisp_completions *) completions;
    wisp_completion_fn *on_done;
    wisp_weak owner;
    bool has_owner;
    void *arg;
    WISP_GUARDED(wisp_request *) next_completed;
    WISP_GUARDED(wisp__want *) open; /* its wants, less some that are settled */
    WISP_GUARDED(wisp__want *) wants[];
};

WISP_DECLARE(wisp_load);
WISP_DECLARE(wisp__want);
WISP_DECLARE(wisp_request);
WISP_DECLARE(wisp_completions);

/* All of these need a scope, and the lock unless they say otherwise. */

/* ---- schedule.c */

/* Takes the lock, and first puts right what a fork has left. */
void wisp__loads_lock(wisp_thread *t, wisp__assets *assets);
/* Releases it, and wakes the waiters and the pool. */
void wisp__loads_unlock(wisp_thread *t, wisp__assets *assets);

/* Without the lock; may park. NULL with errno. */
wisp__want *wisp__want_new(wisp_thread *t, wisp_path_entry *entry);
/* Settles it at once, or opens it on a load. */
void wisp__want_submit(wisp_thread *t, wisp__assets *assets, wisp__want *want,
                       wisp_priority priority, bool reload);
/* If it is open, closes it as cancelled, and does not tell its owner. */
void wisp__want_withdraw(wisp_thread *t, wisp__assets *assets, wisp__want *want);

/* The queued load that is next in turn, or NULL. */
wisp_load *wisp__loads_next(const wisp__assets *assets);
/* From QUEUED to RUNNING on this thread. */
void wisp__load_claim(wisp_thread *t, wisp__assets *assets, wisp_load *load);
/* From RUNNING on, as far as it can go. */
void wisp__load_finish(wisp_thread *t, wisp__assets *assets, wisp_load *load);

/* ---- graph.c */

/* `load` and all that it waits for, as far as they are below `priority`, linked by next_found. */
wisp_load *wisp__search_below(wisp_thread *t, wisp_load *load, wisp_priority priority);
/* A load that `request` waits for, and that is queued or runs on this thread. NULL means that the
 * request has to wait for another thread in any case. */
wisp_load *wisp__search_for_work(wisp_thread *t, wisp_request *request);

/* ---- group.c */

/* Makes a load that has just been built a group by itself. */
void wisp__group_begin(wisp_load *load);
wisp_load *wisp__group_leader(wisp_load *load);
/* Lets a BUILT load go on to its group's next need, unless it has a blocker. True if there is none
 * left: `load` then leads a group that waits only for itself. */
bool wisp__group_advance(wisp_load *load);
/* For a want that is about to leave its load. */
void wisp__group_unblock(const wisp__want *want);
/* Makes each member of the load's group a group by itself. Gives them, linked by next_found, or
 * NULL if there was only one. */
wisp_load *wisp__group_dissolve(wisp_load *load);
/* The load at which the blockers from `load` end. Once nothing is due, that is not BUILT. */
wisp_load *wisp__group_awaited(wisp_load *load);
/* The open need that a BUILT load's group will take up after `need_or_null`, or NULL. The first is
 * its blocker. Only once nothing is due. */
wisp__want *wisp__group_next_need(wisp_load *load, wisp__want *need_or_null);

/* ---- publish.c */

/* Whether a BUILT load can be published; if not, it sets the load's outcome. */
bool wisp__load_check(wisp_thread *t, wisp_load *load);
/* Gives the object that the load's waiters get. */
void *wisp__load_publish(wisp_thread *t, wisp_load *load);
/* The object that a want's `resolved` entry names in `asset`; NULL for a missing part. */
void *wisp__select(wisp_thread *t, wisp_path_entry *entry, void *asset);
void wisp__outcome_set(wisp_thread *t, wisp__outcome *outcome, wisp__outcome value);
wisp__outcome wisp__missing_part(wisp_path_entry *entry);

/* ---- run.c */

/* Runs a queued load on this thread, without the lock meanwhile. May park and block. The pool
 * leaves its only scope for that; others keep theirs, in a blocking region. */
void wisp__load_run(wisp_thread *t, wisp__assets *assets, wisp_load *load, bool on_pool);

/* ---- wait.c */

/* Waits for the request, without the lock meanwhile. May park and block. 0 or an errno value. */
int wisp__request_await(wisp_thread *t, wisp__assets *assets, wisp_request *request,
                        uint64_t deadline, bool run_loads);

/* ---- request.c */

void wisp__request_note_settled(wisp_thread *t, wisp__assets *assets, const wisp__want *want);

/* ---- completions.c */

void wisp__completions_post(wisp_thread *t, wisp_request *request);
/* These two need neither a scope nor the lock: no other thread uses the heap. */
void wisp__completions_after_fork(const wisp__assets *assets);
void wisp__completions_close_all(const wisp__assets *assets);

/* ---- pool.c: without the lock. */

void wisp__pool_init(wisp__assets *assets);
/* Starts threads for `loads` loads, within the limit. Fails only if the pool has no thread. */
int wisp__pool_start(wisp__assets *assets, size_t loads);
bool wisp__pool_owns_caller(const wisp__assets *assets);
void wisp__pool_stop(wisp__assets *assets);
void wisp__pool_after_fork(wisp__assets *assets);

#endif
