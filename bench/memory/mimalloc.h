/* memory.h on mimalloc, called by its own names. */
#ifndef WISP_BENCH_MEMORY_MIMALLOC_H
#define WISP_BENCH_MEMORY_MIMALLOC_H

#include "bench/memory/malloc.h"

#include <mimalloc.h>

#define MM_PEER "mimalloc"
#define mm_malloc mi_malloc
#define mm_free mi_free

static inline void mm_start(const bench_job *job)
{
    (void)job;
    bench_version("%d.%d.%d", mi_version() / 100, mi_version() / 10 % 10, mi_version() % 10);
}

#endif
