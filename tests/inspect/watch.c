/* The log, phase callbacks and metrics. tools.py reads timelines, and runs promtool. */
#include <glob.h>

#include "text.h"

static void the_log_has_a_line_per_collection(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.log = 1;
    config.on_log = keep_log_line;
    config.idle_collect_ms = WISP_OFF;
    wisp_thread *t = open_heap(&config);
    wisp_enter(t);
    new_root(t, new_list(t, 10));
    new_list(t, 90);
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    wisp_census_free(wisp_census_take(t));
    char expected[512];
    snprintf(expected, sizeof expected,
             "collection 1 (request): stop *.* ms, mark *.* ms, sweep *.* ms, 3200 -> 320 bytes%s\n"
             "collection 2 (inspection): * 320 -> 320 bytes\n",
             marks_concurrently() ? "; 2 pauses, the longest *.* ms, concurrent *.* ms, 10 "
                                    "unguarded objects, chiefly Node"
                                  : "");
    CHECK(matches(test_log.text, expected));
    while (stats_of(t).collections < 3)
        churn(t, 1000);
    close_heap(t);
    CHECK(log_has("collection 3 (growth)"));
}

/* Plain fields: the callbacks never overlap, which TSan checks. */
struct watcher {
    wisp_phase_event last;
    uint64_t done;
    atomic_int postponed;
};

static void watch(const wisp_phase_event *event, void *arg)
{
    struct watcher *watcher = arg;
    const wisp_phase_event *last = &watcher->last;
    if (event->phase == WISP_PHASE_STOP)
        CHECK(last->phase >= WISP_PHASE_DONE && event->start_ns >= last->start_ns + last->stop_ns);
    else if (event->phase == WISP_PHASE_POSTPONED)
        CHECK(last->phase == WISP_PHASE_STOP && ++watcher->postponed);
    else if (event->phase == WISP_PHASE_RESUME)
        CHECK(marks_concurrently() && last->phase == WISP_PHASE_MARK);
    else if (last->phase == WISP_PHASE_RESUME)
        CHECK(event->phase == WISP_PHASE_SWEEP && event->start_ns == last->start_ns);
    else
        CHECK(event->phase == last->phase + 1 && event->start_ns == last->start_ns);
    CHECK_EQ(event->collection, watcher->done + 1);
    CHECK(event->cause && event->bytes_after <= event->bytes_before);
    watcher->done += event->phase == WISP_PHASE_DONE;
    watcher->last = *event;
}

static void phases_come_in_order(void)
{
    struct watcher watcher = {.last.phase = WISP_PHASE_DONE};
    wisp_config config = WISP_CONFIG_INIT;
    config.on_phase = watch;
    config.phase_arg = &watcher;
    config.min_growth_bytes = 64 * KIB;
    wisp_thread *t = open_heap(&config);
    Collector collector;
    start_collector(&collector, t);
    while (stats_of(t).collections < 200)
        churn(t, 1000);
    wisp_enter(t);
    int postponed = atomic_load(&watcher.postponed);
    WAIT_UNTIL(atomic_load(&watcher.postponed) > postponed);
    wisp_leave(t);
    stop_collector(&collector);
    close_heap(t);
    CHECK(watcher.done >= 200);
}

static void collect_from_callback(const wisp_phase_event *event, void *t)
{
    (void)event;
    wisp_collect(*(wisp_thread **)t);
}

static void call_the_api_in_a_phase(void)
{
    wisp_thread *t;
    wisp_config config = WISP_CONFIG_INIT;
    config.on_phase = collect_from_callback;
    config.phase_arg = &t;
    t = open_heap(&config);
    wisp_collect(t);
}

static void a_callback_may_not_collect(void)
{
    CHECK(aborts_saying(call_the_api_in_a_phase, "called from the phase callback"));
}

static void metrics_follow_the_statistics(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_thread *other = open_manual_heap();
    collect_fully(t);
    wisp_heap *heaps[] = {wisp_thread_heap(t), wisp_thread_heap(other)};
    CHECK_EQ(wisp_metrics_print(heaps, (const char *[]){"one", ODD_NAME}, 2, capture()), 0);
    CHECK(strstr(printed, "# TYPE wisp_collections_total counter\n"
                          "wisp_collections_total{heap=\"one\"} 2\n"
                          "wisp_collections_total{heap=\"a\\\"b\\\\x0ac\\\\d\\\\xff\"} 0\n"));
    char line[128];
    int pauses = marks_concurrently() ? 4 : 2;
    snprintf(line, sizeof line, "wisp_pause_seconds_bucket{heap=\"one\",le=\"+Inf\"} %d\n", pauses);
    CHECK(strstr(printed, line));
    snprintf(line, sizeof line, "wisp_pause_seconds_count{heap=\"one\"} %d\n", pauses);
    CHECK(strstr(printed, line));
    CHECK_EQ(wisp_metrics_print(heaps, (const char *[]){"one", "one"}, 2, capture()), EINVAL);
    CHECK_EQ(wisp_metrics_print(heaps, NULL, 1, capture()), EINVAL);
    close_heap(other);
    close_heap(t);
}

static void two_heaps_do_not_share_a_timeline(void)
{
    char path[] = "timeline-XXXXXX";
    close(mkstemp(path));
    wisp_config config = WISP_CONFIG_INIT;
    config.timeline = path;
    wisp_thread *first = open_heap(&config);
    close_heap(open_heap(&config));
    close_heap(first);
    close_heap(open_heap(&config));

    char pattern[sizeof path + 1];
    snprintf(pattern, sizeof pattern, "%s*", path);
    glob_t files;
    REQUIRE(glob(pattern, 0, NULL, &files) == 0);
    CHECK_EQ(files.gl_pathc, 2);
    for (size_t i = 0; i < files.gl_pathc; i++)
        unlink(files.gl_pathv[i]);
    globfree(&files);
}

static void timeline_failures_are_reported(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.on_log = keep_log_line;
    config.timeline = "/dev/null/x";
    CHECK(!wisp_heap_create(&config) && errno == ENOTDIR && log_has("timeline /dev/null/x"));
    test_log.text[0] = '\0';
    config.timeline = "/dev/full";
    wisp_thread *t = open_heap(&config);
    collect_fully(t);
    close_heap(t);
    CHECK(matches(test_log.text, "the timeline ends here: No space*\n"));
}

int main(void)
{
    ignore_verify_and_torture();
    TAP_RUN(a_callback_may_not_collect);
    TAP_RUN(the_log_has_a_line_per_collection);
    TAP_RUN(phases_come_in_order);
    TAP_RUN(metrics_follow_the_statistics);
    TAP_RUN(two_heaps_do_not_share_a_timeline);
    TAP_RUN(timeline_failures_are_reported);
    return tap_done();
}
