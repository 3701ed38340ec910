/* Dereferencing a raw pointer: no check at all, on densely packed objects in huge pages. */
#include "bench/bench.h"

typedef struct Object *Ref;
typedef struct Reader Reader;
typedef struct Object {
    uint64_t value;
    Ref next;
    uint64_t padding[2];
} Object;

#define reader_begin() NULL
#define reader_end(reader) ((void)(reader))

static void make_objects(const bench_job *job, Object **objects)
{
    Object *storage = bench_table(job->size, sizeof *storage);
    for (size_t i = 0; i < job->size; i++)
        objects[i] = &storage[i];
}

static void point(Reader *reader, Ref *ref, Object **objects, size_t i)
{
    (void)reader;
    *ref = objects[i];
}

static inline const Ref *follow(Reader *reader, const Ref *ref, uint64_t *sum)
{
    (void)reader;
    *sum += (*ref)->value;
    return &(*ref)->next;
}

#include "bench/work/get_loops.h"
BENCH_WORK("get", "raw", run_get);
