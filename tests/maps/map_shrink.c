/* A map gives back the memory that removals leave spare, and loses nothing meanwhile. */
#include "base/testing.h"
#include "map_support.h"

enum {
    IDS = 20000,
    FEW = 10,
    BATCH = 150, /* too many for a small table */
    THREADS = 3
};

static wisp_thread *t;

/* After one collection. The purge of a weak map would keep its table alive. */
static uint64_t live_bytes(void)
{
    wisp_leave(t);
    CHECK_EQ(wisp_await_finalizers(t), 0);
    CHECK_EQ(wisp_collect(t), 0);
    wisp_enter(t);
    return stats_of(t).live_bytes;
}

static void remove_ids(wisp_thread *self, const fixture *f, uint64_t from, uint64_t to)
{
    for (uint64_t id = from; id < to; id++)
        CHECK(remove_id(self, f, id) == WISP_EXCHANGE(self, f->shelf->items[id], NULL));
}

static void check_holds_only(const fixture *f, uint64_t ids)
{
    for (uint64_t id = 0; id < ids; id++)
        CHECK(get_id(t, f, id) == f->shelf->items[id]);
    CHECK_EQ(wisp_map_count(t, f->map), ids);
    CHECK_EQ(count_by_iterating(t, f->map), ids);
}

static void an_emptied_map_is_as_small_as_a_new_one(void)
{
    for (const layout *shape = layouts; shape < layouts_end; shape++) {
        fixture f = open_fixture(t, shape, IDS);
        uint64_t when_new = live_bytes();
        for (uint64_t ids = IDS; ids >= BATCH; ids /= 10) {
            put_ids(t, &f, 0, ids);
            check_holds_only(&f, ids);
            remove_ids(t, &f, 0, ids);
            check_holds_only(&f, 0);
            CHECK_EQ(live_bytes(), when_new);
        }
        close_fixture(t, &f);
    }
}

static void so_are_sets_and_ephemeron_maps(void)
{
    fixture f = open_fixture(t, layouts, IDS);
    put_ids(t, &f, 0, IDS);
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.values = WISP_MAP_NO_VALUES;
    wisp_map *set = wisp_map_new(t, &options);
    wisp_ephemeron_map *notes = wisp_ephemeron_map_new(t, NULL);
    wisp_root *roots[] = {wisp_root_new(t, set), wisp_root_new(t, notes)};
    uint64_t when_new = live_bytes();
    for (Item **item = f.shelf->items; item < f.shelf->items + IDS; item++) {
        CHECK_EQ(wisp_map_add(t, set, name_of(*item)), 0);
        CHECK_EQ(wisp_ephemeron_map_put(t, notes, *item, *item), 0);
    }
    for (Item **item = f.shelf->items; item < f.shelf->items + IDS; item++) {
        CHECK(wisp_map_remove_if(t, set, name_of(*item), set));
        CHECK(wisp_ephemeron_map_remove(t, notes, *item) == *item);
    }
    CHECK_EQ(live_bytes(), when_new);
    wisp_root_free(roots[0]);
    wisp_root_free(roots[1]);
    close_fixture(t, &f);
}

/* In steps, so that segments shrink several times. A full table has over 20 bytes an entry. */
static void a_nearly_empty_map_keeps_little(void)
{
    for (const layout *shape = layouts; shape < layouts_end; shape++) {
        fixture f = open_fixture(t, shape, IDS);
        put_ids(t, &f, 0, FEW);
        uint64_t with_few = live_bytes();
        put_ids(t, &f, FEW, IDS);
        for (uint64_t ids = IDS; ids > FEW; ids /= 2) {
            remove_ids(t, &f, ids / 2 > FEW ? ids / 2 : FEW, ids);
            collect_and_purge(t);
        }
        CHECK(live_bytes() < with_few + IDS / 2);
        check_holds_only(&f, FEW);
        close_fixture(t, &f);
    }
}

