/* Threads that are late for a stop: who is waited for, who pays, and that the heap stays bounded.
 */
#include "../core/gates.h"
#include "load.h"
#include "world/suspend.h"

#define SOFT_LIMIT (8 * MIB)
#define HOUR_NS (3600 * WISP__SECOND)
enum {
    THREADS = 8
};

static wisp_heap *heap;
static atomic_bool stopping;

static void compute_for(uint64_t ns)
{
    for (uint64_t end = wisp__now() + ns; wisp__now() < end;)
        continue;
}

static bool threads_take_turns(void)
{
    if (runs_under("valgrind"))
        tap_skip("Valgrind puts all threads but one to sleep");
    return runs_under("valgrind");
}

static bool stops_with_patience(wisp_thread *t, uint64_t busy_patience_ns)
{
    struct wisp__postponement postponement;
    bool stopped = wisp__world_stop(t->world, busy_patience_ns, &postponement);
    if (stopped)
        wisp__world_release(t->world);
    return stopped;
}

static void *dismiss_well_after_the_request(void *arg)
{
    Latecomer *late = arg;
    WAIT_UNTIL(atomic_load(&late->heap->world.request) != WISP__STOP_NONE);
    sleep_us(100000);
    atomic_store(&late->may_leave, true);
    return NULL;
}

static void a_stop_waits_for_a_thread_that_computes(void)
{
    if (threads_take_turns())
        return;
    wisp_thread *t = open_manual_heap();
    Latecomer late = {.computes = true};
    start_latecomer(t, &late);
    pthread_t dismisser = start_thread(dismiss_well_after_the_request, &late);
    CHECK(stops_with_patience(t, HOUR_NS));
    join_thread(dismisser);
    end_latecomer(&late);
    close_heap(t);
}

static void a_stop_gives_up_on_a_sleeper_and_on_an_endless_loop(void)
{
    for (int computes = 0; computes < 2; computes++) {
        wisp_thread *t = open_manual_heap();
        Latecomer late = {.computes = computes};
        start_latecomer(t, &late);
        CHECK(!stops_with_patience(t, computes ? 30 * WISP__MS : HOUR_NS));
        end_latecomer(&late);
        close_heap(t);
    }
}

static void patience_grows_with_the_debt(void)
{
    wisp_thread *t = open_with_soft_limit(SIZE_MAX);
    struct wisp__collector *collector = &t->heap->collector;
    CHECK_EQ(wisp__busy_patience(collector), 0);
    wisp__account_add(&collector->account, 32 * MIB);
    uint64_t some = wisp__busy_patience(collector);
    CHECK(some > 0 && some < WISP__SECOND);
    wisp__account_add(&collector->account, 256 * MIB);
    CHECK_EQ(wisp__busy_patience(collector), WISP__SECOND);
    close_heap(t);
}

static uint64_t peak_while_making(wisp_thread *t, size_t bytes)
{
    uint64_t peak = 0;
    for (size_t made = 0; made < bytes; made += 64 * KIB) {
        make_garbage(t, 64 * KIB);
        peak = wisp__max(peak, stats_of(t).footprint_bytes);
    }
    return peak;
}

static void *compute_in_long_scopes(void *arg)
{
    wisp_thread *t = wisp_current(heap);
    REQUIRE(t);
    while (!atomic_load(&stopping)) {
        wisp_enter(t);
        compute_for(50 * WISP__MS);
        wisp_leave(t);
    }
    return arg;
}

static void long_scopes_do_not_keep_collections_off(void)
{
    if (threads_take_turns())
        return;
    wisp_thread *t = open_with_soft_limit(SOFT_LIMIT);
    pthread_t threads[THREADS];
    heap = t->heap;
    stopping = false;
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(compute_in_long_scopes, NULL);
    CHECK_AT_MOST(peak_while_making(t, 4 * SOFT_LIMIT), 2 * SOFT_LIMIT);
    stopping = true;
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    close_heap(t);
}

/* A thread sleeps at least what it owes, so a slow machine only gets there with fewer bytes. */
static void allocate_until_slowed_for(wisp_thread *t, uint64_t ns, size_t most_bytes)
{
    while (stats_of(t).slowed_by_late_thread_ns < ns &&
           CHECK_AT_MOST(stats_of(t).footprint_bytes, most_bytes))
        make_garbage(t, 32 * KIB);
}

