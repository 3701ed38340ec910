/* A resolved soft get, beside a weak get and a lookup by path. All are typed, and read the same
 * objects in the same random order. */
#include "bench/memory/memory.h"

enum {
    LEAST_GETS = 1 << 18
};

static const bench_row soft_rows[] = {
    {"soft/hot", "Soft get, 1,024 hot objects", "soft", NULL, "wisp weak path",
     .size = {1024, 1024, 1024}, .targets = {{"time", "weak", 2}}},
    {"soft/cold", "Soft get, 1M objects in random order", "soft", NULL, "wisp weak path",
     .size = {MIB, MIB / 4, 1024}, .slow = true, .targets = {{"time", "weak", 2}}},
};
BENCH_ROWS(soft_rows);

typedef struct {
    uint64_t value;
    uint64_t padding[3];
} Named;
WISP_STATIC_TYPE(Named);

struct references {
    wisp_thread *t;
    uint64_t laps;
    wisp_soft *softs;
    wisp_weak *weaks;
    char (*paths)[32];
};

#define GET_LOOP(name, element, get)                                                               \
    BENCH_LOOP static uint64_t name(const bench_job *job, unsigned index, void *arg)               \
    {                                                                                              \
        (void)index;                                                                               \
        const struct references all = *(const struct references *)arg;                             \
        uint64_t sum = 0, count = job->size;                                                       \
        for (uint64_t lap = 0; lap < all.laps; lap++) {                                            \
            for (uint64_t i = 0; i < count; i++)                                                   \
                sum += ((const Named *)bench_need(get(all.t, Named, all.element)))->value;         \
            BENCH_BARRIER();                                                                       \
        }                                                                                          \
        return sum;                                                                                \
    }

GET_LOOP(get_softs, softs[i], WISP_SOFT_GET)
GET_LOOP(get_weaks, weaks[i], WISP_WEAK_GET)
GET_LOOP(find_paths, paths[i], WISP_PATH_FIND)

static void run(const bench_job *job, bench_thread_fn *body)
{
    size_t count = job->size;
    mm_start(job);
    wisp_thread *t = mm_attach();
    struct references all = {
        t, count < LEAST_GETS ? LEAST_GETS / count : 1, bench_table(count, sizeof *all.softs),
        bench_table(count, sizeof *all.weaks), bench_table(count, sizeof *all.paths)};
    Named **objects = (Named **)bench_table(count, sizeof(Named *));
    const uint32_t *order = bench_shuffled(count);
    bench_need(wisp_root_source_range(mm_heap, "objects", (void *)objects, count));
    wisp_enter(t);
    for (size_t i = 0; i < count; i++) {
        size_t at = order[i];
        objects[i] = MM_NEW(t, Named);
        objects[i]->value = i;
        all.weaks[at] = wisp_weak_of(t, objects[i]);
        (void)snprintf(all.paths[at], sizeof all.paths[at], "tenants/%u/config", (unsigned)i);
        /* The objects keep their entries alive. */
        if (wisp_path_publish(t, all.paths[at], objects[i], 0) ||
            wisp_soft_from_path(t, all.paths[at], &all.softs[at]))
            bench_fail("%s", wisp_last_error());
    }
    mm_collect(t);
    bench_metric("time", "ns", bench_repeat(job, body, &all) / (double)(count * all.laps));
    wisp_leave(t);
    wisp_detach(t);
}

static void run_softs(const bench_job *job)
{
    run(job, get_softs);
}
BENCH_WORK("soft", "wisp", run_softs);

static void run_weaks(const bench_job *job)
{
    run(job, get_weaks);
}
BENCH_WORK("soft", "weak", run_weaks);

static void run_paths(const bench_job *job)
{
    run(job, find_paths);
}
BENCH_WORK("soft", "path", run_paths);
