/* Dereferencing a weak pointer. */
#include "bench/memory/memory.h"

#define PEERS "wisp raw table weak_ptr gweakref bdwgc go java"

static const bench_row get_rows[] = {
    {"get/hot", "Weak get, 1,024 hot objects", "get", "hot", PEERS, .size = {1024, 1024, 1024},
     .targets = {{"time", "raw", 2}}},
    {"get/cold", "Weak get, 4M objects in random order", "get", "cold", PEERS,
     .size = {4 * MIB, MIB, 4096}, .slow = true, .targets = {{"chain", "raw", 1.1}}},
    {"get/shared", "Weak get, two threads on one object", "get", "hot", PEERS, .size = {1, 1, 1},
     .threads = 2, .targets = {{"time", "weak_ptr", 0.03}}},
};
BENCH_ROWS(get_rows);

typedef wisp_weak Ref;
typedef wisp_thread Reader;
typedef struct Object {
    uint64_t value;
    Ref next;
    uint64_t padding[2];
} Object;
WISP_STATIC_TYPE(Object, WISP_FIELDS(WISP_WEAK(Object, next)));

static Reader *reader_begin(void)
{
    wisp_thread *t = mm_attach();
    wisp_enter(t);
    return t;
}

static void reader_end(Reader *t)
{
    wisp_leave(t);
    wisp_detach(t);
}

static void make_objects(const bench_job *job, Object **objects)
{
    mm_start(job);
    bench_need(wisp_root_source_range(mm_heap, "objects", objects, job->size));
    wisp_thread *t = reader_begin();
    for (size_t i = 0; i < job->size; i++)
        objects[i] = MM_NEW(t, Object);
    /* No collection that the set-up has earned should fall into the timed loops. */
    mm_collect(t);
    reader_end(t);
}

static void point(Reader *t, Ref *ref, Object **objects, size_t i)
{
    *ref = wisp_weak_of(t, objects[i]);
}

static inline const Ref *follow(Reader *t, const Ref *ref, uint64_t *sum)
{
    const Object *object = wisp_weak_get(t, *ref);
    if (!object)
        bench_fail("a live object is missing");
    *sum += object->value;
    return &object->next;
}

#include "bench/work/get_loops.h"
BENCH_WORK("get", "wisp", run_get);
