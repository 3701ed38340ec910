/* Stopping, allocating and marking, each overtaken at its narrowest step. */
#include "heap/pages.h"
#include "world/world.h"

#include "gates.h"
#include "reuse.h"

/* Long enough for a thread that is wrongly free to run to do so. A correct one waits anyway. */
static void give_others_time(void)
{
    sleep_us(30000);
}

/* A thread whose scope, on one heap or two, sits in a blocking region until it is told to go on. */
typedef struct Blocker {
    wisp_heap *heaps[2];
    atomic_bool blocking;
    atomic_bool may_resume;
    atomic_bool resumed;
    atomic_bool may_leave;
    pthread_t thread;
} Blocker;

static void *run_blocker(void *arg)
{
    Blocker *blocker = arg;
    wisp_thread *first = wisp_current(blocker->heaps[0]);
    wisp_thread *second = blocker->heaps[1] ? wisp_current(blocker->heaps[1]) : first;
    REQUIRE(first && second);
    wisp_enter(first);
    wisp_enter(second);
    wisp_blocking_begin(first);
    atomic_store(&blocker->blocking, true);
    WAIT_UNTIL(atomic_load(&blocker->may_resume));
    wisp_blocking_end(first);
    atomic_store(&blocker->resumed, true);
    WAIT_UNTIL(atomic_load(&blocker->may_leave));
    wisp_leave(second);
    wisp_leave(first);
    return NULL;
}

static void start_blocker(Blocker *blocker)
{
    blocker->thread = start_thread(run_blocker, blocker);
    WAIT_UNTIL(atomic_load(&blocker->blocking));
}

static void finish_blocker(Blocker *blocker)
{
    atomic_store(&blocker->may_leave, true);
    join_thread(blocker->thread);
}

static void *fail_to_destroy(void *heap)
{
    REQUIRE(wisp_heap_destroy(heap) == EBUSY);
    return NULL;
}

static void destroy_sees_a_scope_that_is_resuming(void)
{
    Blocker blocker = {.heaps = {wisp_heap_create(NULL)}};
    REQUIRE(blocker.heaps[0]);
    start_blocker(&blocker);
    close_gate(&gates[0], "stop.seen_outside");
    pthread_t destroyer = start_thread(fail_to_destroy, blocker.heaps[0]);
    await_arrival(&gates[0]);
    atomic_store(&blocker.may_resume, true);
    give_others_time();
    open_gate(&gates[0]);
    join_thread(destroyer);
    finish_blocker(&blocker);
    CHECK_EQ(wisp_heap_destroy(blocker.heaps[0]), 0);
}

/* One chunk, so that one thread claims the whole sweep. */
#define SMALL_HEAP_BYTES (2 * MIB)

static wisp_thread *open_small_heap(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.max_bytes = config.reserve_bytes = SMALL_HEAP_BYTES;
    config.alloc_wait_ms = 60000;
    config.idle_collect_ms = WISP_OFF;
    return open_heap(&config);
}

static wisp_root *fill_small_heap(wisp_thread *t)
{
    wisp_enter(t);
    wisp_root *root = new_root(t, new_bytes(t, SMALL_HEAP_BYTES - sizeof(Bytes)));
    wisp_leave(t);
    return root;
}

static void allocate_a_node(wisp_thread *t, Errand *errand)
{
    errand->obj = WISP_NEW(t, Node);
}

/* Leaves the errand after a collection that freed nothing, and the heap full of garbage. */
static void hold_after_a_futile_collection(wisp_thread *t, Errand *errand)
{
    wisp_root *root = fill_small_heap(t);
    prepare_errand(t, errand);
    hold_errand_at(errand, "limit.collected");
    wisp_root_free(root);
}

static void allocation_finds_room_from_a_sweep_that_just_ended(void)
{
    wisp_thread *t = open_small_heap();
    Errand allocator = {.call = allocate_a_node};
    hold_after_a_futile_collection(t, &allocator);
    uint64_t collections = stats_of(t).collections;
    hold_a_collection_at(t, "sweep.claimed");
    hold_errand_at(&allocator, "limit.no_page");
    open_gate(&gates[0]);
    WAIT_UNTIL(stats_of(t).collections > collections);
    finish_errand(&allocator);
    CHECK(allocator.obj != NULL);
    close_heap(t);
}