static void it_shrinks_without_a_call(void)
{
    const uint64_t ids = 60000; /* a heap of under a MiB is not collected when idle */
    wisp_config config = WISP_CONFIG_INIT;
    config.idle_collect_ms = 5;
    wisp_thread *idle = open_heap(&config);
    fixture f = open_fixture(idle, layouts, ids);
    put_ids(idle, &f, 0, ids);
    CHECK_EQ(wisp_collect(idle), 0);
    remove_ids(idle, &f, FEW, ids);
    wisp_leave(idle);
    WAIT_UNTIL(stats_of(idle).live_bytes < 16 * ids);
    close_heap(idle);
}

static size_t rebuilds;

static void count_rebuilds(const char *step)
{
    if (strcmp(step, "map.retired") == 0 || strcmp(step, "map.closed") == 0)
        rebuilds++;
}

/* From every size down to none, one key comes and goes. Only the first time may rebuild. */
static void no_size_is_rebuilt_again_and_again(void)
{
    for (const layout *shape = layouts; shape < weak_layouts; shape++) {
        fixture f = open_fixture(t, shape, BATCH + 1);
        put_ids(t, &f, 0, BATCH);
        for (uint64_t ids = BATCH; ids > 0; ids--) {
            remove_ids(t, &f, ids - 1, ids);
            for (int round = 0; round < 4; round++) {
                wisp__test_on_step = round < 2 ? (void (*)(const char *))0 : count_rebuilds;
                put_ids(t, &f, BATCH, BATCH + 1);
                remove_ids(t, &f, BATCH, BATCH + 1);
            }
            wisp__test_on_step = (void (*)(const char *))0;
        }
        close_fixture(t, &f);
    }
    CHECK_EQ(rebuilds, 0);
}

static fixture shared;
static const char *intruded_step;

static void store_at_step(const char *step)
{
    if (strcmp(step, intruded_step) != 0)
        return;
    wisp__test_on_step = (void (*)(const char *))0;
    CHECK_EQ(wisp_map_count(t, shared.map), 0);
    put_ids(t, &shared, 0, 1);
}

static void a_store_that_meets_the_last_removal_is_kept(void)
{
    static const char *const steps[] = {"map.found_empty", "map.closed"};
    for (const layout *shape = layouts; shape < layouts_end; shape++) {
        for (size_t i = 0; i < COUNT_OF(steps); i++) {
            shared = open_fixture(t, shape, BATCH);
            put_ids(t, &shared, 0, BATCH);
            CHECK_EQ(wisp_await_finalizers(t), 0);
            intruded_step = steps[i];
            wisp__test_on_step = store_at_step;
            remove_ids(t, &shared, 0, BATCH);
            REQUIRE(shared.shelf->items[0]);
            check_holds_only(&shared, 1);
            close_fixture(t, &shared);
        }
    }
}

static atomic_uint next_worker;

/* Each has ids of its own, and so knows what the map must say of them. */
static void *fill_and_empty(void *unused)
{
    wisp_thread *worker = wisp_attach(wisp_thread_heap(t), "worker");
    uint64_t first = (uint64_t)BATCH * next_worker++;
    for (int round = 0; round < 40; round++) {
        wisp_enter(worker);
        put_ids(worker, &shared, first, first + BATCH);
        remove_ids(worker, &shared, first + 1, first + BATCH);
        CHECK(count_by_iterating(worker, shared.map) >= 1);
        CHECK(get_id(worker, &shared, first) == shared.shelf->items[first]);
        remove_ids(worker, &shared, first, first + 1);
        CHECK(wisp_map_count(worker, shared.map) <= (size_t)THREADS * BATCH);
        wisp_leave(worker);
        if (round % 8 == 0)
            CHECK_EQ(wisp_collect(worker), 0);
    }
    wisp_detach(worker);
    return unused;
}

