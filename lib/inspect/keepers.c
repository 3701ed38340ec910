/* The roots, and then the members, each spread their claim along the edges until it meets a member.
 * A node that gets two different claims is nobody's, so none is walked more than twice. */
#include "inspect/keepers.h"

#include "base/offheap.h"

/* A node's keeper is a group's number, or one of the first two. */
#define UNCLAIMED 0x7ffffffeU
#define NOBODY 0x7fffffffU
#define IS_MEMBER 0x80000000U

struct flood {
    struct wisp__edge_walker walker;
    const struct wisp__keepers *keepers;
    uint32_t claimant;
    struct wisp__vector stack; /* of nodes, as uint32_t */
    bool out_of_memory;
};

static uint32_t keeper_of(const struct wisp__keepers *keepers, uint32_t node)
{
    return keepers->by_node[node] & ~IS_MEMBER;
}

static void push(struct flood *flood, uint32_t node)
{
    uint32_t *top = wisp__vector_push(&flood->stack, sizeof *top);
    if (top)
        *top = node;
    else
        flood->out_of_memory = true;
}

static void claim(struct flood *flood, uint32_t node)
{
    uint32_t *keeper = &flood->keepers->by_node[node];
    if (*keeper & IS_MEMBER || *keeper == NOBODY || *keeper == flood->claimant)
        return;
    *keeper = *keeper == UNCLAIMED ? flood->claimant : NOBODY;
    push(flood, node);
}

static void claim_edge(struct wisp__edge_walker *walker, const struct wisp__edge *edge)
{
    struct flood *flood = (struct flood *)walker;
    uint32_t node = wisp__node_of_edge(&flood->keepers->search->graph, edge);
    if (node != WISP__NO_NODE)
        claim(flood, node);
}

static void spread(struct flood *flood)
{
    while (flood->stack.count != 0) {
        uint32_t node = ((const uint32_t *)flood->stack.items)[--flood->stack.count];
        flood->claimant = keeper_of(flood->keepers, node);
        wisp__node_walk(&flood->keepers->search->graph, node, &flood->walker);
    }
}

static bool spread_claims(const struct wisp__keepers *keepers)
{
    const struct wisp__search *search = keepers->search;
    const struct wisp__graph *graph = &search->graph;
    struct flood flood = {.walker = wisp__edge_walker(claim_edge), .keepers = keepers};
    for (size_t i = 0; i < graph->hold_count; i++) {
        uint32_t node = graph->holds[i].node;
        flood.claimant = NOBODY;
        /* The caller's locals count only for what nothing else holds. */
        if (i < graph->first_holds[WISP__HELD_BY_CALLER] || search->parents[node] == node)
            claim(&flood, node);
        spread(&flood);
    }
    for (uint32_t node = 0; node < graph->node_count; node++) {
        if (keepers->by_node[node] & IS_MEMBER)
            push(&flood, node);
        spread(&flood);
    }
    wisp__free(flood.stack.items);
    return !flood.out_of_memory;
}

bool wisp__keepers_find(struct wisp__keepers *keepers, struct wisp__search *search,
                        bool (*is_member)(const struct wisp__graph *, uint32_t node, void *arg),
                        void *arg)
{
    const struct wisp__graph *graph = &search->graph;
    size_t count = (size_t)graph->node_count + 1;
    *keepers = (struct wisp__keepers){search, .by_node = wisp__malloc(count * sizeof(uint32_t))};
    if (!keepers->by_node)
        return false;
    for (uint32_t node = 0; node < graph->node_count; node++) {
        bool is_reached = wisp__is_reached(search, node);
        keepers->by_node[node] = is_reached ? UNCLAIMED : NOBODY;
        if (is_reached && is_member(graph, node, arg)) {
            const struct wisp__group *group = wisp__group_add(search, node);
            if (!group)
                return false;
            keepers->by_node[node] = group->number | IS_MEMBER;
        }
    }
    if (search->groups.entries.count == 0)
        return true;
    if (!spread_claims(keepers))
        return false;
    keepers->bytes = wisp__calloc(search->groups.entries.count, sizeof *keepers->bytes);
    keepers->weights = wisp__calloc(count, sizeof *keepers->weights);
    if (!keepers->bytes || !keepers->weights)
        return false;
    for (uint32_t node = 0; node < graph->node_count; node++)
        if (keeper_of(keepers, node) < UNCLAIMED)
            keepers->bytes[keeper_of(keepers, node)] += wisp__node_bytes(graph, node);
    return true;
}

void wisp__keepers_free(struct wisp__keepers *keepers)
{
    wisp__free(keepers->by_node);
    wisp__free(keepers->bytes);
    wisp__free(keepers->weights);
}

/* Sets each node's weight to the granules of the members among it and its descendants. Gives
 * the position, in the order, of the heaviest node that is held from outside. */
static uint32_t weigh(struct wisp__keepers *keepers, uint32_t group)
{
    const struct wisp__search *search = keepers->search;
    uint32_t *weights = keepers->weights;
    uint32_t heaviest = 0;
    uint32_t most = 0;
    for (uint32_t at = search->reached; at-- > 0;) {
        uint32_t node = search->order[at];
        if (keepers->by_node[node] == (group | IS_MEMBER))
            weights[node] +=
                (uint32_t)(wisp__node_bytes(&search->graph, node) / WISP__GRANULE_BYTES);
        if (weights[node] == 0)
            continue;
        if (search->parents[node] != node) {
            weights[search->parents[node]] += weights[node];
        } else if (weights[node] >= most) {
            most = weights[node];
            heaviest = at;
        }
    }
    return heaviest;
}

/* Positions in the order, again. The node at `at` must have a child. */
static uint32_t heaviest_child(const struct wisp__keepers *keepers, uint32_t at)
{
    const struct wisp__search *search = keepers->search;
    uint32_t parent = search->order[at++];
    while (search->parents[search->order[at]] != parent)
        at++;
    uint32_t heaviest = at;
    for (; at < search->reached && search->parents[search->order[at]] == parent; at++)
        if (keepers->weights[search->order[at]] > keepers->weights[search->order[heaviest]])
            heaviest = at;
    return heaviest;
}

uint32_t wisp__typical_member(struct wisp__keepers *keepers, uint32_t group)
{
    const struct wisp__search *search = keepers->search;
    uint32_t at = weigh(keepers, group);
    while (keepers->by_node[search->order[at]] != (group | IS_MEMBER))
        at = heaviest_child(keepers, at);
    memset(keepers->weights, 0, search->graph.node_count * sizeof *keepers->weights);
    return search->order[at];
}
