#include "collect/collector.h"

#include <errno.h>

#include "collect/request.h"

enum {
    /* Finalizers that keep making more such objects are cut off after so many rounds. */
    GENERATIONS_AT_DESTROY = 100
};

static void stop_threads(struct wisp__collector *collector)
{
    wisp__worker_stop(&collector->finalizers.worker, &collector->finalizers.worker.wakeup);
    wisp__worker_stop(&collector->background, &collector->background.wakeup);
}

int wisp__collector_init(struct wisp__collector *collector, struct wisp__world *world,
                         const wisp_config *config)
{
    collector->space = world->space;
    collector->world = world;
    collector->config = config;
    collector->cycle.role.changed = &collector->cycle.changed;
    collector->background = (struct wisp__worker){
        .name = "wisp-collector", .run = wisp__background_main, .arg = collector};
    collector->sweep = (struct wisp__sweep){.space = world->space, .timeline = world->timeline};
    world->space->housekeeper = &collector->background.wakeup;
    wisp__account_init(&collector->account, world->space, config);
    wisp__finalizers_init(&collector->finalizers, world, &collector->account);
    wisp__pressure_init(&collector->pressure, &collector->cycle, &collector->finalizers, config);
    collector->team.timeline = world->timeline;
    int error = wisp__team_init(&collector->team, world->space, config->markers);
    if (error)
        return wisp__fail(error, "no memory for the markers");
    wisp__reporter_init(&collector->reporter, world, &collector->cycle, config);
    error = wisp__worker_start(&collector->background);
    if (!error)
        error = wisp__worker_start(&collector->finalizers.worker);
    if (!error)
        return 0;
    stop_threads(collector);
    wisp__collector_destroy(collector);
    return wisp__fail(error, "cannot start the heap's threads");
}

/* Queues every object that has not been finalized, reachable or not. Whether all is done. */
static bool queue_everything(struct wisp__collector *collector)
{
    struct wisp__postponement postponement;
    if (wisp__cycle_state(&collector->cycle) != WISP__IDLE ||
        !wisp__world_stop(collector->world, 0, &postponement))
        return false;
    wisp__account_note_revocation(&collector->account,
                                  wisp__world_revoke_cursors(collector->world));
    bool found = wisp__make_everything_due(collector->space);
    bool done = !found && wisp__finalizers_are_idle(&collector->finalizers);
    wisp__world_release(collector->world);
    if (found)
        wisp__finalizers_queue_due(&collector->finalizers, 0);
    return done;
}

static void finalize_everything(struct wisp__collector *collector)
{
    struct wisp__finalizers *finalizers = &collector->finalizers;
    atomic_store(&finalizers->closing, true);
    bool done = !wisp__finalizable_page_from(collector->space, 0);
    for (int generation = 0; !done; generation++) {
        wisp__finish_collection(collector, WISP__FOREVER);
        wisp__finalizers_await(finalizers, WISP__LATEST_PASS, WISP__FOREVER);
        atomic_store(&finalizers->refusing, generation >= GENERATIONS_AT_DESTROY);
        wisp__role_take(&collector->cycle.role);
        done = queue_everything(collector);
        wisp__role_release(&collector->cycle.role);
    }
}

int wisp__collector_shut_down(struct wisp__collector *collector)
{
    int error = wisp__finalizers_start_if_needed(&collector->finalizers);
    if (error)
        return error;
    wisp__worker_stop(&collector->pressure.worker, &collector->pressure.worker.wakeup);
    finalize_everything(collector);
    stop_threads(collector);
    return 0;
}

void wisp__collector_destroy(struct wisp__collector *collector)
{
    wisp__mark_abandon(&collector->marking);
    wisp__team_destroy(&collector->team);
    wisp__chores_destroy(&collector->finalizers.chores);
    wisp__reporter_destroy(&collector->reporter);
}

void wisp__collector_after_fork(struct wisp__collector *collector)
{
    wisp__worker_after_fork(&collector->background);
    wisp__worker_after_fork(&collector->pressure.worker);
    wisp__finalizers_after_fork(&collector->finalizers);
    wisp__team_after_fork(&collector->team);
    wisp__cycle_after_fork_in_child(collector);
}

unsigned wisp__debt_level(const struct wisp__collector *collector)
{
    struct wisp__load load = wisp__account_load(&collector->account);
    return wisp__policy_judge(&load, 0).level;
}

uint64_t wisp__busy_patience(const struct wisp__collector *collector)
{
    return wisp__policy_busy_patience(atomic_load(&collector->room_waiters) != 0
                                          ? WISP__TOP_DEBT_LEVEL
                                          : wisp__debt_level(collector));
}
