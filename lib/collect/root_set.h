/* The one list of what keeps objects alive from outside the heap. */
#ifndef WISP_COLLECT_ROOT_SET_H
#define WISP_COLLECT_ROOT_SET_H

#include <wisp/trace.h>

#include "world/scan.h"

/* In the order in which they are visited. */
enum wisp__root_kind {
    WISP__ROOT_HANDLE,
    WISP__ROOT_SOURCE,
    WISP__ROOT_LOCALS,
    WISP__ROOT_FINALIZER_QUEUE,
    WISP__ROOT_KINDS
};

#define WISP__ALL_ROOTS ((1U << WISP__ROOT_KINDS) - 1)

/* One root handle, one source, one thread's locals, or the queue of finalizers. */
struct wisp__root_holder {
    enum wisp__root_kind kind;
    const char *name;          /* NULL for a handle that has none */
    const wisp_thread *thread; /* for locals */
};

struct wisp__root_set_visitor {
    /* Optional. Announces the holder of what comes next, and may give false to pass over it. */
    bool (*begin)(const struct wisp__root_holder *holder, void *arg);
    wisp_tracer *tracer;     /* gets the pointers of handles and sources, which may be stray */
    wisp__granule_fn *found; /* gets the objects that locals and the queue hold */
    void *arg;
};

/* How much there was to read. */
struct wisp__root_work {
    size_t threads;
    size_t stack_bytes;
    size_t source_pointers;
};

/* Visits the roots of the `kinds` whose bits are set. It needs the collector's role. Sources and
 * locals also need the world stopped, the cursors revoked and the sources' lock held. */
struct wisp__root_work wisp__root_set_visit(struct wisp__world *world, unsigned kinds,
                                            const struct wisp__root_set_visitor *visitor);

#endif
