/* What the write barrier and concurrent marking cost a program that only allocates and links. */
#include "bench/harness/harness.h"
#include "bench/memory/memory.h"

static const bench_row guarded_trees_rows[] = {
    {"concurrent/trees/concurrent", "binary-trees, depth 18, guarded and marked concurrently",
     "guarded-trees", NULL, "wisp:concurrent wisp:stopped wisp:plain", .size = {18, 16, 8},
     .slow = true, .targets = {{"time", "wisp:plain", 1.5}}},
    {"concurrent/trees/stopped", "binary-trees, depth 18, guarded and with the world stopped",
     "guarded-trees", NULL, "wisp:stopped wisp:plain", .size = {18, 16, 8},
     .targets = {{"time", "wisp:plain", 1.05}}},
};
BENCH_ROWS(guarded_trees_rows);

typedef struct Tree {
    WISP_GUARDED(struct Tree *) left;
    WISP_GUARDED(struct Tree *) right;
} Tree;
WISP_STATIC_TYPE(Tree, WISP_FIELDS(WISP_REF(Tree, left, Tree), WISP_REF(Tree, right, Tree)),
                 .guarded = true);

#define TREE_SET WISP_STORE
#include "bench/work/trees_loops.h"

static void run_guarded_trees(const bench_job *job)
{
    if (bench_has_option(job, "plain"))
        bench_find_work("trees", "wisp")(job);
    else
        run_trees(job);
}
BENCH_WORK("guarded-trees", "wisp", run_guarded_trees);
