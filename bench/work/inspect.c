/* What a census, a snapshot and why-alive cost for each live object, in time and in memory. */
#include "bench/memory/memory.h"

static const bench_row inspect_rows[] = {
    {"inspect/1M", "Inspecting 1M objects", "inspect", NULL, "wisp",
     .size = {1000000, 100000, 1000}, .slow = true},
    {"inspect/10M", "Inspecting 10M objects", "inspect", NULL, "wisp",
     .size = {10000000, 1000000, 2000}, .slow = true,
     .targets = {{"census-memory", "wisp", 16},
                 {"snapshot-memory", "wisp", 16},
                 {"why-memory", "wisp", 32}}},
};
BENCH_ROWS(inspect_rows);

typedef struct Link {
    struct Link *next;
    uint64_t value;
} Link;
WISP_STATIC_TYPE(Link, WISP_FIELDS(WISP_REF(Link, next, Link), WISP_VALUE(Link, value)));

static double peak_bytes(void)
{
    return read_proc_mib("/proc/self/status", "VmHWM") * MIB;
}

static void run_inspect(const bench_job *job)
{
    mm_start(job);
    wisp_thread *t = mm_attach();
    wisp_enter(t);
    Link *list = NULL;
    for (uint64_t i = 0; i < job->size; i++) {
        Link *link = MM_NEW(t, Link);
        link->next = list;
        list = link;
    }
    mm_keep(t, list);
    wisp_leave(t);
    mm_collect(t);
    double objects = (double)job->size, peak_before = peak_bytes();

    uint64_t start = now_ns();
    wisp_census *census = bench_need(wisp_census_take(t));
    bench_metric("census", "ns/object", (double)(now_ns() - start) / objects);
    bench_metric("census-memory", "bytes/object", (peak_bytes() - peak_before) / objects);
    bench_checksum((uint64_t)wisp_census_at(census, 0)->objects);
    wisp_census_free(census);

    start = now_ns();
    if (wisp_snapshot_write(t, "/dev/null", 0) != 0)
        bench_fail("%s", wisp_last_error());
    bench_metric("snapshot", "ns/object", (double)(now_ns() - start) / objects);
    bench_metric("snapshot-memory", "bytes/object", (peak_bytes() - peak_before) / objects);

    start = now_ns();
    wisp_census_free(bench_need(wisp_census_take_by_holder(t)));
    bench_metric("holders", "ns/object", (double)(now_ns() - start) / objects);

    FILE *out = bench_need(fopen("/dev/null", "w"));
    start = now_ns();
    if (wisp_why_type_alive(t, WISP_TYPEOF(Link), out) != 0)
        bench_fail("%s", wisp_last_error());
    bench_metric("why", "ns/object", (double)(now_ns() - start) / objects);
    bench_metric("why-memory", "bytes/object", (peak_bytes() - peak_before) / objects);
    (void)fclose(out);
    wisp_detach(t);
}
BENCH_WORK("inspect", "wisp", run_inspect);
