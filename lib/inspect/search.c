/* An ephemeron's value waits until the search has reached its key. Otherwise a value that refers to
 * its key could be named as the reason that the key lives. */
#include "inspect/search.h"

#include <stdio.h>

#include "base/offheap.h"
#include "inspect/frontier.h"
#include "inspect/parts.h"
#include "reflect/own_types.h"

#define NO_STEP UINT32_MAX

/* A field of one type. */
struct step {
    struct wisp__table_key key;
    const wisp_type *declarer;
    uint32_t name;
};

struct place {
    struct wisp__table_key key;
    const wisp_type *declarer; /* of `step`; NULL for a root */
    uint32_t step;
    uint32_t step_before;
};

struct waiting_value {
    uint32_t node;
    uint32_t place;
    uint32_t next; /* an index plus one, as are the heads */
};

struct walk {
    struct wisp__edge_walker walker;
    struct wisp__search *search;
    struct wisp__frontier frontier;
    uint32_t scanning;
    struct wisp__table steps;
    uint32_t *waiting_for_key; /* by node; made at the first need */
    struct wisp__vector waiting_values;
    bool out_of_memory;
};

static const struct place *place_at(const struct wisp__search *search, uint32_t number)
{
    return (const struct place *)search->place_table.entries.items + number;
}

static uint32_t place_number(struct walk *walk, const wisp_type *declarer, uint32_t step,
                             uint32_t step_before)
{
    struct wisp__table_key key = {(uintptr_t)declarer, (uint64_t)step << 32 | step_before};
    struct place *place = wisp__table_entry(&walk->search->place_table, sizeof *place, key);
    if (!place) {
        walk->out_of_memory = true;
        return 0;
    }
    *place = (struct place){key, declarer, step, step_before};
    return (uint32_t)(place - place_at(walk->search, 0));
}

static bool declares(const wisp_type *type, const wisp_field *field)
{
    return (uintptr_t)field - (uintptr_t)type->fields < type->field_count * sizeof *field;
}

/* The base that has the field, so that its subtypes are one holder and not many. */
static const wisp_type *declarer_of(const wisp_type *type, const struct wisp__edge_path *path)
{
    while (path->outer)
        path = path->outer;
    while (type->base && !(path->field ? declares(type, path->field) : type->trace != NULL))
        type = type->base;
    return type;
}

/* NULL without memory. */
static const struct step *step_of(struct walk *walk, const wisp_type *type,
                                  const struct wisp__edge_path *path)
{
    struct wisp__table_key key = {(uintptr_t)type, 0};
    const struct wisp__edge_path *part = path;
    do
        key.second = wisp__mix_words(key.second, (uintptr_t)part->field + 1);
    while ((part = part->outer));
    struct step *step = wisp__table_entry(&walk->steps, sizeof *step, key);
    if (step && !step->declarer) {
        char field[WISP__NAME_BYTES];
        char name[2 * WISP__NAME_BYTES + 2];
        step->declarer = declarer_of(type, path);
        wisp__edge_path_format(field, sizeof field, path, 0);
        (void)snprintf(name, sizeof name, "%.*s.%s", WISP__NAME_BYTES, step->declarer->name, field);
        step->name = wisp__name_number(&walk->search->steps, name);
    }
    return step;
}

static uint32_t place_after(struct walk *walk, uint32_t parent, const struct wisp__edge_path *path)
{
    const struct wisp__search *search = walk->search;
    const wisp_type *type = wisp__node_type(&search->graph, parent);
    if (wisp__is_own_type(type))
        return search->places[parent];
    const struct step *step = step_of(walk, type, path);
    if (!step) {
        walk->out_of_memory = true;
        return 0;
    }
    const struct place *from = place_at(search, search->places[parent]);
    bool is_held_by_its_like = from->declarer && wisp_type_is_a(type, from->declarer);
    return place_number(walk, step->declarer, step->name,
                        is_held_by_its_like ? from->step_before : from->step);
}

