/* A process that treats the collector roughly: limits, signals, cancellation and exit. */
#include <sched.h>
#include <sys/mman.h>

#include "workloads.h"

enum {
    WORKERS = 3
};

typedef struct Crowd {
    wisp_heap *heap;
    pthread_t threads[WORKERS];
    atomic_int rounds;
    atomic_bool stop;
} Crowd;

static void *work_until_stopped(void *arg)
{
    Crowd *crowd = arg;
    wisp_thread *t = wisp_attach(crowd->heap, "worker");
    REQUIRE(t);
    while (!atomic_load(&crowd->stop)) {
        int round = atomic_fetch_add(&crowd->rounds, 1);
        run_workload(t, &workloads[(size_t)round % COUNT_OF(workloads)]);
    }
    wisp_detach(t);
    return NULL;
}

static void start_crowd(Crowd *crowd, wisp_thread *t)
{
    *crowd = (Crowd){.heap = wisp_thread_heap(t)};
    for (int i = 0; i < WORKERS; i++)
        crowd->threads[i] = start_thread(work_until_stopped, crowd);
}

static bool has_done(Crowd *crowd, int laps)
{
    return atomic_load(&crowd->rounds) >= laps * (int)COUNT_OF(workloads);
}

static void stop_crowd(Crowd *crowd)
{
    atomic_store(&crowd->stop, true);
    for (int i = 0; i < WORKERS; i++)
        join_thread(crowd->threads[i]);
}

/* ---- Limits of the process. */

