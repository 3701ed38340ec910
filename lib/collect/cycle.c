/* One collection, from start to end, as a state machine.
 *
 *   From       To         Who                  What has happened
 *   IDLE       STOPPING   the role's holder    It is about to ask the threads to stop.
 *   STOPPING   IDLE       the same thread      A thread was late. The attempt is postponed.
 *   STOPPING   MARKING    the same thread      Every thread has stopped.
 *   MARKING    MARKED     the same thread      The marks say what is alive.
 *   MARKED     SWEEPING   the same thread      The threads may run again, and any may sweep.
 *   SWEEPING   SWEPT      the last to sweep    The dead are freed, and finalizers are queued.
 *   SWEPT      REPORTING  any but fork's       One thread tells the program of the result.
 *   REPORTING  IDLE       the same thread      The collection counts as finished.
 *
 * The program's callbacks run in STOPPING, MARKED and REPORTING. Fork does not wait for them, so a
 * child can begin in those states too, without the thread that would have made the next move. */
#include "collect/cycle.h"

#include "base/check.h"
#include "base/testing.h"
#include "collect/collector.h"
#include "collect/mark.h"

static void move(struct wisp__cycle *cycle, enum wisp__cycle_state from, enum wisp__cycle_state to)
{
    WISP__CHECK(wisp__cycle_state(cycle) == from);
    uint64_t finished =
        wisp__collections_finished(cycle) + (from >= WISP__SWEPT && to == WISP__IDLE);
    atomic_store(&cycle->position, finished << WISP__STATE_BITS | to);
}

/* The only move that several threads may compete for. */
static bool claim_report(struct wisp__cycle *cycle)
{
    uint64_t position = atomic_load(&cycle->position);
    return wisp__state_at(position) == WISP__SWEPT &&
           atomic_compare_exchange_strong(&cycle->position, &position,
                                          position - WISP__SWEPT + WISP__REPORTING);
}

static bool stop(struct wisp__collector *collector)
{
    struct wisp__cycle *cycle = &collector->cycle;
    struct wisp__postponement postponement;
    if (wisp__world_stop(collector->world, wisp__busy_patience(collector), &postponement)) {
        atomic_store(&cycle->retry_at, 0);
        return true;
    }
    atomic_store(&cycle->retry_at, wisp__now() + postponement.retry_after_ns);
    wisp__report_postponed(&collector->reporter, &postponement);
    return false;
}

static void mark(const struct wisp__collection *collection)
{
    struct wisp__collector *collector = collection->collector;
    struct wisp__world *world = collector->world;
    WISP__CHECK(wisp__is_stopped(collector->space));
    wisp__account_restart(&collector->account, wisp__world_revoke_cursors(world));
    wisp__finalizers_note_pause(&collector->finalizers);
    atomic_store(&world->was_used, false);

    /* The lock outlasts the mark: ephemerons that a source reported are cleared at its end. */
    pthread_mutex_lock(&world->sources.lock);
    const char *outer = wisp__hook_begin(WISP__PAUSE_HOOK);
    wisp__account_note_roots(&collector->account, wisp__mark_heap(world, &collector->team));
    if (collector->verify)
        collector->verify(world->heap);
    if (collection->inspect)
        collection->inspect(collection->inspect_arg);
    wisp__hook_end(outer);
    pthread_mutex_unlock(&world->sources.lock);
}

static void begin_sweep(struct wisp__collector *collector)
{
    wisp__world_close_weak_gets(collector->world);
    wisp__pools_empty(collector->space);
    move(&collector->cycle, WISP__MARKED, WISP__SWEEPING);
    wisp__sweep_open(&collector->sweep);
}

