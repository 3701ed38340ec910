/* fork, with no call from the program, whatever the forking thread and the others are doing. */
#include "../core/reuse.h"
#include "runtime/heap.h"
#include "workloads.h"

enum {
    WRITERS = 3,
    KEYS = 512,
    LIST_LENGTH = 1000
};

/* What the parent's threads share, and the child checks. */
static struct {
    wisp_heap *heap;
    wisp_root *list;
    wisp_root *map;
    atomic_bool stop;
} shared;

static wisp_thread *open_shared_heap(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.verify = 1;
    config.markers = 2;
    config.min_growth_bytes = MIB;
    config.huge_pages_after_bytes = WISP_OFF;
    wisp_thread *t = open_heap(&config);
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.keys = WISP_MAP_INT_KEYS;
    wisp_enter(t);
    shared.heap = wisp_thread_heap(t);
    shared.list = new_root(t, new_list(t, LIST_LENGTH));
    shared.map = new_root(t, wisp_map_new(t, &options));
    wisp_leave(t);
    atomic_store(&shared.stop, false);
    return t;
}

static void write_map(wisp_thread *t, uint64_t *random, int writes)
{
    wisp_enter(t);
    wisp_map *map = wisp_root_get(shared.map);
    for (int i = 0; i < writes; i++) {
        uint64_t key = tap_random(random) % KEYS;
        if (tap_random(random) % 1024 == 0)
            wisp_map_clear(t, map);
        else if (tap_random(random) % 4 == 0)
            wisp_map_remove(t, map, wisp_key_int(key));
        else
            CHECK_EQ(wisp_map_put(t, map, wisp_key_int(key), new_node(t, key), NULL), 0);
    }
    wisp_leave(t);
}

static void check_inheritance(wisp_thread *t)
{
    CHECK_EQ(stats_of(t).threads, 1);
    CHECK_EQ(wisp_collect(t), 0);
    churn(t, 10000);
    wisp_enter(t);
    CHECK(is_list(wisp_root_get(shared.list), LIST_LENGTH));
    wisp_map *map = wisp_root_get(shared.map);
    for (uint64_t key = 0; key < KEYS; key++) {
        const Node *old = wisp_map_get(t, map, wisp_key_int(key));
        CHECK(!old || old->id == key);
        Node *node = new_node(t, key);
        CHECK_EQ(wisp_map_put(t, map, wisp_key_int(key), node, NULL), 0);
        CHECK(wisp_map_get(t, map, wisp_key_int(key)) == node);
    }
    wisp_leave(t);
}

/* Nothing that the lost threads held, or were about to take, stays behind. */
static _Noreturn void finish_child(wisp_thread *t)
{
    check_inheritance(t);
    skip_quarantine(t);
    wisp_root_free(shared.list);
    wisp_root_free(shared.map);
    collect_fully(t);
    collect_fully(t);
    CHECK_EQ(stats_of(t).pending_finalizers, 0);
    CHECK_EQ(stats_of(t).used_bytes, 0);
    close_heap(t);
    end_child();
}

static void *write_until_stopped(void *seed)
{
    uint64_t random = *(uint64_t *)seed;
    while (!atomic_load(&shared.stop)) {
        wisp_thread *t = wisp_attach(shared.heap, "writer");
        REQUIRE(t);
        write_map(t, &random, 200);
        wisp_enter(t);
        Node *list = new_list(t, 100);
        for (int i = 0; i < 50; i++)
            REQUIRE(WISP_NEW(t, Mortal));
        new_bytes(t, tap_random(&random) % (tap_random(&random) % 16 ? 64 * KIB : 2 * MIB));
        wisp_buffer *buffer = wisp_buffer_new(t);
        CHECK_EQ(wisp_buffer_append(t, buffer, &random, sizeof random), 0);
        wisp_blocking_begin(t);
        wisp_blocking_end(t);
        CHECK(is_list(list, 100));
        wisp_leave(t);
        wisp_detach(t);
    }
    return NULL;
}

/* As start_child, once no other thread can hold a lock of ASan's allocator, which ignores fork. */
static pid_t start_child_quietly(void)
{
#ifdef SANITIZED
    WAIT_UNTIL(threads_named("").awake == 0);
#endif
    return start_child();
}

