/* fork, while the program's own fork handler holds the lock that its callbacks take. */
#include "../core/gates.h"
#include "process.h"

enum {
    LIST_LENGTH = 1000,
    THE_LOG = -1
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int awaited_callback; /* a phase, or THE_LOG */
static atomic_bool callback_is_waiting;
static atomic_bool lock_is_held;
static atomic_int reports;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
    atomic_store(&lock_is_held, true);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void use_lock(int callback)
{
    if (callback == atomic_load(&awaited_callback)) {
        atomic_store(&callback_is_waiting, true);
        WAIT_UNTIL(atomic_load(&lock_is_held));
    }
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

static void on_phase(const wisp_phase_event *event, void *arg)
{
    (void)arg;
    use_lock((int)event->phase);
    atomic_fetch_add(&reports, event->phase == WISP_PHASE_DONE);
}

static void on_log(const char *line, void *arg)
{
    (void)line;
    (void)arg;
    use_lock(THE_LOG);
}

static wisp_thread *open_watched_heap(int callback, wisp_root **list)
{
    static bool handlers_are_installed;
    wisp_config config = WISP_CONFIG_INIT;
    config.on_phase = on_phase;
    config.on_log = on_log;
    config.log = config.verify = 1;
    config.idle_collect_ms = WISP_OFF;
    wisp_thread *t = open_heap(&config);
    /* Installed after wisp's, so this one takes its lock first. */
    if (!handlers_are_installed)
        REQUIRE(pthread_atfork(take_lock, release_lock, release_lock) == 0);
    handlers_are_installed = true;
    awaited_callback = callback;
    callback_is_waiting = lock_is_held = false;
    reports = 0;
    wisp_enter(t);
    *list = new_root(t, new_list(t, LIST_LENGTH));
    new_list(t, LIST_LENGTH);
    wisp_leave(t);
    return t;
}

static void check_heap(wisp_thread *t, wisp_root *list)
{
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, LIST_LENGTH);
    churn(t, 10000);
    wisp_enter(t);
    CHECK(is_list(wisp_root_get(list), LIST_LENGTH));
    wisp_leave(t);
}

static void fork_and_check_both(wisp_thread *t, wisp_root *list)
{
    pid_t child = start_child();
    if (wisp_nesting_save(t).scopes != 0)
        wisp_leave(t);
    check_heap(t, list);
    if (child == 0)
        end_child();
    CHECK(child_passed(child));
    WAIT_UNTIL((uint64_t)atomic_load(&reports) == stats_of(t).collections);
    close_heap(t);
}

static void another_thread_may_be_in_any_callback(void)
{
    if (children_cannot_start_threads())
        return;
    for (int callback = THE_LOG; callback <= WISP_PHASE_POSTPONED; callback++) {
        wisp_root *list;
        wisp_thread *t = open_watched_heap(callback, &list);
        if (callback == WISP_PHASE_POSTPONED)
            wisp_enter(t);
        wisp_request_collect(wisp_thread_heap(t));
        WAIT_UNTIL(atomic_load(&callback_is_waiting));
        fork_and_check_both(t, list);
    }
}

static void hold_the_sweeper_until_fork_has_swept(const char *step)
{
    if (strcmp(step, "cycle.released") == 0 && !atomic_exchange(&callback_is_waiting, true))
        WAIT_UNTIL(atomic_load(&lock_is_held));
    if (strcmp(step, "role.released") == 0 && !pthread_equal(pthread_self(), main_thread))
        WAIT_UNTIL(!atomic_load(&callback_is_waiting) || atomic_load(&gates[0].arrivals));
    if (strcmp(step, "sweep.ending") == 0)
        atomic_store(&gates[0].arrivals, 1);
}

static void the_forking_thread_may_end_the_sweep(void)
{
    if (children_cannot_start_threads())
        return;
    wisp_root *list;
    wisp_thread *t = open_watched_heap(INT32_MAX, &list);
    main_thread = pthread_self();
    atomic_store(&wisp__test_on_step, hold_the_sweeper_until_fork_has_swept);
    wisp_request_collect(wisp_thread_heap(t));
    WAIT_UNTIL(atomic_load(&callback_is_waiting));
    fork_and_check_both(t, list);
}

int main(void)
{
    ignore_verify_and_torture();
    TAP_RUN(another_thread_may_be_in_any_callback);
    TAP_RUN(the_forking_thread_may_end_the_sweep);
    return tap_done();
}
