/* memory.h on malloc and free, for jemalloc.h and mimalloc.h. */
#ifndef WISP_BENCH_MEMORY_MALLOC_H
#define WISP_BENCH_MEMORY_MALLOC_H

#define MM_FREES true
#define MM_TYPE(...) struct bench_job
#define MM_NEW(t, T) ((void)(t), (T *)bench_need(mm_malloc(sizeof(T))))
#define MM_NEW_REFS(t, T, f, count)                                                                \
    ((void)(t), (T *)bench_need(mm_malloc(MM_FLEX_SIZE(T, f, count))))
#define MM_NEW_VALUES MM_NEW_REFS
#define MM_NEW_BYTES MM_NEW_REFS
#define mm_attach() NULL
#define mm_detach(t) ((void)(t))
#define mm_enter(t) ((void)(t))
#define mm_leave(t) ((void)(t))
#define mm_keep(t, obj) ((void)(t), (void)(obj))

typedef struct mm_thread mm_thread;

#endif