static void reach(struct walk *walk, uint32_t node, uint32_t parent, uint32_t place)
{
    struct wisp__search *search = walk->search;
    wisp__frontier_push(&walk->frontier, node);
    search->parents[node] = parent;
    search->places[node] = place;
    search->order[search->reached++] = node;
}

static void wait_for_key(struct walk *walk, uint32_t key, uint32_t node, uint32_t place)
{
    if (!walk->waiting_for_key)
        walk->waiting_for_key = wisp__calloc(walk->search->graph.node_count, sizeof(uint32_t));
    struct waiting_value *value =
        walk->waiting_for_key ? wisp__vector_push(&walk->waiting_values, sizeof *value) : NULL;
    if (!value) {
        walk->out_of_memory = true;
        return;
    }
    *value = (struct waiting_value){node, place, walk->waiting_for_key[key]};
    walk->waiting_for_key[key] = (uint32_t)walk->waiting_values.count;
}

static void follow_edge(struct wisp__edge_walker *walker, const struct wisp__edge *edge)
{
    struct walk *walk = (struct walk *)walker;
    struct wisp__search *search = walk->search;
    uint32_t node = wisp__node_of_edge(&search->graph, edge);
    if (node == WISP__NO_NODE || wisp__is_reached(search, node))
        return;
    uint32_t parent = walk->scanning;
    uint32_t place = place_after(walk, parent, edge->path);
    uint32_t key = edge->key ? wisp__node_of(&search->graph, edge->key) : WISP__NO_NODE;
    if (key != WISP__NO_NODE && !wisp__is_reached(search, key))
        wait_for_key(walk, key, node, place);
    else
        reach(walk, node, parent, place);
}

static void scan_frontier(struct walk *walk, unsigned highest_rank)
{
    struct wisp__search *search = walk->search;
    while (!walk->out_of_memory) {
        uint32_t node = walk->scanning = wisp__frontier_pop(&walk->frontier, highest_rank);
        if (node == WISP__NO_NODE)
            return;
        wisp__node_walk(&search->graph, node, &walk->walker);
        const struct waiting_value *values = walk->waiting_values.items;
        for (uint32_t at = walk->waiting_for_key ? walk->waiting_for_key[node] : 0; at != 0;
             at = values[at - 1].next)
            if (!wisp__is_reached(search, values[at - 1].node))
                reach(walk, values[at - 1].node, node, values[at - 1].place);
    }
}

static uint32_t place_of_hold(struct walk *walk, int holder, uint32_t name)
{
    static const char *const kinds[WISP__HOLDERS] = {"root", "root source", "a local of thread",
                                                     "the queue of thread", "a local of thread"};
    char step[2 * WISP__NAME_BYTES];
    (void)snprintf(step, sizeof step, "%s \"%.*s\"", kinds[holder], WISP__NAME_BYTES,
                   wisp__name_at(&walk->search->graph.names, name));
    return place_number(walk, NULL, wisp__name_number(&walk->search->steps, step), NO_STEP);
}

/* Those whose name has `rank` by its count in `populations`, or all if that is NULL. */
static void reach_holds(struct walk *walk, int holder, const uint32_t *populations, unsigned rank)
{
    const struct wisp__graph *graph = &walk->search->graph;
    const struct wisp__hold *previous = NULL;
    uint32_t place = 0;
    for (size_t i = graph->first_holds[holder]; i < graph->first_holds[holder + 1]; i++) {
        const struct wisp__hold *hold = &graph->holds[i];
        if ((populations && wisp__rank_of(populations[hold->name]) != rank) ||
            wisp__is_reached(walk->search, hold->node))
            continue;
        if (!previous || hold->name != previous->name)
            place = place_of_hold(walk, holder, hold->name);
        previous = hold;
        reach(walk, hold->node, hold->node, place);
    }
}

