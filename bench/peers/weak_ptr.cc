// Dereferencing a std::weak_ptr, to objects made by std::make_shared.
#include "bench/bench.h"

#include <memory>
#include <new>

namespace
{

struct Object;
struct Reader;
using Ref = std::weak_ptr<Object>;

struct Object {
    uint64_t value;
    Ref next;
    uint64_t padding;
};

std::shared_ptr<Object> *owners;

Reader *reader_begin()
{
    return nullptr;
}

void reader_end(Reader *)
{
}

void make_objects(const bench_job *job, Object **objects)
{
#ifdef _GLIBCXX_RELEASE
    bench_version("libstdc++ %d", _GLIBCXX_RELEASE);
#endif
    owners = new std::shared_ptr<Object>[job->size];
    for (size_t i = 0; i < job->size; i++) {
        owners[i] = std::make_shared<Object>();
        objects[i] = owners[i].get();
    }
}

void point(Reader *, Ref *ref, Object **, size_t i)
{
    new (ref) Ref(owners[i]);
}

inline const Ref *follow(Reader *, const Ref *ref, uint64_t *sum)
{
    std::shared_ptr<Object> object = ref->lock();
    if (!object)
        bench_fail("a live object is missing");
    *sum += object->value;
    return &object->next;
}

} // namespace

#include "bench/work/get_loops.h"
BENCH_WORK("get", "weak_ptr", run_get);
