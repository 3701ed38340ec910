/* Killing, dispose and finalize (rules 4 and 5). */
#include "fixture.h"

static bool has_fate(Fate *fate, int disposed, int finalized)
{
    return atomic_load(&fate->disposed) == disposed && atomic_load(&fate->finalized) == finalized;
}

static void drop_resource(wisp_thread *t, Fate *fate, resource_hook *on_finalize)
{
    wisp_enter(t);
    Resource *resource = new_resource(t, fate, on_finalize);
    resource->child = new_list(t, 50);
    wisp_leave(t);
}

static void kill_nulls_weak_pointers_and_keeps_the_memory(void)
{
    Fate fate = {0};
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Resource *resource = new_resource(t, &fate, NULL);
    resource->child = new_list(t, 50);
    wisp_root *root = new_root(t, resource);
    wisp_weak weak = wisp_weak_of(t, resource);
    CHECK(!wisp_is_killed(t, resource));
    CHECK(wisp_kill(t, resource));
    CHECK(has_fate(&fate, 1, 0));
    CHECK(!wisp_weak_get(t, weak));
    wisp_leave(t);

    collect_fully(t);
    churn(t, 10000);
    wisp_enter(t);
    CHECK(wisp_is_killed(t, resource) && !wisp_kill(t, resource));
    CHECK(wisp_weak_of(t, resource).bits == 0);
    CHECK(is_list(resource->child, 50));
    wisp_leave(t);
    CHECK(has_fate(&fate, 1, 0));

    wisp_root_free(root);
    collect_fully(t);
    CHECK(has_fate(&fate, 1, 1));
    close_heap(t);
    CHECK(has_fate(&fate, 1, 1));
}

static void a_killed_objects_slot_is_reused_alive(void)
{
    wisp_thread *t = open_heap(NULL);
    for (int round = 0; round < 3; round++) {
        wisp_enter(t);
        for (int i = 0; i < 5000; i++) {
            Node *node = new_node(t, 1);
            CHECK(!wisp_is_killed(t, node) && wisp_kill(t, node));
        }
        wisp_leave(t);
        collect_fully(t);
    }
    close_heap(t);
}

static pthread_t main_thread;

static void inspect_surroundings(wisp_thread *t, Resource *self)
{
    CHECK(!pthread_equal(pthread_self(), main_thread));
    CHECK(wisp_nesting_save(t).scopes > 0);
    CHECK(wisp_is_killed(t, self) && !wisp_kill(t, self));
    CHECK_EQ(wisp_await_finalizers(t), EDEADLK);
    CHECK_EQ(wisp_collect(t), 0);
    wisp_request_collect(wisp_thread_heap(t));
    churn(t, 10000);
    CHECK(is_list(self->child, 50));
}

static void a_finalizer_may_read_and_call_the_api(void)
{
    Fate fate = {0};
    main_thread = pthread_self();
    wisp_thread *t = open_heap(NULL);
    for (int i = 0; i < 5; i++)
        drop_resource(t, &fate, inspect_surroundings);
    collect_fully(t);
    CHECK(has_fate(&fate, 5, 5));
    CHECK_EQ(stats_of(t).finalized_objects, 5);
    CHECK_EQ(stats_of(t).pending_finalizers, 0);
    close_heap(t);
}

static wisp_root *revived;

static void root_self(wisp_thread *t, Resource *self)
{
    revived = new_root(t, self);
}

static void a_revived_object_is_valid_and_finalized_once(void)
{
    Fate fate = {0};
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Resource *resource = new_resource(t, &fate, root_self);
    resource->child = new_list(t, 50);
    wisp_weak weak = wisp_weak_of(t, resource);
    wisp_weak child = wisp_weak_of(t, resource->child);
    wisp_leave(t);

    collect_fully(t);
    churn(t, 10000);
    CHECK(!is_alive(t, weak) && !is_alive(t, child));
    wisp_enter(t);
    CHECK(wisp_root_get(revived) == resource && is_list(resource->child, 50));
    /* A new weak pointer to the child does not bring the old one back. */
    wisp_weak_of(t, resource->child);
    CHECK(!wisp_weak_get(t, child));
    wisp_leave(t);

    wisp_root_free(revived);
    collect_fully(t);
    CHECK(has_fate(&fate, 1, 1));
    CHECK_EQ(stats_of(t).live_objects, 0);
    close_heap(t);
}

static void a_cycle_of_finalizers_all_run(void)
{
    Fate fate = {0};
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Resource *first = new_resource(t, &fate, NULL);
    Resource *last = first;
    for (int i = 1; i < 3000; i++)
        last = last->child = new_resource(t, &fate, NULL);
    last->child = first;
    wisp_leave(t);
    collect_fully(t);
    CHECK(has_fate(&fate, 3000, 3000));
    CHECK_EQ(stats_of(t).live_objects, 0);
    close_heap(t);
}

