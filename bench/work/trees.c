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
    MIN_DEPTH = 4,
    REQUEST_DEPTH = 6
};

typedef struct Tree {
    struct Tree *left, *right;
} Tree;
MM_TYPE(Tree, WISP_FIELDS(WISP_REF(Tree, left, Tree), WISP_REF(Tree, right, Tree)));

static Tree *build(mm_thread *t, uint64_t depth)
{
    Tree *tree = MM_NEW(t, Tree);
    tree->left = depth ? build(t, depth - 1) : NULL;
    tree->right = depth ? build(t, depth - 1) : NULL;
    return tree;
}

static uint64_t count_nodes(const Tree *tree)
{
    return tree->left ? 1 + count_nodes(tree->left) + count_nodes(tree->right) : 1;
}

static void free_tree(Tree *tree)
{
    if (tree->left) {
        free_tree(tree->left);
        free_tree(tree->right);
    }
    mm_free(tree);
}

BENCH_LOOP static uint64_t use_one_tree(mm_thread *t, uint64_t depth)
{
    mm_enter(t);
    Tree *tree = build(t, depth);
    uint64_t nodes = count_nodes(tree);
    if (MM_FREES)
        free_tree(tree);
    mm_leave(t);
    return nodes;
}

static uint64_t use_each_depth(const bench_job *job, unsigned index, void *arg)
{
    (void)arg;
    uint64_t nodes = 0;
    mm_thread *t = mm_attach();
    for (uint64_t depth = MIN_DEPTH; depth <= job->size; depth += 2) {
        uint64_t trees = (uint64_t)1 << (job->size - depth + MIN_DEPTH);
        for (uint64_t left = bench_share(job, index, trees); left > 0; left--)
            nodes += use_one_tree(t, depth);
    }
    mm_detach(t);
    return nodes;
}

static void run_trees(const bench_job *job)
{
    mm_start(job);
    mm_thread *t = mm_attach();
    uint64_t start = now_ns();
    bench_checksum(use_one_tree(t, job->size + 1));

    mm_enter(t);
    Tree *long_lived = build(t, job->size);
    mm_keep(t, long_lived);
    mm_leave(t);

    bench_checksum(bench_parallel(job, use_each_depth, NULL).sum);

    mm_enter(t);
    bench_checksum(count_nodes(long_lived));
    mm_leave(t);
    bench_metric("time", "ms", (double)(now_ns() - start) / NS_PER_MS);
    bench_peak_memory();
    mm_detach(t);
}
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
