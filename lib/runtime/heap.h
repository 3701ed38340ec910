/* A heap: the layers, joined. */
#ifndef WISP_RUNTIME_HEAP_H
#define WISP_RUNTIME_HEAP_H

#include <wisp/heap.h>

#include "collect/collector.h"
#include "runtime/extension.h"
#include "runtime/room.h"

struct wisp_heap {
    struct wisp__space space;
    struct wisp__world world;
    struct wisp__collector collector;
    struct wisp__room room;
    wisp_config config; /* with its defaults filled in, as it was at creation */
    struct wisp__log log;
    struct wisp__extensions extension;
    _Atomic uint64_t refusals; /* of allocations with a bad type or count */
    _Atomic uint64_t tortured_allocations;
    struct wisp__vector reported_globals; /* verify_globals.c's own, used only in a pause */
    wisp_heap *next;                      /* among all heaps, for fork */
    wisp_heap **link_to_it;
};

/* Copies and checks the user's config, and fills in defaults. Gives the CPUs that may be used.
 * `config` may point into `*options`: free that with wisp__free, after a failure too. */
int wisp__config_resolve(wisp_config *config, const wisp_config *given, uint32_t *cpus,
                         char **options);

/* For wisp_heap_destroy, once the heap's threads have ended. */
void wisp__log_open_roots(wisp_heap *heap);

/* Installs the fork handlers, once. Nonzero without memory. */
int wisp__fork_prepare_process(void);
/* Makes fork look after a heap, and stops that again. */
void wisp__fork_watch(wisp_heap *heap);
void wisp__fork_unwatch(wisp_heap *heap);

/* Whether `pointer` is into the pages of another heap; if so, gives its page's type or NULL. It
 * never waits, and so may miss while heaps are being made, destroyed or forked. */
bool wisp__is_in_other_heap(const wisp_heap *heap, const void *pointer, const wisp_type **type);

/* Collects, and calls `inspect` on this thread after the mark, with the world still stopped. It may
 * use collect/inspect.h and off-heap memory, but not the API. Works in or out of a scope.
 * Fails as wisp_collect. */
int wisp__collect_and_inspect(wisp_thread *t, void (*inspect)(void *arg), void *arg);

/* As wisp_new, but the object stays zeroed: for storage whose unused elements must hold nothing. */
void *wisp__new_without_init(wisp_thread *t, const wisp_type *type, size_t flex_count);

/* Whether wisp_heap_destroy has begun: a finalizer that re-arms itself should stop. */
bool wisp__heap_is_closing(wisp_thread *t);

/* Has `chore` run on `obj` after each later collection: see collect/chores.h. Needs a scope, and
 * never parks. Fails with ENOMEM. */
int wisp__after_each_sweep(wisp_thread *t, void *obj, wisp__chore_fn *chore);
/* The same for an errand, which runs after the next collection at the latest. False without memory.
 */
bool wisp__by_next_sweep(wisp_thread *t, void *obj, wisp__chore_fn *errand);

#endif
