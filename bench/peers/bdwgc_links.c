/* Dereferencing one of bdwgc's disappearing links. As gc.h says, a link must be revealed under the
 * allocation lock: the collector clears links after it has restarted the world. */
#ifndef BENCH_MEMORY
#define BENCH_MEMORY "bench/memory/bdwgc.h"
#endif
#include "bench/memory/memory.h"

typedef GC_hidden_pointer Ref;
typedef mm_thread Reader;
typedef struct Object {
    uint64_t value;
    Ref next;
    uint64_t padding[2];
} Object;

#define reader_begin mm_attach
#define reader_end mm_detach

static void make_objects(const bench_job *job, Object **objects)
{
    mm_start(job);
    GC_allow_register_threads();
    GC_add_roots(objects, objects + job->size);
    mm_expect_garbage(false);
    for (size_t i = 0; i < job->size; i++)
        objects[i] = bench_need(GC_MALLOC_ATOMIC(sizeof(Object)));
}

static void point(Reader *reader, Ref *ref, Object **objects, size_t i)
{
    (void)reader;
    *ref = GC_HIDE_POINTER(objects[i]);
    if (GC_general_register_disappearing_link((void **)ref, objects[i]) != GC_SUCCESS)
        bench_fail("bdwgc cannot register a link");
}

static void *reveal(void *ref)
{
    Ref hidden = *(Ref *)ref;
    return hidden ? GC_REVEAL_POINTER(hidden) : NULL;
}

static inline const Ref *follow(Reader *reader, const Ref *ref, uint64_t *sum)
{
    (void)reader;
    const Object *object = GC_call_with_alloc_lock(reveal, (void *)ref);
    if (!object)
        bench_fail("a live object is missing");
    *sum += object->value;
    return &object->next;
}

#include "bench/work/get_loops.h"
BENCH_WORK("get", "bdwgc", run_get);
