/* Pacing, the heap limit, the soft limit and the figures (rule 7). */
#include "fixture.h"

static wisp_thread *open_limited_heap(size_t max_bytes, uint32_t wait_ms)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.max_bytes = max_bytes;
    config.alloc_wait_ms = wait_ms;
    config.on_log = keep_log_line;
    return open_heap(&config);
}

/* Grows a rooted list until the heap refuses, and gives its length. */
static uint64_t fill(wisp_thread *t, wisp_root *root)
{
    uint64_t length = 0;
    wisp_enter(t);
    for (Node *node; (node = WISP_NEW(t, Node));) {
        node->id = ++length;
        node->left = wisp_root_get(root);
        wisp_root_set(t, root, node);
    }
    CHECK_EQ(errno, ENOMEM);
    CHECK(strstr(wisp_last_error(), "Node"));
    CHECK(is_list(wisp_root_get(root), length));
    wisp_leave(t);
    return length;
}

static void a_full_heap_refuses_and_recovers(void)
{
    wisp_thread *t = open_limited_heap(4 * MIB, 200);
    wisp_root *root = new_root(t, NULL);
    for (int round = 0; round < 3; round++) {
        size_t filled = fill(t, root) * sizeof(Node);
        CHECK(filled > 4 * MIB * 9 / 10 && filled <= 4 * MIB);
        CHECK(stats_of(t).used_bytes <= 4 * MIB);
        wisp_root_set(t, root, NULL);
        CHECK_EQ(wisp_collect(t), 0);
    }
    /* The freed pages serve another type, and join up for a large object. */
    wisp_enter(t);
    CHECK(WISP_NEW_FLEX(t, Bytes, 3 * MIB));
    wisp_leave(t);
    close_heap(t);
}

static void an_object_past_the_limit_is_refused(void)
{
    wisp_thread *t = open_limited_heap(4 * MIB, 200);
    wisp_enter(t);
    CHECK(!WISP_NEW_FLEX(t, Bytes, 4 * MIB + 1) && errno == ENOMEM);
    CHECK(WISP_NEW(t, Node));
    wisp_leave(t);
    close_heap(t);
}

static void *make_garbage(void *heap)
{
    wisp_thread *t = wisp_current(heap);
    REQUIRE(t);
    for (size_t i = 0; i < 300; i++) {
        wisp_enter(t);
        new_list(t, 500);
        new_bytes(t, i * 300);
        wisp_leave(t);
    }
    return NULL;
}

static void a_large_object_counts_at_once(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    new_bytes(t, 8 * MIB);
    CHECK(stats_of(t).allocated_bytes >= 8 * MIB);
    wisp_leave(t);
    close_heap(t);
}

static void garbage_never_exhausts_a_limited_heap(void)
{
    wisp_thread *t = open_limited_heap(8 * MIB, 60000);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(make_garbage, wisp_thread_heap(t));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join_thread(threads[i]);
    CHECK(stats_of(t).allocated_bytes > 64 * MIB);
    CHECK(stats_of(t).used_bytes <= 8 * MIB);
    close_heap(t);
}

static atomic_int sleeper_stage;

static void *sleep_in_a_scope(void *heap)
{
    wisp_thread *t = wisp_current(heap);
    REQUIRE(t);
    wisp_enter(t);
    atomic_store(&sleeper_stage, 1);
    WAIT_UNTIL(atomic_load(&sleeper_stage) == 2);
    wisp_leave(t);
    return NULL;
}

static void allocation_gives_up_on_a_postponed_collection(void)
{
    wisp_thread *t = open_limited_heap(4 * MIB, 50);
    pthread_t sleeper = start_thread(sleep_in_a_scope, wisp_thread_heap(t));
    WAIT_UNTIL(atomic_load(&sleeper_stage) == 1);
    wisp_enter(t);
    while (WISP_NEW(t, Node))
        continue;
    CHECK_EQ(errno, ENOMEM);
    wisp_leave(t);
    atomic_store(&sleeper_stage, 2);
    join_thread(sleeper);
    CHECK_EQ(wisp_collect(t), 0);
    churn(t, 1000);
    close_heap(t);
}

