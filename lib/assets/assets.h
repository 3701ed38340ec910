/* One heap's paths, mounts and loads: a rooted managed object, made at first use.
 *
 * One lock guards all that changes. Its holder is in a scope, and never parks, allocates or runs
 * users' code, so a waiter may stay in its scope. Whatever a change needs is allocated first. */
#ifndef WISP_ASSETS_ASSETS_H
#define WISP_ASSETS_ASSETS_H

#include "assets/entry.h"
#include "base/check.h"
#include "base/worker.h"
#include "runtime/heap.h"
#include "world/require.h"

/* The lists of loads: a queue for each priority, and those that run. */
enum {
    WISP__QUEUES = WISP_PRIORITY_URGENT - WISP_PRIORITY_LOW + 1,
    WISP__RUNNING_LIST = WISP__QUEUES,
    WISP__LOAD_LISTS
};

/* What can be due for a load before the lock is released, in order of precedence. */
enum wisp__duty {
    WISP__DUTY_EXAMINE, /* it may have to end */
    WISP__DUTY_ADVANCE, /* its group may be able to go on */
    WISP__DUTIES
};

typedef struct wisp__mount wisp__mount;

typedef struct wisp__assets {
    struct wisp__extension extension;
    pthread_mutex_t lock;
    const wisp_thread *lock_holder; /* for checks */

    WISP_GUARDED(wisp_map *) paths;
    WISP_GUARDED(wisp_ephemeron_map *) records;
    WISP_GUARDED(wisp_map *) plugins; /* keeps them loaded */
    WISP_GUARDED(wisp_path_entry *) aliases;
    WISP_GUARDED(wisp__mount *) mounts;
    WISP_GUARDED(wisp_completions *) completions;

    WISP_GUARDED(wisp_load *) first[WISP__LOAD_LISTS];
    WISP_GUARDED(wisp_load *) last[WISP__LOAD_LISTS];
    size_t queued;
    size_t running;
    wisp_load *due[WISP__DUTIES];
    uint64_t searches; /* numbers each walk of the graph of loads */
    bool has_news;     /* `changed` is to be notified */
    /* The one thread that a fork has left. It is set until the loads that the other threads were
     * running have been queued again. */
    const struct wisp__host *survivor;

    /* Usable outside a scope, and without the lock. */
    wisp_heap *heap;
    wisp_root *root;             /* holds this */
    struct wisp__wakeup changed; /* for those who wait for a request */
    struct wisp__wakeup work;    /* for the pool */
    _Atomic unsigned thread_limit;
    struct wisp__pool_thread {
        struct wisp__worker worker;
        struct wisp__assets *assets;
    } pool[WISP_MAX_LOADER_THREADS];
} wisp__assets;

extern const struct wisp__extension_kind wisp__assets_kind;

/* Needs a scope, and may park. NULL with errno. */
wisp__assets *wisp__assets_of(wisp_thread *t);

static inline wisp__assets *wisp__assets_if_any(const wisp_thread *t)
{
    return (wisp__assets *)wisp__extension_find(&t->heap->extension, &wisp__assets_kind);
}

/* For checks. */
static inline bool wisp__holds_assets_lock(const wisp_thread *t)
{
    return wisp__in_scope(t) && wisp__assets_if_any(t)->lock_holder == t;
}

static inline void wisp__assets_lock(const wisp_thread *t, wisp__assets *assets)
{
    WISP__CHECK(wisp__in_scope(t));
    pthread_mutex_lock(&assets->lock);
    assets->lock_holder = t;
}

static inline void wisp__assets_unlock(const wisp_thread *t, wisp__assets *assets)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    assets->lock_holder = NULL;
    pthread_mutex_unlock(&assets->lock);
}

static inline bool wisp__assets_are_closing(const wisp__assets *assets)
{
    return atomic_load(&assets->heap->extension.closing);
}

/* `obj` if it is a `type_or_null`. Otherwise NULL with EPROTOTYPE. */
void *wisp__expect_type(wisp_thread *t, const char *path, void *obj, const wisp_type *type_or_null);

/* EINVAL unless `soft` has a path, and is of this heap. */
int wisp__check_soft(wisp_thread *t, wisp_soft soft);

/* The assets that a request or a queue belongs to. One of another heap is misuse. */
wisp__assets *wisp__assets_for(wisp_thread *t, const void *handle, const char *call);

/* ---- path.c */

/* Finds or makes the record of `obj`. May park. NULL with errno. */
wisp__record *wisp__record_prepare(wisp_thread *t, void *obj);
/* Under the lock: 0, or why `obj` cannot take the path of `entry`: EBUSY, or EINVAL if killed. */
int wisp__path_check_claim(wisp_thread *t, const wisp_path_entry *entry, void *obj);
/* Under the lock: makes `obj`, which has a record, the entry's target. NULL frees the path. */
void wisp__path_set(wisp_thread *t, wisp_path_entry *entry, void *obj);

/* ---- mount.c */

struct wisp__mount {
    WISP_GUARDED(wisp__mount *) next;
    wisp_loader loader;
    size_t length;
    char prefix[];
};
WISP_DECLARE(wisp__mount);

/* Under the lock: the mount that serves `path`, or NULL. */
wisp__mount *wisp__mount_for(const wisp__assets *assets, const char *path);

#endif
