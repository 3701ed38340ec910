/* Allocation at max_bytes: who gets the room that a collection frees, and what ENOMEM means. */
#include "../core/gates.h"
#include "load.h"

#define MAX_BYTES (8 * MIB)
#define SLAB_BYTES MIB
#define SMALL_BYTES ((size_t)100)

static wisp_heap *heap;
static void *slabs[MAX_BYTES / SLAB_BYTES];

static wisp_thread *open_limited_heap(wisp_config config)
{
    config.max_bytes = MAX_BYTES;
    wisp_thread *t = open_heap(&config);
    heap = t->heap;
    return t;
}

static void *try_new(wisp_thread *t, size_t bytes)
{
    errno = 0;
    void *obj = WISP_NEW_FLEX(t, Bytes, bytes - sizeof(Bytes));
    CHECK(obj || errno == ENOMEM);
    return obj;
}

static NOINLINE bool fits(wisp_thread *t, size_t bytes)
{
    wisp_enter(t);
    bool made = try_new(t, bytes) != NULL;
    wisp_leave(t);
    return made;
}

/* Full of slabs. Without its soft limit, it collects only for those that wait for room. */
static wisp_thread *open_full_heap(void)
{
    wisp_config config = quiet_config();
    config.min_growth_bytes = 1024 * MIB;
    wisp_thread *t = open_limited_heap(config);
    atomic_store(&heap->collector.account.soft_limit_bytes, SIZE_MAX);
    memset((void *)slabs, 0, sizeof slabs);
    REQUIRE(wisp_root_source_range(heap, "slabs", (void *)slabs, COUNT_OF(slabs)));
    wisp_enter(t);
    for (size_t i = 0; i < COUNT_OF(slabs); i++)
        REQUIRE((slabs[i] = try_new(t, SLAB_BYTES)));
    wisp_leave(t);
    return t;
}

/* From the middle, to which no stale word of the filling loop points. */
static void drop_slabs(wisp_thread *t, size_t count)
{
    wisp_enter(t);
    for (size_t i = 0; i < count; i++)
        slabs[2 + i] = NULL;
    wisp_leave(t);
}

typedef struct Waiter {
    size_t bytes;
    wisp_root *got;
    pthread_t thread;
} Waiter;

static void *ask_for_room(void *arg)
{
    Waiter *waiter = arg;
    wisp_thread *t = wisp_current(heap);
    REQUIRE(t);
    wisp_enter(t);
    void *obj = try_new(t, waiter->bytes);
    waiter->got = obj ? new_root(t, obj) : NULL;
    wisp_leave(t);
    return NULL;
}

/* Queues requests of these sizes, frees `dropped` slabs, and gives a bit for each that was met. */
static unsigned served_among(const size_t sizes[4], size_t dropped)
{
    wisp_thread *t = open_full_heap();
    Waiter waiters[4];
    close_gate(&gates[0], "limit.no_page");
    for (int i = 0; i < 4; i++) {
        waiters[i].bytes = sizes[i];
        waiters[i].thread = start_thread(ask_for_room, &waiters[i]);
        WAIT_UNTIL(atomic_load(&gates[0].arrivals) > i);
    }
    drop_slabs(t, dropped);
    open_gate(&gates[0]);
    unsigned served = 0;
    for (int i = 0; i < 4; i++) {
        join_thread(waiters[i].thread);
        served |= (unsigned)(waiters[i].got != NULL) << i;
    }
    close_heap(t);
    return served;
}

static void waiters_are_served_in_order(void)
{
    const size_t slab = SLAB_BYTES, small = SMALL_BYTES;
    CHECK_EQ(served_among((size_t[]){slab, slab, slab, slab}, 2), 1 | 2);
    /* Small requests do not nibble away the room of a large one before them. */
    CHECK_EQ(served_among((size_t[]){2 * slab, small, small, small}, 2), 1);
    CHECK_EQ(served_among((size_t[]){small, 2 * slab, slab, small}, 2), 1 | 4 | 8);
    /* Nor does one that cannot be met hold up those behind it. */
    CHECK_EQ(served_among((size_t[]){3 * slab, slab, small, slab}, 2), 2 | 4);
}

static void a_newcomer_does_not_take_a_waiters_room(void)
{
    wisp_thread *t = open_full_heap();
    Waiter waiter = {.bytes = SLAB_BYTES};
    drop_slabs(t, 1);
    close_gate(&gates[0], "limit.collected");
    waiter.thread = start_thread(ask_for_room, &waiter);
    await_arrival(&gates[0]);
    CHECK_EQ(stats_of(t).used_bytes, MAX_BYTES - SLAB_BYTES);
    CHECK(!fits(t, SMALL_BYTES));
    open_gate(&gates[0]);
    join_thread(waiter.thread);
    CHECK(waiter.got);
    close_heap(t);
}

static pthread_t first_waiter;

static void *take_room_for_a_moment(void *arg)
{
    wisp_thread *t = wisp_current(heap);
    REQUIRE(t);
    CHECK(fits(t, SLAB_BYTES));
    return arg;
}

/* Once both are queued, and a collection has run, the first takes the room and ends. */
static void let_the_first_waiter_finish(const char *step)
{
    wait_at_gates(step);
    if (!pthread_equal(pthread_self(), main_thread))
        return;
    if (strcmp(step, "limit.no_page") == 0)
        open_gate(&gates[0]);
    if (strcmp(step, "limit.collected") == 0) {
        atomic_store(&wisp__test_on_step, wait_at_gates);
        join_thread(first_waiter);
    }
}

