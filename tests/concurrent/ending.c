/* What stands between a concurrent mark and its end: weak pointers, the threads' buffers, late
 * threads, fork and destruction. */
#include "../core/reuse.h"
#include "base/offheap.h"
#include "collect/request.h"
#include "fixture.h"

static void take_a_chain_before_each_pause(size_t length)
{
    static void *taken[12];
    Prize prizes[COUNT_OF(taken)];
    memset(taken, 0, sizeof taken);
    wisp_thread *t = open_concurrent_heap();
    need(wisp_root_source_range(wisp_thread_heap(t), "taken", taken, COUNT_OF(taken)));
    for (size_t i = 0; i < COUNT_OF(prizes); i++)
        prizes[i] = new_long_prize(t, length);
    hold_a_collection_at(t, "cycle.released");
    size_t count = 0;
    for (; count < COUNT_OF(prizes) && state_of(t) == WISP__TRACING; count++) {
        wisp_enter(t);
        taken[count] = take_unmarked(t, prizes[count]);
        wisp_leave(t);
        run_to("mark.roots_read");
        run_to("cycle.released");
    }
    finish_mark(t);
    CHECK(count > 1 && count < COUNT_OF(prizes));
    for (size_t i = 0; i < COUNT_OF(prizes); i++)
        CHECK_EQ(has_survived(t, prizes[i]), i < count);
    CHECK_EQ(stats_of(t).concurrent_collections, length < 100000);
    close_heap(t);
}

static void the_mark_ends_though_threads_keep_taking_unmarked_objects(void)
{
    take_a_chain_before_each_pause(5000);
    take_a_chain_before_each_pause(140000);
}

static void what_only_a_finalizable_object_reaches_is_null_after_the_last_pause(void)
{
    wisp_thread *t = open_concurrent_heap();
    Prize prize = new_long_prize(t, 20000);
    wisp_enter(t);
    wisp_weak mortal = wisp_weak_of(t, new_mortal(t, take(t, prize)));
    wisp_leave(t);
    hold_when_scanned(t);
    CHECK(has_survived(t, prize));
    static const char *const steps[] = {"cycle.released", "mark.sliced",  "mark.ran_out",
                                        "sweep.claimed",  "sweep.ending", "sweep.finishing"};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        run_to(steps[i]);
        CHECK(!is_alive(t, mortal) && !is_alive(t, prize.self) && !is_alive(t, prize.child));
    }
    finish_mark(t);
    CHECK_EQ(stats_of(t).freed_objects, 0);
    collect_fully(t);
    CHECK(!is_alive(t, prize.child));
    CHECK_EQ(stats_of(t).freed_objects, 20002);
    close_heap(t);
}

static Cell *shelf;

static void move_the_item(wisp_thread *t, void *self)
{
    WISP_STORE(t, shelf->item, WISP_EXCHANGE(t, ((Cell *)self)->item, NULL));
}

typedef struct Donor {
    Cell cell;
} Donor;
WISP_STATIC_TYPE(Donor, WISP_BASE(Donor, cell, Cell), .finalize = move_the_item, .guarded = true);

static void a_finalizer_runs_at_each_moment_of_the_next_mark(void)
{
    static const char *const steps[] = {"cycle.released", "mark.handles_read", "mark.ran_out"};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        wisp_thread *t = open_concurrent_heap();
        /* The finalizer thread is held after another object, so that the donor stays queued. */
        close_gate(&gates[1], "finalizer.pass_ending");
        wisp_enter(t);
        new_mortal(t, NULL);
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);
        await_arrival(&gates[1]);
        wisp_enter(t);
        shelf = keep(t, NEW(t, Cell));
        Donor *donor = NEW(t, Donor);
        WISP_STORE(t, donor->cell.item, new_chain(t, 3, NULL));
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);
        hold_a_collection_at(t, steps[i]);
        open_gate(&gates[1]);
        WAIT_UNTIL(stats_of(t).finalized_objects == 2);
        finish_mark(t);
        CHECK_EQ(wisp_await_finalizers(t), 0);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK_EQ(stats_of(t).live_objects, 4);
        close_heap(t);
    }
}

/* A thread that fills part of its buffer, and then does nothing more until it is told to end. */
typedef enum Afterwards {
    GOES_IDLE,
    BLOCKS,
    DETACHES,
    WAYS
} Afterwards;

