/* Short-lived threads attach in each of the ways there are, allocate, and exit with or without
 * detaching. Their parents wait in a blocking region, and get a result through their own stack. */
#include "stress/stress.h"

#include <pthread.h>

enum {
    MAX_GIFTS = 200
};
enum {
    DETACHES,
    NEVER_DETACHES,
    ATTACHES_TWICE,
    ATTACHES_ON_DEMAND,
    WAYS
};

typedef struct Gift {
    stress_canary canary;
    WISP_GUARDED(struct Gift *) next;
} Gift;
WISP_STATIC_TYPE(Gift, WISP_FIELDS(WISP_REF(Gift, next, Gift)), .guarded = true);

typedef struct Errand {
    stress_worker *worker; /* the parent's, lent to the child */
    Gift *result;
    uint32_t count;
} Errand;

static void *run_errand(void *arg)
{
    Errand *errand = arg;
    stress_worker *w = errand->worker;
    uint32_t way = stress_below(w, WAYS);
    w->t = way == ATTACHES_ON_DEMAND ? wisp_current(w->heap) : wisp_attach(w->heap, "child");
    STRESS_NEED(w->t);
    if (way == ATTACHES_TWICE) {
        STRESS_CHECK(wisp_attach(w->heap, NULL) == w->t, "a second attach gave another handle");
        wisp_detach(w->t);
    }

    wisp_enter(w->t);
    Gift *list = NULL;
    for (uint32_t i = 0; i < errand->count; i++) {
        Gift *gift = STRESS_NEW(w, Gift);
        WISP_STORE(w->t, gift->next, list);
        list = gift;
    }
    stress_litter(w, 16);
    errand->result = list;
    wisp_leave(w->t);

    if (stress_one_in(w, 64))
        stress_collect(w->t);
    if (way == DETACHES || way == ATTACHES_TWICE)
        wisp_detach(w->t);
    return NULL;
}

static uint32_t check_gifts(wisp_thread *t, const Gift *list)
{
    uint32_t count = 0;
    for (; list; list = list->next, count++)
        stress_check_alive(t, list);
    return count;
}

static void step(stress_worker *w)
{
    wisp_thread *t = w->t;
    wisp_enter(t);
    Gift *held = STRESS_NEW(w, Gift);
    Errand errand = {.worker = w, .count = 1 + stress_below(w, MAX_GIFTS)};

    pthread_t child;
    wisp_blocking_begin(t);
    int error = pthread_create(&child, NULL, run_errand, &errand);
    STRESS_CHECK(error == 0, "cannot start a thread: %s", strerror(error));
    pthread_join(child, NULL);
    wisp_blocking_end(t);
    w->t = t;

    stress_check_alive(t, held);
    STRESS_CHECK(check_gifts(t, errand.result) == errand.count, "a child's result was cut short");
    void **slot = &w->shared->strong[stress_below(w, STRESS_SHARED_SLOTS)];
    check_gifts(t, WISP_EXCHANGE(t, *slot, errand.result));
    wisp_leave(t);
}

STRESS_SCENARIO(.name = "churn", .summary = "threads that come and go", .step = step);