static void yield_while_closing(const char *step)
{
    if (strcmp(step, "map.found_empty") == 0 || strcmp(step, "map.closed") == 0)
        sleep_us(50);
}

static void threads_fill_and_empty_one_map(void)
{
    wisp__test_on_step = yield_while_closing;
    for (const layout *shape = layouts; shape < layouts_end; shape++) {
        shared = open_fixture(t, shape, (size_t)THREADS * BATCH);
        wisp_leave(t);
        pthread_t threads[THREADS];
        next_worker = 0;
        for (size_t i = 0; i < THREADS; i++)
            threads[i] = start_thread(fill_and_empty, NULL);
        for (size_t i = 0; i < THREADS; i++)
            join_thread(threads[i]);
        wisp_enter(t);
        check_holds_only(&shared, 0);
        close_fixture(t, &shared);
    }
    wisp__test_on_step = (void (*)(const char *))0;
}

static atomic_bool is_shrinking;

/* Parks often, so that a collection which did not wait would find the table on this stack. */
static void shrink_slowly(const char *step)
{
    if (strcmp(step, "map.purging") != 0)
        return;
    is_shrinking = true;
    sleep_us(1000);
}

static void a_collection_is_exact_while_a_map_shrinks(void)
{
    fixture f = open_fixture(t, layouts, IDS);
    put_ids(t, &f, 0, IDS);
    remove_ids(t, &f, FEW, IDS);
    wisp_weak item = wisp_weak_of(t, f.shelf->items[0]);
    wisp__test_on_step = shrink_slowly;
    CHECK_EQ(wisp_collect(t), 0); /* in a scope, so the shrinking is left to the finalizer thread */
    close_fixture(t, &f);
    WAIT_UNTIL(is_shrinking);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(!is_alive(t, item));
    wisp__test_on_step = (void (*)(const char *))0;
}

static _Noreturn void check_that_the_child_purges(void)
{
    alarm(120);
    is_shrinking = false;
    wisp__test_on_step = shrink_slowly;
    put_ids(t, &shared, 0, IDS);
    remove_ids(t, &shared, FEW, IDS);
    collect_and_purge(t);
    CHECK(is_shrinking);
    _exit(atomic_load(&tap.failed_checks) != 0);
}

/* The child never returns to the call, as if its thread had been lost there. */
static void fork_before_a_chore_is_added(const char *step)
{
    if (strcmp(step, "chores.adding") != 0)
        return;
    wisp__test_on_step = (void (*)(const char *))0;
    fflush(NULL);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0)
        check_that_the_child_purges();
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    CHECK_EQ(status, 0);
}

static void a_fork_in_a_store_or_removal_leaves_the_child_purging(void)
{
    if (children_cannot_start_threads())
        return;
    const layout *shapes[] = {layouts, weak_layouts};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        shared = open_fixture(t, shapes[i], IDS);
        live_bytes(); /* which ends the purging of earlier maps */
        wisp__test_on_step = fork_before_a_chore_is_added;
        put_ids(t, &shared, 0, IDS);
        remove_ids(t, &shared, FEW, IDS);
        CHECK(!wisp__test_on_step);
        close_fixture(t, &shared);
    }
}

int main(void)
{
    verify_without_torture();
    t = open_heap(NULL);
    TAP_RUN(a_collection_is_exact_while_a_map_shrinks);
    TAP_RUN(no_size_is_rebuilt_again_and_again);
    TAP_RUN(an_emptied_map_is_as_small_as_a_new_one);
    TAP_RUN(so_are_sets_and_ephemeron_maps);
    TAP_RUN(a_nearly_empty_map_keeps_little);
    TAP_RUN(it_shrinks_without_a_call);
    TAP_RUN(a_store_that_meets_the_last_removal_is_kept);
    TAP_RUN(threads_fill_and_empty_one_map);
    TAP_RUN(a_fork_in_a_store_or_removal_leaves_the_child_purging);
    close_heap(t);
    return tap_done();
}
