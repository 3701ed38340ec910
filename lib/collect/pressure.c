/* The thread that asks the program to drop data, at most once per collection. */
#include "collect/collector.h"

/* Live data may fill three quarters of the soft limit: the rest is room for garbage. */
static size_t bytes_to_drop(struct wisp__collector *collector)
{
    uint64_t limit = collector->config->soft_limit_bytes;
    pthread_mutex_lock(&collector->stats_lock);
    uint64_t live = collector->stats.live_bytes;
    uint64_t fragmented = collector->stats.fragmented_bytes;
    pthread_mutex_unlock(&collector->stats_lock);
    live += wisp__pacer_external_bytes(&collector->pacer);
    uint64_t target = limit - limit / 4;
    uint64_t excess = live > target ? live - target : 0;
    /* Sparse pages empty only as their last objects go, so those are asked for gradually. */
    if (live + fragmented > limit + limit / 4)
        excess = wisp__max(excess, live / 8);
    return excess;
}

void wisp__pressure_main(void *arg)
{
    struct wisp__collector *collector = arg;
    struct wisp__worker *worker = &collector->pressure;
    wisp_thread *t = wisp__attach_worker(collector, worker);
    /* A mark that began before the callback returned has not seen all that it dropped. */
    uint64_t stale_through = 0;
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(&worker->wakeup);
        if (!t || wisp__worker_should_stop(worker))
            return;
        uint64_t finished = atomic_load(&collector->finished);
        if (finished <= stale_through) {
            wisp__wakeup_wait(&worker->wakeup, ticket, WISP__FOREVER);
            continue;
        }
        stale_through = finished;
        /* Dead objects' off-heap memory counts until their finalizers have run. */
        wisp__finalizers_await(collector, wisp__now() + 20 * WISP__MS);
        size_t bytes = bytes_to_drop(collector);
        if (bytes != 0) {
            wisp_enter(t);
            collector->config->on_pressure(t, bytes, collector->config->pressure_arg);
            if (t->fast.depth != 1 || t->regions.count != 0)
                wisp__misuse("on_pressure", t->name, "it left its scopes or regions unbalanced");
            stale_through = atomic_load(&collector->started);
            wisp_leave(t);
        }
    }
}
