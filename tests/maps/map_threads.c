/* Maps under several threads, and with a writer held, or lost to fork, at each of its steps. */
#include "base/sanitizer.h"
#include "base/testing.h"
#include "map_support.h"

enum {
    THREADS = 4,
    IDS = 6000,
    COUNTERS = 8
};

static wisp_thread *t;
static fixture shared;

static wisp_thread *enter_as_worker(void)
{
    wisp_thread *worker = wisp_current(wisp_thread_heap(t));
    REQUIRE(worker);
    wisp_enter(worker);
    return worker;
}

static void run_threads(void *(*run)(void *))
{
    pthread_t threads[THREADS];
    wisp_leave(t);
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(run, NULL);
    for (size_t i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    wisp_enter(t);
}

static void yield_now_and_then(const char *step)
{
    static _Thread_local unsigned steps;
    if (strncmp(step, "map.", 4) == 0 && (++steps % 1024 == 0 || strstr(step, "successors")))
        sched_yield();
}

static void *claim_every_id(void *unused)
{
    wisp_thread *worker = enter_as_worker();
    for (uint64_t id = 0; id < IDS; id++) {
        Item *mine = new_item(worker, id);
        Item *winner = wisp_map_get_or_put(worker, shared.map, key_of(shared.shape, mine), mine);
        Item *first = NULL;
        CHECK(WISP_CAS(worker, shared.shelf->items[id], &first, winner) || first == winner);
        CHECK(get_id(worker, &shared, id / 2) == WISP_LOAD(shared.shelf->items[id / 2]));
    }
    wisp_leave(worker);
    return unused;
}

static void racing_threads_agree_on_each_winner(void)
{
    wisp__test_on_step = yield_now_and_then;
    for (const layout *shape = layouts; shape < layouts_end; shape++) {
        shared = open_fixture(t, shape, IDS);
        run_threads(claim_every_id);
        CHECK_EQ(wisp_map_count(t, shared.map), IDS);
        CHECK_EQ(count_by_iterating(t, shared.map), IDS);
        close_fixture(t, &shared);
    }
    wisp__test_on_step = (void (*)(const char *))0;
}

/* Other keys come and go meanwhile, so that the counters' segments are replaced. */
static void *increment_counters(void *unused)
{
    static atomic_uint_fast64_t next_id = COUNTERS;
    wisp_thread *worker = enter_as_worker();
    for (uint64_t i = 0; i < IDS; i++) {
        Item *next = new_item(worker, i % COUNTERS);
        const Item *seen;
        do {
            seen = get_id(worker, &shared, next->id);
            REQUIRE(seen && seen->id == next->id);
            next->version = seen->version + 1;
        } while (wisp_map_replace(worker, shared.map, key_of(shared.shape, next), seen, next));
        Item *passing = new_item(worker, next_id++);
        wisp_key key = key_of(shared.shape, passing);
        CHECK_EQ(wisp_map_put(worker, shared.map, key, passing, NULL), 0);
        CHECK(i % 8 == 0 || wisp_map_remove_if(worker, shared.map, key, passing));
    }
    wisp_leave(worker);
    return unused;
}

static void no_replacement_is_lost(void)
{
    wisp__test_on_step = yield_now_and_then;
    for (size_t i = 0; i < 3; i++) {
        shared = open_fixture(t, &layouts[i], COUNTERS);
        put_ids(t, &shared, 0, COUNTERS);
        run_threads(increment_counters);
        for (uint64_t id = 0; id < COUNTERS; id++)
            CHECK_EQ(get_id(t, &shared, id)->version, THREADS * IDS / COUNTERS);
        CHECK_EQ(wisp_map_count(t, shared.map), COUNTERS + THREADS * IDS / 8);
        close_fixture(t, &shared);
    }
    wisp__test_on_step = (void (*)(const char *))0;
}

static const char *const write_steps[] = {
    "map.segment_chosen",   "map.word_written", "map.vacated", "map.successors_made",
    "map.directory_copied", "map.copied",       "map.retired", "map.entry_published"};

static struct {
    const char *step;
    atomic_bool reached, released;
    atomic_uint_fast64_t stored; /* ids below it are in the map */
} hold;
static _Thread_local wisp_thread *held_thread;

/* The region lets the other thread, and fork, stop the world. */
static void hold_at_step(const char *step)
{
    wisp_thread *self = held_thread;
    if (!self || strcmp(step, hold.step) != 0)
        return;
    held_thread = NULL;
    wisp_blocking_begin(self);
    hold.reached = true;
    WAIT_UNTIL(hold.released);
    wisp_blocking_end(self);
}

/* The hold is armed once the next growth is a split. */
static void *write_until_held(void *unused)
{
    wisp_thread *worker = enter_as_worker();
    for (uint64_t id = 0; !hold.reached; hold.stored = ++id) {
        REQUIRE(id < IDS - 1);
        if (id == 700)
            held_thread = worker;
        put_ids(worker, &shared, id, id + 1);
        put_ids(worker, &shared, IDS - 1, IDS);
        remove_id(worker, &shared, IDS - 1);
    }
    wisp_leave(worker);
    return unused;
}

static void with_thread_held(const layout *shape, const char *step, void *(*run)(void *),
                             void (*meanwhile)(void))
{
    shared = open_fixture(t, shape, IDS);
    wisp_leave(t);
    hold.step = step;
    hold.reached = hold.released = false;
    hold.stored = 0;
    wisp__test_on_step = hold_at_step;
    pthread_t thread = start_thread(run, NULL);
    WAIT_UNTIL(hold.reached);
    meanwhile();
    hold.released = true;
    join_thread(thread);
    wisp__test_on_step = (void (*)(const char *))0;
    wisp_enter(t);
    close_fixture(t, &shared);
}

static void read_everything(void)
{
    wisp_enter(t);
    for (uint64_t id = 0; id < hold.stored; id++)
        CHECK(get_id(t, &shared, id) == shared.shelf->items[id]);
    size_t visited = count_by_iterating(t, shared.map);
    CHECK(visited == hold.stored || visited == hold.stored + 1);
    static wisp_map_entry sample[IDS];
    CHECK_EQ(wisp_map_sample(t, shared.map, sample, IDS), visited);
    wisp_leave(t);
}

static void a_held_writer_stalls_no_reader(void)
{
    for (const layout *shape = layouts; shape < layouts_end; shape++)
        for (size_t i = 0; i < COUNT_OF(write_steps); i++)
            with_thread_held(shape, write_steps[i], write_until_held, read_everything);
}

static void *read_one_slowly(void *unused)
{
    wisp_thread *worker = enter_as_worker();
    put_ids(worker, &shared, 0, 1);
    held_thread = worker;
    CHECK(get_id(worker, &shared, 0) == shared.shelf->items[0]);
    wisp_leave(worker);
    return unused;
}

static void grow_and_collect(void)
{
    wisp_enter(t);
    put_ids(t, &shared, 1, IDS / 2);
    CHECK_EQ(wisp_collect(t), 0);
    put_ids(t, &shared, IDS / 2, IDS);
    wisp_leave(t);
}

static void a_held_reader_survives_growth(void)
{
    for (const layout *shape = layouts; shape < layouts_end; shape++)
        with_thread_held(shape, "map.reading", read_one_slowly, grow_and_collect);
}

static void use_the_map_in_a_child(void)
{
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        alarm(120);
        read_everything();
        wisp_enter(t);
        put_ids(t, &shared, 0, IDS);
        wisp_leave(t);
        hold.stored = IDS;
        read_everything();
        wisp_enter(t);
        CHECK(wisp_map_count(t, shared.map) - IDS <= 1);
        _exit(atomic_load(&tap.failed_checks) != 0);
    }
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void a_child_reads_and_writes_after_fork_at_any_step(void)
{
    if (children_cannot_start_threads())
        return;
    for (size_t shape = 0; shape < 3; shape++)
        for (size_t i = 0; i < COUNT_OF(write_steps); i++)
            with_thread_held(&layouts[shape], write_steps[i], write_until_held,
                             use_the_map_in_a_child);
}

int main(void)
{
    t = open_heap(NULL);
    TAP_RUN(racing_threads_agree_on_each_winner);
    TAP_RUN(no_replacement_is_lost);
    TAP_RUN(a_held_writer_stalls_no_reader);
    TAP_RUN(a_held_reader_survives_growth);
    TAP_RUN(a_child_reads_and_writes_after_fork_at_any_step);
    close_heap(t);
    return tap_done();
}
