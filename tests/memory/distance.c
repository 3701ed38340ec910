/* How far apart collections are: what lengthens the distance, and how a program can steer it. */
#include <alloca.h>

#include "load.h"

#define GARBAGE_BYTES (48 * MIB)
enum {
    THREADS = 32
};

static wisp_heap *heap;
static pthread_barrier_t barrier;

static uint64_t collections_for_garbage(wisp_thread *t)
{
    CHECK_EQ(wisp_collect(t), 0);
    uint64_t before = stats_of(t).collections;
    make_garbage(t, GARBAGE_BYTES);
    return stats_of(t).collections - before;
}

/* The cases below would get as many, if their costs did not count. */
static void an_empty_heap_collects_often(void)
{
    wisp_thread *t = open_with_soft_limit(SIZE_MAX);
    uint64_t collections = collections_for_garbage(t);
    CHECK(collections >= 5 && collections <= GARBAGE_BYTES / (4 * MIB));
    close_heap(t);
}

static void *block_under_a_deep_stack(void *arg)
{
    wisp_thread *t = wisp_current(heap);
    REQUIRE(t);
    char *frames = memset(alloca(96 * KIB), 'x', 96 * KIB);
    wisp_enter(t);
    wisp_blocking_begin(t);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    wisp_blocking_end(t);
    wisp_leave(t);
    WISP_KEEP(frames);
    return arg;
}

static void stacks_lengthen_the_distance(void)
{
    wisp_thread *t = open_with_soft_limit(SIZE_MAX);
    pthread_t threads[THREADS];
    pthread_attr_t attributes;
    heap = t->heap;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 * MIB);
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], &attributes, block_under_a_deep_stack, NULL) == 0);
    pthread_barrier_wait(&barrier);
    CHECK_AT_MOST(collections_for_garbage(t), 3);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    pthread_barrier_destroy(&barrier);
    pthread_attr_destroy(&attributes);
    close_heap(t);
}

static void a_root_range_lengthens_the_distance_while_it_is_there(void)
{
    static void *table[512 * KIB];
    wisp_thread *t = open_with_soft_limit(SIZE_MAX);
    wisp_root_source *source =
        wisp_root_source_range(t->heap, "table", (void *)table, COUNT_OF(table));
    REQUIRE(source);
    CHECK_AT_MOST(collections_for_garbage(t), 3);
    wisp_root_source_free(source);
    CHECK(collections_for_garbage(t) >= 5);
    close_heap(t);
}

static uint64_t cost_of_a_root_range(uint32_t concurrent)
{
    static void *table[64 * KIB];
    wisp_config config = quiet_config();
    config.concurrent = concurrent;
    wisp_thread *t = open_heap(&config);
    REQUIRE(wisp_root_source_range(t->heap, "table", (void *)table, COUNT_OF(table)));
    CHECK_EQ(wisp_collect(t), 0);
    uint64_t cost = wisp__account_load(&t->heap->collector.account).cost_bytes;
    close_heap(t);
    return cost;
}

static void roots_that_two_pauses_read_count_twice(void)
{
    if (marks_concurrently())
        tap_skip("it compares the two ways of marking");
    else
        CHECK_AT_MOST(cost_of_a_root_range(0) / 10 * 19, cost_of_a_root_range(1));
}

static void sparse_pages_lengthen_the_distance(void)
{
    wisp_thread *t = open_with_soft_limit(SIZE_MAX);
    thin_out(t, keep_blocks(t, 64 * MIB), BLOCKS_PER_PAGE);
    CHECK_AT_MOST(collections_for_garbage(t), 3);
    CHECK_AT_MOST(stats_of(t).used_bytes, 65 * MIB);
    close_heap(t);
}

static int configure(wisp_thread *t, uint32_t growth_percent, size_t soft_limit_bytes)
{
    wisp_config changes = WISP_CONFIG_INIT;
    changes.growth_percent = growth_percent;
    changes.soft_limit_bytes = soft_limit_bytes;
    return wisp_heap_configure(t->heap, &changes);
}

static void growth_and_the_soft_limit_change_while_running(void)
{
    wisp_thread *t = open_with_soft_limit(SIZE_MAX);
    keep_blocks(t, 8 * MIB);
    CHECK_EQ(configure(t, 1000, 0), 0);
    CHECK_EQ(collections_for_garbage(t), 0);
    CHECK_EQ(configure(t, 0, 16 * MIB), 0);
    CHECK_EQ(stats_of(t).soft_limit_bytes, 16 * MIB);
    CHECK(collections_for_garbage(t) >= 4);
    CHECK_AT_MOST(stats_of(t).footprint_bytes, 16 * MIB * 4 / 3);
    CHECK_EQ(configure(t, 0, WISP_OFF), 0);
    CHECK_EQ(collections_for_garbage(t), 0);
    CHECK_EQ(configure(t, 50, 0), 0);
    CHECK(collections_for_garbage(t) >= 5);
    close_heap(t);
}

