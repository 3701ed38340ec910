/* Attachments, scopes and blocking regions (rules 2 and 7). */
#include <sched.h>
#include <setjmp.h>
#include <ucontext.h>

#include "fixture.h"

static void attachments_are_counted(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_heap *heap = wisp_thread_heap(t);
    CHECK(wisp_attach(heap, "again") == t);
    CHECK_EQ(stats_of(t).threads, 1);
    wisp_detach(t);
    CHECK_EQ(wisp_heap_destroy(heap), EBUSY);
    churn(t, 100);
    wisp_detach(NULL);
    CHECK_EQ(wisp_heap_destroy(NULL), 0);
    close_heap(t);
}

static atomic_int stage;

static void *serve_two_heaps_in_turn(void *arg)
{
    wisp_heap **heap = arg;
    for (int turn = 0; turn < 2; turn++) {
        WAIT_UNTIL(atomic_load(&stage) == 2 * turn + 1);
        wisp_thread *t = wisp_current(*heap);
        REQUIRE(t);
        CHECK(wisp_current(*heap) == t && wisp_thread_heap(t) == *heap);
        churn(t, 1000);
        atomic_fetch_add(&stage, 1);
    }
    WAIT_UNTIL(atomic_load(&stage) == 5);
    return NULL;
}

static void a_pool_thread_outlives_its_heaps(void)
{
    wisp_heap *heap = NULL;
    atomic_store(&stage, 0);
    pthread_t pool = start_thread(serve_two_heaps_in_turn, &heap);
    for (int turn = 0; turn < 2; turn++) {
        heap = wisp_heap_create(NULL);
        REQUIRE(heap);
        atomic_fetch_add(&stage, 1);
        WAIT_UNTIL(atomic_load(&stage) == 2 * turn + 2);
        CHECK_EQ(wisp_heap_destroy(heap), 0);
    }
    atomic_store(&stage, 5);
    join_thread(pool);
}

static void *allocate_and_vanish(void *heap)
{
    wisp_thread *t = wisp_attach(heap, "vanishing");
    REQUIRE(t);
    churn(t, 5000);
    return NULL;
}

static void *exit_inside_a_scope(void *heap)
{
    wisp_thread *t = wisp_current(heap);
    REQUIRE(t);
    wisp_enter(t);
    WISP_KEEP(new_list(t, 100));
    return NULL;
}

static void thread_exit_detaches(void)
{
    wisp_thread *t = open_heap(NULL);
    for (int i = 0; i < 20; i++) {
        join_thread(start_thread(allocate_and_vanish, wisp_thread_heap(t)));
        join_thread(start_thread(exit_inside_a_scope, wisp_thread_heap(t)));
    }
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 0);
    CHECK_EQ(stats_of(t).threads, 1);
    close_heap(t);
}

static void joining_a_collecting_thread_in_a_blocking_region(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Node *list = new_list(t, 100);
    Bytes *buffer = new_bytes(t, 100);
    wisp_blocking_begin(t);
    pthread_t other = start_thread(collect_once, wisp_thread_heap(t));
    memset(buffer->data, 7, 100);
    join_thread(other);
    wisp_blocking_end(t);
    churn(t, 10000);
    CHECK(is_list(list, 100) && is_filled(buffer->data, 7, 100));
    wisp_leave(t);
    close_heap(t);
}

static void scopes_and_regions_nest(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_heap *heap = wisp_thread_heap(t);
    wisp_enter(t);
    wisp_enter(t);
    Node *outer = new_list(t, 10);
    wisp_leave(t);
    wisp_blocking_begin(t);
    wisp_blocking_begin(t);
    wisp_blocking_end(t);
    join_thread(start_thread(collect_once, heap));

    wisp_enter(t);
    Node *inner = new_list(t, 20);
    wisp_blocking_begin(t);
    join_thread(start_thread(collect_once, heap));
    wisp_blocking_end(t);
    churn(t, 10000);
    CHECK(is_list(inner, 20));
    wisp_leave(t);

    join_thread(start_thread(collect_once, heap));
    wisp_blocking_end(t);
    churn(t, 10000);
    CHECK(is_list(outer, 10));
    wisp_leave(t);
    close_heap(t);
}

static void blocking_regions_keep_errno(void)
{
    wisp_thread *t = open_heap(NULL);
    Collector collector;
    start_collector(&collector, t);
    wisp_enter(t);
    while (atomic_load(&collector.rounds) < 50) {
        errno = EDOM;
        wisp_blocking_begin(t);
        CHECK_EQ(errno, EDOM);
        errno = ERANGE;
        wisp_blocking_end(t);
        CHECK_EQ(errno, ERANGE);
    }
    wisp_leave(t);
    stop_collector(&collector);
    close_heap(t);
}

static void poll_lets_collections_through(void)
{
    wisp_thread *t = open_heap(NULL);
    Collector collector;
    start_collector(&collector, t);
    wisp_poll(t);
    wisp_enter(t);
    Node *list = new_list(t, 100);
    int before = atomic_load(&collector.rounds);
    WAIT_UNTIL((wisp_poll(t), atomic_load(&collector.rounds) > before + 3));
    churn(t, 10000);
    CHECK(is_list(list, 100));
    wisp_leave(t);
    stop_collector(&collector);
    close_heap(t);
}

static void *sleep_in_a_scope(void *heap)
{
    wisp_thread *t = wisp_attach(heap, "sleepyhead");
    REQUIRE(t);
    wisp_enter(t);
    Node *list = new_list(t, 10);
    atomic_store(&stage, 1);
    WAIT_UNTIL(atomic_load(&stage) == 2);
    CHECK(is_list(list, 10));
    wisp_leave(t);
    wisp_detach(t);
    return NULL;
}

