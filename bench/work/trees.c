/* binary-trees, from the Computer Language Benchmarks Game: one long-lived tree, and many
 * short-lived ones of each depth. peers/go and peers/Peer.java do the same work. */
#include "bench/memory/memory.h"

/* clang-format off */
#define TREES_ROW(name, title, thread_count) \
    {name, "binary-trees, depth 18, " title, "trees", NULL, \
     "wisp wisp:small-pages jemalloc mimalloc bdwgc go java", .size = {18, 16, 8}, \
     .threads = thread_count, .slow = true, \
     .targets = {{"time", "bdwgc", 0.35}, {"time", "jemalloc", 0.6}, {"time", "mimalloc", 1}, \
                 {"memory", "bdwgc", 1.3}}}

#define THREADS_ROW(count) \
    {"threads/" #count, "Small trees, the same total on " #count " threads", "requests", NULL, \
     "wisp jemalloc mimalloc bdwgc", .size = {98304, 65536, 256}, .threads = count, .slow = true}
/* clang-format on */

static const bench_row trees_rows[] = {
    TREES_ROW("trees/1", "1 thread", 1),
    TREES_ROW("trees/2", "2 threads", 2),
    THREADS_ROW(2),
    THREADS_ROW(4),
    THREADS_ROW(8),
    THREADS_ROW(16),
    THREADS_ROW(32),
    THREADS_ROW(64),
};
BENCH_ROWS(trees_rows);

enum {
    REQUEST_DEPTH = 6
};

typedef struct Tree {
    struct Tree *left, *right;
} Tree;
MM_TYPE(Tree, WISP_FIELDS(WISP_REF(Tree, left, Tree), WISP_REF(Tree, right, Tree)));

#define TREE_SET(t, field, value) ((field) = (value))
#include "bench/work/trees_loops.h"

BENCH_WORK("trees", MM_PEER, run_trees);

static uint64_t serve_requests(const bench_job *job, unsigned index, void *arg)
{
    (void)arg;
    uint64_t nodes = 0;
    mm_thread *t = mm_attach();
    for (uint64_t left = bench_share(job, index, job->size); left > 0; left--)
        nodes += use_one_tree(t, REQUEST_DEPTH);
    mm_detach(t);
    return nodes;
}

static void run_requests(const bench_job *job)
{
    mm_start(job);
    bench_timing timing = bench_parallel(job, serve_requests, NULL);
    bench_metric("time", "ms", timing.ns / NS_PER_MS);
    bench_peak_memory();
    bench_checksum(timing.sum);
}
BENCH_WORK("requests", MM_PEER, run_requests);
