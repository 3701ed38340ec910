/* How long other threads are held up while one sleeps in a scope and collections are wanted. */
#include "bench/memory/memory.h"

#include <stdatomic.h>

enum {
    OTHERS = 2,
    OBJECTS_PER_REQUEST = 64,
    REQUEST_GAP_US = 20
};

static const bench_row stall_rows[] = {
    {"stall", "Longest stall of others while one thread sleeps 2 s in a scope", "stall", NULL,
     "wisp", .size = {2000, 500, 10}, .threads = 1 + OTHERS, .slow = true,
     .targets = {{"longest", "wisp", 50}}},
};
BENCH_ROWS(stall_rows);

typedef struct Scrap {
    uint64_t values[4];
} Scrap;
WISP_STATIC_TYPE(Scrap);

static atomic_bool awake;

static void sleep_in_scope(wisp_thread *t, uint64_t ms)
{
    wisp_enter(t);
    wisp_request_collect(mm_heap);
    sleep_ns(ms * NS_PER_MS);
    wisp_leave(t);
    /* The others go on through the collection that was put off. */
    mm_collect(t);
    atomic_store(&awake, true);
}

/* Gives the longest time that one request took. */
static uint64_t serve_until_awake(wisp_thread *t)
{
    uint64_t longest = 0;
    while (!atomic_load(&awake)) {
        uint64_t start = now_ns();
        wisp_enter(t);
        for (int i = 0; i < OBJECTS_PER_REQUEST; i++)
            MM_NEW(t, Scrap)->values[0] = start;
        wisp_leave(t);
        uint64_t took = now_ns() - start;
        longest = took > longest ? took : longest;
        sleep_ns(REQUEST_GAP_US * NS_PER_US);
    }
    return longest;
}

static uint64_t play_part(const bench_job *job, unsigned index, void *arg)
{
    double *longest = arg;
    wisp_thread *t = mm_attach();
    if (index == 0)
        sleep_in_scope(t, job->size);
    else
        longest[index] = (double)serve_until_awake(t) / NS_PER_MS;
    wisp_detach(t);
    return 1;
}

static void ignore_line(const char *line, void *arg)
{
    (void)line, (void)arg;
}

static void run_stall(const bench_job *job)
{
    /* The log would name the sleeper, in the middle of the table. */
    wisp_config config = WISP_CONFIG_INIT;
    config.on_log = ignore_line;
    mm_heap = bench_need(wisp_heap_create(&config));
    double *longest = bench_table(job->threads, sizeof *longest);
    bench_checksum(bench_parallel(job, play_part, longest).sum);
    sort_for_median(longest, job->threads);
    bench_metric("longest", "ms", longest[job->threads - 1]);
    bench_metric("postponed", "times", (double)mm_stats().postponed);
}
BENCH_WORK("stall", "wisp", run_stall);
