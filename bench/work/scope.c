/* Entering and leaving a scope. peers/urcu.c has the same loop. */
#include "bench/memory/memory.h"

static const bench_row scope_rows[] = {
    {"scope", "Enter and leave", "scope", NULL, "wisp urcu", .size = {250000, 250000, 1000},
     .targets = {{"time", "urcu", 1}}},
};
BENCH_ROWS(scope_rows);

BENCH_LOOP static uint64_t enter_and_leave(const bench_job *job, unsigned index, void *arg)
{
    (void)index;
    wisp_thread *t = arg;
    uint64_t sum = 0;
    for (uint64_t left = job->size; left > 0; left--) {
        wisp_enter(t);
        sum += left;
        BENCH_BARRIER();
        wisp_leave(t);
    }
    return sum;
}

static void run_scope(const bench_job *job)
{
    mm_start(job);
    wisp_thread *t = mm_attach();
    bench_metric("time", "ns", bench_repeat(job, enter_and_leave, t) / (double)job->size);
    wisp_detach(t);
}
BENCH_WORK("scope", "wisp", run_scope);
