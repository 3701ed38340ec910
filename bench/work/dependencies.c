/* The processor time for each asset when one request loads a graph of dependencies. The peer
 * "eighths" is wisp loading as many assets in eight graphs, one after another. If the time is
 * linear the two are equal, and if it is quadratic wisp takes eight times as long. */
#include <time.h>

#include "bench/memory/memory.h"

/* clang-format off */
#define GRAPH_ROW(name, title, shape, full, quick) \
    {"dependencies/" name, "Loading " title, "dependencies", shape, "wisp eighths", \
     .size = {full, quick, 64}, .targets = {{"time", "eighths", 3}}}
/* clang-format on */

static const bench_row dependencies_rows[] = {
    GRAPH_ROW("chain", "a chain of 16,000 assets", "chain", 16000, 16000),
    GRAPH_ROW("ring", "a ring of 16,000 assets", "ring", 16000, 16000),
    GRAPH_ROW("index", "an index and 16,000 assets that refer back to it", "index", 16000, 16000),
    GRAPH_ROW("tangle", "160,000 assets that depend on each other at random", "tangle", 160000,
              16000),
};
BENCH_ROWS(dependencies_rows);

typedef struct Asset {
    uint64_t number;
} Asset;
WISP_STATIC_TYPE(Asset);

/* The assets from `first` on are being loaded. Nodes are numbered from there. */
typedef struct Graph {
    const char *shape;
    wisp_soft *softs;
    uint64_t first;
    uint64_t count;
} Graph;

static void check(int error)
{
    if (error)
        bench_fail("%s", wisp_last_error());
}

static void depend(wisp_thread *t, wisp_load *load, const Graph *graph, uint64_t node)
{
    check(wisp_load_depend(t, load, graph->softs[graph->first + node % graph->count]));
}

/* Loads run in the order of their nodes. So in a chain, each has to wait for all that are built. */
static void declare_needs(wisp_thread *t, wisp_load *load, const Graph *graph, uint64_t node)
{
    if (strcmp(graph->shape, "index") == 0) {
        for (uint64_t child = 1; node == 0 && child < graph->count; child++)
            depend(t, load, graph, child);
        if (node != 0)
            depend(t, load, graph, 0);
        return;
    }
    if (node + 1 < graph->count || strcmp(graph->shape, "chain") != 0)
        depend(t, load, graph, node + graph->count - 1);
    for (uint64_t nth = 0; nth < 2 && strcmp(graph->shape, "tangle") == 0; nth++)
        depend(t, load, graph, mix64(2 * node + nth));
}

static int load_asset(wisp_thread *t, wisp_load *load, void *arg)
{
    const Graph *graph = arg;
    wisp_enter(t);
    Asset *asset = MM_NEW(t, Asset);
    asset->number = strtoull(wisp_load_relative_path(load), NULL, 10);
    check(wisp_load_set_result(t, load, asset));
    declare_needs(t, load, graph, asset->number - graph->first);
    wisp_leave(t);
    return 0;
}

static double processor_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Every request is kept, so that both peers end with the same live data. */
static void run(const bench_job *job, uint64_t graphs)
{
    mm_start(job);
    wisp_thread *t = mm_attach();
    Graph graph = {job->variant, bench_table(job->size, sizeof(wisp_soft)), 0, job->size / graphs};
    bench_need(wisp_root_source_range(mm_heap, "softs", graph.softs, job->size));
    wisp_loader loader = WISP_LOADER_INIT;
    loader.load = load_asset;
    loader.arg = &graph;
    check(wisp_mount(t, "a", &loader));
    wisp_enter(t);
    for (uint64_t i = 0; i < job->size; i++) {
        char path[32];
        snprintf(path, sizeof path, "a/%llu", (unsigned long long)i);
        check(wisp_soft_from_path(t, path, &graph.softs[i]));
    }

    double start = processor_ns();
    for (; graph.first < job->size; graph.first += graph.count) {
        wisp_request *request =
            bench_need(wisp_request_load(t, graph.softs + graph.first, graph.count, NULL));
        check(wisp_request_wait(t, request, WISP_WAIT_FOREVER));
    }
    bench_metric("time", "us", (processor_ns() - start) / (double)(job->size * NS_PER_US));

    for (uint64_t i = 0; i < job->size; i++)
        bench_checksum(((Asset *)bench_need(wisp_soft_get(t, graph.softs[i], NULL)))->number);
    wisp_leave(t);
    wisp_detach(t);
}

static void run_whole(const bench_job *job)
{
    run(job, 1);
}
BENCH_WORK("dependencies", "wisp", run_whole);

static void run_eighths(const bench_job *job)
{
    run(job, 8);
}
BENCH_WORK("dependencies", "eighths", run_eighths);
