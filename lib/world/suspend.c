/* Raising the depth and then loading the request are both sequentially consistent, and so are the
 * collector's store of the request and load of the depth: one of the two sees the other. The load
 * of a cleared request also acquires all that the pause wrote. */
#include "world/suspend.h"

#include <errno.h>

#include "base/testing.h"
#include "world/scan.h"
#include "world/timeline.h"

/* About what sleeping and being woken costs. */
#define PARK_SPIN_NS (30 * WISP__US)
#define RETRY_WAIT_NS (10 * WISP__MS)

void wisp__stop_running(wisp_thread *t)
{
    struct wisp__world *world = t->world;
    wisp__step("suspend.arriving");
    __atomic_store_n(&t->fast.depth, 0, __ATOMIC_SEQ_CST);
    if (atomic_load(&world->request) && atomic_fetch_sub(&world->awaited, 1) == 1)
        wisp__wakeup_notify(&world->all_arrived);
}

static void wait_for_release(struct wisp__world *world)
{
    atomic_fetch_add(&world->parked, 1);
    uint64_t start = wisp__span_begin(world->timeline);
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(&world->released);
        if (atomic_load(&world->request) == WISP__STOP_NONE)
            break;
        if (!atomic_load_explicit(&world->spare_cpus, memory_order_relaxed) ||
            !wisp__wakeup_spin(&world->released, ticket, PARK_SPIN_NS))
            wisp__wakeup_wait(&world->released, ticket, WISP__FOREVER);
    }
    wisp__span_end(world->timeline, "parked", start);
    atomic_fetch_sub(&world->parked, 1);
}

/* NULL if the thread now runs, or else a world that is stopping. */
static struct wisp__world *try_resume(struct wisp__host *host)
{
    struct wisp__world *stopping = NULL;
    for (wisp_thread *t = host->attachments; t; t = t->next_on_host) {
        if (t->resume_depth == 0)
            continue;
        __atomic_store_n(&t->fast.depth, t->resume_depth, __ATOMIC_SEQ_CST);
        wisp__step("suspend.resuming");
        if (atomic_load(&t->world->request) != WISP__STOP_NONE)
            stopping = t->world;
    }
    for (wisp_thread *t = host->attachments; t; t = t->next_on_host) {
        if (t->resume_depth == 0)
            continue;
        if (stopping) {
            /* It had already arrived, so it does not count again. */
            __atomic_store_n(&t->fast.depth, 0, __ATOMIC_SEQ_CST);
        } else {
            t->resume_depth = 0;
            t->parked_stack_low = NULL;
            wisp__note_progress(t);
            wisp__note_scope(t);
        }
    }
    return stopping;
}

void wisp__resume(struct wisp__host *host)
{
    for (struct wisp__world *stopping; (stopping = try_resume(host));)
        wait_for_release(stopping);
}

static void resume_after_cancel(void *host)
{
    wisp__resume(host);
}

static void acquire_then_resume(struct wisp__host *host, bool (*acquire)(void *),
                                void (*release)(void *), void *arg)
{
    for (;;) {
        bool holding = acquire(arg);
        struct wisp__world *stopping = holding ? try_resume(host) : NULL;
        if (!holding)
            wisp__resume(host);
        if (!stopping)
            return;
        release(arg);
        wait_for_release(stopping);
    }
}

/* pthread_cond_wait can be cancelled, and the program's clean-up handlers expect their scope. */
static __attribute__((noinline)) void acquire_cancellably(struct wisp__host *host,
                                                          bool (*acquire)(void *),
                                                          void (*release)(void *), void *arg)
{
    pthread_cleanup_push(resume_after_cancel, host);
    acquire_then_resume(host, acquire, release, arg);
    pthread_cleanup_pop(0);
}

__attribute__((noinline, no_sanitize_address)) void wisp__acquire_suspended(struct wisp__host *host,
                                                                            bool (*acquire)(void *),
                                                                            void (*release)(void *),
                                                                            void *arg)
{
    struct wisp__registers registers;
    const char *stack_low = wisp__spill_registers(&registers);
    for (wisp_thread *t = host->attachments; t; t = t->next_on_host) {
        if (!wisp__in_scope(t))
            continue;
        t->resume_depth = __atomic_load_n(&t->fast.depth, __ATOMIC_RELAXED);
        t->parked_stack_low = stack_low;
        wisp__note_stack(t, stack_low);
        wisp__stop_running(t);
    }
    acquire_cancellably(host, acquire, release, arg);
    wisp__keep_registers(&registers);
}

struct job {
    void (*work)(void *arg);
    void *arg;
};

static bool do_job(void *arg)
{
    const struct job *job = arg;
    job->work(job->arg);
    return false;
}

void wisp__run_suspended(struct wisp__host *host, void (*work)(void *), void *arg)
{
    int saved = errno;
    struct job job = {work, arg};
    wisp__acquire_suspended(host, do_job, NULL, &job);
    errno = saved;
}

static void await_release(void *world)
{
    wait_for_release(world);
}

void wisp__park(wisp_thread *t)
{
    wisp__run_suspended(t->host, await_release, t->world);
}

static void await_retry(void *arg)
{
    struct wisp__world *world = arg;
    uint32_t ticket = wisp__wakeup_ticket(&world->requested);
    atomic_store(&world->straggler_is_back, true);
    wisp__wakeup_notify(world->space->housekeeper);
    if (atomic_load(&world->request) == WISP__STOP_NONE)
        wisp__wakeup_wait(&world->requested, ticket, RETRY_WAIT_NS);
}

void wisp__let_retry_begin(wisp_thread *t)
{
    wisp__run_suspended(t->host, await_retry, t->world);
}

bool wisp__may_hurry_to_safepoint(wisp_thread *t, uint64_t owed_ns)
{
    struct wisp__world *world = t->world;
    if (atomic_load(&world->request) != WISP__STOP_AT_POLLS ||
        !atomic_load(&world->lets_debtors_hurry))
        return false;
    atomic_fetch_add(&world->forgiven_ns, owed_ns);
    /* The collector may lose its processor before it closes the inline enter, and the thread must
     * not go on for free into further scopes. As in rearm, the store publishes the depth. */
    __atomic_store_n(&t->fast.stack_span, 0, __ATOMIC_SEQ_CST);
    return true;
}

static void sleep_for(void *ns)
{
    wisp__sleep(*(const uint64_t *)ns);
}

static bool has_another_scope_open(const wisp_thread *t)
{
    for (const wisp_thread *each = t->host->attachments; each; each = each->next_on_host)
        if (each != t && wisp__in_scope(each))
            return true;
    return false;
}

/* A thread that is suspended counts as stopped, and could not be let go to release a mutex. So it
 * naps in its scope where it can, and a request to stop wakes it. */
void wisp__nap(wisp_thread *t, uint64_t ns)
{
    struct wisp__world *world = t->world;
    uint32_t ticket = wisp__wakeup_ticket(&world->requested);
    if (atomic_load(&world->request) == WISP__STOP_NONE && !has_another_scope_open(t))
        wisp__wakeup_wait(&world->requested, ticket, ns);
    else
        wisp__run_suspended(t->host, sleep_for, &ns);
    wisp__safepoint(t);
}
