/* Assets "g/0", "g/1" and so on, whose dependencies a function gives. The pool's one thread is held
 * at the gate, so the test decides which load runs when. */
#ifndef WISP_TESTS_ASSETS_GRAPH_H
#define WISP_TESTS_ASSETS_GRAPH_H

#include "assets/load.h"
#include "fixture.h"

enum {
    NO_MORE = -1
};

/* Dependency number `nth` of `node`, or NO_MORE. */
typedef long need_fn(long node, long nth);

static struct {
    wisp_thread *t;
    long count;
    need_fn *need;
    wisp_soft *softs;
    bool *fails;
    wisp_root_source *source;
    size_t edges; /* declared so far */
} graph;

static inline int load_node(wisp_thread *t, wisp_load *load, void *arg)
{
    (void)arg;
    long node = strtol(wisp_load_relative_path(load), NULL, 10);
    if (graph.fails[node])
        return EIO;
    wisp_enter(t);
    REQUIRE(wisp_load_set_result(t, load, WISP_NEW(t, Other)) == 0);
    for (long nth = 0, need; (need = graph.need(node, nth)) != NO_MORE; nth++, graph.edges++)
        REQUIRE(wisp_load_depend(t, load, graph.softs[need]) == 0);
    wisp_leave(t);
    return 0;
}

/* Opens a scope too. */
static inline wisp_thread *open_graph(long count, need_fn *need)
{
    wisp_thread *t = graph.t = open_assets(1);
    ask(t, "a/polite", NULL);
    WAIT_UNTIL(assets.at_gate == 1);
    graph.count = count;
    graph.need = need;
    graph.edges = 0;
    graph.softs = calloc((size_t)count, sizeof *graph.softs);
    graph.fails = calloc((size_t)count, sizeof *graph.fails);
    REQUIRE(graph.softs && graph.fails);
    graph.source = wisp_root_source_range(wisp_thread_heap(t), "softs", graph.softs, (size_t)count);
    wisp_loader loader = WISP_LOADER_INIT;
    loader.load = load_node;
    REQUIRE(graph.source && wisp_mount(t, "g", &loader) == 0);
    wisp_enter(t);
    for (long node = 0; node < count; node++) {
        char path[32];
        snprintf(path, sizeof path, "g/%ld", node);
        graph.softs[node] = soft(t, path);
    }
    return t;
}

static inline void close_graph(void)
{
    wisp_leave(graph.t);
    wisp_root_source_free(graph.source);
    close_heap(graph.t);
    free(graph.softs);
    free(graph.fails);
}

static inline wisp_request *ask_for_nodes(long first, long count, wisp_priority priority)
{
    wisp_request_options options = WISP_REQUEST_OPTIONS_INIT;
    options.priority = priority;
    wisp_request *request =
        wisp_request_load(graph.t, graph.softs + first, (size_t)count, &options);
    REQUIRE(request);
    return request;
}

static inline const wisp_load *load_of(long node)
{
    return graph.softs[node].entry->load;
}

/* Runs the node's loader, if its load is queued. */
static inline bool run_node(long node)
{
    wisp__assets *all = wisp__assets_if_any(graph.t);
    wisp__loads_lock(graph.t, all);
    wisp_load *load = graph.softs[node].entry->load;
    bool is_queued = load && load->state == WISP__LOAD_QUEUED;
    if (is_queued)
        wisp__load_run(graph.t, all, load, false);
    wisp__loads_unlock(graph.t, all);
    return is_queued;
}

static inline bool is_loaded(long node)
{
    return wisp_soft_get(graph.t, graph.softs[node], NULL) != NULL;
}

static inline void alias_node(long from, long to)
{
    REQUIRE(wisp_path_alias(graph.t, wisp_soft_path(graph.softs[from]),
                            wisp_soft_path(graph.softs[to])) == 0);
}

#endif
