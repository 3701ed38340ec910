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
 * A concurrent mark takes several short pauses, each of them in MARKING. Between them it is in one
 * of the two stages of mark.h, and the role passes from thread to thread:
 *
 *   MARKING    TRACING    the role's holder    The threads run again, with the barrier on.
 *   MARKING    DOOMING    the role's holder    What is unmarked is dead to weak pointers.
 *   either     MARKING    the role's holder    The markers needed a pause, and have got one.
 *   DOOMING    MARKED     the role's holder    The markers have finished.
 *
 * The program's callbacks never run in MARKING, SWEEPING or SWEPT. Fork does not wait for them, so
 * a child can begin in any other state, without the thread that would have made the next move. */
#include "collect/cycle.h"

#include "base/check.h"
#include "base/testing.h"
#include "collect/collector.h"
#include "heap/quarantine.h"

/* From this level of debt, a mark that needs yet another pause is finished in it. */
enum {
    WHOLE_MARK_LEVEL = 10
};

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
        wisp__report_mark(&collector->reporter);
        return true;
    }
    atomic_store(&cycle->retry_at, wisp__now() + postponement.retry_after_ns);
    wisp__report_postponed(&collector->reporter, &postponement);
    return false;
}

static void begin_mark(const struct wisp__collection *collection)
{
    struct wisp__collector *collector = collection->collector;
    /* The waiter that asked may have got its room in another way since. */
    bool wants_whole = atomic_exchange(&collector->cycle.wants_whole_mark, false) &&
                       atomic_load(&collector->room_waiters) != 0;
    wisp__account_begin_mark(&collector->account);
    wisp__finalizers_note_pause(&collector->finalizers);
    atomic_store(&collector->world->was_used, false);
    wisp__mark_begin(&collector->marking, collector->world, &collector->team,
                     !collector->config->concurrent || collection->inspect || wants_whole);
}

/* The work of one pause. `collection` is NULL unless the pause is the first. */
static void mark(struct wisp__collector *collector, const struct wisp__collection *collection)
{
    struct wisp__world *world = collector->world;
    struct wisp__marking *marking = &collector->marking;
    wisp__account_note_revocation(&collector->account, wisp__world_revoke_cursors(world));
    if (collection)
        begin_mark(collection);
    bool was_tracing = marking->stage == WISP__STAGE_TRACING;

    /* The lock outlasts the marking: ephemerons that a source reported are cleared at its end. */
    pthread_mutex_lock(&world->sources.lock);
    const char *outer = wisp__hook_begin(WISP__PAUSE_HOOK);
    wisp__mark_in_pause(marking);
    if (was_tracing && marking->stage != WISP__STAGE_TRACING) {
        wisp__account_end_tracing(&collector->account, marking->costs,
                                  collector->config->concurrent &&
                                      !marking->has_too_many_unguarded);
        wisp__report_traced(&collector->reporter, marking);
        if (collector->verify)
            collector->verify(world->heap);
        if (collection && collection->inspect)
            collection->inspect(collection->inspect_arg);
    }
    wisp__hook_end(outer);
    pthread_mutex_unlock(&world->sources.lock);
}

static void begin_sweep(struct wisp__collector *collector)
{
    move(&collector->cycle, WISP__MARKED, WISP__SWEEPING);
    /* A thread that waits for room gets all that there is. The soft limit is within max_bytes. */
    wisp__quarantine_open(collector->sweep.space,
                          atomic_load(&collector->room_waiters) == 0
                              ? atomic_load(&collector->account.soft_limit_bytes)
                              : 0);
    wisp__sweep_open(&collector->sweep);
}

/* Stops the world, marks, and releases it. False if the stop was postponed. */
static bool run_pause(struct wisp__collector *collector, const struct wisp__collection *collection)
{
    static const enum wisp__cycle_state state_after[] = {[WISP__STAGE_TRACING] = WISP__TRACING,
                                                         [WISP__STAGE_DOOMING] = WISP__DOOMING,
                                                         [WISP__STAGE_DONE] = WISP__MARKED};
    struct wisp__cycle *cycle = &collector->cycle;
    struct wisp__reporter *reporter = &collector->reporter;
    wisp__report_stop(reporter, collection ? collection->cause : WISP__CAUSE_NONE);
    /* Before the stop, so that no pause waits for a helper that has lost its processor. */
    wisp__team_close(&collector->team);
    uint64_t start = wisp__now();
    if (!stop(collector)) {
        wisp__team_open(&collector->team);
        return false;
    }
    /* A wish that comes before this store is met by this collection, and a later one is kept. */
    if (collection)
        atomic_store(&cycle->wanted, WISP__CAUSE_NONE);
    move(cycle, wisp__cycle_state(cycle), WISP__MARKING);
    mark(collector, collection);
    enum wisp__cycle_state next = state_after[collector->marking.stage];
    move(cycle, WISP__MARKING, next);
    wisp__report_marked(reporter);
    if (next == WISP__MARKED)
        wisp__report_sweep(reporter);

    uint64_t end = wisp__now();
    wisp__report_pause(reporter, end - start);
    wisp__account_note_pause(&collector->account, start, end);
    if (next == WISP__MARKED)
        begin_sweep(collector);
    wisp__world_release(collector->world);
    wisp__team_open(&collector->team);
    if (next != WISP__MARKED)
        wisp__report_resume(reporter);
    wisp__step("cycle.released");
    if (next != WISP__TRACING)
        wisp__step("cycle.dead_found");
    return true;
}