static void a_sleeper_slows_allocation_and_that_is_told(void)
{
    const struct {
        size_t soft_limit, most_bytes;
        uint64_t slowed_ms;
    } rows[] = {{SOFT_LIMIT, SOFT_LIMIT * 3 / 2, 400},
                {4 * SOFT_LIMIT, 4 * SOFT_LIMIT * 4 / 3, 400},
                {SIZE_MAX, 128 * MIB, 50}};
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        wisp_thread *t = open_with_soft_limit(rows[row].soft_limit);
        Latecomer late = {0};
        start_latecomer(t, &late);
        allocate_until_slowed_for(t, rows[row].slowed_ms * WISP__MS, rows[row].most_bytes);
        wisp_stats stats = stats_of(t);
        CHECK_EQ(stats.collections + stats.slowed_by_limit_ns + stats.slowed_by_finalizers_ns, 0);
        check_slowing_is_told(t, "late_thread", stats.slowed_by_late_thread_ns,
                              "a collection is due, but a thread in a scope postpones it");

        /* The collection is still wanted, and ends the debt. */
        end_latecomer(&late);
        WAIT_UNTIL(stats_of(t).collections > 0);
        make_garbage(t, 2 * MIB);
        CHECK_EQ(stats_of(t).slowed_by_late_thread_ns, stats.slowed_by_late_thread_ns);
        close_heap(t);
    }
}

/* Each scope ends just after an attempt has given up, when the next is furthest off. */
static void a_sleeper_lets_a_collection_in_between_two_scopes(void)
{
    wisp_thread *t = open_with_soft_limit(SIZE_MAX);
    const struct wisp__cycle *cycle = &t->heap->collector.cycle;
    wisp_enter(t);
    wisp_request_collect(t->heap);
    WAIT_UNTIL(stats_of(t).postponed >= 7);
    for (int scope = 0; scope < 30 && wisp__collections_started(cycle) == 0; scope++) {
        uint64_t postponed = stats_of(t).postponed;
        WAIT_UNTIL(stats_of(t).postponed > postponed);
        wisp_leave(t);
        wisp_enter(t);
    }
    CHECK_EQ(wisp__collections_started(cycle), 1);
    wisp_leave(t);
    close_heap(t);
}

static void nap_for_an_hour(wisp_thread *t, Errand *errand)
{
    (void)errand;
    wisp__nap(t, HOUR_NS);
}

static void a_request_to_stop_ends_a_nap(void)
{
    wisp_thread *t = open_manual_heap();
    Errand errand = {.call = nap_for_an_hour, .may_start = true};
    prepare_errand(t, &errand);
    WAIT_UNTIL(atomic_load(&t->world->requested.sleepers) != 0);
    CHECK_EQ(wisp_collect(t), 0);
    finish_errand(&errand);
    close_heap(t);
}

static _Atomic uint64_t turn_ns; /* spent under the mutex before allocating */

/* Makes small objects, or else a string of this text. */
static void *allocate_under_a_plain_mutex(void *text)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    wisp_thread *t = wisp_current(heap);
    REQUIRE(t);
    while (!atomic_load(&stopping)) {
        wisp_enter(t);
        pthread_mutex_lock(&mutex);
        compute_for(atomic_load(&turn_ns));
        if (text)
            CHECK(wisp_string_from(t, text));
        else
            make_garbage(t, 64 * KIB);
        pthread_mutex_unlock(&mutex);
        wisp_leave(t);
    }
    return NULL;
}

/* The holder pays with the mutex held, while the others sleep on it in their scopes. A sleeper
 * first drives the price up, until one turn at the mutex takes longer than a stop would wait. */
static void a_convoy_in_debt_still_lets_the_world_stop(void)
{
    wisp_thread *t = open_with_soft_limit(SOFT_LIMIT);
    Latecomer late = {0};
    pthread_t threads[THREADS];
    heap = t->heap;
    stopping = false;
    start_latecomer(t, &late);
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(allocate_under_a_plain_mutex, NULL);
    WAIT_UNTIL(stats_of(t).footprint_bytes >= SOFT_LIMIT * 4 / 3);
    uint64_t before = stats_of(t).footprint_bytes;
    end_latecomer(&late);
    uint64_t peak = 0;
    while (stats_of(t).collections < 4 && CHECK_AT_MOST(peak, before + SOFT_LIMIT / 2)) {
        peak = wisp__max(peak, stats_of(t).footprint_bytes);
        sleep_us(1000);
    }
    stopping = true;
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    close_heap(t);
}

/* Neither its debt nor a blocking region for the copy may park the holder in every retry. */
static void a_convoy_that_copies_much_still_lets_the_world_stop(void)
{
    static char text[300 * KIB];
    memset(text, 'x', sizeof text - 1);
    wisp_thread *t = open_with_soft_limit(SOFT_LIMIT);
    pthread_t threads[THREADS];
    heap = t->heap;
    stopping = false;
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(allocate_under_a_plain_mutex, text);
    WAIT_UNTIL(stats_of(t).collections >= 10);
    stopping = true;
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    close_heap(t);
}

