/* How a layer above the core keeps its state for one heap, and hears of fork and destruction.
 *
 * A heap has a list of extensions, with at most one of each kind. The list only grows, at its
 * front, so it is read without a lock. */
#ifndef WISP_RUNTIME_EXTENSION_H
#define WISP_RUNTIME_EXTENSION_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct wisp__extension;

/* Each hook runs with no scope open. */
struct wisp__extension_kind {
    /* Whether the caller is one of the layer's threads. */
    bool (*owns_caller)(struct wisp__extension *extension);
    /* Joins those threads, before the last finalizers. */
    void (*stop)(struct wisp__extension *extension);
    /* Runs after the last finalizers, while the heap can still be read. */
    void (*destroy)(struct wisp__extension *extension);
    /* Runs in the child, with the extension's lock held. */
    void (*after_fork)(struct wisp__extension *extension);
};

/* The first member of the layer's state. */
struct wisp__extension {
    const struct wisp__extension_kind *kind;
    /* The layer's own. Fork takes it, so its holder may not park or take a lock of the core. */
    pthread_mutex_t *lock;
    struct wisp__extension *next;
};

struct wisp__extensions {
    pthread_mutex_t install_lock; /* fork holds it, so that no extension appears meanwhile */
    struct wisp__extension *_Atomic first;
    _Atomic bool closing; /* the layers may start no more threads */
};

static inline struct wisp__extension *wisp__extension_find(const struct wisp__extensions *all,
                                                           const struct wisp__extension_kind *kind)
{
    /* Acquire pairs with the store in wisp__extension_install. */
    struct wisp__extension *extension = atomic_load_explicit(&all->first, memory_order_acquire);
    while (extension && extension->kind != kind)
        extension = extension->next;
    return extension;
}

/* False if the heap has one of its kind already. */
bool wisp__extension_install(struct wisp__extensions *all, struct wisp__extension *extension);

/* These run the hook of the same name for every extension. */
bool wisp__extension_owns_caller(struct wisp__extensions *all);
void wisp__extension_stop(struct wisp__extensions *all);
void wisp__extension_destroy(struct wisp__extensions *all);
void wisp__extension_after_fork(struct wisp__extensions *all);

/* For fork: take and release every extension's lock. */
void wisp__extension_lock(struct wisp__extensions *all);
void wisp__extension_unlock(struct wisp__extensions *all);

void wisp__extension_init(struct wisp__extensions *all);

#endif