static void freed_room_goes_to_the_waiter_first(void)
{
    wisp_thread *t = open_small_heap();
    Errand allocator = {.call = allocate_a_node};
    hold_after_a_futile_collection(t, &allocator);
    collect_fully(t);
    wisp_enter(t);
    CHECK(!WISP_NEW_FLEX(t, Bytes, SMALL_HEAP_BYTES - sizeof(Bytes)));
    wisp_leave(t);
    finish_errand(&allocator);
    CHECK(allocator.obj != NULL);
    close_heap(t);
}

static void brief_attachments_start_collections(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.idle_collect_ms = WISP_OFF;
    wisp_thread *t = open_heap(&config);
    wisp_heap *heap = wisp_thread_heap(t);
    for (int i = 0; i < 4096; i++) {
        wisp_enter(t);
        new_bytes(t, 16000); /* a large object would be counted at once */
        wisp_leave(t);
        wisp_detach(t);
        t = wisp_attach(heap, "brief");
        REQUIRE(t);
    }
    CHECK(stats_of(t).collections > 0);
    CHECK(stats_of(t).allocated_bytes >= 60 * MIB);
    close_heap(t);
}

static void no_region_ends_during_a_pause_of_either_heap(void)
{
    for (int stopped = 0; stopped < 2; stopped++) {
        wisp_thread *ts[] = {open_manual_heap(), open_manual_heap()};
        Blocker blocker = {.heaps = {wisp_thread_heap(ts[0]), wisp_thread_heap(ts[1])}};
        start_blocker(&blocker);
        hold_a_collection_at(ts[stopped], "stop.stopped");
        atomic_store(&gates[0].lets_later_ones_pass, true);
        atomic_store(&blocker.may_resume, true);
        give_others_time();
        REQUIRE(!atomic_load(&blocker.resumed));
        CHECK_EQ(wisp_collect(ts[!stopped]), 0);
        open_gate(&gates[0]);
        finish_blocker(&blocker);
        finish_the_collection(ts[stopped]);
        close_heap(ts[0]);
        close_heap(ts[1]);
    }
}

static void *enter_twice(void *arg)
{
    Errand *errand = arg;
    wisp_thread *t = wisp_current(errand->heap);
    REQUIRE(t);
    churn(t, 0);
    atomic_store(&errand->attached, true);
    WAIT_UNTIL(atomic_load(&errand->may_start));
    churn(t, 0);
    atomic_store(&errand->done, true);
    return NULL;
}

static atomic_int membarriers;

static bool count_membarriers(const char *resource)
{
    atomic_fetch_add(&membarriers, strcmp(resource, "membarrier") == 0);
    return false;
}

/* Only a thread's later scopes take the inline path, which has no fence of its own. */
static void a_stop_fences_and_closes_the_inline_enter(void)
{
    wisp_thread *t = open_manual_heap();
    Errand errand = {.heap = wisp_thread_heap(t)};
    errand.thread = start_thread(enter_twice, &errand);
    WAIT_UNTIL(atomic_load(&errand.attached));
    atomic_store(&wisp__test_should_fail, count_membarriers);
    hold_a_collection_at(t, "stop.stopped");
    CHECK(atomic_load(&membarriers) > 0 || atomic_load(&t->world->fences_at_enter));
    atomic_store(&errand.may_start, true);
    give_others_time();
    CHECK(!atomic_load(&errand.done));
    finish_the_collection(t);
    join_thread(errand.thread);
    atomic_store(&wisp__test_should_fail, (bool (*)(const char *))NULL);
    close_heap(t);
}

static void allocate_a_page(wisp_thread *t, Errand *errand)
{
    errand->obj = new_bytes(t, 20 * KIB);
}

static void a_page_goes_to_one_of_two_claimants(void)
{
    wisp_thread *t = open_manual_heap();
    Errand rival = {.call = allocate_a_page};
    prepare_errand(t, &rival);
    hold_errand_at(&rival, "pages.claiming");
    wisp_enter(t);
    Bytes *mine = new_bytes(t, 20 * KIB);
    finish_errand(&rival);
    CHECK(rival.obj != mine);
    wisp_leave(t);
    close_heap(t);
}