static void a_waiter_whose_room_went_to_garbage_gets_another_collection(void)
{
    wisp_thread *t = open_full_heap();
    close_gate(&gates[0], "limit.no_page");
    first_waiter = start_thread(take_room_for_a_moment, NULL);
    await_arrival(&gates[0]);
    drop_slabs(t, 1);
    atomic_store(&wisp__test_on_step, let_the_first_waiter_finish);
    CHECK(fits(t, SLAB_BYTES));
    CHECK_EQ(stats_of(t).collections, 2);
    close_heap(t);
}

static void each_refusal_follows_a_collection_of_its_own(void)
{
    wisp_thread *t = open_full_heap();
    for (int refusals = 1; refusals <= 3; refusals++) {
        CHECK(!fits(t, refusals == 2 ? SLAB_BYTES : SMALL_BYTES));
        CHECK_EQ(stats_of(t).collections, refusals);
    }
    drop_slabs(t, 1);
    CHECK(fits(t, SLAB_BYTES));
    CHECK_EQ(stats_of(t).collections, 4);
    close_heap(t);
}

static void a_weak_map_does_not_drag_out_a_refusal(void)
{
    wisp_thread *t = open_full_heap();
    heap->config.alloc_wait_ms = 2000;
    drop_slabs(t, 1);
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.values = WISP_MAP_WEAK;
    wisp_enter(t);
    wisp_map *map = wisp_map_new(t, &options);
    REQUIRE(map);
    new_root(t, map);
    CHECK_EQ(wisp_map_put(t, map, wisp_key_text("key"), slabs[0], NULL), 0);
    wisp_leave(t);
    uint64_t before = stats_of(t).collections;
    CHECK(!fits(t, SLAB_BYTES));
    CHECK_EQ(stats_of(t).collections - before, 1);
    close_heap(t);
}

static void *hoard_until_refused(void *arg)
{
    wisp_thread *t = wisp_current(heap);
    REQUIRE(t);
    wisp_enter(t);
    wisp_root *list = new_root(t, NULL);
    for (Block *block; (block = WISP_NEW(t, Block));) {
        block->next = wisp_root_get(list);
        wisp_root_set(t, list, block);
    }
    wisp_leave(t);
    return arg;
}

static void run_threads(void *(*body)(void *), void *arg, int count)
{
    pthread_t threads[32];
    for (int i = 0; i < count; i++)
        threads[i] = start_thread(body, arg);
    for (int i = 0; i < count; i++)
        join_thread(threads[i]);
}

static void the_heap_fills_to_the_brim(void)
{
    for (int threads = 1; threads <= 16; threads *= 16) {
        wisp_thread *t = open_limited_heap(quiet_config());
        run_threads(hoard_until_refused, NULL, threads);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK_EQ(stats_of(t).live_bytes, MAX_BYTES);
        close_heap(t);
    }
}

static void *make_garbage_up_to(void *largest)
{
    wisp_thread *t = wisp_current(heap);
    REQUIRE(t);
    for (int i = 0; i < 1000; i++)
        CHECK(fits(t, i % 100 == 99 ? *(const size_t *)largest : KIB));
    return NULL;
}

/* The room is more than stale words on the threads' stacks could keep. */
static void garbage_from_many_threads_always_fits(void)
{
    struct {
        size_t live_percent, largest;
        int threads;
    } rows[] = {{50, KIB, 32}, {90, KIB, 32}, {70, 64 * KIB, 8}};
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        wisp_thread *t = open_limited_heap(quiet_config());
        keep_blocks(t, MAX_BYTES / 100 * rows[row].live_percent);
        run_threads(make_garbage_up_to, &rows[row].largest, rows[row].threads);
        close_heap(t);
    }
}

/* So that the little room is used up before the rest is over. */
static void lengthen_the_pause(const wisp_phase_event *event, void *arg)
{
    (void)arg;
    if (event->phase == WISP_PHASE_MARK)
        sleep_us(20000);
}

static void slowing_near_the_limit_is_told(void)
{
    wisp_config config = quiet_config();
    config.on_phase = lengthen_the_pause;
    wisp_thread *t = open_limited_heap(config);
    keep_blocks(t, MAX_BYTES / 100 * 96);
    for (int round = 0; round < 100 && (round < 2 || !stats_of(t).slowed_by_limit_ns); round++)
        make_garbage(t, MIB);
    wisp_stats stats = stats_of(t);
    CHECK_EQ(stats.slowed_by_finalizers_ns, 0);
    check_slowing_is_told(t, "limit", stats.slowed_by_limit_ns, "the heap is so near its limit");
    close_heap(t);
}

int main(void)
{
    ignore_verify_and_torture();
    install_gates();
    TAP_RUN(waiters_are_served_in_order);
    TAP_RUN(a_newcomer_does_not_take_a_waiters_room);
    TAP_RUN(a_waiter_whose_room_went_to_garbage_gets_another_collection);
    TAP_RUN(each_refusal_follows_a_collection_of_its_own);
    TAP_RUN(a_weak_map_does_not_drag_out_a_refusal);
    TAP_RUN(the_heap_fills_to_the_brim);
    TAP_RUN(garbage_from_many_threads_always_fits);
    TAP_RUN(slowing_near_the_limit_is_told);
    return tap_done();
}
