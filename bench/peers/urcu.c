/* A read section of liburcu's memb flavour, inlined. work/scope.c has the same loop. */
#define _LGPL_SOURCE
#include "bench/bench.h"

#include <urcu/urcu-memb.h>

#ifndef BENCH_URCU_VERSION
#define BENCH_URCU_VERSION ""
#endif

BENCH_LOOP static uint64_t lock_and_unlock(const bench_job *job, unsigned index, void *arg)
{
    (void)index, (void)arg;
    uint64_t sum = 0;
    for (uint64_t left = job->size; left > 0; left--) {
        urcu_memb_read_lock();
        sum += left;
        BENCH_BARRIER();
        urcu_memb_read_unlock();
    }
    return sum;
}

static void run_scope(const bench_job *job)
{
    urcu_memb_register_thread();
    bench_version("liburcu %s", BENCH_URCU_VERSION);
    bench_metric("time", "ns", bench_repeat(job, lock_and_unlock, NULL) / (double)job->size);
    urcu_memb_unregister_thread();
}
BENCH_WORK("scope", "urcu", run_scope);
