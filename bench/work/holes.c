/* Allocating objects of several pages in a heap that has many gaps too small for them. The peer
 * "packed" is wisp with the same live data, and no gaps. */
#include "bench/memory/memory.h"

#define PEERS "wisp packed"

/* The size is the number of gaps, and the variant is the pages in each. */
static const bench_row holes_rows[] = {
    {"gaps/1", "Allocating 40 KB among 32,000 gaps of one page", "gaps", "1", PEERS,
     .size = {32000, 8000, 50}, .slow = true, .targets = {{"time", "packed", 5}}},
    {"gaps/5", "Allocating 170 KB among 6,400 gaps of five pages", "gaps", "5", PEERS,
     .size = {6400, 1600, 10}, .slow = true},
};
BENCH_ROWS(holes_rows);

enum {
    PAGE_BYTES = 32768,
    ROUNDS = 3
};

typedef struct Blob {
    uint64_t value;
    char bytes[];
} Blob;
WISP_STATIC_TYPE(Blob, WISP_FIELDS(WISP_FLEX_VALUES(Blob, bytes)));

static void run(const bench_job *job, bool has_gaps)
{
    uint64_t gap_pages, sum = 0, ns = 0;
    if (!parse_number(job->variant, 1, 1024, &gap_pages))
        bench_fail("the variant is not a number of pages");
    mm_start(job);
    wisp_thread *t = mm_attach();
    size_t count = 2 * job->size;
    void **kept = bench_table(count, sizeof *kept);
    bench_need(wisp_root_source_range(mm_heap, "kept", kept, count));
    wisp_enter(t);
    for (size_t i = 0; i < count; i++)
        kept[i] = MM_NEW_VALUES(t, Blob, bytes, gap_pages * PAGE_BYTES - 12000);
    for (size_t i = 0; i < job->size; i++)
        kept[has_gaps ? 2 * i + 1 : job->size + i] = NULL;
    wisp_leave(t);

    /* Only the last round counts: the others touch the memory that it then uses again. */
    uint64_t allocations = job->size * 3 / 8;
    for (int round = 0; round < ROUNDS; round++) {
        mm_collect(t);
        uint64_t start = now_ns();
        for (uint64_t i = 0; i < allocations; i++) {
            wisp_enter(t);
            Blob *blob = MM_NEW_VALUES(t, Blob, bytes, gap_pages * PAGE_BYTES + 7232);
            sum += blob->value + i;
            wisp_leave(t);
        }
        ns = now_ns() - start;
    }
    bench_metric("time", "us", (double)ns / (double)(allocations * NS_PER_US));
    bench_checksum(sum);
    wisp_detach(t);
}

static void run_with_gaps(const bench_job *job)
{
    run(job, true);
}
BENCH_WORK("gaps", "wisp", run_with_gaps);

static void run_packed(const bench_job *job)
{
    run(job, false);
}
BENCH_WORK("gaps", "packed", run_packed);