static void a_sleeper_only_postpones_collection_and_is_named(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.collect_wait_ms = 100;
    config.on_log = keep_log_line;
    wisp_thread *t = open_heap(&config);
    atomic_store(&stage, 0);
    pthread_t sleeper = start_thread(sleep_in_a_scope, wisp_thread_heap(t));
    WAIT_UNTIL(atomic_load(&stage) == 1);

    CHECK_EQ(wisp_collect(t), EAGAIN);
    churn(t, 300000);
    WAIT_UNTIL(wisp_collect(t) == EAGAIN && log_has("sleepyhead"));
    CHECK(stats_of(t).postponed > 0);
    CHECK_EQ(stats_of(t).collections, 0);

    atomic_store(&stage, 2);
    join_thread(sleeper);
    WAIT_UNTIL(wisp_collect(t) == 0);
    CHECK_EQ(stats_of(t).live_objects, 0);
    close_heap(t);
}

static void a_blocking_region_covers_every_heap(void)
{
    wisp_thread *one = open_heap(NULL);
    wisp_thread *two = open_heap(NULL);
    wisp_enter(one);
    wisp_enter(two);
    Node *list = new_list(two, 100);
    wisp_blocking_begin(one);
    join_thread(start_thread(collect_once, wisp_thread_heap(two)));
    wisp_blocking_end(one);
    churn(two, 10000);
    CHECK(is_list(list, 100));
    CHECK_EQ(stats_of(one).collections, 0);
    wisp_leave(two);
    wisp_leave(one);
    close_heap(one);
    close_heap(two);
}

static void nesting_is_restored_after_longjmp(void)
{
    static jmp_buf escape;
    static wisp_thread *t;
    static wisp_nesting saved;
    t = open_heap(NULL);
    saved = wisp_nesting_save(t);
    if (setjmp(escape) == 0) {
        wisp_enter(t);
        wisp_enter(t);
        new_list(t, 10);
        wisp_blocking_begin(t);
        wisp_enter(t);
        longjmp(escape, 1);
    }
    wisp_nesting_restore(t, saved);
    CHECK(wisp_nesting_save(t).scopes == 0 && wisp_nesting_save(t).regions == 0);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 0);
    close_heap(t);
}

static _Alignas(4096) char fiber_stack[4 * MIB];

static void *run_on_given_stack(void *heap)
{
    wisp_thread *t = wisp_current(heap);
    REQUIRE(t);
    wisp_set_stack(t, fiber_stack, sizeof fiber_stack);
    wisp_enter(t);
    Node *volatile list = new_list(t, 100);
    CHECK_EQ(wisp_collect(t), 0);
    churn(t, 10000);
    CHECK(is_list(list, 100));
    wisp_leave(t);
    wisp_set_stack(t, NULL, 0);
    return NULL;
}

#if defined(SANITIZED) || !defined(__GLIBC__)
/* The sanitizers do not follow swapcontext, and musl lacks it: a thread stands in for the fiber. */
static void run_fiber(wisp_heap *heap)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, fiber_stack, sizeof fiber_stack);
    REQUIRE(pthread_create(&thread, &attributes, run_on_given_stack, heap) == 0);
    pthread_attr_destroy(&attributes);
    join_thread(thread);
}
#else
static wisp_heap *fiber_heap;

static void fiber_main(void)
{
    run_on_given_stack(fiber_heap);
}

static void run_fiber(wisp_heap *heap)
{
    ucontext_t scheduler;
    ucontext_t fiber;
    REQUIRE(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = fiber_stack, .ss_size = sizeof fiber_stack};
    fiber.uc_link = &scheduler;
    fiber_heap = heap;
    makecontext(&fiber, fiber_main, 0);
    REQUIRE(swapcontext(&scheduler, &fiber) == 0);
}
#endif

static void a_fibers_stack_is_scanned(void)
{
    wisp_thread *t = open_heap(NULL);
    run_fiber(wisp_thread_heap(t));
    churn(t, 100);
    close_heap(t);
}

static void the_marker_count_follows_affinity(void)
{
    cpu_set_t all;
    cpu_set_t one;
    REQUIRE(sched_getaffinity(0, sizeof all, &all) == 0);
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    for (uint32_t asked = 0; asked <= 3; asked += 3) {
        wisp_config config = WISP_CONFIG_INIT;
        config.markers = asked;
        wisp_thread *t = open_heap(&config);
        CHECK_EQ(stats_of(t).markers, asked ? asked : 1);
        wisp_enter(t);
        Node *list = new_list(t, 200000);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK(is_list(list, 200000));
        wisp_leave(t);
        close_heap(t);
    }
    REQUIRE(sched_setaffinity(0, sizeof all, &all) == 0);
}

int main(void)
{
    TAP_RUN(attachments_are_counted);
    TAP_RUN(a_pool_thread_outlives_its_heaps);
    TAP_RUN(thread_exit_detaches);
    TAP_RUN(joining_a_collecting_thread_in_a_blocking_region);
    TAP_RUN(scopes_and_regions_nest);
    TAP_RUN(blocking_regions_keep_errno);
    TAP_RUN(poll_lets_collections_through);
    TAP_RUN(a_sleeper_only_postpones_collection_and_is_named);
    TAP_RUN(a_blocking_region_covers_every_heap);
    TAP_RUN(nesting_is_restored_after_longjmp);
    TAP_RUN(a_fibers_stack_is_scanned);
    TAP_RUN(the_marker_count_follows_affinity);
    return tap_done();
}
