/* A breadth-first search from the roots, which notes each object's parent.
 *
 * An ephemeron's value waits until the search has reached its key. Otherwise a value that refers to
 * its key could be named as the reason that the key lives. */
#include <wisp/why.h>

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/offheap.h"
#include "base/output.h"
#include "heap/serial.h"
#include "inspect/graph.h"
#include "runtime/heap.h"

enum {
    MOST_GROUPS = 20,
    LINKS_AT_EACH_END = 12,
    NAME_BYTES = 200
};

struct question {
    const char *call;
    wisp_thread *t;
    wisp_weak weak;
    const wisp_type *type;
    bool killed;
    struct wisp__output answer;
};

/* The matching objects of one type that one kind of holder leads to. */
struct group {
    uint32_t title;
    uint32_t nearest;
    uint64_t objects;
};

struct waiting_value {
    uint32_t node;
    uint32_t next; /* an index plus one, as are the heads */
};

struct search {
    struct wisp__edge_walker walker;
    struct question *question;
    struct wisp__graph graph;
    uint32_t wanted;   /* the node of question->weak */
    uint32_t *parents; /* a node that is held from outside is its own */
    uint32_t *queue;
    uint32_t queued;
    uint32_t scanned;
    uint32_t *waiting_for_key; /* by node; made at the first need */
    struct wisp__output waiting_values;
    struct wisp__names titles;
    struct wisp__output groups; /* by title */
};

static const char *const holder_names[WISP__HOLDERS] = {"root", "root source", "a local of thread",
                                                        "the queue of thread", "a local of thread"};

static bool is_killed(const struct wisp__graph *graph, uint32_t node)
{
    return wisp__is_killed(graph->space, graph->granules[node]);
}

/* True for a node that the question is about, the first time that it is reached. */
static bool reach(struct search *search, uint32_t node, uint32_t parent)
{
    const struct question *question = search->question;
    if (search->parents[node] != WISP__NO_NODE)
        return false;
    search->parents[node] = parent;
    search->queue[search->queued++] = node;
    if (question->type)
        return wisp_type_is_a(wisp__node_type(&search->graph, node), question->type);
    return question->killed ? is_killed(&search->graph, node) : node == search->wanted;
}

WISP__PRINTF(3)
static void add_to_group(struct search *search, uint32_t node, const char *format, ...)
{
    char title[4 * NAME_BYTES];
    int used = snprintf(title, sizeof title, "%.*s held by ", NAME_BYTES,
                        wisp__node_type(&search->graph, node)->name);
    va_list args;
    va_start(args, format);
    (void)vsnprintf(title + used, sizeof title - (size_t)used, format, args);
    va_end(args);
    struct group fresh = {wisp__name_number(&search->titles, title), node, 0};
    if (fresh.title == search->groups.length / sizeof fresh)
        wisp__put_bytes(&search->groups, (const char *)&fresh, sizeof fresh);
    if (!search->groups.error)
        ((struct group *)search->groups.text)[fresh.title].objects++;
}

static void wait_for_key(struct search *search, uint32_t key, uint32_t value)
{
    if (!search->waiting_for_key)
        search->waiting_for_key = wisp__calloc(search->graph.node_count, sizeof(uint32_t));
    if (!search->waiting_for_key) {
        search->waiting_values.error = ENOMEM;
        return;
    }
    struct waiting_value waiting = {value, search->waiting_for_key[key]};
    wisp__put_bytes(&search->waiting_values, (const char *)&waiting, sizeof waiting);
    if (!search->waiting_values.error)
        search->waiting_for_key[key] = (uint32_t)(search->waiting_values.length / sizeof waiting);
}

static void follow_edge(struct wisp__edge_walker *walker, const struct wisp__edge *edge)
{
    struct search *search = (struct search *)walker;
    uint32_t parent = search->queue[search->scanned];
    uint32_t node = wisp__node_of_edge(&search->graph, edge);
    uint32_t key = edge->key ? wisp__node_of(&search->graph, edge->key) : WISP__NO_NODE;
    if (node == WISP__NO_NODE)
        return;
    if (key != WISP__NO_NODE && search->parents[key] == WISP__NO_NODE) {
        wait_for_key(search, key, node);
    } else if (reach(search, node, parent)) {
        char field[NAME_BYTES];
        wisp__edge_path_format(field, sizeof field, edge->path, 0);
        add_to_group(search, node, "%.*s.%s", NAME_BYTES,
                     wisp__node_type(&search->graph, parent)->name, field);
    }
}

static void scan_queue(struct search *search)
{
    for (; search->scanned < search->queued; search->scanned++) {
        uint32_t node = search->queue[search->scanned];
        wisp__node_walk(&search->graph, node, &search->walker);
        const struct waiting_value *values = (const void *)search->waiting_values.text;
        for (uint32_t at = search->waiting_for_key ? search->waiting_for_key[node] : 0; at != 0;
             at = values[at - 1].next)
            if (reach(search, values[at - 1].node, node))
                add_to_group(search, values[at - 1].node, "its ephemeron key");
    }
}

static void reach_holds(struct search *search, int holder)
{
    const struct wisp__graph *graph = &search->graph;
    for (size_t i = graph->first_holds[holder]; i < graph->first_holds[holder + 1]; i++)
        if (reach(search, graph->holds[i].node, graph->holds[i].node))
            add_to_group(search, graph->holds[i].node, "%s \"%.*s\"", holder_names[holder],
                         NAME_BYTES, wisp__name_at(&graph->names, graph->holds[i].name));
}

