/* Which group keeps each object alive.
 *
 * A group keeps its members, and each other object that neither a root nor another group can reach
 * except through them. So a pointer back to an owner, or to something shared, adds nothing to it.
 */
#ifndef WISP_INSPECT_KEEPERS_H
#define WISP_INSPECT_KEEPERS_H

#include "inspect/search.h"

struct wisp__keepers {
    const struct wisp__search *search;
    uint32_t *by_node;
    uint64_t *bytes;   /* that each group keeps */
    uint32_t *weights; /* by node; zero between calls */
};

/* Puts the nodes that `is_member` picks into the search's groups, and finds what those keep. False
 * without memory. Free the keepers either way. */
bool wisp__keepers_find(struct wisp__keepers *keepers, struct wisp__search *search,
                        bool (*is_member)(const struct wisp__graph *, uint32_t node, void *arg),
                        void *arg);
void wisp__keepers_free(struct wisp__keepers *keepers);

/* The first member on the chain that turns, at each fork, to where most of the members' bytes are.
 */
uint32_t wisp__typical_member(struct wisp__keepers *keepers, uint32_t group);

#endif