static void allocation_starts_collections(void)
{
    wisp_thread *t = open_heap(NULL);
    for (int i = 0; i < 2000; i++) {
        wisp_enter(t);
        new_bytes(t, 100 * KIB);
        wisp_leave(t);
        CHECK(stats_of(t).used_bytes < 100 * MIB);
    }
    CHECK(stats_of(t).collections > 0);
    close_heap(t);
}

static void a_request_starts_a_collection(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_request_collect(wisp_thread_heap(t));
    WAIT_UNTIL(stats_of(t).collections == 1);
    close_heap(t);
}

/* Stands for a small object that owns a mebibyte off the heap. */
typedef struct Owner {
    char unused;
} Owner;

static void owner_dispose(wisp_thread *t, void *self)
{
    (void)self;
    wisp_external_remove(t, MIB);
}

WISP_TYPE(Owner, .dispose = owner_dispose);

static void off_heap_bytes_stay_bounded(void)
{
    wisp_thread *t = open_heap(NULL);
    uint64_t peak = 0;
    for (int i = 0; i < 2000; i++) {
        wisp_enter(t);
        CHECK(WISP_NEW(t, Owner));
        wisp_external_add(t, MIB);
        wisp_leave(t);
        uint64_t now = stats_of(t).external_bytes;
        peak = now > peak ? now : peak;
    }
    printf("# at most %" PRIu64 " MiB off the heap\n", peak / MIB);
    CHECK(peak >= MIB && peak < 256 * MIB);
    collect_fully(t);
    CHECK_EQ(stats_of(t).external_bytes, 0);
    close_heap(t);
}

static void off_heap_bytes_do_not_count_toward_the_limit(void)
{
    wisp_thread *t = open_limited_heap(4 * MIB, 60000);
    wisp_external_add(t, 64 * MIB);
    churn(t, 1000);
    CHECK_EQ(stats_of(t).external_bytes, 64 * MIB);
    wisp_external_remove(t, 64 * MIB);
    close_heap(t);
}

enum {
    CACHE_SLOTS = 1024,
    ENTRY_BYTES = 30000
};
static atomic_int pressure_calls;

static void evict(wisp_thread *t, size_t bytes, void *root)
{
    Vector *cache = wisp_root_get(*(wisp_root **)root);
    CHECK(bytes > 0 && wisp_nesting_save(t).scopes > 0);
    CHECK(WISP_NEW(t, Node));
    for (size_t i = 0; cache && i < cache->length; i++)
        WISP_STORE(t, cache->items[i], NULL);
    atomic_fetch_add(&pressure_calls, 1);
}

static void add_entries(wisp_thread *t, wisp_root *root, size_t bytes)
{
    wisp_enter(t);
    Vector *cache = wisp_root_get(root);
    for (size_t i = 0; i < bytes / ENTRY_BYTES; i++)
        WISP_STORE(t, cache->items[i], new_bytes(t, ENTRY_BYTES));
    wisp_leave(t);
}

static void pressure_is_reported_only_near_the_soft_limit(void)
{
    wisp_root *root = NULL;
    wisp_config config = WISP_CONFIG_INIT;
    config.soft_limit_bytes = 16 * MIB;
    config.on_pressure = evict;
    config.pressure_arg = &root;
    wisp_thread *t = open_heap(&config);
    CHECK_EQ(stats_of(t).soft_limit_bytes, 16 * MIB);
    wisp_enter(t);
    root = new_root(t, new_vector(t, CACHE_SLOTS));
    wisp_leave(t);

    add_entries(t, root, 2 * MIB);
    collect_fully(t);
    CHECK_EQ(atomic_load(&pressure_calls), 0);

    /* The limit is soft: allocation goes past it. */
    add_entries(t, root, 24 * MIB);
    WAIT_UNTIL(wisp_collect(t) == 0 && atomic_load(&pressure_calls) > 0);
    WAIT_UNTIL(wisp_collect(t) == 0 && stats_of(t).live_bytes < 16 * MIB);
    close_heap(t);
}

