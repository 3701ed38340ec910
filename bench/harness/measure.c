/* Timing work on several threads, and the tables that work is driven from. */
#include "bench/harness/harness.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum {
    MAX_PASSES = 1000
};
#define HUGE_PAGE (2 * MIB)

typedef struct Runner {
    const bench_job *job;
    bench_thread_fn *body;
    void *arg;
    atomic_uint *arrived;
    pthread_t thread;
    unsigned index;
    uint64_t start_ns, end_ns, sum;
} Runner;

static void *run_thread(void *arg)
{
    Runner *runner = arg;
    /* Threads spin: waking from a barrier would stagger the start of a short pass. */
    atomic_fetch_add(runner->arrived, 1);
    while (atomic_load(runner->arrived) < runner->job->threads)
        sched_yield();
    runner->start_ns = now_ns();
    runner->sum = runner->body(runner->job, runner->index, runner->arg);
    runner->end_ns = now_ns();
    return NULL;
}

bench_timing bench_parallel(const bench_job *job, bench_thread_fn *body, void *arg)
{
    Runner *runners = bench_need(calloc(job->threads, sizeof *runners));
    atomic_uint arrived = 0;
    for (unsigned i = 0; i < job->threads; i++) {
        runners[i] =
            (Runner){.job = job, .body = body, .arg = arg, .arrived = &arrived, .index = i};
        if (i > 0 && pthread_create(&runners[i].thread, NULL, run_thread, &runners[i]) != 0)
            bench_fail("cannot start thread %u", i);
    }
    run_thread(&runners[0]);

    uint64_t start = UINT64_MAX, end = 0, sum = 0;
    for (unsigned i = 0; i < job->threads; i++) {
        if (i > 0)
            pthread_join(runners[i].thread, NULL);
        start = runners[i].start_ns < start ? runners[i].start_ns : start;
        end = runners[i].end_ns > end ? runners[i].end_ns : end;
        sum += runners[i].sum;
    }
    free(runners);
    return (bench_timing){.ns = (double)(end - start), .sum = sum};
}

double bench_repeat(const bench_job *job, bench_thread_fn *body, void *arg)
{
    double passes[MAX_PASSES];
    size_t count = 0;
    uint64_t deadline = now_ns() + job->budget_ns;
    bench_timing first = bench_parallel(job, body, arg);
    while (count < MAX_PASSES && now_ns() < deadline) {
        bench_timing pass = bench_parallel(job, body, arg);
        if (pass.sum != first.sum)
            bench_fail("two passes of the same work gave different checksums");
        passes[count++] = pass.ns;
    }
    bench_checksum(first.sum);
    if (count == 0)
        return first.ns;
    double median = sort_for_median(passes, count);
    return job->threads == 1 ? passes[0] : median;
}

void *bench_table(size_t count, size_t size)
{
    size_t bytes = count * size;
    char *table =
        mmap(NULL, bytes + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED)
        bench_fail("out of memory");
    table += -(uintptr_t)table % HUGE_PAGE;
    (void)madvise(table, bytes, MADV_HUGEPAGE);
    return table;
}

uint32_t *bench_shuffled(size_t count)
{
    uint32_t *order = bench_table(count, sizeof *order);
    uint64_t random = 1;
    for (size_t i = 0; i < count; i++) {
        uint32_t other = random_below(&random, i + 1);
        order[i] = order[other];
        order[other] = (uint32_t)i;
    }
    return order;
}
