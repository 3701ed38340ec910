/* The threads attached to one heap, and stopping them.
 *
 * - A thread's depth counts its open scopes. It touches the heap only while that is not zero.
 * - To go from depth zero into a scope, a thread first raises its depth, and then looks for a
 *   request to stop. If there is one it lowers the depth again, having touched nothing, and waits.
 * - So once the request is visible, a thread that the collector sees at depth zero stays away from
 *   the heap until the release.
 * - The collector holds `lock` from the request to the release, so the list does not change. */
#ifndef WISP_WORLD_WORLD_H
#define WISP_WORLD_WORLD_H

#include <wisp/thread.h>

#include "base/report.h"
#include "base/vector.h"
#include "base/worker.h"
#include "heap/cursor.h"
#include "world/grey.h"
#include "world/roots.h"
#include "world/sources.h"

enum {
    WISP__THREAD_NAME_BYTES = 64
};

enum wisp__stop_request {
    WISP__STOP_NONE,
    WISP__STOP_AT_POLLS, /* allocation goes on, so that a thread can release a plain mutex */
    WISP__STOP_ANYWHERE
};

/* A blocking region that suspended a scope. */
struct wisp__region {
    uint32_t level; /* the host's region_level inside it */
    uint32_t depth;
    size_t first_word; /* its part of wisp_thread.saved_words */
    const char *stack_low;
    const char *entered_at;
};

/* A system thread, with its attachments to all heaps. Only that thread changes it. */
struct wisp__host {
    wisp_thread *attachments;
    const char *stack_low; /* of the stack that scopes may run on: its own, or a fiber's */
    const char *stack_high;
    const char *own_stack_low;
    const char *own_stack_high;
    uint32_t region_level;
    bool is_exiting; /* its key destructors have begun to run */
};

enum wisp__attachment_state {
    WISP__ATTACHED,
    WISP__CLAIMED,  /* its thread is changing it, or taking it out of the world */
    WISP__EVICTING, /* wisp_heap_destroy is */
    WISP__EVICTED   /* the heap is gone, and its thread frees it when it next looks */
};

struct wisp_thread {
    _Alignas(WISP__CACHE_LINE) struct wisp__fast fast;
    struct wisp__cursors cursors;
    struct wisp__root_cursor root_cursor;
    struct wisp__grey *grey;
    struct wisp__space *space;
    struct wisp__world *world;
    wisp_heap *heap;
    struct wisp__host *host;
    wisp_thread *next_on_host;
    wisp_thread *next; /* in the world */
    wisp_thread **link_to_it;
    _Atomic int state;
    _Atomic uint32_t attach_count; /* open wisp_attach calls */
    bool outlasts_detach;          /* wisp_current has returned it */
    bool internal;                 /* one of the heap's own threads */
    bool does_chores; /* for the heap itself: this is no use of the heap, and waits for no room */
    _Atomic pid_t system_id;

    /* Its debt: see collect/pace.c. */
    uint64_t owed_ns;               /* too little to sleep for yet */
    size_t bytes_since_finalizable; /* allocated since it last paid for the finalizers' backlog */
    uint32_t takes_since_wait;      /* see runtime/room.c */

    /* Where its locals are while its depth is zero. Written only while it runs. */
    uint32_t resume_depth;
    const char *parked_stack_low; /* NULL unless it is parked in a scope */
    const char *stack_high;
    void *fake_stack;                /* ASan's */
    struct wisp__vector regions;     /* of struct wisp__region, innermost last */
    struct wisp__vector saved_words; /* of uintptr_t: what its stack held as each region began */
    uint32_t unsaved_level;          /* of a region that it runs through for lack of memory */

    _Atomic uint32_t progress; /* moves when it passes a safepoint after a request */
    _Atomic bool is_straggler; /* it has long postponed collection: see wisp__enter_slow */
    /* The collector's, under the world's lock. */
    bool late;                   /* the current attempt still waits for it */
    bool seen_asleep;            /* at the last look, in the current attempt */
    uint32_t progress_when_late; /* at the last attempt that gave up on it */
    uint32_t progress_when_timed;
    uint64_t cpu_ns_when_timed; /* one more than its processor time then, or zero */
    uint64_t stuck_since;       /* the first of the attempts in a row that gave up on it */
    uint64_t named_at;          /* in the log */

    char name[WISP__THREAD_NAME_BYTES];
};