typedef struct Storer {
    wisp_heap *heap;
    Afterwards afterwards;
    Row *to, *from;
    pthread_t thread;
} Storer;

static atomic_size_t storers_done;
static pthread_rwlock_t storers_stay = PTHREAD_RWLOCK_INITIALIZER;

static void *run_storer(void *arg)
{
    Storer *storer = arg;
    wisp_thread *t = need(wisp_attach(storer->heap, "storer"));
    wisp_enter(t);
    WISP_COPY(t, storer->to->items, storer->from->items, storer->to->length);
    if (storer->afterwards == BLOCKS)
        wisp_blocking_begin(t);
    else
        wisp_leave(t);
    if (storer->afterwards == DETACHES)
        wisp_detach(t);
    atomic_fetch_add(&storers_done, 1);
    pthread_rwlock_rdlock(&storers_stay);
    pthread_rwlock_unlock(&storers_stay);
    if (storer->afterwards == BLOCKS) {
        wisp_blocking_end(t);
        wisp_leave(t);
    }
    if (storer->afterwards != DETACHES)
        wisp_detach(t);
    return NULL;
}

static void leave_buffers(Afterwards afterwards, size_t threads)
{
    enum {
        EACH = 200
    };
    wisp_thread *t = open_concurrent_heap();
    Storer *storers = need(calloc(threads, sizeof *storers));
    Prize *prizes = need(calloc(threads * EACH, sizeof *prizes));
    wisp_enter(t);
    for (size_t i = 0; i < threads; i++) {
        storers[i] = (Storer){.heap = wisp_thread_heap(t),
                              .afterwards = afterwards,
                              .to = keep(t, new_row(t, EACH)),
                              .from = new_row(t, EACH)};
        for (size_t at = 0; at < EACH; at++) {
            prizes[i * EACH + at] = new_prize(t);
            WISP_STORE(t, storers[i].from->items[at], take(t, prizes[i * EACH + at]));
        }
    }
    wisp_leave(t);
    hold_when_scanned(t);
    watch_pauses(t);
    storers_done = 0;
    pthread_rwlock_wrlock(&storers_stay);
    for (size_t i = 0; i < threads; i++)
        storers[i].thread = start_thread(run_storer, &storers[i]);
    WAIT_UNTIL(storers_done == threads);
    finish_mark(t);
    pthread_rwlock_unlock(&storers_stay);
    for (size_t i = 0; i < threads; i++)
        join_thread(storers[i].thread);
    for (size_t i = 0; i < threads * EACH; i++)
        CHECK(has_survived(t, prizes[i]));
    CHECK(watch.pauses > 0 && watch.most_work <= SHORT_PAUSE_WORK);
    free(prizes);
    free(storers);
    close_watched_heap(t);
}

static void a_thread_with_a_part_full_buffer_goes_idle_blocks_or_detaches(void)
{
    for (Afterwards afterwards = 0; afterwards < WAYS; afterwards++)
        leave_buffers(afterwards, 1);
}

static void hundreds_of_part_full_buffers_leave_the_pauses_short(void)
{
    leave_buffers(GOES_IDLE, 200);
}

/* Holds the background thread where it does not have the collector's role. */
static void hold_between_steps(wisp_thread *t, enum wisp__cycle_state state)
{
    add_ballast(t);
    hold_a_collection_at(t, state == WISP__TRACING ? "mark.ran_out" : "mark.traced");
    run_to("role.released");
    REQUIRE(state_of(t) == state);
}

