// Making 32-byte objects with std::make_shared and dropping them: "make" without a destructor, and
// "finalize" with one. bench/work/finalize.c has wisp's side of the second.
#include "bench/bench.h"

#include <memory>
#include <thread>

namespace
{

// The most that glibc's per-thread cache holds of one size, which is its best case.
constexpr uint64_t BATCH = 7;

thread_local uint64_t finalized_sum;

struct Plain {
    uint64_t values[4];
};

struct Finalized {
    uint64_t values[4];
    ~Finalized()
    {
        finalized_sum += values[0];
    }
};

// Each batch is made, read back and dropped.
template <typename T> BENCH_LOOP uint64_t make(const bench_job *job, unsigned, void *)
{
    uint64_t sum = 0;
    for (uint64_t batches = job->size / BATCH; batches > 0; batches--) {
        std::shared_ptr<T> objects[BATCH];
        for (uint64_t i = 0; i < BATCH; i++) {
            objects[i] = std::make_shared<T>();
            objects[i]->values[0] = batches + i;
        }
        __asm__ volatile("" : : "r"(objects) : "memory");
        for (const auto &object : objects)
            sum += object->values[0];
    }
    return sum + finalized_sum;
}

template <typename T> void run(const bench_job *job)
{
#ifdef _GLIBCXX_RELEASE
    bench_version("libstdc++ %d", _GLIBCXX_RELEASE);
#endif
    // libstdc++ and glibc skip their atomics until a process has had a second thread.
    std::thread([] {}).join();
    bench_timing timing = bench_parallel(job, make<T>, nullptr);
    bench_metric("time", "ns", timing.ns / static_cast<double>(job->size));
    bench_peak_memory();
    bench_checksum(timing.sum);
}

constexpr bench_work_fn *run_make = run<Plain>;
constexpr bench_work_fn *run_finalize = run<Finalized>;

} // namespace

BENCH_WORK("make", "weak_ptr", run_make);
BENCH_WORK("finalize", "weak_ptr", run_finalize);