bool wisp__cycle_attempt(const struct wisp__collection *collection)
{
    struct wisp__collector *collector = collection->collector;
    struct wisp__cycle *cycle = &collector->cycle;
    struct wisp__reporter *reporter = &collector->reporter;
    WISP__CHECK(wisp__role_is_mine(&cycle->role));
    wisp__team_prepare(&collector->team, &collector->background);
    if (collection->cause != WISP__CAUSE_GROWTH)
        wisp__world_let_parked_run(collector->world);

    move(cycle, WISP__IDLE, WISP__STOPPING);
    wisp__report_stop(reporter, collection->cause);
    uint64_t start = wisp__now();
    if (!stop(collector)) {
        move(cycle, WISP__STOPPING, WISP__IDLE);
        return false;
    }
    wisp__report_mark(reporter);

    /* A wish that comes before this store is met by this collection, and a later one is kept. */
    atomic_store(&cycle->wanted, WISP__CAUSE_NONE);
    move(cycle, WISP__STOPPING, WISP__MARKING);
    mark(collection);
    move(cycle, WISP__MARKING, WISP__MARKED);
    wisp__report_sweep(reporter);

    uint64_t end = wisp__now();
    wisp__report_pause(reporter, end - start);
    wisp__account_note_pause(&collector->account, start, end);
    begin_sweep(collector);
    wisp__world_release(collector->world);
    wisp__step("cycle.released");
    return true;
}

static void end_sweep(struct wisp__collector *collector)
{
    struct wisp__sweep_tally tally = wisp__sweep_take_tally(&collector->sweep);
    wisp__account_note_sweep(&collector->account, &tally);
    wisp__step("sweep.ending");
    wisp__finalizers_after_sweep(&collector->finalizers, tally.doomed_bytes);
    wisp__report_tally(&collector->reporter, &tally);
    move(&collector->cycle, WISP__SWEEPING, WISP__SWEPT);
    wisp__wakeup_notify(&collector->cycle.changed);
}

static bool help_sweep(struct wisp__collector *collector)
{
    enum wisp__swept swept = wisp__sweep_chunk(&collector->sweep);
    if (swept == WISP__SWEPT_THE_LAST)
        end_sweep(collector);
    return swept != WISP__SWEPT_NOTHING;
}

static bool help_report(struct wisp__collector *collector)
{
    if (!claim_report(&collector->cycle))
        return false;
    wisp__report_done(&collector->reporter);
    wisp__step("sweep.finishing");
    move(&collector->cycle, WISP__REPORTING, WISP__IDLE);
    wisp__wakeup_notify(&collector->cycle.changed);
    wisp__pressure_after_collection(&collector->pressure);
    return true;
}

bool wisp__cycle_help(struct wisp__collector *collector)
{
    WISP__CHECK(!wisp__role_is_mine(&collector->cycle.role));
    bool swept = help_sweep(collector);
    return help_report(collector) || swept;
}

void wisp__cycle_finish(struct wisp__collector *collector)
{
    struct wisp__cycle *cycle = &collector->cycle;
    for (uint64_t started = wisp__collections_started(cycle);;) {
        uint32_t ticket = wisp__wakeup_ticket(&cycle->changed);
        if (wisp__collections_finished(cycle) >= started)
            return;
        /* A pause that is still on notifies when its thread releases the role. */
        if (!wisp__cycle_help(collector))
            wisp__wakeup_wait(&cycle->changed, ticket, WISP__FOREVER);
    }
}

void wisp__cycle_before_fork(struct wisp__collector *collector)
{
    struct wisp__cycle *cycle = &collector->cycle;
    wisp__role_before_fork(&cycle->role);
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(&cycle->changed);
        if (!wisp__is_sweeping(cycle))
            return;
        if (!help_sweep(collector))
            wisp__wakeup_wait(&cycle->changed, ticket, WISP__FOREVER);
    }
}

void wisp__cycle_after_fork_in_parent(struct wisp__collector *collector)
{
    wisp__role_after_fork_in_parent(&collector->cycle.role);
    if (wisp__cycle_state(&collector->cycle) == WISP__SWEPT)
        wisp__worker_wake(&collector->background);
}

/* The parent makes the report. A sweep that is begun here goes on when the child allocates. */
void wisp__cycle_after_fork_in_child(struct wisp__collector *collector)
{
    struct wisp__cycle *cycle = &collector->cycle;
    enum wisp__cycle_state state = wisp__cycle_state(cycle);
    WISP__CHECK(state != WISP__MARKING && state != WISP__SWEEPING);
    if (state == WISP__MARKED)
        begin_sweep(collector);
    else
        move(cycle, state, WISP__IDLE);
    atomic_store(&cycle->retry_at, 0);
    atomic_store(&cycle->wanted, WISP__CAUSE_NONE);
    wisp__role_after_fork_in_child(&cycle->role);
}
