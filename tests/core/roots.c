/* Roots and root sources. */
#include "fixture.h"

static void a_root_keeps_its_current_object(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_root *root = new_root(t, NULL);
    CHECK(!wisp_root_get(root) && !wisp_root_get(NULL));
    wisp_enter(t);
    wisp_root_set(t, root, new_node(t, 1));
    wisp_weak first = wisp_weak_of(t, wisp_root_get(root));
    Node *second = new_list(t, 3);
    wisp_root_set(t, root, second);
    wisp_leave(t);

    CHECK_EQ(wisp_collect(t), 0);
    CHECK(!is_alive(t, first) && wisp_root_get(root) == second);
    CHECK_EQ(stats_of(t).live_objects, 3);
    wisp_root_set(t, root, NULL);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 0);
    wisp_root_free(root);
    wisp_root_free(NULL);
    close_heap(t);
}

enum {
    MANY = 50000
};
static wisp_root *many[MANY];

static void *make_many(void *heap)
{
    wisp_thread *t = wisp_attach(heap, "maker");
    REQUIRE(t);
    wisp_enter(t);
    for (size_t i = 0; i < MANY; i++)
        if (!many[i])
            many[i] = new_root(t, new_node(t, i));
    wisp_leave(t);
    wisp_detach(t);
    return NULL;
}

static void *free_the_odd(void *unused)
{
    for (size_t i = 1; i < MANY; i += 2) {
        wisp_root_free(many[i]);
        many[i] = NULL;
    }
    return unused;
}

static void roots_outlive_their_thread_and_any_thread_frees_them(void)
{
    wisp_thread *t = open_heap(NULL);
    for (int round = 0; round < 2; round++) {
        Collector collector;
        start_collector(&collector, t);
        join_thread(start_thread(make_many, wisp_thread_heap(t)));
        for (size_t i = 0; i < MANY; i++)
            CHECK_EQ(((Node *)wisp_root_get(many[i]))->id, i);
        join_thread(start_thread(free_the_odd, NULL));
        stop_collector(&collector);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK_EQ(stats_of(t).live_objects, MANY / 2);
    }
    close_heap(t);
}

static void a_range_keeps_what_it_holds(void)
{
    static Node *table[4];
    wisp_thread *t = open_heap(NULL);
    wisp_root_source *source = wisp_root_source_range(wisp_thread_heap(t), "table", table, 3);
    REQUIRE(source);
    wisp_enter(t);
    table[0] = new_list(t, 2);
    table[2] = new_list(t, 3);
    table[3] = new_list(t, 100);
    wisp_leave(t);

    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 5);
    wisp_root_source_free(source);
    wisp_root_source_free(NULL);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 0);
    close_heap(t);
}

typedef struct Registry {
    char *tagged;
    atomic_bool removed;
    atomic_int calls;
} Registry;

static void report_registry(wisp_tracer *tracer, void *arg)
{
    Registry *registry = arg;
    atomic_fetch_add(&registry->calls, 1);
    wisp_trace(tracer, NULL);
    wisp_trace(tracer, registry->tagged);
    /* Long enough for a removal that did not wait to overtake the call. */
    sleep_us(300);
    CHECK(!atomic_load(&registry->removed));
}

static void a_callback_keeps_what_it_reports(void)
{
    Registry registry = {0};
    wisp_thread *t = open_heap(NULL);
    wisp_root_source *source =
        wisp_root_source_callback(wisp_thread_heap(t), "registry", report_registry, &registry);
    REQUIRE(source);
    wisp_enter(t);
    registry.tagged = (char *)new_list(t, 7) + 15;
    wisp_leave(t);

    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 7);
    wisp_root_source_free(source);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 0);
    close_heap(t);
}

static void *add_and_remove_callbacks(void *heap)
{
    for (int i = 0; i < 50; i++) {
        Registry registry = {0};
        wisp_root_source *source =
            wisp_root_source_callback(heap, "passing", report_registry, &registry);
        REQUIRE(source);
        WAIT_UNTIL(atomic_load(&registry.calls) > 0);
        wisp_root_source_free(source);
        atomic_store(&registry.removed, true);
        int calls = atomic_load(&registry.calls);
        sleep_us(1000);
        CHECK_EQ(atomic_load(&registry.calls), calls);
    }
    return NULL;
}

static void no_callback_runs_after_its_removal(void)
{
    wisp_thread *t = open_heap(NULL);
    Collector collector;
    start_collector(&collector, t);
    pthread_t other = start_thread(add_and_remove_callbacks, wisp_thread_heap(t));
    add_and_remove_callbacks(wisp_thread_heap(t));
    join_thread(other);
    stop_collector(&collector);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(a_root_keeps_its_current_object);
    TAP_RUN(roots_outlive_their_thread_and_any_thread_frees_them);
    TAP_RUN(a_range_keeps_what_it_holds);
    TAP_RUN(a_callback_keeps_what_it_reports);
    TAP_RUN(no_callback_runs_after_its_removal);
    return tap_done();
}
