/* After pthread_exit in main, the process ends with the program's last thread, and no sooner. */
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "../faults/process.h"

enum {
    HANDLERS_RAN = 42,
    ENDED_EARLY = 43
};

static wisp_heap *heap;
static atomic_int unfinished_threads;
static int *cleared_at_exit;

static void at_exit(void)
{
    _exit(unfinished_threads == 0 && wisp_heap_destroy(heap) == 0 ? HANDLERS_RAN : ENDED_EARLY);
}

static void *make_heap(void *arg)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.markers = 3;
    heap = wisp_heap_create(&config);
    REQUIRE(heap);
    return arg;
}

static void *use_heap(void *arg)
{
    wisp_thread *t = wisp_current(heap);
    wisp_enter(t);
    Node *list = new_list(t, 100000);
    CHECK_EQ(wisp_collect(t), 0);
    REQUIRE(is_list(list, 100000));
    wisp_leave(t);
    return arg;
}

static void await_watcher(void)
{
    WAIT_UNTIL(threads_named("wisp-exit").count == 1);
}

/* The fork of musl 1.2.3 leaves this out. The child's pthread_exit then never releases the lock
 * of the thread list, with or without wisp. */
static void mend_musls_fork(void)
{
#ifndef __GLIBC__
    syscall(SYS_set_tid_address, cleared_at_exit);
#endif
}

static int status_after(void (*body)(void))
{
    pid_t child = start_child();
    if (child == 0) {
        alarm(0); /* no thread would take it */
        mend_musls_fork();
        body();
        pthread_exit(NULL);
    }
    int status = 0;
    for (int polls = 0; waitpid(child, &status, WNOHANG) == 0; polls++) {
        if (polls == 30000)
            kill(child, SIGKILL);
        sleep_us(1000);
    }
    return status;
}

static bool tool_has_threads(void)
{
#ifndef WISP__TSAN
    if (!getenv("WISP_TEST_RUNNER"))
        return false;
#endif
    tap_skip("the tool keeps a thread of its own alive");
    return true;
}

static void check_ends(void (*body)(void), int expected)
{
    if (!tool_has_threads())
        CHECK_EQ(status_after(body), expected);
}

static void check_handlers_run(void (*body)(void))
{
    check_ends(body, HANDLERS_RAN << 8);
}

static void only_make_a_heap(void)
{
    make_heap(NULL);
}

static void the_status_is_zero(void)
{
    /* LeakSanitizer cannot stop a process whose first thread has gone. */
    if (runs_natively())
        check_ends(only_make_a_heap, 0);
    else
        tap_skip("it needs a plain exit");
}

static void use_two_heaps(void)
{
    REQUIRE(atexit(at_exit) == 0);
    use_heap(make_heap(NULL));
    use_heap(make_heap(NULL));
}

static void exit_handlers_run_and_can_destroy_a_heap(void)
{
    check_handlers_run(use_two_heaps);
}

static void use_a_heap_off_main(void)
{
    REQUIRE(atexit(at_exit) == 0);
    join_thread(start_thread(make_heap, NULL));
    join_thread(start_thread(use_heap, NULL));
}

static void main_need_not_have_used_wisp(void)
{
    check_handlers_run(use_a_heap_off_main);
}

/* Each thread starts the next and ends. Only a few use the heap. */
static void *relay(void *arg)
{
    await_watcher();
    if (unfinished_threads % 100 == 50)
        use_heap(NULL);
    if (--unfinished_threads != 0)
        pthread_detach(start_thread(relay, NULL));
    return arg;
}

static void start_relay(void)
{
    REQUIRE(atexit(at_exit) == 0);
    make_heap(NULL);
    unfinished_threads = 300;
    pthread_detach(start_thread(relay, NULL));
}

static void threads_that_wisp_never_saw_keep_the_process_alive(void)
{
    check_handlers_run(start_relay);
}

static void *terminate_as_the_last_act(void *arg)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    await_watcher();
    kill(getpid(), SIGTERM);
    return arg;
}

static void leave_sigterm_pending(void)
{
    make_heap(NULL);
    pthread_detach(start_thread(terminate_as_the_last_act, NULL));
}

static void sigterm_works_when_only_wisp_is_left(void)
{
    check_ends(leave_sigterm_pending, SIGTERM);
}

static void block_sigterm_and_leave_it_pending(void)
{
    REQUIRE(atexit(at_exit) == 0);
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, NULL);
    leave_sigterm_pending();
}

static void a_signal_that_the_program_blocks_stays_blocked(void)
{
    check_handlers_run(block_sigterm_and_leave_it_pending);
}

static void use_the_inherited_heap(void)
{
    REQUIRE(atexit(at_exit) == 0);
    use_heap(NULL);
}

static void a_forked_child_ends_too(void)
{
    use_heap(make_heap(NULL));
    check_handlers_run(use_the_inherited_heap);
    CHECK_EQ(wisp_heap_destroy(heap), 0);
}

static void outlive_the_maker_of_a_heap(void)
{
    for (int round = 0; round < 3; round++) {
        join_thread(start_thread(make_heap, NULL));
        await_watcher();
        CHECK_EQ(wisp_heap_destroy(heap), 0);
        WAIT_UNTIL(threads_named("wisp").count == 0);
    }
}

static void the_watcher_goes_with_the_last_heap(void)
{
    if (!children_cannot_start_threads())
        CHECK(passes_in_child(outlive_the_maker_of_a_heap));
}

static void nothing_watches_while_a_user_of_wisp_lives(void)
{
    make_heap(NULL);
    join_thread(start_thread(use_heap, NULL));
    WAIT_UNTIL(threads_named("").awake == 0);
    CHECK_EQ(threads_named("wisp-exit").count, 0);
    CHECK_EQ(wisp_heap_destroy(heap), 0);
}

int main(void)
{
    prctl(PR_GET_TID_ADDRESS, &cleared_at_exit);
    TAP_RUN(the_status_is_zero);
    TAP_RUN(exit_handlers_run_and_can_destroy_a_heap);
    TAP_RUN(main_need_not_have_used_wisp);
    TAP_RUN(threads_that_wisp_never_saw_keep_the_process_alive);
    TAP_RUN(sigterm_works_when_only_wisp_is_left);
    TAP_RUN(a_signal_that_the_program_blocks_stays_blocked);
    TAP_RUN(the_watcher_goes_with_the_last_heap);
    /* From here on, this thread has used wisp. */
    TAP_RUN(a_forked_child_ends_too);
    TAP_RUN(nothing_watches_while_a_user_of_wisp_lives);
    return tap_done();
}