static void check_in_a_child(wisp_thread *t, Prize lives, Prize dies, Table *unread_or_null)
{
    fflush(NULL);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        alarm(120);
        open_gate(&gates[0]);
        open_gate(&gates[1]);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK(has_survived(t, lives) && !is_alive(t, dies.self));
        CHECK(!unread_or_null || atomic_load(&unread_or_null->reads) == 0);
        _exit(atomic_load(&tap.failed_checks) != 0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    CHECK_EQ(status, 0);
}

static void store_in_a_field(wisp_thread *t, Errand *errand)
{
    WISP_STORE(t, ((Cell *)errand->obj)->item, need(wisp_weak_get(t, errand->weak)));
    wisp__step("errand.stored");
}

static void store_in_a_root(wisp_thread *t, Errand *errand)
{
    wisp_root_set(t, errand->obj, need(wisp_weak_get(t, errand->weak)));
    wisp__step("errand.stored");
}

static void a_fork_loses_a_thread_at_each_step_of_its_barrier(void)
{
    if (children_cannot_start_threads())
        return;
    static const char *const steps[] = {"barrier.stored", "barrier.marked", "errand.stored"};
    for (size_t i = 0; i < 2 * COUNT_OF(steps); i++) {
        wisp_thread *t = open_concurrent_heap();
        Prize prize = new_prize(t), garbage = new_prize(t);
        wisp_enter(t);
        Errand errand = {.call = i % 2 ? store_in_a_root : store_in_a_field,
                         .obj = i % 2 ? new_root(t, NULL) : keep(t, NEW(t, Cell)),
                         .weak = prize.self};
        wisp_leave(t);
        prepare_errand(t, &errand);
        hold_between_steps(t, WISP__TRACING);
        hold_errand_at(&errand, steps[i / 2]);
        check_in_a_child(t, prize, garbage, NULL);
        CHECK(state_of(t) == WISP__TRACING);
        finish_errand(&errand);
        finish_mark(t);
        CHECK(has_survived(t, prize));
        close_heap(t);
    }
}

typedef struct {
    void *item;
} Unguarded;
WISP_STATIC_TYPE(Unguarded, WISP_FIELDS(WISP_REF_ANY(Unguarded, item)),
                 .finalize = finalize_mortal);

static _Thread_local bool is_out_of_memory;

static bool fail_where_memory_ran_out(const char *resource)
{
    return is_out_of_memory && strcmp(resource, "malloc") == 0;
}

static void *make_one(wisp_thread *t)
{
    wisp_enter(t);
    void *made = NEW(t, Unguarded);
    wisp_leave(t);
    return made;
}

static pthread_barrier_t all_have_made_one;

static void *make_one_and_leave_without_memory(void *heap)
{
    wisp_thread *t = need(wisp_attach(heap, "brief"));
    void *made = make_one(t);
    pthread_barrier_wait(&all_have_made_one);
    is_out_of_memory = true;
    wisp_detach(t);
    return made;
}

/* Plays a marker that stray bits led to reserved slots, and that stores their marks late. */
static void a_slot_of_a_thread_that_left_does_not_become_an_object(void)
{
    pthread_t threads[40];
    wisp_thread *t = open_concurrent_heap();
    long before = atomic_load(&mortals_finalized);
    hold_a_collection_at(t, "mark.handles_read");
    wisp__test_should_fail = fail_where_memory_ran_out;
    pthread_barrier_init(&all_have_made_one, NULL, COUNT_OF(threads));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(make_one_and_leave_without_memory, t->heap);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *made;
        REQUIRE(pthread_join(threads[i], &made) == 0);
        atomic_store(&t->space->marks[wisp__granule_of(t->space, made) + 1],
                     t->space->marked_colour);
    }
    pthread_barrier_destroy(&all_have_made_one);
    wisp__test_should_fail = (bool (*)(const char *))0;
    finish_mark(t);
    collect_fully(t);
    CHECK_EQ(atomic_load(&mortals_finalized) - before, COUNT_OF(threads));
    close_heap(t);
}

enum {
    TASKS = 2000
};

static void *attach_for_each_task(void *heap)
{
    for (int i = 0; i < TASKS; i++) {
        wisp_thread *t = need(wisp_attach(heap, "brief"));
        make_one(t);
        wisp_detach(t);
    }
    return NULL;
}

static void attaching_for_each_task_piles_up_no_cursors_during_a_mark(void)
{
    wisp_thread *t = open_concurrent_heap();
    long finalized_before = atomic_load(&mortals_finalized);
    hold_a_collection_at(t, "mark.handles_read");
    size_t bytes_before = wisp__offheap_bytes();
    join_thread(start_thread(attach_for_each_task, t->heap));
    CHECK(wisp__offheap_bytes() < bytes_before + WISP__MIB);
    finish_mark(t);
    collect_fully(t);
    CHECK_EQ(atomic_load(&mortals_finalized) - finalized_before, TASKS);
    close_heap(t);
}