static void put_holder(struct wisp__output *out, const struct wisp__graph *graph, uint32_t node)
{
    size_t at = 0;
    while (graph->holds[at].node != node)
        at++;
    int holder = 0;
    while (at >= graph->first_holds[holder + 1])
        holder++;
    wisp__put_format(out, "  %s \"", holder_names[holder]);
    wisp__put_name(out, wisp__name_at(&graph->names, graph->holds[at].name));
    wisp__put(out, "\"");
}

struct field_search {
    struct wisp__edge_walker walker;
    const struct wisp__graph *graph;
    uint32_t child;
    char field[NAME_BYTES];
};

static void match_field(struct wisp__edge_walker *walker, const struct wisp__edge *edge)
{
    struct field_search *search = (struct field_search *)walker;
    if (!*search->field && wisp__node_of_edge(search->graph, edge) == search->child)
        wisp__edge_path_format(search->field, sizeof search->field, edge->path, SIZE_MAX);
}

static void put_link(struct wisp__output *out, const struct search *search, uint32_t node)
{
    const struct wisp__graph *graph = &search->graph;
    if (search->parents[node] == node) {
        put_holder(out, graph, node);
    } else {
        struct field_search found = {wisp__edge_walker(match_field), graph, node, ""};
        wisp__node_walk(graph, search->parents[node], &found.walker);
        wisp__put(out, *found.field ? "    ." : "    (as an ephemeron's key)");
        wisp__put_name(out, found.field);
    }
    wisp__put(out, " -> ");
    wisp__put_name(out, wisp__node_type(graph, node)->name);
    wisp__put_format(out, " %p%s\n", (void *)wisp__address_of(graph->space, graph->granules[node]),
                     is_killed(graph, node) ? " (killed)" : "");
}

/* The queue has done its work, and holds the chain, last link first. */
static void put_chain(struct wisp__output *out, struct search *search, uint32_t node)
{
    uint32_t length = 0;
    for (search->queue[length++] = node; search->parents[node] != node;)
        search->queue[length++] = node = search->parents[node];
    for (uint32_t left = length; left != 0;) {
        if (length - left == LINKS_AT_EACH_END && left > LINKS_AT_EACH_END + 1) {
            wisp__put_format(out, "    ... %" PRIu32 " more links\n", left - LINKS_AT_EACH_END);
            left = LINKS_AT_EACH_END;
        }
        put_link(out, search, search->queue[--left]);
    }
}

static int largest_first(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;
    return a->objects != b->objects ? (a->objects < b->objects) - (a->objects > b->objects)
                                    : (a->title > b->title) - (a->title < b->title);
}

static void put_groups(struct wisp__output *out, struct search *search)
{
    struct group *groups = (struct group *)search->groups.text;
    size_t count = search->groups.length / sizeof *groups;
    if (count != 0)
        qsort(groups, count, sizeof *groups, largest_first);
    for (size_t i = 0; i < wisp__min(count, MOST_GROUPS); i++) {
        wisp__put_format(out, "%" PRIu64 " %s", groups[i].objects,
                         search->question->killed ? "killed " : "");
        wisp__put_name(out, wisp__name_at(&search->titles, groups[i].title));
        wisp__put(out, "\n");
        put_chain(out, search, groups[i].nearest);
    }
    if (count > MOST_GROUPS)
        wisp__put_format(out, "... and %zu smaller groups\n", count - MOST_GROUPS);
}

static bool search_heap(struct search *search)
{
    if (!wisp__graph_build(&search->graph, search->question->t))
        return false;
    size_t bytes = ((size_t)search->graph.node_count + 1) * sizeof(uint32_t);
    search->parents = wisp__malloc(bytes);
    search->queue = wisp__malloc(bytes);
    if (!search->parents || !search->queue)
        return false;
    memset(search->parents, 0xff, bytes); /* WISP__NO_NODE */
    search->wanted = wisp__node_of_weak(&search->graph, search->question->weak.bits);
    for (int holder = 0; holder < WISP__HELD_BY_CALLER; holder++)
        reach_holds(search, holder);
    scan_queue(search);
    reach_holds(search, WISP__HELD_BY_CALLER);
    scan_queue(search);
    return !search->waiting_values.error && !search->groups.error && !search->titles.out_of_memory;
}

static void answer(void *arg)
{
    struct question *question = arg;
    struct search search = {.walker = wisp__edge_walker(follow_edge),
                            .question = question,
                            .waiting_values = WISP__OUTPUT_IN_MEMORY,
                            .groups = WISP__OUTPUT_IN_MEMORY};
    if (search_heap(&search))
        put_groups(&question->answer, &search);
    else
        question->answer.error = ENOMEM;
    wisp__graph_free(&search.graph);
    wisp__free(search.parents);
    wisp__free(search.queue);
    wisp__free(search.waiting_for_key);
    wisp__output_close(&search.waiting_values);
    wisp__names_free(&search.titles);
    wisp__output_close(&search.groups);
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
    return ask((struct question){.call = __func__, .t = t, .type = type}, out);
}

int wisp_why_killed_alive(wisp_thread *t, FILE *out)
{
    return ask((struct question){.call = __func__, .t = t, .killed = true}, out);
}
