/* The pause in which many objects die at once, with weak pointers to them and without. */
#include "bench/memory/memory.h"

static const bench_row deaths_rows[] = {
    {"pause/weak", "Pause when 1M weakly referenced objects die", "deaths", NULL,
     "wisp wisp:no-weak", .size = {1000000, 300000, 1000},
     .targets = {{"pause", "wisp:no-weak", 1.2}}},
};
BENCH_ROWS(deaths_rows);

enum {
    SAMPLES = 9
};

typedef struct Mortal {
    struct Mortal *next;
    uint64_t values[3];
} Mortal;
WISP_STATIC_TYPE(Mortal, WISP_FIELDS(WISP_REF(Mortal, next, Mortal)));

static void make_mortals(wisp_thread *t, const bench_job *job, wisp_weak *weaks)
{
    bool weakly_referenced = !bench_has_option(job, "no-weak");
    wisp_enter(t);
    Mortal *list = NULL;
    for (size_t i = 0; i < job->size; i++) {
        Mortal *mortal = MM_NEW(t, Mortal);
        mortal->next = list;
        list = mortal;
        weaks[i] = weakly_referenced ? wisp_weak_of(t, mortal) : (wisp_weak){0};
    }
    mm_keep(t, list);
    wisp_leave(t);
}

static void run_deaths(const bench_job *job)
{
    mm_start(job);
    wisp_thread *t = mm_attach();
    wisp_weak *weaks = bench_table(job->size, sizeof *weaks);
    double pauses[SAMPLES], times[SAMPLES];
    for (size_t sample = 0; sample < SAMPLES; sample++) {
        make_mortals(t, job, weaks);
        mm_collect(t);
        uint64_t alive = mm_stats().live_objects;
        mm_keep(t, NULL);
        uint64_t start = now_ns();
        pauses[sample] = (double)mm_collect(t) / NS_PER_MS;
        times[sample] = (double)(now_ns() - start) / NS_PER_MS;
        bench_checksum(alive - mm_stats().live_objects);

        wisp_enter(t);
        for (size_t i = 0; i < job->size; i++)
            if (wisp_weak_get(t, weaks[i]))
                bench_fail("a weak pointer outlived its object");
        wisp_leave(t);
    }
    bench_metric("pause", "ms", sort_for_median(pauses, SAMPLES));
    bench_metric("time", "ms", sort_for_median(times, SAMPLES));
    wisp_detach(t);
}
BENCH_WORK("deaths", "wisp", run_deaths);
