/* Root callbacks and root ranges. A pause holds `lock` for as long as it may read or write what
 * they report, so none is used after its removal returns. No thread parks with that lock held. */
#ifndef WISP_WORLD_SOURCES_H
#define WISP_WORLD_SOURCES_H

#include <pthread.h>

#include <wisp/root.h>

struct wisp__world;

struct wisp_root_source {
    struct wisp__world *world;
    wisp_root_source *next;
    wisp_root_source **link_to_it;
    wisp_root_fn *callback; /* NULL for a range */
    void *arg;
    void *const *pointers;
    size_t count;
    char name[];
};

struct wisp__sources {
    pthread_mutex_t lock;
    wisp_root_source *first;
};

/* Adds a copy of `model`. NULL with ENOMEM. */
wisp_root_source *wisp__source_add(struct wisp__world *world, const char *name,
                                   const wisp_root_source *model);

/* With the lock held and the world stopped. Gives how many pointers it read, NULL or not. */
size_t wisp__source_trace(const wisp_root_source *source, wisp_tracer *tracer);

void wisp__sources_destroy(struct wisp__sources *sources);

#endif
