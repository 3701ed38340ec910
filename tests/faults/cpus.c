/* The processors that a heap takes. tests/core/cgroups.c covers quotas. */
#include <sched.h>

#include "base/limits.h"
#include "process.h"

static cpu_set_t allowed;

static void pin_to_this_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
}

static void unpin(void)
{
    REQUIRE(sched_setaffinity(0, sizeof allowed, &allowed) == 0);
}

static void mark_a_large_heap(wisp_thread *t)
{
    wisp_enter(t);
    Node *list = new_list(t, 100000);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(is_list(list, 100000));
    wisp_leave(t);
}

static void check_markers(uint32_t configured, uint64_t expected)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.markers = configured;
    wisp_thread *t = open_heap(&config);
    CHECK_EQ(stats_of(t).markers, expected);
    mark_a_large_heap(t);
    /* The collecting thread is one of the markers. A thread names itself before it sleeps. */
    WAIT_UNTIL(threads_named("").awake == 0);
    CHECK_EQ(threads_named("wisp-marker").count, expected - 1);
    close_heap(t);
    WAIT_UNTIL(threads_named("wisp").count == 0);
}

static void the_marker_count_follows_affinity_and_can_be_overridden(void)
{
    check_markers(0, wisp__min(wisp__limits_read("").cpus, 16));
    pin_to_this_cpu();
    check_markers(0, 1);
    check_markers(3, 3);
    unpin();
}

static void markers_do_not_inherit_the_pin_of_a_collecting_thread(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.markers = 2;
    wisp_thread *t = open_heap(&config);
    pin_to_this_cpu();
    mark_a_large_heap(t);
    unpin();
    WAIT_UNTIL(threads_named("wisp-marker").count == 1);
    cpu_set_t marker;
    REQUIRE(sched_getaffinity(threads_named("wisp-marker").last, sizeof marker, &marker) == 0);
    CHECK(CPU_EQUAL(&marker, &allowed));
    close_heap(t);
}

int main(void)
{
    REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    TAP_RUN(the_marker_count_follows_affinity_and_can_be_overridden);
    TAP_RUN(markers_do_not_inherit_the_pin_of_a_collecting_thread);
    return tap_done();
}
