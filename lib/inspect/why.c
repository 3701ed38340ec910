/* The text of why-alive: the groups that keep the most, each with one chain. */
#include <wisp/why.h>

#include <errno.h>
#include <inttypes.h>

#include <wisp/array.h>

#include "base/output.h"
#include "inspect/keepers.h"
#include "inspect/parts.h"
#include "reflect/own_types.h"
#include "runtime/block.h"
#include "runtime/heap.h"

enum {
    MOST_GROUPS = 20,
    LINKS_AT_EACH_END = 12
};

struct question {
    const char *call;
    wisp_thread *t;
    wisp_weak weak;
    uint32_t node_of_weak;
    const wisp_type *type;
    bool killed;
    struct wisp__output answer;
};

static bool is_asked_about(const struct wisp__graph *graph, uint32_t node, void *arg)
{
    const struct question *question = arg;
    if (question->type)
        return wisp_type_is_a(wisp__shown_type(wisp__node_type(graph, node)), question->type);
    return question->killed ? wisp__node_is_killed(graph, node) : node == question->node_of_weak;
}

struct field_search {
    struct wisp__edge_walker walker;
    const struct wisp__graph *graph;
    uint32_t child;
    char field[WISP__NAME_BYTES];
};

static void match_field(struct wisp__edge_walker *walker, const struct wisp__edge *edge)
{
    struct field_search *search = (struct field_search *)walker;
    if (!*search->field && wisp__node_of_edge(search->graph, edge) == search->child)
        wisp__edge_path_format(search->field, sizeof search->field, edge->path, SIZE_MAX);
}

/* The index of an element means something to the program, and wisp's other fields do not. */
static bool has_private_fields(const wisp_type *type)
{
    return wisp__is_own_type(type) && !wisp__has_any_bits(type) &&
           wisp__shown_type(type) != WISP_TYPEOF(wisp_array);
}

static void put_field(struct wisp__output *out, const struct wisp__graph *graph, uint32_t parent,
                      uint32_t node)
{
    struct field_search found = {wisp__edge_walker(match_field), graph, node, ""};
    wisp__node_walk(graph, parent, &found.walker);
    if (!*found.field) {
        wisp__put(out, "    (as an ephemeron's key)");
    } else if (has_private_fields(wisp__node_type(graph, parent))) {
        wisp__put(out, "    (inside it)");
    } else {
        wisp__put(out, "    .");
        wisp__put_name(out, found.field);
    }
}

static void put_link(struct wisp__output *out, const struct wisp__search *search, uint32_t node)
{
    const struct wisp__graph *graph = &search->graph;
    if (search->parents[node] == node) {
        wisp__put(out, "  ");
        wisp__put_name(out, wisp__holder_name(search, node));
    } else {
        put_field(out, graph, search->parents[node], node);
    }
    wisp__put(out, " -> ");
    wisp__put_name(out, wisp__shown_type(wisp__node_type(graph, node))->name);
    wisp__put_format(out, " %p%s\n", (void *)wisp__address_of(graph->space, graph->granules[node]),
                     wisp__node_is_killed(graph, node) ? " (killed)" : "");
}

/* The link before `node` that is worth showing: not one from wisp's own object to a part of it. */
static uint32_t link_before(const struct wisp__search *search, uint32_t node)
{
    if (search->parents[node] == node)
        return WISP__NO_NODE;
    for (node = search->parents[node]; search->parents[node] != node;
         node = search->parents[node]) {
        const wisp_type *type = wisp__node_type(&search->graph, node);
        const wisp_type *holder = wisp__node_type(&search->graph, search->parents[node]);
        if (wisp__shown_type(type) == type || !wisp__is_own_type(holder))
            break;
    }
    return node;
}