/* A guarded C++ class can hold any bits, so the marker may queue a slot that is only reserved. */
static void a_child_does_not_trace_a_reserved_slot_that_the_marker_had_queued(void)
{
    if (children_cannot_start_threads())
        return;
    wisp_thread *t = open_concurrent_heap();
    Table of_the_dead = {0};
    skip_quarantine(t);
    wisp_enter(t);
    keep(t, NEW(t, Hooked));
    new_hooked(t, &of_the_dead);
    keep(t, NEW(t, Hooked));
    void *reserved = new_hooked(t, &of_the_dead);
    /* A streak that is longer than a slice leaves what it passes on the marker's stack. */
    Cell *cell = new_chain(t, 7000, NULL);
    keep(t, new_chain(t, 3000, cell));
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    Prize prize = new_prize(t), garbage = new_prize(t);

    hold_a_collection_at(t, "mark.handles_read");
    wisp_enter(t);
    keep(t, take(t, prize));
    REQUIRE(NEW(t, Hooked) != reserved);
    memcpy((void *)(uintptr_t)&cell->item, &reserved, sizeof reserved);
    wisp_leave(t);
    run_to("mark.sliced");
    REQUIRE(is_marked(t, reserved));
    memset((void *)(uintptr_t)&cell->item, 0, sizeof reserved);
    run_to("role.released");

    check_in_a_child(t, prize, garbage, &of_the_dead);
    finish_mark(t);
    CHECK_EQ(atomic_load(&of_the_dead.reads), 0);
    close_heap(t);
}

static void a_fork_comes_while_the_finalizable_are_being_found(void)
{
    if (children_cannot_start_threads())
        return;
    wisp_thread *t = open_concurrent_heap();
    Prize prize = new_prize(t), doomed = new_prize(t);
    wisp_enter(t);
    keep(t, take(t, prize));
    new_mortal(t, take(t, doomed));
    wisp_leave(t);
    hold_between_steps(t, WISP__DOOMING);
    check_in_a_child(t, prize, doomed, NULL);
    finish_mark(t);
    close_heap(t);
}

static void *open_the_gate_for_the_end(void *arg)
{
    wisp_heap *heap = arg;
    WAIT_UNTIL(wisp__worker_should_stop(&heap->collector.background));
    open_gate(&gates[0]);
    return NULL;
}

static void the_heap_is_destroyed_in_the_middle_of_a_mark(void)
{
    static const enum wisp__cycle_state states[] = {WISP__TRACING, WISP__DOOMING};
    /* A type's first use allocates its layout for good. */
    CHECK(!wisp_type_check(WISP_TYPEOF(Cell)) && !wisp_type_check(WISP_TYPEOF(Plain)) &&
          !wisp_type_check(WISP_TYPEOF(Mortal)));
    for (size_t i = 0; i < 2 * COUNT_OF(states); i++) {
        long blocks = wisp__test_offheap_blocks;
        bool has_finalizers = i % 2;
        wisp_thread *t = open_concurrent_heap();
        Prize prize = new_prize(t);
        mortals_finalized = 0;
        wisp_enter(t);
        Cell *cell = keep(t, NEW(t, Cell));
        if (has_finalizers)
            keep(t, new_mortal(t, NULL)), new_mortal(t, NULL);
        wisp_leave(t);
        hold_between_steps(t, states[i / 2]);
        wisp_enter(t);
        WISP_STORE(t, cell->item, wisp_weak_get(t, prize.self));
        wisp_leave(t);
        count_step("mark.traced");
        pthread_t opener = start_thread(open_the_gate_for_the_end, wisp_thread_heap(t));
        close_heap(t);
        join_thread(opener);
        CHECK(has_finalizers || watch.arrivals == 0);
        CHECK_EQ(mortals_finalized, 2 * has_finalizers);
        CHECK_EQ(wisp__test_offheap_blocks, blocks);
    }
}

static void sleep_in_a_scope(wisp_thread *t, Errand *errand)
{
    void *volatile held = need(wisp_weak_get(t, errand->weak));
    wisp__step("errand.sleeping");
    WISP_STORE(t, ((Cell *)errand->obj)->item, held);
}

