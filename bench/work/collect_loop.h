/* What the rows that time a full collection share. "time" is the whole call, which for wisp
 * includes the sweep; "pause" is the part for which the world is stopped. */
#ifndef WISP_BENCH_COLLECT_LOOP_H
#define WISP_BENCH_COLLECT_LOOP_H

#include "bench/memory/memory.h"

#define PEERS "wisp:2-markers bdwgc:2-markers wisp:1-marker bdwgc:1-marker"

/* clang-format off */
#define AGAINST_BDWGC(limit) {"time", "bdwgc:2-markers", limit}, {"time", "bdwgc:1-marker", limit}
/* clang-format on */

enum {
    MAX_COLLECTIONS = 99
};

static inline void time_collections(mm_thread *t, const bench_job *job, size_t live_bytes)
{
    mm_collect(t); /* a warm-up, in which mark stacks grow */

    double times[MAX_COLLECTIONS], pauses[MAX_COLLECTIONS];
    size_t count = 0;
    uint64_t deadline = now_ns() + job->budget_ns;
    do {
        uint64_t start = now_ns();
        pauses[count] = (double)mm_collect(t) / NS_PER_MS;
        times[count++] = (double)(now_ns() - start) / NS_PER_MS;
    } while (count < MAX_COLLECTIONS && now_ns() < deadline);
    bench_metric("time", "ms", sort_for_median(times, count));
    bench_metric("pause", "ms", sort_for_median(pauses, count));

    if (mm_live_bytes() < live_bytes)
        bench_fail("%s did not keep every object", MM_PEER);
}

#endif