static void walk_from_roots_by_rarity(struct walk *walk)
{
    const struct wisp__graph *graph = &walk->search->graph;
    uint32_t *populations = wisp__calloc(wisp__name_count(&graph->names) + 1, sizeof *populations);
    if (!populations || !wisp__frontier_rank_by_rarity(&walk->frontier))
        walk->out_of_memory = true;
    for (size_t i = 0; populations && i < graph->first_holds[WISP__HELD_BY_SOURCE + 1]; i++)
        populations[graph->holds[i].name]++;
    for (unsigned rank = 0; populations && rank < WISP__RANKS; rank++) {
        reach_holds(walk, WISP__HELD_BY_ROOT, populations, rank);
        reach_holds(walk, WISP__HELD_BY_SOURCE, populations, rank);
        scan_frontier(walk, rank);
    }
    wisp__free(populations);
}

static void walk_heap(struct walk *walk, enum wisp__chains chains)
{
    if (chains == WISP__OWNERS_CHAINS)
        walk_from_roots_by_rarity(walk);
    for (int holder = 0; holder < WISP__HELD_BY_CALLER; holder++)
        reach_holds(walk, holder, NULL, 0);
    scan_frontier(walk, WISP__RANKS - 1);
    reach_holds(walk, WISP__HELD_BY_CALLER, NULL, 0);
    scan_frontier(walk, WISP__RANKS - 1);
}

bool wisp__search_run(struct wisp__search *search, const wisp_thread *caller,
                      enum wisp__chains chains)
{
    *search = (struct wisp__search){0};
    if (!wisp__graph_build(&search->graph, caller))
        return false;
    size_t bytes = ((size_t)search->graph.node_count + 1) * sizeof(uint32_t);
    search->parents = wisp__malloc(bytes);
    search->places = wisp__malloc(bytes);
    search->order = wisp__malloc(bytes);
    if (!search->parents || !search->places || !search->order)
        return false;
    memset(search->parents, 0xff, bytes); /* WISP__NO_NODE */

    struct walk walk = {.walker = wisp__edge_walker(follow_edge), .search = search};
    walk.out_of_memory = !wisp__frontier_init(&walk.frontier, &search->graph);
    if (!walk.out_of_memory)
        walk_heap(&walk, chains);
    wisp__frontier_free(&walk.frontier);
    wisp__table_free(&walk.steps);
    wisp__free(walk.waiting_for_key);
    wisp__free(walk.waiting_values.items);
    return !walk.out_of_memory && !search->steps.out_of_memory;
}

void wisp__search_free(struct wisp__search *search)
{
    wisp__graph_free(&search->graph);
    wisp__free(search->parents);
    wisp__free(search->places);
    wisp__free(search->order);
    wisp__names_free(&search->steps);
    wisp__table_free(&search->place_table);
    wisp__table_free(&search->groups);
}

const struct wisp__group *wisp__group_add(struct wisp__search *search, uint32_t node)
{
    const wisp_type *type = wisp__node_type(&search->graph, node);
    const wisp_type *shown = wisp__shown_type(type);
    struct wisp__table_key key = {(uintptr_t)shown, search->places[node]};
    struct wisp__group *group = wisp__table_entry(&search->groups, sizeof *group, key);
    if (!group)
        return NULL;
    group->place = search->places[node];
    group->number = (uint32_t)(group - wisp__group_at(search, 0));
    group->row.type = shown;
    group->row.objects += shown == type || wisp__counts_as_object(type);
    group->row.bytes += (int64_t)wisp__node_bytes(&search->graph, node);
    group->row.killed += wisp__node_is_killed(&search->graph, node);
    return group;
}

void wisp__group_title(const struct wisp__search *search, const struct wisp__group *group,
                       char title[WISP__TITLE_BYTES])
{
    const struct place *place = place_at(search, group->place);
    bool is_root = place->step_before == NO_STEP;
    (void)snprintf(title, WISP__TITLE_BYTES, "%.*s held by %s%s%s", WISP__NAME_BYTES,
                   group->row.type->name, wisp__name_at(&search->steps, place->step),
                   is_root ? "" : " under ",
                   is_root ? "" : wisp__name_at(&search->steps, place->step_before));
}

const char *wisp__holder_name(const struct wisp__search *search, uint32_t node)
{
    return wisp__name_at(&search->steps, place_at(search, search->places[node])->step);
}