/* Under a sanitizer the child only exits, for the two reasons above; the parent is checked. */
static void others_may_be_anywhere(void)
{
    if (runs_under("qemu") && children_cannot_start_threads())
        return;
    wisp_thread *t = open_shared_heap();
    uint64_t random = tap_seed();
    uint64_t seeds[WRITERS];
    pthread_t writers[WRITERS];
    for (int i = 0; i < WRITERS; i++) {
        seeds[i] = tap_random(&random);
        writers[i] = start_thread(write_until_stopped, &seeds[i]);
    }
    Collector collector;
    start_collector(&collector, t);
    for (int round = 0; round < 60; round++) {
        sleep_us((long)(tap_random(&random) % 2000));
        if (round % 2)
            wisp_enter(t);
        pid_t child = start_child();
        if (round % 2)
            wisp_leave(t);
#ifdef SANITIZED
        if (child == 0)
            _exit(0);
#endif
        if (child == 0)
            finish_child(t);
        if (!CHECK(child_passed(child)))
            break;
    }
    atomic_store(&shared.stop, true);
    for (int i = 0; i < WRITERS; i++)
        join_thread(writers[i]);
    stop_collector(&collector);
    check_inheritance(t);
    close_heap(t);
}

static struct {
    const char *step;
    atomic_bool taken;
    atomic_bool over;
} hold;

static void hold_at_the_step(const char *step)
{
    if (strcmp(step, hold.step) == 0 && !atomic_exchange(&hold.taken, true))
        WAIT_UNTIL(atomic_load(&hold.over));
}

static void another_thread_may_be_at_any_narrow_step(void)
{
    static const char *const steps[] = {
        "pages.claiming", "cursor.stamping",  "finalizer.taken",     "map.segment_chosen",
        "map.copied",     "map.word_written", "map.successors_made", "map.entry_published",
        "map.retired",    "map.vacated",      "buffer.allocated",    "scope.entering"};
    if (children_cannot_start_threads())
        return;
    uint64_t seed = tap_seed();
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        wisp_thread *t = open_shared_heap();
        hold.step = steps[i];
        hold.taken = hold.over = false;
        atomic_store(&wisp__test_on_step, hold_at_the_step);
        pthread_t writer = start_thread(write_until_stopped, &seed);
        WAIT_UNTIL(atomic_load(&hold.taken));
        atomic_store(&shared.stop, true);
        pid_t child = start_child_quietly();
        if (child == 0)
            finish_child(t);
        if (!CHECK(child_passed(child)))
            printf("# at %s\n", steps[i]);
        atomic_store(&hold.over, true);
        join_thread(writer);
        close_heap(t);
        atomic_store(&wisp__test_on_step, (void (*)(const char *))NULL);
    }
}

static void the_forking_thread_keeps_its_scopes_and_regions(void)
{
    if (children_cannot_start_threads())
        return;
    wisp_thread *t = open_shared_heap();
    wisp_thread *other = open_heap(NULL);
    wisp_enter(t);
    wisp_enter(other);
    Node *local = new_list(t, 100);
    Node *other_local = new_list(other, 100);
    wisp_blocking_begin(t);
    pid_t child = start_child_quietly();
    /* Both processes go on alike. */
    join_thread(start_thread(collect_once, shared.heap));
    wisp_blocking_end(t);
    run_every_workload(other);
    pid_t grandchild = start_child_quietly();
    check_inheritance(t);
    CHECK(is_list(local, 100) && is_list(other_local, 100));
    wisp_leave(other);
    wisp_leave(t);
    close_heap(other);
    close_heap(t);
    if (grandchild != 0)
        CHECK(child_passed(grandchild));
    if (grandchild == 0 || child == 0)
        end_child();
    CHECK(child_passed(child));
}

static void fork_and_check(wisp_thread *t, Resource *self)
{
    wisp_blocking_begin(t);
    pid_t child = start_child_quietly();
    if (child != 0)
        CHECK(child_passed(child));
    wisp_blocking_end(t);
    CHECK_EQ(wisp_collect(t), 0);
    use_objects(t);
    CHECK(is_list(self->child, 100));
    CHECK_EQ(stats_of(t).pending_finalizers, 1);
    if (child == 0)
        end_child();
}

static void a_finalizer_may_fork(void)
{
    if (children_cannot_start_threads())
        return;
    wisp_thread *t = open_manual_heap();
    Fate fate = {0};
    wisp_enter(t);
    new_resource(t, &fate, fork_and_check)->child = new_list(t, 100);
    wisp_leave(t);
    collect_fully(t);
    CHECK_EQ(fate.finalized, 1);
    close_heap(t);
}

static void block_the_first(wisp_thread *t, Resource *self)
{
    (void)self;
    wisp_blocking_begin(t);
    hold_at_the_step(hold.step);
    wisp_blocking_end(t);
}

static bool refuse_threads(const char *resource)
{
    return strcmp(resource, "thread") == 0;
}

