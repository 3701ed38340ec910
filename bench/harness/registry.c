/* The rows and the work that the linked files have registered. */
#include "bench/harness/harness.h"

static const bench_row *all_rows[BENCH_MAX_ROWS];
static size_t row_count;

static struct {
    const char *work;
    const char *peer;
    bench_work_fn *run;
} works[BENCH_MAX_ROWS];
static size_t work_count;

void bench_add_rows(const bench_row *rows, size_t count)
{
    if (count > COUNT_OF(all_rows) - row_count)
        bench_fail("too many rows");
    for (size_t i = 0; i < count; i++)
        all_rows[row_count++] = &rows[i];
}

const bench_row *bench_row_at(size_t index)
{
    return index < row_count ? all_rows[index] : NULL;
}

void bench_add_work(const char *work, const char *peer, bench_work_fn *run)
{
    if (work_count == COUNT_OF(works) || bench_find_work(work, peer))
        bench_fail("cannot register %s for %s", work, peer);
    works[work_count].work = work;
    works[work_count].peer = peer;
    works[work_count++].run = run;
}

bench_work_fn *bench_find_work(const char *work, const char *peer)
{
    for (size_t i = 0; i < work_count; i++)
        if (strcmp(works[i].work, work) == 0 && strcmp(works[i].peer, peer) == 0)
            return works[i].run;
    return NULL;
}