static void the_last_pause_is_postponed_for_seconds(void)
{
    wisp_config config = concurrent_config();
    config.soft_limit_bytes = 24 * MIB;
    wisp_thread *t = open_heap(&config);
    Prize prize = new_prize(t);
    wisp_enter(t);
    Errand errand = {.call = sleep_in_a_scope, .obj = keep(t, NEW(t, Cell)), .weak = prize.self};
    wisp_leave(t);
    prepare_errand(t, &errand);
    hold_when_scanned(t);
    hold_errand_at(&errand, "errand.sleeping");
    open_gate(&gates[0]);
    WAIT_UNTIL(stats_of(t).postponed > 0);
    wisp_stats stats;
    do {
        churn(t, 256);
        stats = stats_of(t);
    } while (stats.slowed_by_late_thread_ns < 2000000000 && stats.used_bytes < 48 * MIB);
    CHECK(stats.used_bytes < 48 * MIB);
    CHECK(state_of(t) == WISP__TRACING && stats.collections == 0);
    finish_errand(&errand);
    finish_the_collection(t);
    CHECK(has_survived(t, prize));
    close_heap(t);
}

static void *open_the_gate_after_a_second(void *unused)
{
    sleep(1);
    open_gate(&gates[0]);
    return unused;
}

static void marking_after_a_postponed_stop_uses_up_no_patience(void)
{
    wisp_thread *t = open_concurrent_heap();
    struct wisp__collector *collector = &t->heap->collector;
    hold_when_scanned(t);
    /* As when the late thread has left, and the retry is due at once. */
    atomic_store(&collector->cycle.retry_at, 1);
    pthread_t opener = start_thread(open_the_gate_after_a_second, NULL);
    CHECK(wisp__finish_collection(collector, wisp__now() + 600 * WISP__MS));
    join_thread(opener);
    finish_mark(t);
    close_heap(t);
}

static void a_wish_for_a_whole_mark_ends_with_its_waiter(void)
{
    wisp_thread *t = open_concurrent_heap();
    atomic_store(&t->heap->collector.cycle.wants_whole_mark, true);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).concurrent_collections, 1);
    close_heap(t);
}

/* A payment is a sleep of at least 100 microseconds, so the price bounds their number. */
static void a_request_pays_for_its_bytes_and_not_for_each_allocation(void)
{
    enum {
        CELLS = 20000
    };
    wisp_config config = concurrent_config();
    config.min_growth_bytes = MIB;
    wisp_thread *t = open_heap(&config);
    hold_when_scanned(t);
    wisp_external_add(t, 16 * MIB);
    count_step("pace.paying");
    wisp_enter(t);
    new_chain(t, CELLS, NULL);
    wisp_leave(t);
    struct wisp__load load = wisp__account_load(&t->heap->collector.account);
    unsigned level = wisp__policy_judge(&load, 0).marking_level;
    uint64_t price = wisp__policy_price(level, CELLS * sizeof(Cell) + WISP__PAGE_BYTES);
    CHECK(watch.arrivals > 0 && (uint64_t)watch.arrivals <= price / 100000 + 1);
    CHECK(watch.arrivals < CELLS / 20 && stats_of(t).slowed_by_marking_ns > 0);
    wisp_external_remove(t, 16 * MIB);
    finish_the_collection(t);
    close_heap(t);
}

static void an_allocating_thread_helps_a_marker_that_is_behind(void)
{
    wisp_config config = concurrent_config();
    config.min_growth_bytes = 4 * MIB;
    wisp_thread *t = open_heap(&config);
    wisp_enter(t);
    for (int i = 0; i < 20000; i++)
        keep(t, new_chain(t, 2, NULL));
    wisp_leave(t);
    hold_a_collection_at(t, "mark.handles_read");
    count_step("team.took");
    while (watch.arrivals < 3 && stats_of(t).used_bytes < 24 * MIB)
        churn(t, 1000);
    CHECK(watch.arrivals >= 3);
    finish_the_collection(t);
    CHECK_EQ(stats_of(t).live_objects, 40000);
    close_heap(t);
}

static void inspections_in_the_middle_of_a_mark_see_a_whole_one(void)
{
    for (int way = 0; way < 4; way++) {
        wisp_thread *t = open_concurrent_heap();
        Prize prize = new_prize(t);
        hold_between_steps(t, WISP__TRACING);
        /* The mark that is running keeps both, and neither is reachable afterwards. */
        wisp_enter(t);
        new_cell(t, NULL, take(t, prize));
        wisp_leave(t);
        FILE *out = need(tmpfile());
        char path[64];
        if (way == 0) {
            CHECK_EQ(wisp_collect(t), 0);
        } else if (way == 1) {
            wisp_census *census = need(wisp_census_take(t));
            const wisp_census_row *row = wisp_census_find(census, WISP_TYPEOF(Cell));
            CHECK(row && row->objects == 5000);
            wisp_census_free(census);
        } else if (way == 2) {
            CHECK_EQ(wisp_why_type_alive(t, WISP_TYPEOF(Plain), out), 0);
            CHECK(ftell(out) > 0);
        } else {
            snprintf(path, sizeof path, "concurrent-%d.heapsnapshot", (int)getpid());
            CHECK_EQ(wisp_snapshot_write(t, path, 0), 0);
            CHECK_EQ(unlink(path), 0);
        }
        fclose(out);
        CHECK(!is_alive(t, prize.self));
        CHECK_EQ(stats_of(t).live_objects, 5001);
        CHECK_EQ(stats_of(t).concurrent_collections, way == 0 ? 2 : 1);
        open_gate(&gates[0]);
        close_heap(t);
    }
}

