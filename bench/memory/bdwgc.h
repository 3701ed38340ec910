/* memory.h on the Boehm collector: interior pointers off, parallel marking on, and thread-local
 * free lists. */
#ifndef WISP_BENCH_MEMORY_BDWGC_H
#define WISP_BENCH_MEMORY_BDWGC_H

#define GC_THREADS
#define GC_NO_THREAD_REDIRECTS
#include <gc/gc.h>

#define MM_PEER "bdwgc"
#define MM_FREES false
#define MM_TYPE(...) struct bench_job
#define MM_NEW(t, T) ((void)(t), (T *)bench_need(GC_MALLOC(sizeof(T))))
#define MM_NEW_REFS(t, T, f, count)                                                                \
    ((void)(t), (T *)bench_need(GC_MALLOC(MM_FLEX_SIZE(T, f, count))))
#define MM_NEW_VALUES(t, T, f, count)                                                              \
    ((void)(t), (T *)bench_need(GC_MALLOC_ATOMIC(MM_FLEX_SIZE(T, f, count))))
#define MM_NEW_BYTES MM_NEW_VALUES
#define mm_enter(t) ((void)(t))
#define mm_leave(t) ((void)(t))
#define mm_free(obj) ((void)(obj))
#define mm_keep(t, obj) ((void)(t), (void)(mm_root = (obj)))
#define mm_expect_garbage(expected) ((expected) ? GC_enable() : GC_disable())
#define mm_live_bytes() GC_get_memory_use()

typedef struct mm_thread mm_thread;

__attribute__((unused)) static void *volatile mm_root;
static uint64_t mm_stopped_at, mm_last_pause;
static _Thread_local bool mm_is_main;

/* Runs with the collector's lock held. */
static inline void mm_time_pause(GC_EventType event)
{
    if (event == GC_EVENT_PRE_STOP_WORLD)
        mm_stopped_at = now_ns();
    else if (event == GC_EVENT_PRE_START_WORLD)
        mm_last_pause = now_ns() - mm_stopped_at;
}

static inline void mm_start(const bench_job *job)
{
    unsigned markers = mm_markers(job);
    GC_set_all_interior_pointers(0);
    GC_set_markers_count(markers);
    GC_INIT();
    /* The same floor as wisp's: by default it collects a small heap far more often. */
    GC_set_min_bytes_allocd(4 * MIB);
    GC_start_mark_threads();
    /* This turns on its locks, which one thread can do without. */
    if (job->threads > 1)
        GC_allow_register_threads();
    if (markers && GC_get_parallel() != (int)markers - 1)
        bench_fail("bdwgc did not start %u markers", markers);
    GC_set_on_collection_event(mm_time_pause);
    GC_set_warn_proc(GC_ignore_warn_proc);
    mm_is_main = true;
    unsigned version = GC_get_version();
    bench_version("%u.%u.%u", version >> 16, version >> 8 & 255, version & 255);
}

static inline mm_thread *mm_attach(void)
{
    struct GC_stack_base stack;
    if (!mm_is_main &&
        (GC_get_stack_base(&stack) != GC_SUCCESS || GC_register_my_thread(&stack) != GC_SUCCESS))
        bench_fail("bdwgc cannot register a thread");
    return NULL;
}

static inline void mm_detach(mm_thread *t)
{
    (void)t;
    if (!mm_is_main)
        GC_unregister_my_thread();
}

static inline uint64_t mm_collect(mm_thread *t)
{
    (void)t;
    GC_gcollect();
    return mm_last_pause;
}

#endif
