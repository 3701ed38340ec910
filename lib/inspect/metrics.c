#include <wisp/metrics.h>

#include <errno.h>
#include <inttypes.h>

#include <wisp/stats.h>

#include "base/offheap.h"
#include "base/os.h"
#include "base/output.h"

struct metric {
    const char *name;
    size_t offset;
    const char *help;
};

#define AT(field) offsetof(wisp_stats, field)

/* By Prometheus's conventions, a name tells a counter, and a time in seconds. */
static const struct metric metrics[] = {
    {"collections_total", AT(collections), "Finished collections."},
    {"postponed_total", AT(postponed), "Attempts to stop that gave up on a late thread."},
    {"live_objects", AT(live_objects), "Objects alive at the last collection."},
    {"live_bytes", AT(live_bytes), "Bytes alive at the last collection."},
    {"fragmented_bytes", AT(fragmented_bytes), "Free bytes inside pages in use."},
    {"committed_bytes", AT(committed_bytes), "Pages in use, and empty ones not yet given back."},
    {"used_bytes", AT(used_bytes), "Pages in use."},
    {"free_page_bytes", AT(free_page_bytes), "Empty pages not yet given back."},
    {"external_bytes", AT(external_bytes), "Off-heap memory that objects own."},
    {"footprint_bytes", AT(footprint_bytes),
     "Pages, side tables and off-heap memory: what the soft limit counts."},
    {"soft_limit_bytes", AT(soft_limit_bytes), "The size that pacing aims to stay under."},
    {"pending_finalizers", AT(pending_finalizers), "Objects that wait for their finalizer."},
    {"threads", AT(threads), "Attached threads of the program."},
    {"markers", AT(markers), "Threads that mark."},
    {"allocated_bytes_total", AT(allocated_bytes), "Bytes allocated."},
    {"freed_objects_total", AT(freed_objects), "Objects freed."},
    {"finalized_objects_total", AT(finalized_objects), "Objects finalized."},
    {"slowed_by_late_thread_seconds_total", AT(slowed_by_late_thread_ns),
     "Time that threads slept because a late thread postponed a collection."},
    {"slowed_by_limit_seconds_total", AT(slowed_by_limit_ns),
     "Time that threads slept because the heap was at a limit."},
    {"slowed_by_finalizers_seconds_total", AT(slowed_by_finalizers_ns),
     "Time that threads slept because the finalizers were behind."},
    {"slowed_by_marking_seconds_total", AT(slowed_by_marking_ns),
     "Time that threads helped or slept because a concurrent mark was behind."},
    {"concurrent_collections_total", AT(concurrent_collections),
     "Collections that did not have to finish their mark with the world stopped."},
    {"concurrent_mark_seconds_total", AT(concurrent_mark_ns),
     "Time that the lead marker ran beside the program."},
    {"unguarded_objects", AT(unguarded_objects),
     "Objects that the last concurrent mark had to read in a pause."},
    {"last_pause_seconds", AT(last_pause_ns), "The last pause."},
    {"max_pause_seconds", AT(max_pause_ns), "The longest pause."},
};

/* Without floating point, whose decimal point follows the locale. */
static void put_seconds(struct wisp__output *out, uint64_t ns)
{
    wisp__put_format(out, "%" PRIu64 ".%09" PRIu64, ns / WISP__SECOND, ns % WISP__SECOND);
}

static void put_heading(struct wisp__output *out, const char *name, const char *type,
                        const char *help)
{
    wisp__put_format(out, "# HELP wisp_%s %s\n# TYPE wisp_%s %s\n", name, help, name, type);
}

/* Leaves the braces open. */
static void begin_sample(struct wisp__output *out, const char *name, const char *heap_name)
{
    wisp__put_format(out, "wisp_%s{heap=", name);
    wisp__put_quoted(out, heap_name);
}

static void put_sample(struct wisp__output *out, const char *name, const char *heap_name,
                       uint64_t value, bool is_time)
{
    begin_sample(out, name, heap_name);
    wisp__put(out, "} ");
    if (is_time)
        put_seconds(out, value);
    else
        wisp__put_format(out, "%" PRIu64, value);
    wisp__put(out, "\n");
}

static void put_pauses(struct wisp__output *out, const char *heap_name, const wisp_stats *stats)
{
    uint64_t pauses = 0;
    for (size_t bucket = 0; bucket < WISP_PAUSE_BUCKETS; bucket++) {
        pauses += stats->pause_histogram[bucket];
        begin_sample(out, "pause_seconds_bucket", heap_name);
        wisp__put(out, ",le=\"");
        if (bucket < WISP_PAUSE_BUCKETS - 1)
            put_seconds(out, WISP__US << bucket);
        else
            wisp__put(out, "+Inf");
        wisp__put_format(out, "\"} %" PRIu64 "\n", pauses);
    }
    put_sample(out, "pause_seconds_sum", heap_name, stats->total_pause_ns, true);
    put_sample(out, "pause_seconds_count", heap_name, pauses, false);
}

static void put_unguarded_type(struct wisp__output *out, const char *heap_name,
                               const char *type_name)
{
    if (!type_name)
        return;
    begin_sample(out, "unguarded_type_info", heap_name);
    wisp__put(out, ",type=");
    wisp__put_quoted(out, type_name);
    wisp__put(out, "} 1\n");
}

static void put_all(struct wisp__output *out, const wisp_stats *stats, const char *const *names,
                    size_t count)
{
    for (const struct metric *metric = metrics; metric < metrics + sizeof metrics / sizeof *metrics;
         metric++) {
        put_heading(out, metric->name, strstr(metric->name, "_total") ? "counter" : "gauge",
                    metric->help);
        for (size_t i = 0; i < count; i++)
            put_sample(out, metric->name, names[i],
                       *(const uint64_t *)((const char *)&stats[i] + metric->offset),
                       strstr(metric->name, "_seconds") != NULL);
    }
    put_heading(out, "unguarded_type_info", "gauge",
                "The type that cost the last concurrent mark's pause most.");
    for (size_t i = 0; i < count; i++)
        put_unguarded_type(out, names[i], stats[i].unguarded_type);
    put_heading(out, "pause_seconds", "histogram", "From the request to stop until the release.");
    for (size_t i = 0; i < count; i++)
        put_pauses(out, names[i], &stats[i]);
}

static int check_heaps(wisp_heap *const *heaps, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!heaps || !names || !heaps[i] || !names[i])
            return wisp__fail(EINVAL, "wisp_metrics_print: heap %zu, or its name, is NULL", i);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(names[earlier], names[i]) == 0)
                return wisp__fail(EINVAL, "wisp_metrics_print: two heaps are named %s", names[i]);
    }
    return 0;
}

int wisp_metrics_print(wisp_heap *const *heaps, const char *const *names, size_t count, FILE *out)
{
    if (!out)
        return wisp__fail(EINVAL, "wisp_metrics_print: the stream is NULL");
    int error = check_heaps(heaps, names, count);
    if (error || count == 0)
        return error;
    wisp_stats *stats = wisp__calloc(count, sizeof *stats);
    if (!stats)
        return wisp__fail(ENOMEM, "wisp_metrics_print: no memory");
    for (size_t i = 0; i < count; i++) {
        stats[i].size = sizeof *stats;
        wisp_heap_stats(heaps[i], &stats[i]);
    }
    struct wisp__output text = WISP__OUTPUT_IN_MEMORY;
    put_all(&text, stats, names, count);
    wisp__free(stats);
    return wisp__output_deliver(&text, out, "wisp_metrics_print");
}
