/* Starting and ending a collector, and its role. */
#include "collect/collector.h"

#include <errno.h>

#include "base/testing.h"

static void stop_threads(struct wisp__collector *collector)
{
    wisp__worker_stop(&collector->finalizer.worker, &collector->finalizer.worker.wakeup);
    wisp__worker_stop(&collector->background, &collector->background.wakeup);
}

int wisp__collector_init(struct wisp__collector *collector, struct wisp__world *world,
                         const wisp_config *config)
{
    collector->space = world->space;
    collector->world = world;
    collector->config = config;
    collector->background = (struct wisp__worker){
        .name = "wisp-collector", .run = wisp__background_main, .arg = collector};
    collector->pressure = (struct wisp__worker){
        .name = "wisp-pressure", .run = wisp__pressure_main, .arg = collector};
    collector->finalizer.worker = (struct wisp__worker){
        .name = "wisp-finalizer", .run = wisp__finalizer_main, .arg = collector};
    collector->pressure.provision_bytes = sizeof(wisp_thread);
    collector->finalizer.worker.provision_bytes = sizeof(wisp_thread);
    wisp__pacer_init(collector);
    collector->team.timeline = world->timeline;
    int error = wisp__team_init(&collector->team, world->space, config->markers);
    if (error)
        return wisp__fail(error, "no memory for the markers");
    pthread_mutex_init(&collector->stats_lock, NULL);
    error = wisp__worker_start(&collector->background);
    if (!error)
        error = wisp__worker_start(&collector->finalizer.worker);
    if (!error)
        return 0;
    stop_threads(collector);
    wisp__collector_destroy(collector);
    return wisp__fail(error, "cannot start the heap's threads");
}

int wisp__collector_shut_down(struct wisp__collector *collector)
{
    int error = wisp__finalizer_start_if_needed(collector);
    if (error)
        return error;
    wisp__worker_stop(&collector->pressure, &collector->pressure.wakeup);
    wisp__finalize_everything(collector);
    stop_threads(collector);
    return 0;
}

void wisp__collector_destroy(struct wisp__collector *collector)
{
    wisp__team_destroy(&collector->team);
    pthread_mutex_destroy(&collector->stats_lock);
}

void wisp__collector_after_fork(struct wisp__collector *collector)
{
    wisp__worker_after_fork(&collector->background);
    wisp__worker_after_fork(&collector->pressure);
    wisp__worker_after_fork(&collector->finalizer.worker);
    wisp__finalizers_after_fork(collector);
    wisp__team_after_fork(&collector->team);
    atomic_store(&collector->retry_at, 0);
    atomic_store(&collector->wanted, WISP__CAUSE_NONE);
}

wisp_thread *wisp__attach_worker(struct wisp__collector *collector, struct wisp__worker *worker)
{
    while (!wisp__worker_should_stop(worker)) {
        wisp_thread *t = worker->provision;
        if (wisp__attach_internal(collector->world, worker->name, t)) {
            worker->provision = NULL;
            t->outlasts_detach = true;
            return t;
        }
        wisp__sleep(10 * WISP__MS);
    }
    return NULL;
}

bool wisp__role_try_take(struct wisp__collector *collector)
{
    return atomic_load(&collector->forks_waiting) == 0 &&
           !atomic_exchange(&collector->role_taken, true);
}

void wisp__role_take(struct wisp__collector *collector)
{
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(&collector->changed);
        if (!atomic_exchange(&collector->role_taken, true))
            return;
        wisp__wakeup_wait(&collector->changed, ticket, WISP__FOREVER);
    }
}

void wisp__role_release(struct wisp__collector *collector)
{
    wisp__step("role.releasing");
    atomic_store(&collector->role_taken, false);
    wisp__wakeup_notify(&collector->changed);
}
