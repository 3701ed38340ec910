/* Listing an object's strong references with their names, for tools.
 *
 * This reads the descriptors, not the compiled ops that the marker follows, so each checks the
 * other. It runs trace hooks, so the world must be stopped. */
#ifndef WISP_REFLECT_EDGES_H
#define WISP_REFLECT_EDGES_H

#include "reflect/tracer.h"

/* A field, or one element of it, inside the embedded structs that `outer` leads through. */
struct wisp__edge_path {
    const struct wisp__edge_path *outer;
    const wisp_field *field; /* NULL for a step through a trace hook */
    size_t index;
};

struct wisp__edge {
    const void *target; /* not NULL, but it may be tagged, or not into the heap at all */
    const struct wisp__edge_path *path; /* NULL if a root source reported it */
    const void *key;                    /* if set, it is strong only while this is alive */
    const void *field_address;          /* NULL unless a descriptor lists the field */
};

/* Embed it first in a tool's own state. `tracer` also serves root sources. */
struct wisp__edge_walker {
    wisp_tracer tracer;
    void (*visit)(struct wisp__edge_walker *walker, const struct wisp__edge *edge);
    /* Optional: receives each element of the other fields, embedded structs apart. Arrays of values
     * come whole. */
    void (*visit_other)(struct wisp__edge_walker *walker, const struct wisp__edge_path *path,
                        const void *first, size_t count);
    const struct wisp__edge_path *in_hook;
};

struct wisp__edge_walker wisp__edge_walker(void (*visit)(struct wisp__edge_walker *,
                                                         const struct wisp__edge *));

/* Visits the edges of an object whose slot has `bytes`. */
void wisp__edges_walk(struct wisp__edge_walker *walker, const wisp_type *type, void *obj,
                      size_t bytes);

/* Writes a path such as "lanes[2].next" or "(trace hook)", cut to fit. An index of `index_limit` or
 * more is left out of its brackets. Gives the length. */
size_t wisp__edge_path_format(char *out, size_t size, const struct wisp__edge_path *path,
                              size_t index_limit);

#endif
