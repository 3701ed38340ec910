/* The live objects of one pause, numbered in address order, and what holds them from outside.
 *
 * It takes 4 bytes for each object and each page, and 8 for each root. The roots are copied once,
 * because even in a pause any thread may free one, and a blocking thread's stack changes. */
#ifndef WISP_INSPECT_GRAPH_H
#define WISP_INSPECT_GRAPH_H

#include "collect/inspect.h"
#include "collect/root_set.h"
#include "heap/serial.h"
#include "inspect/names.h"
#include "reflect/edges.h"

#define WISP__NO_NODE UINT32_MAX

enum wisp__holder {
    WISP__HELD_BY_ROOT = WISP__ROOT_HANDLE,
    WISP__HELD_BY_SOURCE = WISP__ROOT_SOURCE,
    WISP__HELD_BY_THREAD = WISP__ROOT_LOCALS,
    WISP__HELD_BY_FINALIZER = WISP__ROOT_FINALIZER_QUEUE,
    WISP__HELD_BY_CALLER = WISP__ROOT_KINDS, /* the thread that inspects */
    WISP__HOLDERS
};

struct wisp__hold {
    uint32_t node;
    uint32_t name; /* of the root, source or thread */
};

struct wisp__graph {
    const struct wisp__space *space;
    uint32_t node_count;
    uint32_t *granules;    /* by node */
    uint32_t *first_nodes; /* by page, and one more */
    struct wisp__hold *holds;
    size_t hold_count;
    size_t first_holds[WISP__HOLDERS + 1]; /* they are sorted by holder */
    struct wisp__names names;
};

/* In the pause, after the mark. False without memory. Free the graph either way. */
bool wisp__graph_build(struct wisp__graph *graph, const wisp_thread *caller);
void wisp__graph_free(struct wisp__graph *graph);

/* These give WISP__NO_NODE unless they lead to a live object. */
uint32_t wisp__node_of(const struct wisp__graph *graph, const void *pointer);
uint32_t wisp__node_of_weak(const struct wisp__graph *graph, uint64_t bits);
/* An ephemeron leads to its value only while its key is alive. */
uint32_t wisp__node_of_edge(const struct wisp__graph *graph, const struct wisp__edge *edge);

void wisp__node_walk(const struct wisp__graph *graph, uint32_t node,
                     struct wisp__edge_walker *walker);

static inline const wisp_type *wisp__node_type(const struct wisp__graph *graph, uint32_t node)
{
    return wisp__type_at(graph->space, graph->granules[node]);
}

static inline size_t wisp__node_bytes(const struct wisp__graph *graph, uint32_t node)
{
    return wisp__page_of(graph->space, graph->granules[node])->slot_bytes;
}

static inline bool wisp__node_is_killed(const struct wisp__graph *graph, uint32_t node)
{
    return wisp__is_killed(graph->space, graph->granules[node]);
}

#endif
