/* Where a layer above the core keeps its state for one heap, and hears of fork and destruction. */
#ifndef WISP_RUNTIME_EXTENSION_H
#define WISP_RUNTIME_EXTENSION_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Each hook gets the state, and runs with no scope open. */
struct wisp__extension_hooks {
    bool (*owns_caller)(void *state); /* whether this is one of the layer's threads */
    void (*stop)(void *state);        /* joins those threads, before the last finalizers */
    void (*destroy)(void *state);     /* after the last finalizers; the heap is still readable */
    void (*after_fork)(void *state);  /* in the child, with `lock` held */
};

struct wisp__extension {
    /* For the layer's own use. Fork takes it, so its holder may not park or take a core lock. */
    pthread_mutex_t lock;
    void *_Atomic state; /* set once, after `hooks` */
    const struct wisp__extension_hooks *hooks;
    _Atomic bool closing; /* the layer may start no more threads */
};

/* False if another state is there already. */
bool wisp__extension_install(struct wisp__extension *extension,
                             const struct wisp__extension_hooks *hooks, void *state);

void wisp__extension_init(struct wisp__extension *extension);
bool wisp__extension_owns_caller(struct wisp__extension *extension);
void wisp__extension_stop(struct wisp__extension *extension);
void wisp__extension_destroy(struct wisp__extension *extension);
void wisp__extension_after_fork(struct wisp__extension *extension);

#endif