static void a_limit_below_the_footprint_collects_a_heap_at_rest(void)
{
    wisp_thread *t = open_manual_heap();
    make_garbage(t, 8 * MIB);
    CHECK_EQ(configure(t, 0, 64 * MIB), 0);
    CHECK_EQ(atomic_load(&t->heap->collector.cycle.wanted), WISP__CAUSE_NONE);
    CHECK_EQ(configure(t, 0, 4 * MIB), 0);
    WAIT_UNTIL(stats_of(t).footprint_bytes <= 4 * MIB);
    CHECK_EQ(stats_of(t).collections, 1);
    close_heap(t);
}

static bool is_refused(wisp_thread *t, wisp_config changes, const char *words)
{
    if (!changes.soft_limit_bytes)
        changes.soft_limit_bytes = 8 * MIB;
    return wisp_heap_configure(t->heap, &changes) == EINVAL && strstr(wisp_last_error(), words);
}

static void a_bad_change_is_named_and_changes_nothing(void)
{
    const size_t size = sizeof(wisp_config);
    wisp_config config = quiet_config();
    config.max_bytes = 32 * MIB;
    wisp_thread *t = open_heap(&config);
    CHECK(is_refused(t, (wisp_config){.size = size, .growth_percent = 10001}, "growth_percent"));
    CHECK(is_refused(t, (wisp_config){.size = size, .soft_limit_bytes = 1, .growth_percent = 7},
                     "soft_limit_bytes"));
    CHECK(is_refused(t, (wisp_config){.size = size, .max_bytes = 64 * MIB}, "max_bytes"));
    CHECK(is_refused(t, (wisp_config){.size = size, .on_log = keep_log_line}, "callbacks"));
    CHECK(is_refused(t, (wisp_config){.size = 0}, "WISP_CONFIG_INIT"));
    CHECK_EQ(wisp_heap_configure(t->heap, NULL), EINVAL);
    CHECK_EQ(wisp_heap_configure(NULL, &config), EINVAL);
    CHECK_EQ(stats_of(t).soft_limit_bytes, 32 * MIB);
    CHECK_EQ(atomic_load(&t->heap->collector.account.growth_percent), 100);
    /* The soft limit never passes max_bytes. */
    CHECK_EQ(configure(t, 0, WISP_OFF), 0);
    CHECK_EQ(stats_of(t).soft_limit_bytes, 32 * MIB);
    close_heap(t);
}

static void collect_if_due_goes_by_the_share_of_the_distance(void)
{
    for (int by_limit = 0; by_limit < 2; by_limit++) {
        wisp_config config = quiet_config();
        config.min_growth_bytes = by_limit ? 1024 * MIB : 10 * MIB;
        config.soft_limit_bytes = by_limit ? 10 * MIB : SIZE_MAX;
        wisp_thread *t = open_heap(&config);
        make_garbage(t, 6 * MIB);
        CHECK(!wisp_collect_if_due(t, 75));
        CHECK(!wisp_collect_if_due(t, 101));
        CHECK_EQ(stats_of(t).collections, 0);
        /* It tries once, and the background thread may have the collector's role just then. */
        wisp_enter(t);
        bool collected = wisp_collect_if_due(t, 50);
        wisp_leave(t);
        WAIT_UNTIL(stats_of(t).collections == 1);
        CHECK(collected || wisp_collect_if_due(t, 0));
        CHECK(!wisp_collect_if_due(t, 50));
        close_heap(t);
    }
}

static void collect_if_due_does_not_wait_for_a_sleeper(void)
{
    wisp_thread *t = open_with_soft_limit(SIZE_MAX);
    Latecomer late = {0};
    start_latecomer(t, &late);
    CHECK(!wisp_collect_if_due(t, 0));
    CHECK_EQ(stats_of(t).collections, 0);
    end_latecomer(&late);
    close_heap(t);
}

int main(void)
{
    ignore_verify_and_torture();
    /* A concurrent mark starts early by as much as the last one took, which blurs these counts. */
    if (marks_concurrently())
        unsetenv("WISP_OPTIONS");
    TAP_RUN(an_empty_heap_collects_often);
    TAP_RUN(stacks_lengthen_the_distance);
    TAP_RUN(a_root_range_lengthens_the_distance_while_it_is_there);
    TAP_RUN(roots_that_two_pauses_read_count_twice);
    TAP_RUN(sparse_pages_lengthen_the_distance);
    TAP_RUN(growth_and_the_soft_limit_change_while_running);
    TAP_RUN(a_limit_below_the_footprint_collects_a_heap_at_rest);
    TAP_RUN(a_bad_change_is_named_and_changes_nothing);
    TAP_RUN(collect_if_due_goes_by_the_share_of_the_distance);
    TAP_RUN(collect_if_due_does_not_wait_for_a_sleeper);
    return tap_done();
}
