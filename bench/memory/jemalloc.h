/* memory.h on jemalloc, as the process's malloc. */
#ifndef WISP_BENCH_MEMORY_JEMALLOC_H
#define WISP_BENCH_MEMORY_JEMALLOC_H

#include "bench/memory/malloc.h"

#include <jemalloc/jemalloc.h>

#define MM_PEER "jemalloc"
#define mm_malloc malloc
#define mm_free free

static inline void mm_start(const bench_job *job)
{
    (void)job;
    const char *version = "";
    size_t size = sizeof version;
    mallctl("version", (void *)&version, &size, NULL, 0);
    bench_version("%.*s", (int)strcspn(version, "-"), version);
}

#endif
