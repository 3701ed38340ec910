/* Reading and sorting a wisp_array of pointers, beside a C array of the same pointers. They are in
 * a random order, and each read goes on to the object. */
#include "bench/memory/memory.h"

enum {
    LEAST_READS = 1 << 18
};

static const bench_row array_rows[] = {
    {"array/get", "wisp_array_get_ref, 1,024 hot objects", "array_get", NULL, "wisp weak c",
     .size = {1024, 1024, 1024}, .targets = {{"time", "weak", 2.5}}},
    {"array/walk", "WISP_ARRAY_EACH, 1,024 hot objects", "array_walk", NULL, "wisp c",
     .size = {1024, 1024, 1024}, .targets = {{"time", "c", 1.2}}},
    {"array/cold", "WISP_ARRAY_EACH, 1M objects in random order", "array_walk", NULL, "wisp c",
     .size = {MIB, MIB / 4, 1024}, .slow = true, .targets = {{"time", "c", 1.2}}},
    {"array/sort", "Sorting 100,000 pointers by a field, for each one", "array_sort", NULL,
     "wisp qsort", .size = {100000, 100000, 1024}},
};
BENCH_ROWS(array_rows);

typedef struct {
    uint64_t value;
    uint64_t padding[3];
} Member;
WISP_STATIC_TYPE(Member);

struct members {
    wisp_thread *t;
    uint64_t laps;
    wisp_array *array;
    Member **pointers;
    Member **scratch;
    wisp_weak *weaks;
};

#define READ_LOOP(name, loop, member)                                                              \
    BENCH_LOOP static uint64_t name(const bench_job *job, unsigned index, void *arg)               \
    {                                                                                              \
        (void)index;                                                                               \
        const struct members all = *(const struct members *)arg;                                   \
        uint64_t sum = 0, count = job->size;                                                       \
        for (uint64_t lap = 0; lap < all.laps; lap++) {                                            \
            loop sum += ((const Member *)(member))->value;                                         \
            BENCH_BARRIER();                                                                       \
        }                                                                                          \
        return sum + count;                                                                        \
    }

#define BY_INDEX for (uint64_t i = 0; i < count; i++)

READ_LOOP(get_refs, BY_INDEX, bench_need(wisp_array_get_ref(all.t, all.array, i)))
READ_LOOP(get_weaks, BY_INDEX, bench_need(WISP_WEAK_GET(all.t, Member, all.weaks[i])))
READ_LOOP(walk_array, WISP_ARRAY_EACH (all.t, Member, each, all.array), each)
/* By pointer, which is what the compiler makes of an index when it is free to. */
READ_LOOP(walk_pointers, for (Member **at = all.pointers, **end = at + count; at != end; at++), *at)

static int compare_plainly(const void *a, const void *b)
{
    uint64_t first = (*(Member *const *)a)->value, second = (*(Member *const *)b)->value;
    return (first > second) - (first < second);
}

static int compare(wisp_thread *t, const void *a, const void *b, void *arg)
{
    (void)t, (void)arg;
    return compare_plainly(a, b);
}

/* Both sorts start with a copy, so that each pass finds the same order. */
static uint64_t sort_array(const bench_job *job, unsigned index, void *arg)
{
    (void)job, (void)index;
    const struct members *all = arg;
    wisp_array *copy = bench_need(wisp_array_copy(all->t, all->array));
    if (wisp_array_sort(all->t, copy, WISP_OF_REFS(Member), compare, NULL))
        bench_fail("%s", wisp_last_error());
    uint64_t sum = 0;
    WISP_ARRAY_EACH (all->t, Member, member, copy)
        sum = sum * 31 + member->value;
    return sum;
}

static uint64_t sort_pointers(const bench_job *job, unsigned index, void *arg)
{
    (void)index;
    const struct members *all = arg;
    memcpy((void *)all->scratch, (void *)all->pointers, job->size * sizeof(Member *));
    qsort((void *)all->scratch, job->size, sizeof(Member *), compare_plainly);
    uint64_t sum = 0;
    for (size_t i = 0; i < job->size; i++)
        sum = sum * 31 + all->scratch[i]->value;
    return sum;
}

static void run(const bench_job *job, bench_thread_fn *body, size_t least_reads)
{
    size_t count = job->size;
    mm_start(job);
    wisp_thread *t = mm_attach();
    wisp_enter(t);
    struct members all = {t,
                          count != 0 && count < least_reads ? least_reads / count : 1,
                          bench_need(wisp_array_new(t, WISP_OF_REFS(Member))),
                          (Member **)bench_table(count, sizeof(Member *)),
                          (Member **)bench_table(count, sizeof(Member *)),
                          bench_table(count, sizeof *all.weaks)};
    const uint32_t *order = bench_shuffled(count);
    bench_need(wisp_root_source_range(mm_heap, "members", (void *)all.pointers, count));
    for (size_t i = 0; i < count; i++) {
        Member *member = all.pointers[order[i]] = MM_NEW(t, Member);
        member->value = i;
        all.weaks[order[i]] = wisp_weak_of(t, member);
    }
    for (size_t i = 0; i < count; i++)
        if (wisp_array_push_ref(t, all.array, all.pointers[i]))
            bench_fail("%s", wisp_last_error());
    mm_collect(t);
    bench_metric("time", "ns", bench_repeat(job, body, &all) / (double)(count * all.laps));
    wisp_leave(t);
    wisp_detach(t);
}

#define WORK(name, work, peer, body, least_reads)                                                  \
    static void name(const bench_job *job)                                                         \
    {                                                                                              \
        run(job, body, least_reads);                                                               \
    }                                                                                              \
    BENCH_WORK(work, peer, name)

WORK(run_get_refs, "array_get", "wisp", get_refs, LEAST_READS);
WORK(run_get_weaks, "array_get", "weak", get_weaks, LEAST_READS);
WORK(run_get_pointers, "array_get", "c", walk_pointers, LEAST_READS);
WORK(run_walk_array, "array_walk", "wisp", walk_array, LEAST_READS);
WORK(run_walk_pointers, "array_walk", "c", walk_pointers, LEAST_READS);
WORK(run_sort_array, "array_sort", "wisp", sort_array, 1);
WORK(run_sort_pointers, "array_sort", "qsort", sort_pointers, 1);
