/* Stopping, allocating and marking, each overtaken at its narrowest step. */
#include "gates.h"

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

static void allocation_collects_again_when_others_took_the_room(void)
{
    wisp_thread *t = open_small_heap();
    Errand allocator = {.call = allocate_a_node};
    hold_after_a_futile_collection(t, &allocator);
    collect_fully(t);
    wisp_root_free(fill_small_heap(t));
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
    for (int i = 0; i < 64; i++) {
        wisp_enter(t);
        new_bytes(t, MIB);
        wisp_leave(t);
        wisp_detach(t);
        t = wisp_attach(heap, "brief");
        REQUIRE(t);
    }
    CHECK(stats_of(t).collections > 0);
    CHECK(stats_of(t).allocated_bytes >= 60 * MIB);
    close_heap(t);
}

int main(void)
{
    install_gates();
    TAP_RUN(destroy_sees_a_scope_that_is_resuming);
    TAP_RUN(allocation_finds_room_from_a_sweep_that_just_ended);
    TAP_RUN(allocation_collects_again_when_others_took_the_room);
    TAP_RUN(brief_attachments_start_collections);
    return tap_done();
}
