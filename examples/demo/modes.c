/* The same trading beside a large heap, marked with the world stopped and then concurrently. */
#include <unistd.h>

#include "demo.h"

/* Guarding is all that a type needs to be marked while the program runs. */
typedef struct Branch {
    WISP_GUARDED(struct Branch *) left;
    WISP_GUARDED(struct Branch *) right;
} Branch;
WISP_STATIC_TYPE(Branch,
                 WISP_FIELDS(WISP_REF(Branch, left, Branch), WISP_REF(Branch, right, Branch)),
                 .guarded = true);

enum {
    TREE_DEPTH = 21
};

typedef struct Outcome {
    Tally tally;
    wisp_stats stats;
    double seconds;
} Outcome;

static Branch *grow(wisp_thread *t, int depth)
{
    Branch *branch = or_exit(WISP_NEW(t, Branch));
    if (depth > 0) {
        WISP_STORE(t, branch->left, grow(t, depth - 1));
        WISP_STORE(t, branch->right, grow(t, depth - 1));
    }
    return branch;
}

static Outcome trade_beside_a_tree(bool concurrent, int workers, int seconds)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.concurrent = concurrent;
    wisp_heap *heap = or_exit(wisp_heap_create(&config));
    wisp_thread *t = or_exit(wisp_attach(heap, "main"));
    wisp_enter(t);
    wisp_root *tree = or_exit(wisp_root_new(t, grow(t, TREE_DEPTH)));
    wisp_leave(t);
    wisp_collect(t);

    double started = seconds_now();
    market_open(heap, workers);
    sleep((unsigned)seconds);
    market_close();
    Outcome outcome = {market_tally(), WISP_STATS_INIT, seconds_now() - started};
    wisp_heap_stats(heap, &outcome.stats);
    wisp_root_free(tree);
    wisp_detach(t);
    wisp_heap_destroy(heap);
    return outcome;
}

static double mean_pause_ms(const wisp_stats *stats)
{
    uint64_t pauses = 0;
    for (int i = 0; i < WISP_PAUSE_BUCKETS; i++)
        pauses += stats->pause_histogram[i];
    return pauses ? millions(stats->total_pause_ns) / (double)pauses : 0;
}

static void print_row(const char *label, int decimals, double stopped, double concurrent)
{
    printf("%-26s%14.*f%14.*f\n", label, decimals, stopped, decimals, concurrent);
}

bool compare_modes(int workers, int seconds)
{
    printf("Trading on %d thread%s beside %.1f M live objects, for %d s in each mode.\n\n", workers,
           workers == 1 ? "" : "s", millions((uint64_t)2 << TREE_DEPTH), seconds);
    fflush(stdout);
    Outcome a = trade_beside_a_tree(false, workers, seconds);
    Outcome b = trade_beside_a_tree(true, workers, seconds);

    printf("%-26s%14s%14s\n", "", "World stopped", "Concurrent");
    print_row("Longest pause, ms", 3, millions(a.stats.max_pause_ns),
              millions(b.stats.max_pause_ns));
    print_row("Mean pause, ms", 3, mean_pause_ms(&a.stats), mean_pause_ms(&b.stats));
    print_row("Collections", 0, (double)a.stats.collections, (double)b.stats.collections);
    print_row("Marked concurrently", 0, (double)a.stats.concurrent_collections,
              (double)b.stats.concurrent_collections);
    print_row("M objects per second", 1, millions(a.tally.made) / a.seconds,
              millions(b.tally.made) / b.seconds);
    print_row("Heap, MiB", 1, (double)a.stats.committed_bytes / (1 << 20),
              (double)b.stats.committed_bytes / (1 << 20));
    print_row("Wrong pointers", 0, (double)a.tally.wrong, (double)b.tally.wrong);
    return a.tally.wrong == 0 && b.tally.wrong == 0;
}
