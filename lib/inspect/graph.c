#include "inspect/graph.h"

#include "base/offheap.h"
#include "heap/serial.h"

struct hold_search {
    struct wisp__edge_walker walker;
    struct wisp__graph *graph;
    struct wisp__vector holds; /* the graph owns its items */
    const wisp_thread *caller;
    bool is_callers_turn;
    uint32_t name;
    bool out_of_memory;
};

static uint32_t node_at(const struct wisp__graph *graph, size_t granule)
{
    if (granule == WISP__NO_GRANULE || !wisp__is_live(graph->space, granule))
        return WISP__NO_NODE;
    const uint32_t *first = &graph->first_nodes[granule / WISP__PAGE_GRANULES];
    uint32_t node = first[0];
    for (uint32_t count = first[1] - node; count > 1; count -= count / 2)
        node += graph->granules[node + count / 2] <= granule ? count / 2 : 0;
    return node;
}

uint32_t wisp__node_of(const struct wisp__graph *graph, const void *pointer)
{
    return node_at(graph, wisp__object_holding(graph->space, pointer));
}

uint32_t wisp__node_of_weak(const struct wisp__graph *graph, uint64_t bits)
{
    size_t granule = (uint32_t)bits;
    uint32_t serial = (uint32_t)(bits >> 32);
    return (int32_t)serial > 0 && granule < wisp__granule_count(graph->space) &&
                   wisp__serial(graph->space, granule) == serial
               ? node_at(graph, granule)
               : WISP__NO_NODE;
}

uint32_t wisp__node_of_edge(const struct wisp__graph *graph, const struct wisp__edge *edge)
{
    size_t key = edge->key ? wisp__object_holding(graph->space, edge->key) : WISP__NO_GRANULE;
    return key == WISP__NO_GRANULE || wisp__is_live(graph->space, key)
               ? wisp__node_of(graph, edge->target)
               : WISP__NO_NODE;
}

void wisp__node_walk(const struct wisp__graph *graph, uint32_t node,
                     struct wisp__edge_walker *walker)
{
    size_t granule = graph->granules[node];
    wisp__edges_walk(walker, wisp__node_type(graph, node), wisp__address_of(graph->space, granule),
                     wisp__page_of(graph->space, granule)->slot_bytes);
}

static bool count_node(void *obj, const struct wisp__page *page, void *arg)
{
    struct wisp__graph *graph = arg;
    (void)obj;
    graph->first_nodes[wisp__page_index(graph->space, page) + 1]++;
    return true;
}

static bool add_node(void *obj, const struct wisp__page *page, void *arg)
{
    struct wisp__graph *graph = arg;
    (void)page;
    graph->granules[graph->node_count++] = (uint32_t)wisp__granule_of(graph->space, obj);
    return true;
}

static bool number_nodes(struct wisp__graph *graph)
{
    size_t pages = wisp__page_count(graph->space);
    graph->first_nodes = wisp__calloc(pages + 1, sizeof *graph->first_nodes);
    if (!graph->first_nodes)
        return false;
    wisp__each_live_object(graph->space, NULL, count_node, graph);
    for (size_t page = 0; page < pages; page++)
        graph->first_nodes[page + 1] += graph->first_nodes[page];
    graph->granules = wisp__calloc((size_t)graph->first_nodes[pages] + 1, sizeof *graph->granules);
    if (graph->granules)
        wisp__each_live_object(graph->space, NULL, add_node, graph);
    return graph->granules != NULL;
}

static void add_hold(struct hold_search *search, uint32_t node)
{
    struct wisp__graph *graph = search->graph;
    if (node == WISP__NO_NODE || search->out_of_memory)
        return;
    struct wisp__hold *hold = wisp__vector_push(&search->holds, sizeof *hold);
    search->out_of_memory = !hold;
    if (hold)
        *hold = (struct wisp__hold){node, search->name};
    graph->holds = search->holds.items;
    graph->hold_count = search->holds.count;
}

static void hold_edge(struct wisp__edge_walker *walker, const struct wisp__edge *edge)
{
    struct hold_search *search = (struct hold_search *)walker;
    add_hold(search, wisp__node_of_edge(search->graph, edge));
}

static void hold_granule(size_t granule, void *arg)
{
    struct hold_search *search = arg;
    add_hold(search, node_at(search->graph, granule));
}

/* The caller's locals come last, so that any other holder is named before them. */
static bool begin_holder(const struct wisp__root_holder *holder, void *arg)
{
    struct hold_search *search = arg;
    search->name =
        wisp__name_number(&search->graph->names, holder->name ? holder->name : "unnamed");
    return holder->kind != WISP__ROOT_LOCALS ||
           (holder->thread == search->caller) == search->is_callers_turn;
}

static bool find_holds(struct wisp__graph *graph, const wisp_thread *caller)
{
    struct hold_search search = {
        .walker = wisp__edge_walker(hold_edge), .graph = graph, .caller = caller};
    struct wisp__root_set_visitor visitor = {begin_holder, &search.walker.tracer, hold_granule,
                                             &search};
    for (unsigned holder = 0; holder < WISP__HOLDERS; holder++) {
        graph->first_holds[holder] = graph->hold_count;
        search.is_callers_turn = holder == WISP__HELD_BY_CALLER;
        wisp__root_set_visit(caller->world,
                             1U << (search.is_callers_turn ? WISP__ROOT_LOCALS : holder), &visitor);
    }
    graph->first_holds[WISP__HOLDERS] = graph->hold_count;
    return !search.out_of_memory && !graph->names.out_of_memory;
}

bool wisp__graph_build(struct wisp__graph *graph, const wisp_thread *caller)
{
    *graph = (struct wisp__graph){.space = caller->space};
    return number_nodes(graph) && find_holds(graph, caller);
}

void wisp__graph_free(struct wisp__graph *graph)
{
    wisp__free(graph->granules);
    wisp__free(graph->first_nodes);
    wisp__free(graph->holds);
    wisp__names_free(&graph->names);
}