static atomic_bool finalizer_waits;
static atomic_bool worker_done;

static void wait_for_worker(wisp_thread *t, Resource *self)
{
    wisp_blocking_begin(t);
    atomic_store(&finalizer_waits, true);
    WAIT_UNTIL(atomic_load(&worker_done));
    wisp_blocking_end(t);
    CHECK(is_list(self->child, 50));
}

static void a_blocked_finalizer_delays_only_finalizers(void)
{
    Fate fate = {0};
    wisp_thread *t = open_heap(NULL);
    drop_resource(t, &fate, wait_for_worker);
    drop_resource(t, &fate, wait_for_worker);
    CHECK_EQ(wisp_collect(t), 0);
    WAIT_UNTIL(atomic_load(&finalizer_waits));

    wisp_enter(t);
    wisp_root *root = new_root(t, new_node(t, 1));
    wisp_leave(t);
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(wisp_collect(t), 0);
        churn(t, 10000);
    }
    CHECK(stats_of(t).pending_finalizers > 0);
    atomic_store(&worker_done, true);
    CHECK_EQ(wisp_await_finalizers(t), 0);
    CHECK(has_fate(&fate, 2, 2));
    wisp_root_free(root);
    close_heap(t);
}

static void leave_another_behind(wisp_thread *t, Resource *self)
{
    CHECK(is_list(self->child, 50));
    new_resource(t, self->fate, NULL);
}

static void destroy_finalizes_all_that_is_left(void)
{
    Fate fate = {0};
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    new_root(t, new_resource(t, &fate, NULL));
    wisp_kill(t, new_resource(t, &fate, NULL));
    wisp_leave(t);
    drop_resource(t, &fate, leave_another_behind);
    close_heap(t);
    CHECK(has_fate(&fate, 4, 4));
}

enum {
    CONTESTED = 4000,
    KILLERS = 3
};
static struct {
    wisp_heap *heap;
    pthread_barrier_t step;
    Fate fates[CONTESTED];
    wisp_weak weaks[CONTESTED];
    wisp_root *roots[CONTESTED];
    atomic_int wins[CONTESTED];
} race;

static void keep_in_step(size_t i)
{
    if (i % 100 == 0)
        pthread_barrier_wait(&race.step);
}

static void *kill_each(void *unused)
{
    wisp_thread *t = wisp_attach(race.heap, "killer");
    REQUIRE(t);
    for (size_t i = 0; i < CONTESTED; i++) {
        keep_in_step(i);
        wisp_enter(t);
        Resource *resource = WISP_WEAK_GET(t, Resource, race.weaks[i]);
        if (resource && wisp_kill(t, resource))
            atomic_fetch_add(&race.wins[i], 1);
        CHECK(!wisp_weak_get(t, race.weaks[i]));
        wisp_leave(t);
    }
    wisp_detach(t);
    return unused;
}

static void kill_release_and_collection_race(void)
{
    wisp_thread *t = open_heap(NULL);
    race.heap = wisp_thread_heap(t);
    wisp_enter(t);
    for (size_t i = 0; i < CONTESTED; i++) {
        Resource *resource = new_resource(t, &race.fates[i], NULL);
        race.roots[i] = new_root(t, resource);
        race.weaks[i] = wisp_weak_of(t, resource);
    }
    wisp_leave(t);

    Collector collector;
    pthread_t killers[KILLERS];
    pthread_barrier_init(&race.step, NULL, KILLERS + 1);
    start_collector(&collector, t);
    for (int i = 0; i < KILLERS; i++)
        killers[i] = start_thread(kill_each, NULL);
    /* A little ahead of the killers, so that the collector wins some. */
    for (size_t i = 0; i < CONTESTED; i++) {
        keep_in_step(i);
        wisp_root_free(race.roots[(i + 50) % CONTESTED]);
    }
    for (int i = 0; i < KILLERS; i++)
        join_thread(killers[i]);
    stop_collector(&collector);
    pthread_barrier_destroy(&race.step);

    collect_fully(t);
    for (size_t i = 0; i < CONTESTED; i++)
        CHECK(has_fate(&race.fates[i], 1, 1) && atomic_load(&race.wins[i]) <= 1);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(kill_nulls_weak_pointers_and_keeps_the_memory);
    TAP_RUN(a_killed_objects_slot_is_reused_alive);
    TAP_RUN(a_finalizer_may_read_and_call_the_api);
    TAP_RUN(a_revived_object_is_valid_and_finalized_once);
    TAP_RUN(a_cycle_of_finalizers_all_run);
    TAP_RUN(a_blocked_finalizer_delays_only_finalizers);
    TAP_RUN(destroy_finalizes_all_that_is_left);
    TAP_RUN(kill_release_and_collection_race);
    return tap_done();
}
