/* The pause with a small heap, while threads allocate in short scopes: the cost of stopping. */
#include "bench/memory/memory.h"

#include <stdatomic.h>

enum {
    BUSY_THREADS = 8,
    LIVE_LINKS = 1000,
    LINKS_PER_SCOPE = 16
};

static const bench_row busy_rows[] = {
    {"pause/busy", "Pause with a small heap and 8 busy threads", "busy", NULL, "wisp bdwgc",
     .size = {100, 50, 2}, .threads = 1 + BUSY_THREADS, .slow = true,
     .targets = {{"median", "wisp", 0.2}}},
};
BENCH_ROWS(busy_rows);

typedef struct Link {
    struct Link *next;
    uint64_t values[3];
} Link;
MM_TYPE(Link, WISP_FIELDS(WISP_REF(Link, next, Link)));

static atomic_uint busy_count;
static atomic_bool finished;

static Link *make_links(mm_thread *t, unsigned count)
{
    Link *list = NULL;
    while (count-- > 0) {
        Link *link = MM_NEW(t, Link);
        link->next = list;
        list = link;
    }
    return list;
}

static void stay_busy(mm_thread *t)
{
    atomic_fetch_add(&busy_count, 1);
    while (!atomic_load_explicit(&finished, memory_order_relaxed)) {
        mm_enter(t);
        for (Link *link = make_links(t, LINKS_PER_SCOPE); link; link = link->next)
            link->values[0] = mix64((uintptr_t)link);
        mm_leave(t);
    }
}

static void sample_pauses(mm_thread *t, const bench_job *job)
{
    double *pauses = bench_table(job->size, sizeof *pauses);
    mm_enter(t);
    mm_keep(t, make_links(t, LIVE_LINKS));
    mm_leave(t);
    while (atomic_load(&busy_count) < job->threads - 1)
        sleep_ns(NS_PER_MS);
    for (size_t i = 0; i < job->size; i++) {
        /* Time for the threads to get back into their scopes. */
        sleep_ns(NS_PER_MS);
        pauses[i] = (double)mm_collect(t) / NS_PER_MS;
    }
    atomic_store(&finished, true);
    bench_metric("median", "ms", sort_for_median(pauses, job->size));
    bench_metric("longest", "ms", pauses[job->size - 1]);
}

static uint64_t play_part(const bench_job *job, unsigned index, void *arg)
{
    (void)arg;
    mm_thread *t = mm_attach();
    if (index == 0)
        sample_pauses(t, job);
    else
        stay_busy(t);
    mm_detach(t);
    return 1;
}

static void run_busy(const bench_job *job)
{
    mm_start(job);
    bench_checksum(bench_parallel(job, play_part, NULL).sum);
}
BENCH_WORK("busy", MM_PEER, run_busy);