static void make_a_quarter_page_of_cells(wisp_thread *t, Errand *errand)
{
    (void)errand;
    new_chain(t, WISP__PAGE_BYTES / 4 / sizeof(Cell), NULL);
}

/* Half of 16 MiB is free slots, which cannot be used until the sweep. */
static bool is_slowed_before_the_sweep(size_t soft_limit_bytes, bool has_new_page)
{
    wisp_thread *t = open_concurrent_heap();
    skip_quarantine(t);
    wisp_enter(t);
    for (Cell *cell = keep(t, new_chain(t, 16 * MIB / sizeof(Cell), NULL)); cell; cell = cell->next)
        WISP_STORE(t, cell->next, cell->next->next);
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    Errand errand = {.call = make_a_quarter_page_of_cells};
    prepare_errand(t, &errand);
    hold_a_collection_at(t, "cycle.dead_found");
    REQUIRE(state_of(t) == WISP__DOOMING);
    wisp_enter(t);
    new_chain(t, has_new_page, NULL);
    wisp_leave(t);
    atomic_store(&t->heap->collector.account.soft_limit_bytes, soft_limit_bytes);
    atomic_store(&errand.may_start, true);
    WAIT_UNTIL(atomic_load(&errand.done) || stats_of(t).slowed_by_limit_ns != 0);
    bool is_slowed = stats_of(t).slowed_by_limit_ns != 0;
    finish_mark(t);
    finish_errand(&errand);
    close_heap(t);
    return is_slowed;
}

static void past_the_soft_limit_new_pages_are_dear_while_free_slots_are_withheld(void)
{
    CHECK(is_slowed_before_the_sweep(12 * MIB, false));
    CHECK(!is_slowed_before_the_sweep(12 * MIB, true));
    CHECK(!is_slowed_before_the_sweep(256 * MIB, false));
}

int main(void)
{
    begin_tests();
    TAP_RUN(the_mark_ends_though_threads_keep_taking_unmarked_objects);
    TAP_RUN(what_only_a_finalizable_object_reaches_is_null_after_the_last_pause);
    TAP_RUN(a_finalizer_runs_at_each_moment_of_the_next_mark);
    TAP_RUN(a_thread_with_a_part_full_buffer_goes_idle_blocks_or_detaches);
    TAP_RUN(hundreds_of_part_full_buffers_leave_the_pauses_short);
    TAP_RUN(a_fork_loses_a_thread_at_each_step_of_its_barrier);
    TAP_RUN(a_slot_of_a_thread_that_left_does_not_become_an_object);
    TAP_RUN(attaching_for_each_task_piles_up_no_cursors_during_a_mark);
    TAP_RUN(a_child_does_not_trace_a_reserved_slot_that_the_marker_had_queued);
    TAP_RUN(a_fork_comes_while_the_finalizable_are_being_found);
    TAP_RUN(past_the_soft_limit_new_pages_are_dear_while_free_slots_are_withheld);
    TAP_RUN(the_heap_is_destroyed_in_the_middle_of_a_mark);
    TAP_RUN(the_last_pause_is_postponed_for_seconds);
    TAP_RUN(marking_after_a_postponed_stop_uses_up_no_patience);
    TAP_RUN(a_wish_for_a_whole_mark_ends_with_its_waiter);
    TAP_RUN(a_request_pays_for_its_bytes_and_not_for_each_allocation);
    TAP_RUN(an_allocating_thread_helps_a_marker_that_is_behind);
    TAP_RUN(inspections_in_the_middle_of_a_mark_see_a_whole_one);
    return tap_done();
}
