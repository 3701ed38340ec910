/* Dereferencing an index and a serial through a table of pointers: the usual handle table. */
#include "bench/bench.h"

#include <stdatomic.h>

typedef struct Ref {
    uint32_t index, serial;
} Ref;

typedef struct Object {
    uint64_t value;
    Ref next;
    uint64_t padding[2];
} Object;

typedef struct Entry {
    Object *object;
    _Atomic uint32_t serial;
} Entry;

typedef struct Reader {
    Entry *entries;
    size_t count;
} Reader;

static Reader table;

#define reader_begin() (&table)
#define reader_end(reader) ((void)(reader))

static void make_objects(const bench_job *job, Object **objects)
{
    Object *storage = bench_table(job->size, sizeof *storage);
    table = (Reader){bench_table(job->size, sizeof(Entry)), job->size};
    for (size_t i = 0; i < job->size; i++) {
        objects[i] = table.entries[i].object = &storage[i];
        atomic_init(&table.entries[i].serial, (uint32_t)i + 1);
    }
}

static void point(Reader *reader, Ref *ref, Object **objects, size_t i)
{
    (void)objects;
    *ref = (Ref){(uint32_t)i, atomic_load(&reader->entries[i].serial)};
}

static inline const Ref *follow(Reader *reader, const Ref *ref, uint64_t *sum)
{
    Ref handle = *ref;
    Entry *entries = reader->entries;
    if (handle.index >= reader->count ||
        atomic_load_explicit(&entries[handle.index].serial, memory_order_acquire) != handle.serial)
        bench_fail("a live object is missing");
    const Object *object = entries[handle.index].object;
    *sum += object->value;
    return &object->next;
}

#include "bench/work/get_loops.h"
BENCH_WORK("get", "table", run_get);
