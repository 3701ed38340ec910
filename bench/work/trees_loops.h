/* The work of binary-trees. Before including it, define the type Tree, with the fields `left` and
 * `right`, and TREE_SET(t, field, value), which writes one. */
#ifndef WISP_BENCH_WORK_TREES_LOOPS_H
#define WISP_BENCH_WORK_TREES_LOOPS_H

#include "bench/memory/memory.h"

enum {
    MIN_DEPTH = 4
};

static Tree *build(mm_thread *t, uint64_t depth)
{
    Tree *tree = MM_NEW(t, Tree);
    TREE_SET(t, tree->left, depth ? build(t, depth - 1) : NULL);
    TREE_SET(t, tree->right, depth ? build(t, depth - 1) : NULL);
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

#endif
