/* Allocating 32 bytes that soon die, with the collections or frees that this takes. */
#include "bench/memory/memory.h"

#define PEERS "wisp jemalloc mimalloc bdwgc"

static const bench_row alloc_rows[] = {
    {"alloc/1", "Allocating 32 bytes, 1 thread", "alloc", NULL, PEERS,
     .size = {16 * MIB, 8 * MIB, 16384}, .targets = {{"time", "jemalloc", 0.4}}},
    {"alloc/2", "Allocating 32 bytes, 2 threads", "alloc", NULL, PEERS,
     .size = {16 * MIB, 8 * MIB, 16384}, .threads = 2, .targets = {{"time", "jemalloc", 0.4}}},
    {"alloc/flex", "Allocating 16 to 136 bytes with a flexible member", "alloc-flex", NULL, PEERS,
     .size = {8 * MIB, 4 * MIB, 16384}, .targets = {{"time", "jemalloc", 1}}},
};
BENCH_ROWS(alloc_rows);

/* A batch fits malloc's per-thread cache, which is its best case. */
enum {
    BATCH = 64
};

typedef struct Cell {
    struct Cell *next;
    uint64_t values[3];
} Cell;
MM_TYPE(Cell, WISP_FIELDS(WISP_REF(Cell, next, Cell)));

typedef struct FlexCell {
    struct FlexCell *next;
    uint64_t values[];
} FlexCell;
MM_TYPE(FlexCell,
        WISP_FIELDS(WISP_REF(FlexCell, next, FlexCell), WISP_FLEX_VALUES(FlexCell, values)));

/* Each batch is built as a list, read back and dropped, in a scope of its own. */
#define DEFINE_ALLOCATE(name, T, new_cell)                                                         \
    BENCH_LOOP static uint64_t name(const bench_job *job, unsigned index, void *arg)               \
    {                                                                                              \
        (void)index, (void)arg;                                                                    \
        uint64_t sum = 0;                                                                          \
        mm_thread *t = mm_attach();                                                                \
        for (uint64_t batches = job->size / BATCH; batches > 0; batches--) {                       \
            mm_enter(t);                                                                           \
            T *list = NULL;                                                                        \
            for (uint64_t i = 0; i < BATCH; i++) {                                                 \
                T *cell = (new_cell);                                                              \
                cell->next = list;                                                                 \
                cell->values[0] = batches + i;                                                     \
                list = cell;                                                                       \
            }                                                                                      \
            BENCH_BARRIER();                                                                       \
            while (list) {                                                                         \
                T *next = list->next;                                                              \
                sum += list->values[0];                                                            \
                mm_free(list);                                                                     \
                list = next;                                                                       \
            }                                                                                      \
            mm_leave(t);                                                                           \
        }                                                                                          \
        mm_detach(t);                                                                              \
        return sum;                                                                                \
    }

DEFINE_ALLOCATE(allocate, Cell, MM_NEW(t, Cell))
DEFINE_ALLOCATE(allocate_flex, FlexCell,
                MM_NEW_REFS(t, FlexCell, values, 1 + mix64(batches * BATCH + i) % 16))

static void run(const bench_job *job, bench_thread_fn *body)
{
    mm_start(job);
    bench_timing timing = bench_parallel(job, body, NULL);
    bench_metric("time", "ns", timing.ns / (double)job->size);
    bench_peak_memory();
    bench_checksum(timing.sum);
}

static void run_alloc_flex(const bench_job *job)
{
    run(job, allocate_flex);
}
BENCH_WORK("alloc-flex", MM_PEER, run_alloc_flex);

static void run_alloc(const bench_job *job)
{
    run(job, allocate);
}
BENCH_WORK("alloc", MM_PEER, run_alloc);
