/* The nodes that a search has reached and not yet scanned. The lowest rank comes out first, and
 * within a rank the oldest.
 *
 * Owners are fewer than what they own. So if each type's rank grows with its number of objects,
 * a search reaches an object from its owner before it tries the pointers that lead back up. */
#ifndef WISP_INSPECT_FRONTIER_H
#define WISP_INSPECT_FRONTIER_H

#include "inspect/graph.h"

enum {
    WISP__RANKS = 32
};

struct wisp__frontier {
    const struct wisp__graph *graph;
    uint8_t *page_ranks;
    uint32_t *next;      /* by node */
    uint32_t used_ranks; /* a bit for each list that is not empty */
    uint32_t first[WISP__RANKS];
    uint32_t last[WISP__RANKS];
};

/* Every rank starts as zero. Both give false without memory. Free the frontier either way. */
bool wisp__frontier_init(struct wisp__frontier *frontier, const struct wisp__graph *graph);
bool wisp__frontier_rank_by_rarity(struct wisp__frontier *frontier);
void wisp__frontier_free(struct wisp__frontier *frontier);

void wisp__frontier_push(struct wisp__frontier *frontier, uint32_t node);
/* WISP__NO_NODE if there is none of `highest_rank` or lower. */
uint32_t wisp__frontier_pop(struct wisp__frontier *frontier, unsigned highest_rank);

static inline uint8_t wisp__rank_of(uint32_t population)
{
    return (uint8_t)(31 - __builtin_clz(population | 1));
}

#endif
