/* A heap for the rows that compare the two ways to mark, and a watch on its pauses. The option
 * concurrent marks beside the program, no-collection never collects unasked, and any other marks
 * with the world stopped. */
#ifndef WISP_BENCH_WORK_MARKING_H
#define WISP_BENCH_WORK_MARKING_H

#include <stdatomic.h>

#include "bench/memory/memory.h"

#define BOTH_MODES "wisp:concurrent wisp:stopped"

/* The heap's own figures cover its whole life. These start again at each watch_from_now. */
static struct {
    _Atomic uint64_t first_collection; /* zero until the watch starts */
    _Atomic uint64_t longest_pause_ns;
    _Atomic uint64_t collections; /* that began and ended under the watch */
} watch;

static inline void watch_phase(const wisp_phase_event *event, void *arg)
{
    (void)arg;
    uint64_t first = watch.first_collection;
    bool is_released = event->phase == WISP_PHASE_RESUME || event->phase == WISP_PHASE_DONE;
    if (first == 0 || event->collection < first || !is_released)
        return;
    uint64_t pause_ns = mm_stats().last_pause_ns;
    if (pause_ns > watch.longest_pause_ns)
        watch.longest_pause_ns = pause_ns;
    watch.collections += event->phase == WISP_PHASE_DONE;
}

/* Call it after a collection, with no allocation in between, so that none is under way. */
static inline void watch_from_now(void)
{
    watch.first_collection = mm_stats().collections + 1;
    watch.longest_pause_ns = 0;
    watch.collections = 0;
}

static inline void report_longest_pause(const char *metric)
{
    /* Another thread may not yet have announced the end of the last collection. */
    uint64_t last_ns = mm_stats().last_pause_ns, seen_ns = watch.longest_pause_ns;
    bench_metric(metric, "ms", (double)(last_ns > seen_ns ? last_ns : seen_ns) / NS_PER_MS);
}

static inline void start_watched_heap(const bench_job *job)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.on_phase = watch_phase;
    if (bench_has_option(job, "no-collection")) {
        config.min_growth_bytes = (size_t)32 * 1024 * MIB;
        config.soft_limit_bytes = WISP_OFF;
        config.idle_collect_ms = WISP_OFF;
    }
    mm_start_with(job, config);
}

#endif