static void scattered_free_pages_do_not_add_to_the_limit(void)
{
    enum {
        PAGES = 448
    };
    wisp_config config = WISP_CONFIG_INIT;
    config.max_bytes = 16 * MIB;
    wisp_thread *t = open_heap(&config);
    wisp_enter(t);
    Vector *kept = new_vector(t, PAGES);
    wisp_root *root = new_root(t, kept);
    for (size_t i = 0; i < PAGES; i++)
        kept->items[i] = new_bytes(t, ENTRY_BYTES);
    for (size_t i = 0; i < PAGES; i++)
        if (i % 8 != 0)
            kept->items[i] = NULL;
    wisp_leave(t);
    collect_fully(t);

    /* None of these fits in the holes. */
    wisp_enter(t);
    kept = wisp_root_get(root);
    for (size_t i = 0; i < 24; i++)
        CHECK((kept->items[i * 8 + 1] = new_bytes(t, MIB / 2)));
    wisp_leave(t);
    CHECK(stats_of(t).committed_bytes <= 20 * MIB);
    wisp_root_free(root);
    close_heap(t);
}

static void the_figures_add_up(void)
{
    if (runs_under_torture()) {
        tap_skip("torture adds collections");
        return;
    }

    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    Vector *kept = new_vector(t, 1000);
    wisp_root *root = new_root(t, kept);
    size_t live_bytes = wisp_size_of(t, kept) + 1000 * sizeof(Node);
    for (size_t i = 0; i < 10000; i++)
        kept->items[i / 10] = new_node(t, i);
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(wisp_collect(t), 0);

    wisp_stats stats = stats_of(t);
    CHECK_EQ(stats.collections, 2);
    CHECK_EQ(stats.postponed, 0);
    CHECK_EQ(stats.live_objects, 1001);
    CHECK_EQ(stats.live_bytes, live_bytes);
    CHECK_EQ(stats.freed_objects, 9000);
    CHECK(stats.allocated_bytes >= 10000 * sizeof(Node));
    CHECK(stats.fragmented_bytes >= 8000 * sizeof(Node));
    CHECK(stats.used_bytes >= stats.live_bytes + stats.fragmented_bytes);
    CHECK_EQ(stats.committed_bytes, stats.used_bytes + stats.free_page_bytes);
    CHECK(stats.last_pause_ns > 0 && stats.last_pause_ns <= stats.max_pause_ns);
    CHECK(stats.max_pause_ns < stats.total_pause_ns);
    uint64_t pauses = 0;
    for (int i = 0; i < WISP_PAUSE_BUCKETS; i++)
        pauses += stats.pause_histogram[i];
    CHECK_EQ(pauses, marks_concurrently() ? 4 : 2);
    wisp_root_free(root);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(a_full_heap_refuses_and_recovers);
    TAP_RUN(an_object_past_the_limit_is_refused);
    TAP_RUN(a_large_object_counts_at_once);
    TAP_RUN(garbage_never_exhausts_a_limited_heap);
    TAP_RUN(allocation_gives_up_on_a_postponed_collection);
    TAP_RUN(allocation_starts_collections);
    TAP_RUN(a_request_starts_a_collection);
    TAP_RUN(off_heap_bytes_stay_bounded);
    TAP_RUN(off_heap_bytes_do_not_count_toward_the_limit);
    TAP_RUN(pressure_is_reported_only_near_the_soft_limit);
    TAP_RUN(scattered_free_pages_do_not_add_to_the_limit);
    TAP_RUN(the_figures_add_up);
    return tap_done();
}
