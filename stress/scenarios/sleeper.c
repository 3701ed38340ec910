/* One thread sleeps inside a scope, with no blocking region, until collections have been put off
 * and every other thread has gone on regardless. If they were frozen it would never wake. */
#include "stress/stress.h"

enum {
    NAP_US = 1000,
    POSTPONEMENTS_PER_SLEEP = 2
};

typedef struct Dream {
    stress_canary canary;
} Dream;
WISP_STATIC_TYPE(Dream);

static _Atomic uint64_t round_number;
static _Atomic uint64_t round_seen[STRESS_MAX_THREADS];
static atomic_bool was_named, has_woken;

static void on_log(const char *line, void *arg)
{
    (void)arg;
    if (strstr(line, "worker 0"))
        atomic_store(&was_named, true);
}

static void configure(wisp_config *config)
{
    config->on_log = on_log;
}

static void nap_until_others_have_stepped(stress_worker *w)
{
    uint64_t round = atomic_fetch_add(&round_number, 1) + 1;
    for (unsigned i = 1; i < w->threads; i++)
        while (atomic_load(&round_seen[i]) < round && !stress_is_stopping())
            sleep_ns(NAP_US * NS_PER_US);
}

static void sleep_in_scope(stress_worker *w)
{
    wisp_enter(w->t);
    Dream *dream = STRESS_NEW(w, Dream);
    uint64_t enough = stress_stats(w->heap).postponed + POSTPONEMENTS_PER_SLEEP;
    while ((stress_stats(w->heap).postponed < enough || !atomic_load(&was_named)) &&
           !stress_is_stopping()) {
        wisp_request_collect(w->heap);
        sleep_ns(NAP_US * NS_PER_US);
    }
    nap_until_others_have_stepped(w);
    stress_collect(w->t);
    stress_check_alive(w->t, dream);
    wisp_leave(w->t);
    atomic_store(&has_woken, true);
}

static void keep_working(stress_worker *w)
{
    uint64_t round = atomic_load(&round_number);
    wisp_enter(w->t);
    Dream *dream = STRESS_NEW(w, Dream);
    stress_litter(w, 8);
    stress_remember(w, dream);
    stress_recall(w);
    void *old = WISP_EXCHANGE(w->t, w->shared->strong[stress_below(w, STRESS_SHARED_SLOTS)], dream);
    if (old)
        stress_check_alive(w->t, old);
    wisp_leave(w->t);
    atomic_store(&round_seen[w->index], round);
    /* Nothing is freed while the sleeper sleeps, so the others must not run flat out. */
    sleep_ns(w->threads * 10 * NS_PER_US);
}

static void step(stress_worker *w)
{
    if (w->index == 0)
        sleep_in_scope(w);
    else
        keep_working(w);
}

static bool has_slept_and_woken(void)
{
    return atomic_load(&has_woken);
}

STRESS_SCENARIO(.name = "sleeper",
                .summary = "a thread asleep in a scope, which must freeze no other",
                .configure = configure, .step = step, .has_shown_enough = has_slept_and_woken);
