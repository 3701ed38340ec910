/* memory.h on wisp, with its default settings. The option small-pages turns huge pages off, and
 * concurrent marks beside the program. */
#ifndef WISP_BENCH_MEMORY_WISP_H
#define WISP_BENCH_MEMORY_WISP_H

#include <wisp.h>

#define MM_PEER "wisp"
#define MM_FREES false
#define MM_TYPE WISP_STATIC_TYPE
#define MM_NEW(t, T) ((T *)bench_need(WISP_NEW(t, T)))
#define MM_NEW_REFS(t, T, f, count) ((T *)bench_need(WISP_NEW_FLEX(t, T, count)))
#define MM_NEW_VALUES MM_NEW_REFS
#define MM_NEW_BYTES(t, T, f, count) ((T *)bench_need(wisp_new_bytes(t, MM_FLEX_SIZE(T, f, count))))
#define mm_detach wisp_detach
#define mm_enter wisp_enter
#define mm_leave wisp_leave
#define mm_free(obj) ((void)(obj))
#define mm_expect_garbage(expected) ((void)0)

typedef wisp_thread mm_thread;

static wisp_heap *mm_heap;
static wisp_root *mm_root;

static inline void mm_start_with(const bench_job *job, wisp_config config)
{
    config.concurrent = bench_has_option(job, "concurrent");
    config.markers = mm_markers(job);
    if (bench_has_option(job, "small-pages"))
        config.huge_pages_after_bytes = WISP_OFF;
    mm_heap = wisp_heap_create(&config);
    if (!mm_heap)
        bench_fail("%s", wisp_last_error());
    int version = wisp_version();
    bench_version("%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
}

static inline void mm_start(const bench_job *job)
{
    mm_start_with(job, (wisp_config)WISP_CONFIG_INIT);
}

static inline mm_thread *mm_attach(void)
{
    return bench_need(wisp_attach(mm_heap, "bench"));
}

static inline void mm_keep(mm_thread *t, void *obj)
{
    if (!mm_root)
        mm_root = bench_need(wisp_root_new(t, NULL));
    wisp_root_set(t, mm_root, obj);
}

static inline wisp_stats mm_stats(void)
{
    wisp_stats stats = WISP_STATS_INIT;
    wisp_heap_stats(mm_heap, &stats);
    return stats;
}

static inline uint64_t mm_collect(mm_thread *t)
{
    if (wisp_collect(t) != 0)
        bench_fail("%s", wisp_last_error());
    return mm_stats().last_pause_ns;
}

static inline uint64_t mm_live_bytes(void)
{
    return mm_stats().live_bytes;
}

#endif
