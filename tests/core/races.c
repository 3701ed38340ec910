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

int main(void)
{
    install_gates();
    TAP_RUN(destroy_sees_a_scope_that_is_resuming);
    return tap_done();
}