/* The background thread may have gone to sleep while this one was in a pause. */
static void hand_over(struct wisp__collector *collector)
{
    if (!wisp__worker_is_caller(&collector->background))
        wisp__worker_wake(&collector->background);
}

bool wisp__cycle_attempt(const struct wisp__collection *collection)
{
    struct wisp__collector *collector = collection->collector;
    struct wisp__cycle *cycle = &collector->cycle;
    WISP__CHECK(wisp__role_is_mine(&cycle->role));
    wisp__team_prepare(&collector->team, &collector->background);
    if (collection->cause != WISP__CAUSE_GROWTH)
        wisp__world_let_parked_run(collector->world);
    move(cycle, WISP__IDLE, WISP__STOPPING);
    if (!run_pause(collector, collection)) {
        move(cycle, WISP__STOPPING, WISP__IDLE);
        return false;
    }
    if (wisp__is_marking(cycle))
        hand_over(collector);
    return true;
}

uint64_t wisp__cycle_advance(struct wisp__collector *collector, uint64_t least_gap_ns)
{
    struct wisp__cycle *cycle = &collector->cycle;
    struct wisp__marking *marking = &collector->marking;
    WISP__CHECK(wisp__role_is_mine(&cycle->role) && wisp__is_marking(cycle));
    uint64_t start = wisp__now();
    enum wisp__mark_need need = wisp__mark_beside(marking);
    uint64_t now = wisp__now();
    wisp__report_concurrent(&collector->reporter, start, now);
    if (need == WISP__NEEDS_NOTHING) {
        move(cycle, WISP__DOOMING, WISP__MARKED);
        wisp__report_sweep(&collector->reporter);
        begin_sweep(collector);
        hand_over(collector);
    }
    if (need != WISP__NEEDS_PAUSE)
        return 0;
    uint64_t ready_at = wisp__max(atomic_load(&cycle->retry_at),
                                  wisp__account_rest_ends_at(&collector->account) + least_gap_ns);
    if (now < ready_at)
        return ready_at - now;
    marking->is_whole |= marking->pauses > 2 && wisp__debt_level(collector) >= WHOLE_MARK_LEVEL &&
                         !wisp__is_postponed(cycle);
    wisp__world_let_parked_run(collector->world);
    run_pause(collector, NULL);
    hand_over(collector);
    return 0;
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

void wisp__cycle_before_fork(struct wisp__collector *collector)
{
    struct wisp__cycle *cycle = &collector->cycle;
    wisp__role_before_fork(&cycle->role);
    wisp__team_close(&collector->team);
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
    wisp__team_open(&collector->team);
    wisp__role_after_fork_in_parent(&collector->cycle.role);
    if (wisp__cycle_state(&collector->cycle) == WISP__SWEPT)
        wisp__worker_wake(&collector->background);
}

/* The parent makes the report. A mark or a sweep goes on when the child allocates or collects. */
void wisp__cycle_after_fork_in_child(struct wisp__collector *collector)
{
    struct wisp__cycle *cycle = &collector->cycle;
    enum wisp__cycle_state state = wisp__cycle_state(cycle);
    WISP__CHECK(state != WISP__MARKING && state != WISP__SWEEPING);
    if (state == WISP__TRACING)
        collector->marking.has_lost_work = true;
    else if (state == WISP__MARKED)
        begin_sweep(collector);
    else if (state != WISP__DOOMING)
        move(cycle, state, WISP__IDLE);
    atomic_store(&cycle->retry_at, 0);
    atomic_store(&cycle->wanted, WISP__CAUSE_NONE);
    wisp__role_after_fork_in_child(&cycle->role);
}