static void queued_finalizers_run_in_both_and_a_running_one_in_the_parent(void)
{
    if (children_cannot_start_threads())
        return;
    wisp_thread *t = open_manual_heap();
    Fate fate = {0};
    hold.step = "finalizing";
    hold.taken = hold.over = false;
    wisp_enter(t);
    for (int i = 0; i < 10; i++)
        new_resource(t, &fate, block_the_first);
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    WAIT_UNTIL(atomic_load(&hold.taken));
    pid_t child = start_child_quietly();
    if (child == 0) {
        /* A child that only goes on to exec has run none of them. */
        CHECK_EQ(threads_named("wisp").count, 0);
        CHECK_EQ(stats_of(t).pending_finalizers, 9);
        atomic_store(&wisp__test_should_fail, refuse_threads);
        CHECK_EQ(wisp_await_finalizers(t), EAGAIN);
        churn(t, 100000);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK_EQ(fate.finalized, 0);
        atomic_store(&wisp__test_should_fail, (bool (*)(const char *))NULL);
        CHECK_EQ(wisp_collect(t), 0);
        WAIT_UNTIL(stats_of(t).pending_finalizers == 0);
        close_heap(t);
        CHECK_EQ(fate.finalized, 9);
        end_child();
    }
    CHECK(child_passed(child));
    atomic_store(&hold.over, true);
    close_heap(t);
    CHECK_EQ(fate.finalized, 10);
}

static void a_child_does_not_wait_for_an_inherited_backlog(void)
{
    if (children_cannot_start_threads())
        return;
    wisp_thread *t = open_manual_heap();
    const struct wisp__finalizers *finalizers = &t->heap->collector.finalizers;
    Fate fate = {0};
    hold.step = "finalizing";
    hold.taken = hold.over = false;
    for (int round = 0; round < 2; round++) {
        wisp_enter(t);
        for (int i = 0; i < 1000; i++)
            new_resource(t, &fate, block_the_first);
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);
        WAIT_UNTIL(atomic_load(&hold.taken));
    }
    CHECK(wisp__finalizers_backlog(finalizers) > 0);
    pid_t child = start_child_quietly();
    if (child == 0) {
        CHECK_EQ(wisp__finalizers_backlog(finalizers), 0);
        end_child();
    }
    CHECK(child_passed(child));
    atomic_store(&hold.over, true);
    close_heap(t);
}

static void fork_and_claim_the_worker(void *worker)
{
    WAIT_UNTIL(atomic_load(&hold.taken));
    pid_t child = start_child_quietly();
    if (child == 0) {
        wisp__worker_after_fork(worker);
        CHECK_EQ(wisp__worker_start(worker), 0);
        end_child();
    }
    CHECK(child_passed(child));
    atomic_store(&hold.over, true);
}

static void a_new_thread_may_fork_before_its_starter_goes_on(void)
{
    if (children_cannot_start_threads())
        return;
    struct wisp__worker worker = {
        .name = "early", .run = fork_and_claim_the_worker, .arg = &worker};
    hold.step = "worker.created";
    hold.taken = hold.over = false;
    atomic_store(&wisp__test_on_step, hold_at_the_step);
    CHECK_EQ(wisp__worker_start(&worker), 0);
    wisp__worker_stop(&worker, &worker.wakeup);
    atomic_store(&wisp__test_on_step, (void (*)(const char *))NULL);
}

static void a_child_that_goes_idle_is_collected(void)
{
    if (children_cannot_start_threads())
        return;
    wisp_config config = WISP_CONFIG_INIT;
    config.idle_collect_ms = 10;
    wisp_thread *t = open_heap(&config);
    pid_t child = start_child_quietly();
    if (child == 0) {
        wisp_enter(t);
        new_bytes(t, 64 * MIB);
        wisp_leave(t);
        WAIT_UNTIL(stats_of(t).used_bytes == 0);
        end_child();
    }
    CHECK(child_passed(child));
    close_heap(t);
}

int main(void)
{
    ignore_verify_and_torture();
    TAP_RUN(others_may_be_anywhere);
    TAP_RUN(another_thread_may_be_at_any_narrow_step);
    TAP_RUN(the_forking_thread_keeps_its_scopes_and_regions);
    TAP_RUN(a_finalizer_may_fork);
    TAP_RUN(queued_finalizers_run_in_both_and_a_running_one_in_the_parent);
    TAP_RUN(a_child_does_not_wait_for_an_inherited_backlog);
    TAP_RUN(a_new_thread_may_fork_before_its_starter_goes_on);
    TAP_RUN(a_child_that_goes_idle_is_collected);
    return tap_done();
}