/* More lists than a mark stack holds. */
enum {
    WIDE = 20000,
    LIST_LENGTH = 3
};

static void report_each_item(wisp_tracer *tracer, void *items)
{
    for (size_t i = 0; i < WIDE; i++)
        wisp_trace(tracer, ((void **)items)[i]);
}

static wisp_thread *open_wide_heap(uint32_t markers)
{
    static void *lists[WIDE];
    wisp_config config = WISP_CONFIG_INIT;
    config.markers = markers;
    config.min_growth_bytes = 1024 * MIB;
    config.idle_collect_ms = WISP_OFF;
    wisp_thread *t = open_heap(&config);
    wisp_enter(t);
    for (size_t i = 0; i < WIDE; i++)
        lists[i] = new_list(t, LIST_LENGTH);
    REQUIRE(wisp_root_source_callback(wisp_thread_heap(t), "lists", report_each_item, lists));
    wisp_leave(t);
    return t;
}

static atomic_bool helper_is_held;

/* The lead's first gift wakes a helper. It goes on from the second only once that one has work. */
static void hold_the_helper(const char *step)
{
    static int gifts;
    if (pthread_equal(pthread_self(), main_thread)) {
        if (strcmp(step, "team.gave") == 0 && ++gifts == 2)
            WAIT_UNTIL(atomic_load(&helper_is_held));
    } else if (strcmp(step, "team.took") == 0 && !atomic_exchange(&helper_is_held, true)) {
        give_others_time();
        give_others_time();
    }
}

static void the_mark_waits_for_a_slow_helper(void)
{
    if (marks_concurrently()) {
        tap_skip("beside the program, one of two markers rests");
        return;
    }
    wisp_thread *t = open_wide_heap(2);
    atomic_store(&wisp__test_on_step, hold_the_helper);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(atomic_load(&helper_is_held));
    REQUIRE(stats_of(t).live_objects == (uint64_t)WIDE * LIST_LENGTH);
    install_gates();
    close_heap(t);
}

static atomic_int mallocs;

/* Two helpers and a batch. */
enum {
    GRANTED_MALLOCS = 3
};

static bool refuse_later_mallocs(const char *resource)
{
    return strcmp(resource, "malloc") == 0 && atomic_fetch_add(&mallocs, 1) >= GRANTED_MALLOCS;
}

/* With one batch to pass round, helpers mark and overflow while the lead rescans. */
static void markers_that_overflow_together_lose_nothing(void)
{
    wisp_thread *t = open_wide_heap(3);
    atomic_store(&wisp__test_should_fail, refuse_later_mallocs);
    for (int round = 0; round < 5 || atomic_load(&mallocs) <= GRANTED_MALLOCS; round++) {
        CHECK_EQ(wisp_collect(t), 0);
        REQUIRE(stats_of(t).live_objects == (uint64_t)WIDE * LIST_LENGTH);
    }
    atomic_store(&wisp__test_should_fail, (bool (*)(const char *))NULL);
    close_heap(t);
}

static void no_finalizer_runs_before_the_sweep_ends(void)
{
    Fate fate = {0};
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    new_resource(t, &fate, NULL);
    wisp_leave(t);
    hold_a_collection_at(t, "sweep.ending");
    give_others_time();
    CHECK_EQ(atomic_load(&fate.disposed), 0);
    finish_the_collection(t);
    CHECK_EQ(wisp_await_finalizers(t), 0);
    CHECK_EQ(atomic_load(&fate.finalized), 1);
    close_heap(t);
}

static void lock_and_unlock(wisp_thread *t, Errand *errand)
{
    CHECK_EQ(wisp_mutex_lock(t, errand->obj), 0);
    pthread_mutex_unlock(errand->obj);
}