static void put_chain(struct wisp__output *out, const struct wisp__search *search, uint32_t node)
{
    /* These count back from the last link. The ring ends up with the links nearest the root. */
    uint32_t last_links[LINKS_AT_EACH_END + 1];
    uint32_t ring[LINKS_AT_EACH_END];
    uint32_t length = 0;
    for (; node != WISP__NO_NODE; node = link_before(search, node), length++)
        *(length <= LINKS_AT_EACH_END ? &last_links[length] : &ring[length % LINKS_AT_EACH_END]) =
            node;
    for (uint32_t left = length; left-- > 0;) {
        if (length - left > LINKS_AT_EACH_END && left > LINKS_AT_EACH_END) {
            wisp__put_format(out, "    ... %" PRIu32 " more links\n", left + 1 - LINKS_AT_EACH_END);
            left = LINKS_AT_EACH_END - 1;
        }
        put_link(out, search,
                 left <= LINKS_AT_EACH_END ? last_links[left] : ring[left % LINKS_AT_EACH_END]);
    }
}

static void put_groups(struct question *question, struct wisp__keepers *keepers)
{
    struct wisp__output *out = &question->answer;
    const struct wisp__search *search = keepers->search;
    size_t count = search->groups.entries.count;
    for (size_t shown = 0; shown < wisp__min(count, MOST_GROUPS); shown++) {
        uint32_t largest = 0;
        for (uint32_t i = 1; i < count; i++)
            largest = keepers->bytes[i] > keepers->bytes[largest] ? i : largest;
        const struct wisp__group *group = wisp__group_at(search, largest);
        char title[WISP__TITLE_BYTES];
        wisp__group_title(search, group, title);
        wisp__put_format(out, "%" PRId64 " %s", group->row.objects,
                         question->killed ? "killed " : "");
        wisp__put_name(out, title);
        wisp__put_format(out, ", keeping %" PRIu64 " bytes\n", keepers->bytes[largest]);
        put_chain(out, search, wisp__typical_member(keepers, largest));
        keepers->bytes[largest] = 0;
    }
    if (count > MOST_GROUPS)
        wisp__put_format(out, "... and %zu smaller groups\n", count - MOST_GROUPS);
}

static void answer(void *arg)
{
    struct question *question = arg;
    struct wisp__search search;
    struct wisp__keepers keepers = {0};
    bool has_memory = wisp__search_run(&search, question->t,
                                       question->type || question->killed ? WISP__OWNERS_CHAINS
                                                                          : WISP__SHORTEST_CHAINS);
    if (has_memory)
        question->node_of_weak = wisp__node_of_weak(&search.graph, question->weak.bits);
    if (has_memory && wisp__keepers_find(&keepers, &search, is_asked_about, question))
        put_groups(question, &keepers);
    else
        question->answer.error = ENOMEM;
    wisp__keepers_free(&keepers);
    wisp__search_free(&search);
}

static int ask(struct question question, FILE *out)
{
    if (!out)
        return wisp__fail(EINVAL, "%s: the stream is NULL", question.call);
    question.answer = WISP__OUTPUT_IN_MEMORY;
    int error = wisp__collect_and_inspect(question.t, answer, &question);
    if (error)
        return error;
    if (question.answer.length == 0 && !question.answer.error)
        return wisp__fail(ENOENT, "%s: no such object is alive", question.call);
    return wisp__output_deliver(&question.answer, out, question.call);
}

int wisp_why_alive(wisp_thread *t, wisp_weak weak, FILE *out)
{
    return ask((struct question){.call = __func__, .t = t, .weak = weak}, out);
}

int wisp_why_type_alive(wisp_thread *t, const wisp_type *type, FILE *out)
{
    if (!type)
        return wisp__fail(EINVAL, "wisp_why_type_alive: the type is NULL");
    return ask((struct question){.call = __func__, .t = t, .type = wisp__shown_type(type)}, out);
}

int wisp_why_killed_alive(wisp_thread *t, FILE *out)
{
    return ask((struct question){.call = __func__, .t = t, .killed = true}, out);
}
