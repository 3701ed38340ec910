/* Each use of a resource fails in turn, alone and then with all that follow it. Every run is a new
 * process, so that what happens once per process fails too. */
#include <sys/mman.h>

#include "workloads.h"

static struct {
    const struct workload *workload;
    const char *resource; /* NULL for all of them */
    long first;
    long last;
    atomic_long uses;
} plan;

/* Shared with the children. */
static struct report {
    bool injected;
    long blocks_left;
} * report;

static bool fail_as_planned(const char *resource)
{
    if (plan.resource && strcmp(resource, plan.resource) != 0)
        return false;
    long use = atomic_fetch_add(&plan.uses, 1);
    if (use < plan.first || use > plan.last)
        return false;
    atomic_store(&failures_are_expected, true);
    return true;
}

static void stop_failing(void)
{
    atomic_store(&wisp__test_should_fail, (bool (*)(const char *))NULL);
}

static void ignore_line(const char *line, void *arg)
{
    (void)line;
    (void)arg;
}

static void ignore_pressure(wisp_thread *t, size_t bytes, void *arg)
{
    (void)t;
    (void)bytes;
    (void)arg;
}

static void live_through_failures(void)
{
    size_t descriptors = count_descriptors();
    wisp_config config = WISP_CONFIG_INIT;
    config.markers = 3;
    config.collect_wait_ms = config.alloc_wait_ms = 60000;
    config.soft_limit_bytes = 1024 * MIB;
    config.on_pressure = ignore_pressure;
    config.timeline = plan.workload->run == use_inspection ? "/dev/null" : NULL;
    config.on_log = ignore_line;
    config.huge_pages_after_bytes = WISP_OFF;

    atomic_store(&wisp__test_should_fail, fail_as_planned);
    wisp_heap *heap = wisp_heap_create(&config);
    wisp_thread *t = GOT(heap) ? wisp_attach(heap, "main") : NULL;
    if (heap && GOT(t))
        run_workload(t, plan.workload);
    wisp_detach(t);
    /* Half the runs go on with the same heap, and the others destroy it while still in want. */
    if (plan.first % 2 == 0 && DID(wisp_heap_destroy(heap)))
        heap = NULL;
    stop_failing();
    report->injected = atomic_load(&plan.uses) > plan.first;

    t = heap ? wisp_attach(heap, "main") : open_heap(&config);
    REQUIRE(t);
    CHECK_EQ(wisp_await_finalizers(t), 0);
    atomic_store(&failures_are_expected, false);
    run_workload(t, plan.workload);
    /* A type's layout lasts as long as the process, and only a load that fails needs a string. */
    wisp_enter(t);
    CHECK(wisp_string_from(t, ""));
    wisp_leave(t);
    close_heap(t);
    CHECK_EQ(mortals_finalized, mortals_made);
    CHECK_EQ(count_descriptors(), descriptors);
    WAIT_UNTIL(threads_named("wisp").count == 0);
    report->blocks_left = atomic_load(&wisp__test_offheap_blocks);
}

static bool survives(long first, long last)
{
    plan.first = first;
    plan.last = last;
    return passes_in_child(live_through_failures);
}

static void fail_in_turn(const char *resource, bool and_all_later, size_t workload_count)
{
    plan.resource = resource;
    long runs = 0;
    /* Under Valgrind or an emulator a new process takes up to a second. */
    long stride = getenv("WISP_TEST_RUNNER") ? 13 : 1;
    for (plan.workload = workloads; plan.workload < workloads + workload_count; plan.workload++) {
        REQUIRE(survives(INT32_MAX, INT32_MAX));
        long lasting_blocks = report->blocks_left;
        for (long use = 0; use == 0 || report->injected; use += stride, runs++) {
            if (!CHECK(survives(use, and_all_later ? INT32_MAX : use)) ||
                !CHECK_EQ(report->blocks_left, lasting_blocks)) {
                printf("# at use %ld, in the workload \"%s\"\n", use, plan.workload->name);
                break;
            }
        }
    }
    printf("# %ld runs\n", runs);
    CHECK(runs > (long)workload_count);
}

static void any_one_use_may_fail(void)
{
    fail_in_turn(NULL, false, COUNT_OF(workloads));
}

static void everything_may_fail_from_any_use_on(void)
{
    fail_in_turn(NULL, true, COUNT_OF(workloads));
}

static void each_resource_may_run_out_alone(void)
{
    static const char *const resources[] = {"mmap", "commit", "malloc", "thread", "membarrier"};
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        fail_in_turn(resources[i], true, 1);
}

int main(void)
{
    report = mmap(NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(report != MAP_FAILED);
    ignore_verify_and_torture();
    TAP_RUN(any_one_use_may_fail);
    TAP_RUN(everything_may_fail_from_any_use_on);
    TAP_RUN(each_resource_may_run_out_alone);
    return tap_done();
}