static void a_waiter_parks_without_its_mutex(void)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    wisp_thread *t = open_manual_heap();
    Errand waiter = {.call = lock_and_unlock, .obj = &mutex};
    prepare_errand(t, &waiter);
    pthread_mutex_lock(&mutex);
    hold_errand_at(&waiter, "suspend.arriving");
    open_gate(&gates[1]);
    hold_a_collection_at(t, "stop.stopped");
    pthread_mutex_unlock(&mutex);
    WAIT_UNTIL(atomic_load(&t->world->parked) != 0);
    REQUIRE(pthread_mutex_trylock(&mutex) == 0);
    pthread_mutex_unlock(&mutex);
    finish_the_collection(t);
    finish_errand(&waiter);
    close_heap(t);
}

static void no_pause_begins_while_a_scope_runs(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    wisp_request_collect(wisp_thread_heap(t));
    WAIT_UNTIL(stats_of(t).postponed + stats_of(t).collections > 0);
    CHECK_EQ(stats_of(t).collections, 0);
    wisp_leave(t);
    WAIT_UNTIL(stats_of(t).collections > 0);
    close_heap(t);
}

static void lose_a_kill(wisp_thread *t, Errand *errand)
{
    CHECK(!wisp_kill(t, errand->obj));
}

static void one_of_two_kills_wins(void)
{
    Fate fate = {0};
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    Errand rival = {.call = lose_a_kill, .obj = new_resource(t, &fate, NULL)};
    prepare_errand(t, &rival);
    hold_errand_at(&rival, "serial.killing");
    CHECK(wisp_kill(t, rival.obj));
    finish_errand(&rival);
    CHECK_EQ(atomic_load(&fate.disposed), 1);
    wisp_leave(t);
    close_heap(t);
}

static void make_a_resource(wisp_thread *t, Errand *errand)
{
    new_resource(t, errand->obj, NULL);
}

static void a_detached_threads_unused_slots_are_never_finalized(void)
{
    Fate fate = {0};
    wisp_thread *t = open_manual_heap();
    Errand maker = {.call = make_a_resource, .obj = &fate, .may_start = true};
    prepare_errand(t, &maker);
    finish_errand(&maker);
    collect_fully(t);
    CHECK_EQ(stats_of(t).finalized_objects, 1);
    close_heap(t);
}

static void take_half_a_chunk(wisp_thread *t, Errand *errand)
{
    (void)errand;
    CHECK(wisp__pages_take(t->space, WISP__CHUNK_PAGES / 2) != WISP__NO_PAGE);
}

static void pages_that_the_scavenger_holds_are_still_room(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.reserve_bytes = WISP__CHUNK_BYTES;
    wisp_thread *t = open_heap(&config);
    skip_quarantine(t);
    Errand errand = {.call = take_half_a_chunk};
    prepare_errand(t, &errand);
    wisp_enter(t);
    new_node(t, 1);
    wisp_leave(t);
    close_gate(&gates[0], "scavenge.owned");
    CHECK_EQ(wisp_collect(t), 0);
    await_arrival(&gates[0]);
    atomic_store(&errand.may_start, true);
    give_others_time();
    open_gate(&gates[0]);
    finish_errand(&errand);
    close_heap(t);
}

int main(void)
{
    verify_without_torture();
    install_gates();
    TAP_RUN(destroy_sees_a_scope_that_is_resuming);
    TAP_RUN(allocation_finds_room_from_a_sweep_that_just_ended);
    TAP_RUN(freed_room_goes_to_the_waiter_first);
    TAP_RUN(brief_attachments_start_collections);
    TAP_RUN(no_region_ends_during_a_pause_of_either_heap);
    TAP_RUN(a_stop_fences_and_closes_the_inline_enter);
    TAP_RUN(a_page_goes_to_one_of_two_claimants);
    TAP_RUN(pages_that_the_scavenger_holds_are_still_room);
    TAP_RUN(the_mark_waits_for_a_slow_helper);
    TAP_RUN(markers_that_overflow_together_lose_nothing);
    TAP_RUN(no_finalizer_runs_before_the_sweep_ends);
    TAP_RUN(a_waiter_parks_without_its_mutex);
    TAP_RUN(no_pause_begins_while_a_scope_runs);
    TAP_RUN(one_of_two_kills_wins);
    TAP_RUN(a_detached_threads_unused_slots_are_never_finalized);
    return tap_done();
}
