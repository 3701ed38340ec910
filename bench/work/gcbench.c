/* The workload of Ellis, Kovac and Boehm's GCBench: trees built top-down and bottom-up, beside a
 * long-lived tree and an array of doubles. Unlike the original it reads each tree back. */
#include "bench/memory/memory.h"

static const bench_row gcbench_rows[] = {
    {"gcbench", "GCBench", "gcbench", NULL, "wisp jemalloc mimalloc bdwgc", .size = {16, 16, 6}},
};
BENCH_ROWS(gcbench_rows);

enum {
    MIN_DEPTH = 4,
    ARRAY_LENGTH = 500000
};

typedef struct Branch {
    struct Branch *left, *right;
    int i, j;
} Branch;
MM_TYPE(Branch, WISP_FIELDS(WISP_REF(Branch, left, Branch), WISP_REF(Branch, right, Branch)));

typedef struct Doubles {
    size_t count;
    double values[];
} Doubles;
MM_TYPE(Doubles, WISP_FIELDS(WISP_FLEX_VALUES(Doubles, values)));

static inline Branch *new_branch(mm_thread *t, Branch *left, Branch *right)
{
    Branch *branch = MM_NEW(t, Branch);
    *branch = (Branch){left, right, 0, 0};
    return branch;
}

static Branch *grow_down(mm_thread *t, uint64_t depth, Branch *branch)
{
    if (depth > 0) {
        branch->left = new_branch(t, NULL, NULL);
        branch->right = new_branch(t, NULL, NULL);
        grow_down(t, depth - 1, branch->left);
        grow_down(t, depth - 1, branch->right);
    }
    return branch;
}

static Branch *grow_up(mm_thread *t, uint64_t depth)
{
    Branch *left = depth ? grow_up(t, depth - 1) : NULL;
    Branch *right = depth ? grow_up(t, depth - 1) : NULL;
    return new_branch(t, left, right);
}

static uint64_t count_and_drop(Branch *branch)
{
    uint64_t nodes = 1;
    if (branch->left)
        nodes += count_and_drop(branch->left) + count_and_drop(branch->right);
    mm_free(branch);
    return nodes;
}

static uint64_t tree_size(uint64_t depth)
{
    return ((uint64_t)2 << depth) - 1;
}

static void run_gcbench(const bench_job *job)
{
    uint64_t max_depth = job->size, stretch_depth = max_depth + 2;
    mm_start(job);
    mm_thread *t = mm_attach();
    uint64_t start = now_ns();
    mm_enter(t);
    uint64_t sum = count_and_drop(grow_up(t, stretch_depth));

    Branch *long_lived = grow_down(t, max_depth, new_branch(t, NULL, NULL));
    Doubles *array = MM_NEW_VALUES(t, Doubles, values, ARRAY_LENGTH);
    array->count = ARRAY_LENGTH / 2;
    for (size_t i = 0; i < array->count; i++)
        array->values[i] = 1 / (double)(i + 1);

    for (uint64_t depth = MIN_DEPTH; depth <= max_depth; depth += 2) {
        uint64_t trees = 2 * tree_size(stretch_depth) / tree_size(depth);
        for (uint64_t i = 0; i < trees; i++)
            sum += count_and_drop(grow_down(t, depth, new_branch(t, NULL, NULL)));
        for (uint64_t i = 0; i < trees; i++)
            sum += count_and_drop(grow_up(t, depth));
    }
    sum += count_and_drop(long_lived) + (uint64_t)(1 / array->values[1023]);
    mm_free(array);
    mm_leave(t);
    bench_metric("time", "ms", (double)(now_ns() - start) / NS_PER_MS);
    bench_peak_memory();
    bench_checksum(sum);
    mm_detach(t);
}
BENCH_WORK("gcbench", MM_PEER, run_gcbench);
