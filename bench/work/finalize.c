/* Making 32-byte objects with a finalize hook and dropping them, until the last has been finalized.
 * peers/make_shared.cc has the same loop with a destructor. */
#include "bench/memory/memory.h"

static const bench_row finalize_rows[] = {
    {"finalize/1", "Making and finalizing 32 bytes, 1 thread", "finalize", NULL, "wisp weak_ptr",
     .size = {8 * MIB, 4 * MIB, 16384}, .targets = {{"time", "weak_ptr", 2}}},
    {"finalize/2", "Making and finalizing 32 bytes, 2 threads", "finalize", NULL, "wisp weak_ptr",
     .size = {4 * MIB, 2 * MIB, 16384}, .threads = 2},
};
BENCH_ROWS(finalize_rows);

enum {
    BATCH = 7
};

typedef struct Finalized {
    uint64_t values[4];
} Finalized;

/* A cache line of its own, as the peer's thread-local has. */
static struct {
    _Alignas(64) uint64_t sum;
} finalized;

static void add_to_sum(wisp_thread *t, void *self)
{
    (void)t;
    finalized.sum += ((Finalized *)self)->values[0];
}
WISP_STATIC_TYPE(Finalized, .finalize = add_to_sum);

BENCH_LOOP static uint64_t make(const bench_job *job, unsigned index, void *arg)
{
    (void)index, (void)arg;
    uint64_t sum = 0;
    wisp_thread *t = mm_attach();
    for (uint64_t batches = job->size / BATCH; batches > 0; batches--) {
        Finalized *objects[BATCH];
        wisp_enter(t);
        for (uint64_t i = 0; i < BATCH; i++) {
            objects[i] = MM_NEW(t, Finalized);
            objects[i]->values[0] = batches + i;
        }
        __asm__ volatile("" : : "r"(objects) : "memory");
        for (uint64_t i = 0; i < BATCH; i++)
            sum += objects[i]->values[0];
        wisp_leave(t);
    }
    wisp_detach(t);
    return sum;
}

static void run_finalize(const bench_job *job)
{
    mm_start(job);
    bench_timing timing = bench_parallel(job, make, NULL);
    uint64_t start = now_ns();
    wisp_thread *t = mm_attach();
    mm_collect(t);
    if (wisp_await_finalizers(t) != 0)
        bench_fail("%s", wisp_last_error());
    wisp_detach(t);
    bench_metric("time", "ns", (timing.ns + (double)(now_ns() - start)) / (double)job->size);
    bench_peak_memory();
    bench_checksum(timing.sum + finalized.sum);
}
BENCH_WORK("finalize", "wisp", run_finalize);
