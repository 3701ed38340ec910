// wisp.hpp doing the work of peers/make_shared.cc, and of work/get.c.
#include "bench/bench.h"

#include <wisp.hpp>

namespace
{

wisp_heap *heap;

void start()
{
    heap = static_cast<wisp_heap *>(bench_need(wisp_heap_create(nullptr)));
    int version = wisp_version();
    bench_version("%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
}

constexpr uint64_t BATCH = 7;

struct Plain {
    uint64_t values[4];
};

BENCH_LOOP uint64_t make(const bench_job *job, unsigned, void *)
{
    uint64_t sum = 0;
    wisp::attachment t(heap);
    for (uint64_t batches = job->size / BATCH; batches > 0; batches--) {
        wisp::scope in_scope(t);
        wisp::local<Plain> objects[BATCH];
        for (uint64_t i = 0; i < BATCH; i++) {
            objects[i] = wisp::make<Plain>();
            objects[i]->values[0] = batches + i;
        }
        __asm__ volatile("" : : "r"(objects) : "memory");
        for (const auto &object : objects)
            sum += object->values[0];
    }
    return sum;
}

void run_make(const bench_job *job)
{
    start();
    bench_timing timing = bench_parallel(job, make, nullptr);
    bench_metric("time", "ns", timing.ns / static_cast<double>(job->size));
    bench_peak_memory();
    bench_checksum(timing.sum);
}

struct Object {
    using wisp_guarded = Object;
    uint64_t value;
    wisp::weak<Object> next;
    uint64_t padding;
};
using Ref = wisp::weak<Object>;

// get_loops.h opens and closes scopes with calls, so this does what a local guard would.
struct Reader {
    Reader()
    {
        wisp_enter(t);
    }
    ~Reader()
    {
        wisp_leave(t);
    }
    wisp_thread *t = wisp_current(heap);
    wisp::detail::current_thread current{t};
};

Reader *reader_begin()
{
    return new Reader;
}

void reader_end(Reader *reader)
{
    delete reader;
}

void make_objects(const bench_job *job, Object **objects)
{
    start();
    bench_need(wisp_root_source_range(heap, "objects", objects, job->size));
    wisp::scope in_scope(heap);
    for (size_t i = 0; i < job->size; i++)
        objects[i] = wisp::make<Object>();
    // No collection that the set-up has earned should fall into the timed loops.
    if (wisp_collect(in_scope) != 0)
        bench_fail("%s", wisp_last_error());
}

void point(Reader *, Ref *ref, Object **objects, size_t i)
{
    *ref = objects[i];
}

inline const Ref *follow(Reader *, const Ref *ref, uint64_t *sum)
{
    const Object *object = ref->get();
    if (!object)
        bench_fail("a live object is missing");
    *sum += object->value;
    return &object->next;
}

} // namespace

#include "bench/work/get_loops.h"
BENCH_WORK("make", "wisp", run_make);
BENCH_WORK("get-cxx", "wisp", run_get);
