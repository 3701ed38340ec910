/* The threads that run queued loads. They start on demand, and stay until the heap is destroyed. */
#include <errno.h>

#include "assets/load.h"

enum {
    DEFAULT_THREADS = 2
};

/* Not inlined, so that the loop's frame holds no stale pointer. Whether there was a load. */
static __attribute__((noinline)) bool run_one(wisp_thread *t, wisp__assets *assets)
{
    wisp__loads_lock(t, assets);
    wisp_load *load = wisp__loads_next(assets);
    if (load)
        wisp__load_run(t, assets, load, true);
    wisp__loads_unlock(t, assets);
    return load != NULL;
}

static void pool_main(void *arg)
{
    struct wisp__pool_thread *self = arg;
    wisp__assets *assets = self->assets;
    wisp_thread *t = wisp__attach_worker(&assets->heap->world, &self->worker);
    while (t) {
        uint32_t ticket = wisp__wakeup_ticket(&assets->work);
        if (wisp__assets_are_closing(assets))
            return;
        bool ran = false;
        if ((unsigned)(self - assets->pool) < atomic_load(&assets->thread_limit)) {
            wisp_enter(t);
            ran = run_one(t, assets);
            wisp_leave(t);
        }
        if (!ran)
            wisp__wakeup_wait(&assets->work, ticket, WISP__FOREVER);
    }
}

void wisp__pool_init(wisp__assets *assets)
{
    atomic_store(&assets->thread_limit, DEFAULT_THREADS);
    for (size_t i = 0; i < WISP_MAX_LOADER_THREADS; i++) {
        struct wisp__pool_thread *thread = &assets->pool[i];
        thread->assets = assets;
        thread->worker.name = "wisp-loader";
        thread->worker.run = pool_main;
        thread->worker.arg = thread;
        thread->worker.provision_bytes = sizeof(wisp_thread);
    }
}

int wisp__pool_start(wisp__assets *assets, size_t loads)
{
    if (wisp__assets_are_closing(assets))
        return ECANCELED;
    size_t wanted = wisp__min(loads, atomic_load(&assets->thread_limit));
    for (size_t i = 0; i < wanted; i++) {
        int error = wisp__worker_start(&assets->pool[i].worker);
        if (error)
            return i == 0 ? error : 0;
    }
    return 0;
}

bool wisp__pool_owns_caller(const wisp__assets *assets)
{
    for (size_t i = 0; i < WISP_MAX_LOADER_THREADS; i++)
        if (wisp__worker_is_caller(&assets->pool[i].worker))
            return true;
    return false;
}

void wisp__pool_stop(wisp__assets *assets)
{
    for (size_t i = 0; i < WISP_MAX_LOADER_THREADS; i++)
        wisp__worker_stop(&assets->pool[i].worker, &assets->work);
}

void wisp__pool_after_fork(wisp__assets *assets)
{
    for (size_t i = 0; i < WISP_MAX_LOADER_THREADS; i++)
        wisp__worker_after_fork(&assets->pool[i].worker);
}

int wisp_set_loader_threads(wisp_thread *t, unsigned count)
{
    wisp__refuse_in_hook(__func__);
    if (count < 1 || count > WISP_MAX_LOADER_THREADS)
        return wisp__fail(EINVAL, "the pool has from 1 to %d threads, not %u",
                          WISP_MAX_LOADER_THREADS, count);
    bool borrowed = wisp__scope_borrow(t);
    wisp__assets *assets = wisp__assets_of(t);
    int error = assets ? 0 : errno;
    if (assets) {
        wisp__loads_lock(t, assets);
        atomic_store(&assets->thread_limit, count);
        assets->has_news = true;
        wisp__loads_unlock(t, assets);
    }
    wisp__scope_return(t, borrowed);
    return error;
}
