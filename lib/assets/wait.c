/* Waiting for a request. A waiter in a loader may hold the pool's only thread, so it runs what it
 * waits for. If loads wait for each other in a cycle, the cycle includes such a waiter, which
 * detects it and fails with EDEADLK. */
#include <errno.h>

#include "assets/load.h"
#include "world/suspend.h"

struct sleep {
    struct wisp__wakeup *wakeup;
    uint32_t ticket;
    uint64_t timeout_ns;
};

static void sleep_suspended(void *arg)
{
    const struct sleep *sleep = arg;
    wisp__wakeup_wait(sleep->wakeup, sleep->ticket, sleep->timeout_ns);
}

static int sleep_until_changed(wisp_thread *t, wisp__assets *assets, uint64_t deadline)
{
    uint64_t now = wisp__now();
    if (now >= deadline)
        return ETIMEDOUT;
    /* The ticket is taken under the lock, so that no change is missed. The unlock may itself
     * notify, which only ends this one sleep early. */
    struct sleep sleep = {&assets->changed, wisp__wakeup_ticket(&assets->changed),
                          deadline == WISP__FOREVER ? WISP__FOREVER : deadline - now};
    wisp__loads_unlock(t, assets);
    if (!wisp__assets_are_closing(assets))
        wisp__run_suspended(t->host, sleep_suspended, &sleep);
    wisp__loads_lock(t, assets);
    return 0;
}

/* The load whose loader made this call, or NULL. Adds to `depth` the loads that this thread runs.
 */
static wisp_load *calling_load(const wisp_thread *t, const wisp__assets *assets, unsigned *depth)
{
    wisp_load *innermost = NULL;
    for (wisp_load *load = assets->first[WISP__RUNNING_LIST]; load; load = load->next) {
        if (load->runner == t->host) {
            innermost = load;
            ++*depth;
        }
    }
    return innermost;
}

/* Runs `work` inside the calling loader's wait. That loader cannot go on until `work` returns, even
 * if its request ends meanwhile, so `nested` shows this dependency to searches. */
static void run_within(wisp_thread *t, wisp__assets *assets, wisp_load *caller_or_null,
                       wisp_load *work)
{
    if (caller_or_null)
        caller_or_null->nested = work;
    wisp__load_run(t, assets, work, false);
    if (caller_or_null)
        caller_or_null->nested = NULL;
}

int wisp__request_await(wisp_thread *t, wisp__assets *assets, wisp_request *request,
                        uint64_t deadline, bool run_loads)
{
    WISP__CHECK(wisp__holds_assets_lock(t));
    unsigned depth = 0;
    wisp_load *caller = calling_load(t, assets, &depth);
    if (caller) {
        WISP_STORE(t, caller->awaited, request);
        assets->has_news = true;
    }
    int error = 0;
    wisp_load *work = NULL;
    while (!error && wisp_request_state_of(request) == WISP_REQUEST_PENDING) {
        work = run_loads || caller ? wisp__search_for_work(t, request) : NULL;
        if (wisp__assets_are_closing(assets))
            error = ECANCELED;
        else if (!work)
            error = sleep_until_changed(t, assets, deadline);
        else if (work->state == WISP__LOAD_RUNNING)
            error = EDEADLK;
        else if (depth >= WISP_MAX_LOAD_DEPTH)
            error = ELOOP;
        else
            run_within(t, assets, caller, work);
    }
    if (caller)
        WISP_STORE(t, caller->awaited, NULL);
    switch (error) {
    case ECANCELED:
        return wisp__fail(error, "the heap is being destroyed");
    case EDEADLK:
        return wisp__fail(error, "loading %s waits for its own result", work->entry->text);
    case ELOOP:
        return wisp__fail(error, "loaders are nested %d deep at %s: use wisp_load_depend",
                          WISP_MAX_LOAD_DEPTH, work->entry->text);
    case ETIMEDOUT:
        return wisp__fail(error, "the request is still pending");
    default:
        return 0;
    }
}

int wisp_request_wait(wisp_thread *t, wisp_request *request, int timeout_ms)
{
    wisp__refuse_in_hook(__func__);
    if (!request)
        return wisp__fail(EINVAL, "wisp_request_wait: the request is NULL");
    if (wisp_request_state_of(request) != WISP_REQUEST_PENDING)
        return 0;
    uint64_t deadline =
        timeout_ms < 0 ? WISP__FOREVER : wisp__now() + (uint64_t)timeout_ms * WISP__MS;
    bool borrowed = wisp__scope_borrow(t);
    wisp__assets *assets = wisp__assets_for(t, request, __func__);
    bool has_no_pool = wisp__pool_start(assets, 1) != 0;
    wisp__loads_lock(t, assets);
    int error = wisp__request_await(t, assets, request, deadline, has_no_pool);
    wisp__loads_unlock(t, assets);
    wisp__scope_return(t, borrowed);
    return error;
}
