#include "collect/pressure.h"

#include "world/require.h"

static void pressure_main(void *arg)
{
    struct wisp__pressure *pressure = arg;
    struct wisp__worker *worker = &pressure->worker;
    wisp_thread *t = wisp__attach_worker(pressure->finalizers->world, worker);
    /* A mark that began before the callback returned has not seen all that it dropped. */
    uint64_t stale_through = 0;
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(&worker->wakeup);
        if (!t || wisp__worker_should_stop(worker))
            return;
        uint64_t finished = wisp__collections_finished(pressure->cycle);
        if (finished <= stale_through) {
            wisp__wakeup_wait(&worker->wakeup, ticket, WISP__FOREVER);
            continue;
        }
        stale_through = finished;
        /* Dead objects' off-heap memory counts until their finalizers have run. */
        wisp__finalizers_await(pressure->finalizers, WISP__LATEST_PASS,
                               wisp__now() + 20 * WISP__MS);
        size_t bytes = wisp__account_bytes_to_drop(pressure->finalizers->account);
        if (bytes != 0) {
            wisp_enter(t);
            pressure->config->on_pressure(t, bytes, pressure->config->pressure_arg);
            wisp__require_balance(t, 1, 0, "on_pressure", "the heap");
            stale_through = wisp__collections_started(pressure->cycle);
            wisp_leave(t);
        }
    }
}

void wisp__pressure_init(struct wisp__pressure *pressure, const struct wisp__cycle *cycle,
                         struct wisp__finalizers *finalizers, const wisp_config *config)
{
    *pressure = (struct wisp__pressure){.cycle = cycle,
                                        .finalizers = finalizers,
                                        .config = config,
                                        .worker = {.name = "wisp-pressure",
                                                   .run = pressure_main,
                                                   .arg = pressure,
                                                   .provision_bytes = sizeof(wisp_thread)}};
}

void wisp__pressure_after_collection(struct wisp__pressure *pressure)
{
    if (pressure->config->on_pressure &&
        atomic_load(&pressure->finalizers->account->soft_limit_bytes) != SIZE_MAX)
        wisp__worker_wake(&pressure->worker);
}