struct wisp__world {
    wisp_heap *heap;
    struct wisp__space *space;
    const struct wisp__log *log;
    struct wisp__timeline *timeline; /* NULL unless one was asked for */
    uint32_t cpus;
    uint64_t max_patience_ns;
    bool patience_may_grow;         /* beyond that, with debt: the program left it at its default */
    _Atomic bool fences_at_enter;   /* there is no membarrier */
    _Atomic bool was_used;          /* references may have been dropped since the last pause */
    _Atomic bool was_entered;       /* by a thread of the program, since wisp__world_saw_scope */
    _Atomic bool straggler_is_back; /* so a postponed stop is worth trying at once */
    _Atomic bool lets_debtors_hurry; /* see wisp__may_hurry_to_safepoint */
    _Atomic uint64_t forgiven_ns;
    _Atomic uint32_t request; /* an enum wisp__stop_request */
    _Atomic uint32_t user_threads;

    _Alignas(WISP__CACHE_LINE) pthread_mutex_t lock;
    wisp_thread *threads;
    size_t uncounted_bytes; /* of threads that left: the next to come tells pacing of them */
    bool needs_fence;       /* a span was zeroed outside a stop, with no membarrier after it */
    size_t floating_bytes;  /* of threads that left */
    struct wisp__cursors left_cursors; /* a pile, of those that left during a mark */
    uint64_t may_hurry_at;
    uint64_t patience_ns;
    uint32_t failed_stops; /* in a row */

    _Alignas(WISP__CACHE_LINE) struct wisp__wakeup released;
    struct wisp__wakeup requested;
    struct wisp__wakeup all_arrived;
    _Atomic int32_t awaited; /* arrivals until the collector wants waking */
    _Atomic uint32_t parked;
    _Atomic bool spare_cpus; /* a parked thread can spin without keeping a late one waiting */

    struct wisp__grey *_Atomic greys;
    struct wisp__roots roots;
    struct wisp__sources sources;
};

void wisp__world_init(struct wisp__world *world, wisp_heap *heap, struct wisp__space *space,
                      const struct wisp__log *log);
void wisp__world_destroy(struct wisp__world *world);

/* The calling thread. */
struct wisp__host *wisp__this_host(void);

/* Finds or makes the calling thread's attachment. NULL with errno. */
wisp_thread *wisp__attach(struct wisp__world *world, const char *name);
/* Attaches one of the heap's own threads, whose provision is a wisp_thread. It waits if the C
 * library has no memory to tell where the stack is, and gives NULL if the worker should stop
 * meanwhile. */
wisp_thread *wisp__attach_worker(struct wisp__world *world, struct wisp__worker *worker);
/* Whether `t` is one of the calling thread's attachments. It does not read `t`. */
bool wisp__is_attached_here(const wisp_thread *t);
/* Frees the calling thread's attachment, whatever its counts. */
void wisp__detach(wisp_thread *t);
/* Whether a user's thread has a wisp_attach or a scope open. */
bool wisp__world_is_busy(struct wisp__world *world);
/* Whether a user's thread has had a scope open since the last call. It may miss one. */
bool wisp__world_saw_scope(struct wisp__world *world);
/* In the child: drops every other thread's attachment. A pause that is on stays on. */
void wisp__world_after_fork(struct wisp__world *world);

/* Whether stores must call the barrier. Under verify they always do: see heap/shadow.h. */
static inline bool wisp__needs_barrier(const struct wisp__space *space)
{
    return wisp__is_tracing(space) || space->shadow;
}

/* The owner's view of its own depth. */
static inline bool wisp__in_scope(const wisp_thread *t)
{
    return __atomic_load_n(&t->fast.depth, __ATOMIC_RELAXED) != 0;
}

/* For calls that work outside a scope too: opens one only if need be, so that they never park
 * inside the caller's. Pass the result to wisp__scope_return. */
#define wisp__scope_borrow(t) wisp__scope_borrow_for((t), __func__)
static inline bool wisp__scope_borrow_for(wisp_thread *t, const char *call)
{
    bool borrowed = !wisp__in_scope(t);
    if (WISP__UNLIKELY(borrowed)) {
        wisp__refuse_in_hook(call);
        wisp_enter(t);
    }
    return borrowed;
}

static inline void wisp__scope_return(wisp_thread *t, bool borrowed)
{
    if (WISP__UNLIKELY(borrowed))
        wisp_leave(t);
}

/* Relaxed: a hint for idle collection. Reading first keeps the line shared. */
static inline void wisp__raise_hint(_Atomic bool *hint)
{
    if (!atomic_load_explicit(hint, memory_order_relaxed))
        atomic_store_explicit(hint, true, memory_order_relaxed);
}

static inline void wisp__world_note_use(struct wisp__world *world)
{
    wisp__raise_hint(&world->was_used);
}

/* For a thread that enters a scope by the slow path, or resumes one. */
static inline void wisp__note_scope(const wisp_thread *t)
{
    if (!t->does_chores)
        wisp__world_note_use(t->world);
    if (!t->internal)
        wisp__raise_hint(&t->world->was_entered);
}

#endif