static void fill_and_recover(uint8_t resource, const char *counted_as)
{
    rlim_t most = process_bytes(counted_as) + 256 * MIB;
    REQUIRE(setrlimit(resource, &(struct rlimit){most, most}) == 0);
    wisp_config config = WISP_CONFIG_INIT;
    config.markers = 2;
    wisp_thread *t = open_heap(&config);
    /* The heap has left room for the rest of the program. */
    void *other = mmap(NULL, 64 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(other != MAP_FAILED);

    wisp_enter(t);
    Vector *hoard = new_vector(t, 512);
    wisp_root *root = new_root(t, hoard);
    size_t count = 0;
    while (count < hoard->length && (hoard->items[count] = WISP_NEW_FLEX(t, Bytes, MIB)))
        count++;
    CHECK(count >= 16 && count < 256 && errno == ENOMEM);
    atomic_store(&failures_are_expected, true);
    run_every_workload(t);
    wisp_leave(t);
    wisp_root_free(root);
    munmap(other, 64 * MIB);
    collect_fully(t);
    atomic_store(&failures_are_expected, false);
    run_every_workload(t);
    close_heap(t);
}

static void under_an_address_space_limit(void)
{
    fill_and_recover(RLIMIT_AS, "VmSize:");
}

static void under_a_data_limit(void)
{
    fill_and_recover(RLIMIT_DATA, "VmData:");
}

static void ulimit_gives_a_smaller_heap(void)
{
    if (!runs_natively()) {
        tap_skip("the tool's own mappings would count toward the limit");
        return;
    }
    CHECK(passes_in_child(under_an_address_space_limit));
    CHECK(passes_in_child(under_a_data_limit));
}

/* ---- membarrier. */

static atomic_int refused_barriers;

static bool refuse_membarrier(const char *resource)
{
    bool refused = strcmp(resource, "membarrier") == 0;
    atomic_fetch_add(&refused_barriers, refused);
    return refused;
}

static void work_without_membarrier(bool from_the_start)
{
    atomic_store(&refused_barriers, 0);
    if (from_the_start)
        atomic_store(&wisp__test_should_fail, refuse_membarrier);
    wisp_thread *t = open_heap(NULL);
    Crowd crowd;
    start_crowd(&crowd, t);
    WAIT_UNTIL(has_done(&crowd, 1));
    atomic_store(&wisp__test_should_fail, refuse_membarrier);
    WAIT_UNTIL(has_done(&crowd, 4) && atomic_load(&refused_barriers) != 0);
    stop_crowd(&crowd);
    /* A thread that was just entering can open its fast path once more. */
    CHECK(atomic_load(&refused_barriers) <= (from_the_start ? 1 : WORKERS + 2));
    close_heap(t);
    atomic_store(&wisp__test_should_fail, (bool (*)(const char *))NULL);
}

static void membarrier_may_be_missing(void)
{
    work_without_membarrier(true);
}

static void membarrier_may_be_forbidden_later(void)
{
    work_without_membarrier(false);
}

/* ---- Signals. */

static atomic_int signals_taken;

static void count_signal(int number)
{
    (void)number;
    atomic_fetch_add(&signals_taken, 1);
}

static void a_signal_storm_fails_no_call(void)
{
    struct sigaction without_restart = {.sa_handler = count_signal};
    REQUIRE(sigaction(SIGUSR1, &without_restart, NULL) == 0);
    wisp_thread *t = open_heap(NULL);
    Crowd crowd;
    start_crowd(&crowd, t);
    while (!has_done(&crowd, 4) || atomic_load(&signals_taken) < 1000) {
        for (int i = 0; i < WORKERS; i++)
            pthread_kill(crowd.threads[i], SIGUSR1);
        sleep_us(20);
    }
    stop_crowd(&crowd);

    /* The heap's threads, now all started, leave the process's signals to the program. */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    kill(getpid(), SIGUSR2);
    collect_fully(t);
    CHECK_EQ(sigwaitinfo(&blocked, NULL), SIGUSR2);
    close_heap(t);
}

/* ---- Threads that end abruptly. */

enum ending {
    RETURNS,
    EXITS,
    IS_CANCELLED,
    ENDINGS
};

typedef struct Victim {
    wisp_heap *heap;
    enum ending ending;
    int nesting; /* scopes and blocking regions, by turns */
    wisp_weak local;
    atomic_bool ready;
} Victim;

static void *end_abruptly(void *arg)
{
    Victim *victim = arg;
    wisp_thread *t = wisp_attach(victim->heap, "victim");
    REQUIRE(t);
    wisp_enter(t);
    Node *list = new_list(t, 100);
    victim->local = wisp_weak_of(t, list);
    for (int level = 1; level < victim->nesting; level++) {
        if (level % 2)
            wisp_blocking_begin(t);
        else
            wisp_enter(t);
    }
    WISP_KEEP(list);
    atomic_store(&victim->ready, true);
    if (victim->ending == EXITS)
        pthread_exit(NULL);
    while (victim->ending == IS_CANCELLED) {
        pthread_testcancel();
        sched_yield();
    }
    return NULL;
}

static void a_thread_may_end_in_a_scope_or_a_region(void)
{
    wisp_thread *t = open_heap(NULL);
    Collector collector;
    start_collector(&collector, t);
    for (int round = 0; round < 16 * ENDINGS; round++) {
        Victim victim = {
            wisp_thread_heap(t), (enum ending)(round % ENDINGS), 1 + round % 4, {0}, false};
        pthread_t thread = start_thread(end_abruptly, &victim);
        WAIT_UNTIL(atomic_load(&victim.ready));
        if (victim.ending == IS_CANCELLED)
            pthread_cancel(thread);
        join_thread(thread);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK(!is_alive(t, victim.local));
    }
    stop_collector(&collector);
    CHECK_EQ(stats_of(t).threads, 1);
    CHECK_EQ(stats_of(t).live_objects, 0);
    close_heap(t);
}

static void *work_with_a_cancel_pending(void *finished)
{
    pthread_cancel(pthread_self());
    wisp_thread *t = open_heap(NULL);
    run_every_workload(t);
    close_heap(t);
    *(bool *)finished = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    return NULL;
}

static void no_call_is_a_cancellation_point(void)
{
    bool finished = false;
    join_thread(start_thread(work_with_a_cancel_pending, &finished));
    CHECK(finished);
}

/* ---- exit. */

static const char *exit_step;

static void exit_at_the_step(const char *step)
{
    static atomic_flag exiting = ATOMIC_FLAG_INIT;
    if (strcmp(step, exit_step) == 0 && !atomic_flag_test_and_set(&exiting))
        exit(atomic_load(&tap.failed_checks) != 0);
}

static void linger(void)
{
    sleep_us(10000);
}

static void exit_while_others_work(void)
{
    static Crowd crowd;
    REQUIRE(atexit(linger) == 0);
    start_crowd(&crowd, open_heap(NULL));
    WAIT_UNTIL(has_done(&crowd, 1));
    atomic_store(&wisp__test_on_step, exit_at_the_step);
    for (;;)
        pause();
}

static void exit_may_come_at_any_point_of_a_collection(void)
{
    static const char *const steps[] = {"stop.requested", "stop.stopped", "stop.releasing",
                                        "sweep.claimed",  "sweep.ending", "finalizer.taken"};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        exit_step = steps[i];
        CHECK(passes_in_child(exit_while_others_work));
    }
}

int main(void)
{
    TAP_RUN(ulimit_gives_a_smaller_heap);
    TAP_RUN(exit_may_come_at_any_point_of_a_collection);
    TAP_RUN(membarrier_may_be_missing);
    TAP_RUN(membarrier_may_be_forbidden_later);
    TAP_RUN(a_signal_storm_fails_no_call);
    TAP_RUN(a_thread_may_end_in_a_scope_or_a_region);
    TAP_RUN(no_call_is_a_cancellation_point);
    return tap_done();
}
