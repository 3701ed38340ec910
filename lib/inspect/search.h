/* A search from the roots, which gives each object a parent and a place, and sorts
 * objects into groups by their type and place.
 *
 * An object's place is two steps of its chain: the nearest field of the program's own, or
 * else the root, and the one before it. wisp's own objects take no step, so what is in a container
 * has the container's place. Inside a list or a tree, the step before is the way into it. */
#ifndef WISP_INSPECT_SEARCH_H
#define WISP_INSPECT_SEARCH_H

#include <wisp/census.h>

#include "inspect/graph.h"
#include "inspect/table.h"

enum {
    WISP__NAME_BYTES = 200,
    WISP__TITLE_BYTES = 6 * WISP__NAME_BYTES
};

enum wisp__chains {
    WISP__SHORTEST_CHAINS,
    /* Rare types and rare names of roots go first, and locals last; see frontier.h. Then a new
     * pointer to an old object seldom changes its place, and two censuses can be compared. */
    WISP__OWNERS_CHAINS
};

struct wisp__group {
    struct wisp__table_key key;
    wisp_census_row row; /* without a name */
    uint32_t place;
    uint32_t number;
};

struct wisp__search {
    struct wisp__graph graph;
    uint32_t *parents; /* by node; its own if it is held from outside */
    uint32_t *places;  /* by node */
    /* The nodes as they were reached: each after its parent, and a node's children together. */
    uint32_t *order;
    uint32_t reached;
    struct wisp__names steps;
    struct wisp__table place_table;
    struct wisp__table groups;
};

/* In the pause, after the mark. False without memory. Free the search either way. */
bool wisp__search_run(struct wisp__search *search, const wisp_thread *caller,
                      enum wisp__chains chains);
void wisp__search_free(struct wisp__search *search);

/* Counts a node that was reached in its group, and gives that. NULL without memory. */
const struct wisp__group *wisp__group_add(struct wisp__search *search, uint32_t node);

/* Such as: Item held by Audit.history under Server.audit */
void wisp__group_title(const struct wisp__search *search, const struct wisp__group *group,
                       char title[WISP__TITLE_BYTES]);

/* The root, source or thread of a node that is held from outside. */
const char *wisp__holder_name(const struct wisp__search *search, uint32_t node);

/* False for a live object only if its root was freed during the pause. */
static inline bool wisp__is_reached(const struct wisp__search *search, uint32_t node)
{
    return search->parents[node] != WISP__NO_NODE;
}

static inline const struct wisp__group *wisp__group_at(const struct wisp__search *search,
                                                       size_t number)
{
    return (const struct wisp__group *)search->groups.entries.items + number;
}

#endif
