/* One interface to each memory manager, so that all run the same source. A file that includes this
 * is compiled once for each, with BENCH_MEMORY naming the header that implements it:
 *
 *   MM_PEER, MM_FREES          the peer's name; whether the program must free what it drops
 *   MM_TYPE(T, fields)         describes T, as WISP_STATIC_TYPE
 *   mm_start(job)              sets up; the options 1-marker and 2-markers are honoured
 *   mm_attach, mm_detach       around each thread's work
 *   mm_enter, mm_leave         around each use of objects
 *   MM_NEW(t, T)               an object whose fields the caller must all set
 *   MM_NEW_REFS(t, T, f, n)    one whose flexible member `f` holds n pointers
 *   MM_NEW_VALUES(t, T, f, n)  one with no pointers at all
 *   MM_NEW_BYTES(t, T, f, n)   the same, but untyped, and by no peer zeroed
 *   mm_free(obj)
 *   mm_keep(t, obj)            makes `obj` the one root
 *
 * Collectors also have mm_collect(t), which gives the pause in nanoseconds, mm_live_bytes() and
 * mm_expect_garbage(bool), a hint for untimed set-up. */
#ifndef WISP_BENCH_MEMORY_H
#define WISP_BENCH_MEMORY_H

#include "bench/bench.h"

/* Zero for the collector's default. */
static inline unsigned mm_markers(const bench_job *job)
{
    if (bench_has_option(job, "1-marker"))
        return 1;
    return bench_has_option(job, "2-markers") ? 2 : 0;
}

#define MM_FLEX_SIZE(T, f, count) (sizeof(T) + (count) * sizeof(((T *)0)->f[0]))

#ifdef BENCH_MEMORY
#include BENCH_MEMORY
#else
#include "bench/memory/wisp.h"
#endif

#endif
