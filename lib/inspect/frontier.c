#include "inspect/frontier.h"

#include "base/offheap.h"
#include "inspect/table.h"
#include "reflect/own_types.h"

struct population {
    struct wisp__table_key type;
    uint32_t objects;
};

bool wisp__frontier_init(struct wisp__frontier *frontier, const struct wisp__graph *graph)
{
    *frontier = (struct wisp__frontier){
        .graph = graph,
        .page_ranks = wisp__calloc(wisp__page_count(graph->space) + 1, 1),
        .next = wisp__calloc((size_t)graph->node_count + 1, sizeof(uint32_t))};
    return frontier->page_ranks && frontier->next;
}

/* wisp's own types keep rank zero, so that a container is scanned along with its owner. */
bool wisp__frontier_rank_by_rarity(struct wisp__frontier *frontier)
{
    const struct wisp__graph *graph = frontier->graph;
    struct wisp__table populations = {0};
    bool has_memory = true;
    for (int has_counted = 0; has_counted <= 1; has_counted++) {
        for (size_t page = 0; has_memory && page < wisp__page_count(graph->space); page++) {
            uint32_t objects = graph->first_nodes[page + 1] - graph->first_nodes[page];
            const wisp_type *type =
                objects ? wisp__node_type(graph, graph->first_nodes[page]) : NULL;
            if (!type || wisp__is_own_type(type))
                continue;
            struct population *population = wisp__table_entry(
                &populations, sizeof *population, (struct wisp__table_key){(uintptr_t)type, 0});
            if (!population)
                has_memory = false;
            else if (has_counted)
                frontier->page_ranks[page] = wisp__rank_of(population->objects);
            else
                population->objects += objects;
        }
    }
    wisp__table_free(&populations);
    return has_memory;
}

void wisp__frontier_free(struct wisp__frontier *frontier)
{
    wisp__free(frontier->page_ranks);
    wisp__free(frontier->next);
}

void wisp__frontier_push(struct wisp__frontier *frontier, uint32_t node)
{
    unsigned rank = frontier->page_ranks[frontier->graph->granules[node] / WISP__PAGE_GRANULES];
    if (frontier->used_ranks & 1U << rank)
        frontier->next[frontier->last[rank]] = node;
    else
        frontier->first[rank] = node;
    frontier->last[rank] = node;
    frontier->used_ranks |= 1U << rank;
}

uint32_t wisp__frontier_pop(struct wisp__frontier *frontier, unsigned highest_rank)
{
    if (frontier->used_ranks == 0)
        return WISP__NO_NODE;
    unsigned rank = (unsigned)__builtin_ctz(frontier->used_ranks);
    if (rank > highest_rank)
        return WISP__NO_NODE;
    uint32_t node = frontier->first[rank];
    frontier->first[rank] = frontier->next[node];
    if (node == frontier->last[rank])
        frontier->used_ranks &= ~(1U << rank);
    return node;
}
