/* A witness is a living thread of the program that has used wisp. Once the last has gone, a watcher
 * thread asks the kernel now and then whether any threads but wisp's remain.
 *
 * `lock` guards all of `threads`, and is held while a thread is created and while the kernel is
 * asked. So each thread in `own` is in the kernel's count too, and equal counts prove that the
 * program has no thread. A holder of the lock never parks. */
#include "base/own_thread.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/proc.h"
#include "base/wakeup.h"

#define FIRST_LOOK_NS WISP__MS
#define LONGEST_LOOK_NS WISP__SECOND

static struct {
    pthread_mutex_t lock;
    size_t own; /* without the watcher */
    size_t witnesses;
    sigset_t program_mask; /* of the last witness to go */
    bool watched;
    pthread_t watcher;
    struct wisp__wakeup changed;
} threads = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local enum {
    STRANGER,
    OWN,
    WITNESS,
    EXITING
} role;

static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static int exit_key_error;

/* These threads run users' hooks. glibc gives them the main thread's limit; musl, 128 KiB. */
static void ask_for_a_full_stack(pthread_attr_t *attributes)
{
#ifdef __GLIBC__
    (void)attributes;
#else
    size_t usual = 0;
    pthread_attr_getstacksize(attributes, &usual);
    pthread_attr_setstacksize(attributes, wisp__max(usual, 8 * WISP__MIB));
#endif
}

static int create(pthread_t *handle, void *(*run)(void *), void *arg)
{
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error)
        return error;
    ask_for_a_full_stack(&attributes);
    /* A fault in a user's hook must still reach the program's crash handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    error = pthread_create(handle, &attributes, run, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

static void join(pthread_t handle)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_join(handle, NULL);
    pthread_setcancelstate(cancel_state, NULL);
}

/* The watcher stands in for the program's last thread: it takes the signals that came since, and
 * runs the exit handlers, which may use and destroy heaps. Called with the lock held. */
static _Noreturn void end_process(void)
{
    sigset_t mask = threads.program_mask;
    threads.watched = false;
    pthread_mutex_unlock(&threads.lock);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    wisp__note_program_thread();
    exit(0); /* NOLINT(concurrency-mt-unsafe) */
}

static void *watch(void *arg)
{
    prctl(PR_SET_NAME, "wisp-exit");
    uint64_t wait = FIRST_LOOK_NS;
    pthread_mutex_lock(&threads.lock);
    while (threads.watched && pthread_equal(threads.watcher, pthread_self())) {
        uint32_t ticket = wisp__wakeup_ticket(&threads.changed);
        bool has_witness = threads.witnesses != 0;
        if (!has_witness && wisp__threads_outliving_first() == threads.own + 1)
            end_process();
        pthread_mutex_unlock(&threads.lock);
        wisp__wakeup_wait(&threads.changed, ticket, has_witness ? WISP__FOREVER : wait);
        bool changed = wisp__wakeup_ticket(&threads.changed) != ticket;
        wait = changed ? FIRST_LOOK_NS : wisp__min(2 * wait, LONGEST_LOOK_NS);
        pthread_mutex_lock(&threads.lock);
    }
    pthread_mutex_unlock(&threads.lock);
    return arg;
}

/* With the lock held. */
static void watch_if_needed(void)
{
    if (threads.witnesses != 0 || threads.own == 0)
        return;
    if (threads.watched)
        wisp__wakeup_notify(&threads.changed);
    else
        threads.watched = create(&threads.watcher, watch, NULL) == 0;
}

static void witness_exits(void *arg)
{
    (void)arg;
    role = EXITING;
    pthread_mutex_lock(&threads.lock);
    if (--threads.witnesses == 0)
        pthread_sigmask(SIG_SETMASK, NULL, &threads.program_mask);
    watch_if_needed();
    pthread_mutex_unlock(&threads.lock);
}

static void create_exit_key(void)
{
    exit_key_error = pthread_key_create(&exit_key, witness_exits);
}

void wisp__note_program_thread(void)
{
    if (role != STRANGER)
        return;
    pthread_once(&exit_key_once, create_exit_key);
    if (exit_key_error || pthread_setspecific(exit_key, &threads) != 0)
        return;
    role = WITNESS;
    pthread_mutex_lock(&threads.lock);
    threads.witnesses++;
    pthread_mutex_unlock(&threads.lock);
}

static void own_thread_exits(void *arg)
{
    (void)arg;
    pthread_mutex_lock(&threads.lock);
    threads.own--;
    pthread_mutex_unlock(&threads.lock);
}

static void *own_thread_main(void *arg)
{
    const struct wisp__own_thread *thread = arg;
    role = OWN;
    /* If a hook ended the thread and it still counted, a thread of the program would not. */
    pthread_cleanup_push(own_thread_exits, NULL);
    thread->run(thread->arg);
    pthread_cleanup_pop(true);
    return NULL;
}

int wisp__own_thread_start(struct wisp__own_thread *thread, void (*run)(void *arg), void *arg)
{
    wisp__note_program_thread();
    thread->run = run;
    thread->arg = arg;
    pthread_mutex_lock(&threads.lock);
    int error = create(&thread->handle, own_thread_main, thread);
    threads.own += !error;
    /* The child of one of wisp's threads has no program whose end could be awaited. */
    if (role != OWN)
        watch_if_needed();
    pthread_mutex_unlock(&threads.lock);
    return error;
}

void wisp__own_thread_join(struct wisp__own_thread *thread)
{
    join(thread->handle);
    pthread_mutex_lock(&threads.lock);
    bool dismissed = threads.watched && threads.own == 0;
    pthread_t watcher = threads.watcher;
    threads.watched &= !dismissed;
    pthread_mutex_unlock(&threads.lock);
    if (dismissed) {
        wisp__wakeup_notify(&threads.changed);
        join(watcher);
    }
}

void wisp__own_threads_after_fork(void)
{
    pthread_mutex_init(&threads.lock, NULL);
    threads.own = role == OWN;
    threads.witnesses = role == WITNESS;
    threads.watched = false;
}
