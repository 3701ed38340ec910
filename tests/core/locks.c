/* Locks that are held across allocation (rule 7). */
#include "fixture.h"

enum {
    WORKERS = 4,
    ROUNDS = 400
};

static struct {
    wisp_heap *heap;
    wisp_root *list;
    pthread_mutex_t mutex;
    pthread_rwlock_t rwlock;
    pthread_cond_t cond;
    atomic_int waiting;
    bool signalled;
} shared = {.mutex = PTHREAD_MUTEX_INITIALIZER,
            .rwlock = PTHREAD_RWLOCK_INITIALIZER,
            .cond = PTHREAD_COND_INITIALIZER};

static wisp_thread *enter_as_worker(void)
{
    wisp_thread *t = wisp_current(shared.heap);
    REQUIRE(t);
    wisp_enter(t);
    return t;
}

/* Loses a node unless its caller has the list to itself. */
static void extend_list(wisp_thread *t)
{
    Node *head = wisp_root_get(shared.list);
    churn(t, 200);
    Node *node = new_node(t, head ? head->id + 1 : 1);
    node->left = head;
    wisp_root_set(t, shared.list, node);
}

static void *extend_under_wisp_mutex(void *unused)
{
    wisp_thread *t = enter_as_worker();
    for (int i = 0; i < ROUNDS; i++) {
        CHECK_EQ(wisp_mutex_lock(t, &shared.mutex), 0);
        extend_list(t);
        pthread_mutex_unlock(&shared.mutex);
    }
    wisp_leave(t);
    return unused;
}

static void *extend_under_plain_mutex(void *unused)
{
    wisp_thread *t = enter_as_worker();
    for (int i = 0; i < ROUNDS; i++) {
        pthread_mutex_lock(&shared.mutex);
        extend_list(t);
        pthread_mutex_unlock(&shared.mutex);
    }
    wisp_leave(t);
    return unused;
}

static void *extend_under_rwlock(void *unused)
{
    wisp_thread *t = enter_as_worker();
    for (int i = 0; i < ROUNDS; i++) {
        CHECK_EQ(wisp_rwlock_wrlock(t, &shared.rwlock), 0);
        extend_list(t);
        pthread_rwlock_unlock(&shared.rwlock);
        CHECK_EQ(wisp_rwlock_rdlock(t, &shared.rwlock), 0);
        const void *head = wisp_root_get(shared.list);
        churn(t, 50);
        CHECK(wisp_root_get(shared.list) == head);
        pthread_rwlock_unlock(&shared.rwlock);
    }
    wisp_leave(t);
    return unused;
}

static void contend(void *(*work)(void *))
{
    wisp_config config = WISP_CONFIG_INIT;
    config.min_growth_bytes = MIB;
    config.on_log = keep_log_line;
    wisp_thread *t = open_heap(&config);
    shared.heap = wisp_thread_heap(t);
    shared.list = new_root(t, NULL);
    Collector collector;
    pthread_t workers[WORKERS];
    start_collector(&collector, t);
    for (int i = 0; i < WORKERS; i++)
        workers[i] = start_thread(work, NULL);
    for (int i = 0; i < WORKERS; i++)
        join_thread(workers[i]);
    stop_collector(&collector);
    wisp_enter(t);
    CHECK(is_list(wisp_root_get(shared.list), (uint64_t)WORKERS * ROUNDS));
    wisp_leave(t);
    close_heap(t);
}

static void wisp_mutexes_exclude_across_collections(void)
{
    contend(extend_under_wisp_mutex);
}

static void plain_mutexes_never_deadlock(void)
{
    contend(extend_under_plain_mutex);
}

static void rwlocks_exclude_across_collections(void)
{
    contend(extend_under_rwlock);
}

static void *wait_for_each_kind(void *unused)
{
    wisp_thread *t = enter_as_worker();
    Node *list = new_list(t, 100);
    atomic_store(&shared.waiting, 1);
    CHECK_EQ(wisp_rwlock_rdlock(t, &shared.rwlock), 0);
    pthread_rwlock_unlock(&shared.rwlock);
    atomic_store(&shared.waiting, 2);
    CHECK_EQ(wisp_mutex_lock(t, &shared.mutex), 0);
    atomic_store(&shared.waiting, 3);
    while (!shared.signalled)
        CHECK_EQ(wisp_cond_wait(t, &shared.cond, &shared.mutex), 0);
    pthread_mutex_unlock(&shared.mutex);
    churn(t, 10000);
    CHECK(is_list(list, 100));
    wisp_leave(t);
    return unused;
}

static void collect_while_waiting_at(wisp_thread *t, int step)
{
    WAIT_UNTIL(atomic_load(&shared.waiting) == step);
    CHECK_EQ(wisp_collect(t), 0);
}

static void waiters_do_not_hold_up_collection(void)
{
    wisp_thread *t = open_heap(NULL);
    shared.heap = wisp_thread_heap(t);
    pthread_mutex_lock(&shared.mutex);
    pthread_rwlock_wrlock(&shared.rwlock);
    pthread_t waiter = start_thread(wait_for_each_kind, NULL);
    collect_while_waiting_at(t, 1);
    pthread_rwlock_unlock(&shared.rwlock);
    collect_while_waiting_at(t, 2);
    pthread_mutex_unlock(&shared.mutex);
    collect_while_waiting_at(t, 3);
    CHECK_EQ(wisp_mutex_lock(t, &shared.mutex), 0);
    shared.signalled = true;
    pthread_cond_signal(&shared.cond);
    pthread_mutex_unlock(&shared.mutex);
    join_thread(waiter);
    close_heap(t);
}

static void errors_are_those_of_pthreads(void)
{
    pthread_mutex_t checked;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&checked, &attributes);
    pthread_mutexattr_destroy(&attributes);
    struct timespec past = {1, 0};
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    CHECK_EQ(wisp_mutex_lock(t, &checked), 0);
    CHECK_EQ(wisp_cond_timedwait(t, &shared.cond, &checked, &past), ETIMEDOUT);
#ifndef SANITIZED /* ThreadSanitizer reports the deliberate second lock. */
    CHECK_EQ(wisp_mutex_lock(t, &checked), EDEADLK);
#endif
    CHECK_EQ(pthread_mutex_unlock(&checked), 0);
    wisp_leave(t);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(wisp_mutexes_exclude_across_collections);
    TAP_RUN(plain_mutexes_never_deadlock);
    TAP_RUN(rwlocks_exclude_across_collections);
    TAP_RUN(waiters_do_not_hold_up_collection);
    TAP_RUN(errors_are_those_of_pthreads);
    return tap_done();
}
