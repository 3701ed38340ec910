/* Locks that are held across allocation: wisp's forms, with which collection is prompt, and a plain
 * mutex, with which it is late but comes. */
#include "stress/stress.h"

#include <inttypes.h>

enum {
    MAX_LENGTH = 32,
    COND_WAIT_US = 200
};

/* A list whose items count down to one. */
typedef struct Item {
    stress_canary canary;
    struct Item *next;
    uint64_t length;
} Item;
WISP_STATIC_TYPE(Item, WISP_FIELDS(WISP_REF(Item, next, Item)));

/* Each lock guards one slot of the shared table, which is read and written plainly. */
enum {
    UNDER_MUTEX,
    UNDER_RWLOCK,
    MAILBOX
};
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, mailbox = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t mailbox_changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static uint64_t pushes; /* under `mutex` */
static _Atomic uint64_t pushes_expected;

static void check_list(wisp_thread *t, const Item *item)
{
    for (; item; item = item->next) {
        stress_check_alive(t, item);
        STRESS_CHECK(item->length == (item->next ? item->next->length : 0) + 1,
                     "a list under a lock is torn");
    }
}

/* The list is out of its slot, and in a local alone, while this allocates. */
static void push(stress_worker *w, int slot)
{
    Item *list = w->shared->strong[slot];
    w->shared->strong[slot] = NULL;
    stress_litter(w, 8);
    Item *item = STRESS_NEW(w, Item);
    check_list(w->t, list);
    item->next = list && list->length < MAX_LENGTH ? list : NULL;
    item->length = item->next ? item->next->length + 1 : 1;
    STRESS_CHECK(!w->shared->strong[slot], "two threads hold one lock");
    w->shared->strong[slot] = item;
}

static void push_and_unlock(stress_worker *w)
{
    uint64_t before = pushes;
    push(w, UNDER_MUTEX);
    pushes = before + 1;
    pthread_mutex_unlock(&mutex);
    atomic_fetch_add_explicit(&pushes_expected, 1, memory_order_relaxed);
}

static void use_rwlock(stress_worker *w)
{
    if (stress_one_in(w, 4)) {
        STRESS_CHECK(wisp_rwlock_wrlock(w->t, &rwlock) == 0, "wisp_rwlock_wrlock failed");
        push(w, UNDER_RWLOCK);
    } else {
        STRESS_CHECK(wisp_rwlock_rdlock(w->t, &rwlock) == 0, "wisp_rwlock_rdlock failed");
        const Item *list = w->shared->strong[UNDER_RWLOCK];
        stress_litter(w, 4);
        check_list(w->t, list);
        STRESS_CHECK(list == w->shared->strong[UNDER_RWLOCK], "a writer got in beside a reader");
    }
    pthread_rwlock_unlock(&rwlock);
}

/* Posts a message, or waits a moment for one and takes it. */
static void use_mailbox(stress_worker *w)
{
    STRESS_CHECK(wisp_mutex_lock(w->t, &mailbox) == 0, "wisp_mutex_lock failed");
    if (stress_one_in(w, 2)) {
        push(w, MAILBOX);
        pthread_cond_signal(&mailbox_changed);
    } else {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        uint64_t ns = (uint64_t)deadline.tv_nsec + COND_WAIT_US * NS_PER_US;
        deadline.tv_sec += (time_t)(ns / NS_PER_S);
        deadline.tv_nsec = (long)(ns % NS_PER_S);
        int error = 0;
        while (!w->shared->strong[MAILBOX] && error == 0)
            error = wisp_cond_timedwait(w->t, &mailbox_changed, &mailbox, &deadline);
        STRESS_CHECK(error == 0 || error == ETIMEDOUT, "wisp_cond_timedwait: %s", strerror(error));
        check_list(w->t, w->shared->strong[MAILBOX]);
        w->shared->strong[MAILBOX] = NULL;
    }
    pthread_mutex_unlock(&mailbox);
}

static void step_with_wisp_locks(stress_worker *w)
{
    wisp_enter(w->t);
    Item *held = STRESS_NEW(w, Item);
    STRESS_CHECK(wisp_mutex_lock(w->t, &mutex) == 0, "wisp_mutex_lock failed");
    push_and_unlock(w);
    use_rwlock(w);
    if (stress_one_in(w, 4))
        use_mailbox(w);
    stress_check_alive(w->t, held);
    wisp_leave(w->t);
}

static void step_with_a_plain_mutex(stress_worker *w)
{
    wisp_enter(w->t);
    Item *held = STRESS_NEW(w, Item);
    pthread_mutex_lock(&mutex);
    push_and_unlock(w);
    stress_check_alive(w->t, held);
    wisp_leave(w->t);
}

static void audit(void)
{
    STRESS_CHECK(pushes == pushes_expected, "%" PRIu64 " of %" PRIu64 " updates took effect",
                 pushes, pushes_expected);
}

STRESS_SCENARIO(.name = "locks", .summary = "wisp's mutex, rwlock and wait, held across allocation",
                .step = step_with_wisp_locks, .audit = audit);
STRESS_SCENARIO(.name = "plain-mutex", .summary = "a plain mutex, held across allocation",
                .never_rests = true, .step = step_with_a_plain_mutex, .audit = audit);