/* Each turn with the mutex takes longer than the patience. */
static void a_slow_convoy_still_lets_the_world_stop(void)
{
    if (threads_take_turns())
        return;
    turn_ns = 3 * WISP__MS;
    a_convoy_that_copies_much_still_lets_the_world_stop();
    turn_ns = 0;
}

static void *make_garbage_until_stopping(void *arg)
{
    wisp_thread *t = wisp_current(heap);
    REQUIRE(t);
    while (!atomic_load(&stopping))
        make_garbage(t, KIB);
    return arg;
}

/* The retry is held after its request, which lets debtors hurry, and before it closes any enter. */
static void a_debtor_hurries_only_to_the_end_of_its_scope(void)
{
    wisp_thread *t = open_with_soft_limit(SOFT_LIMIT);
    Latecomer late = {0};
    heap = t->heap;
    stopping = false;
    start_latecomer(t, &late);
    pthread_t debtor = start_thread(make_garbage_until_stopping, NULL);
    WAIT_UNTIL(stats_of(t).slowed_by_late_thread_ns >= 20 * WISP__MS);
    close_gate(&gates[0], "stop.requested");
    await_arrival(&gates[0]);
    uint64_t most = stats_of(t).footprint_bytes + MIB;
    WAIT_UNTIL(atomic_load(&t->world->parked) != 0 || stats_of(t).footprint_bytes > most);
    CHECK_AT_MOST(stats_of(t).footprint_bytes, most);
    stopping = true;
    open_gate(&gates[0]);
    end_latecomer(&late);
    join_thread(debtor);
    close_heap(t);
}

static void a_look_for_scopes_sees_even_the_inline_enter(void)
{
    wisp_thread *t = open_manual_heap();
    for (int round = 0; round < 3; round++) {
        wisp_enter(t);
        wisp_leave(t);
        CHECK(wisp__world_saw_scope(t->world));
        CHECK(!wisp__world_saw_scope(t->world));
    }
    wisp_enter(t);
    CHECK(wisp__world_saw_scope(t->world));
    CHECK(wisp__world_saw_scope(t->world));
    /* A server that waits for requests in blocking regions is quiet. */
    wisp_blocking_begin(t);
    CHECK(!wisp__world_saw_scope(t->world));
    wisp_blocking_end(t);
    wisp_leave(t);
    CHECK(wisp__world_saw_scope(t->world));
    close_heap(t);
}

static atomic_int membarriers;

static bool count_membarriers(const char *resource)
{
    atomic_fetch_add(&membarriers, strcmp(resource, "membarrier") == 0);
    return false;
}

/* The look closes the inline enter with no fence, so a depth may still be in a store buffer. */
static void the_stop_after_a_look_for_scopes_fences(void)
{
    wisp_thread *t = open_manual_heap();
    if (atomic_load(&t->world->fences_at_enter)) {
        tap_skip("there is no membarrier");
    } else {
        wisp_enter(t);
        wisp_leave(t);
        wisp__world_saw_scope(t->world);
        atomic_store(&wisp__test_should_fail, count_membarriers);
        for (int stop = 0; stop < 2; stop++) {
            CHECK(stops_with_patience(t, 0));
            CHECK_EQ(membarriers, 1);
        }
        atomic_store(&wisp__test_should_fail, NULL);
    }
    close_heap(t);
}

int main(void)
{
    ignore_verify_and_torture();
    install_gates();
    TAP_RUN(a_stop_waits_for_a_thread_that_computes);
    TAP_RUN(a_stop_gives_up_on_a_sleeper_and_on_an_endless_loop);
    TAP_RUN(patience_grows_with_the_debt);
    TAP_RUN(long_scopes_do_not_keep_collections_off);
    TAP_RUN(a_sleeper_slows_allocation_and_that_is_told);
    TAP_RUN(a_sleeper_lets_a_collection_in_between_two_scopes);
    TAP_RUN(a_request_to_stop_ends_a_nap);
    TAP_RUN(a_convoy_in_debt_still_lets_the_world_stop);
    TAP_RUN(a_convoy_that_copies_much_still_lets_the_world_stop);
    TAP_RUN(a_slow_convoy_still_lets_the_world_stop);
    TAP_RUN(a_debtor_hurries_only_to_the_end_of_its_scope);
    TAP_RUN(a_look_for_scopes_sees_even_the_inline_enter);
    TAP_RUN(the_stop_after_a_look_for_scopes_fences);
    return tap_done();
}
