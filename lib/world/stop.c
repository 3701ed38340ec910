/* See world.h for the invariants, and scope.c and suspend.c for the orderings that these
 * sequentially consistent accesses pair with. */
#include "world/stop.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <wisp/cxx/support.h>

#include "base/check.h"
#include "base/proc.h"
#include "base/testing.h"

#define LEAST_PATIENCE_NS (2 * WISP__MS)
#define ARRIVAL_SPIN_NS (20 * WISP__US)
/* Leaving a scope notifies nobody, so the collector also looks this often. */
#define ARRIVAL_POLL_NS (50 * WISP__US)
#define LONGEST_BACK_OFF_NS (64 * WISP__MS)
/* How long, and for how many safepoints, a thread may go on to release a plain mutex. The second
 * limits what it can allocate unpaid. */
#define LONGEST_TURN_NS (32 * WISP__MS)
#define MOST_SAFEPOINTS_IN_A_TURN 64U
#define STRAGGLER_AFTER_NS (20 * WISP__MS)
#define NAME_AFTER_NS (250 * WISP__MS)
#define NAME_AGAIN_AFTER_NS (10 * WISP__SECOND)

static void request_stop(struct wisp__world *world, enum wisp__stop_request request)
{
    atomic_store(&world->awaited, 0);
    atomic_store(&world->request, request);
    wisp__wakeup_notify(&world->requested);
    wisp__step("stop.requested");
    bool fast_path_was_open = world->needs_fence;
    world->needs_fence = false;
    for (wisp_thread *t = world->threads; t; t = t->next) {
        t->late = true;
        t->seen_asleep = false;
        __atomic_store_n(&t->fast.stop_requested, 1, __ATOMIC_RELAXED); /* a hint for polls */
        if (__atomic_exchange_n(&t->fast.stack_span, 0, __ATOMIC_SEQ_CST) != 0 &&
            t->host != wisp__this_host())
            fast_path_was_open = true;
    }
    if (fast_path_was_open && !wisp__membarrier()) {
        /* A filter installed since the heap was made. From now on every enter fences; this once,
         * wait far longer than any processor keeps a store to itself. */
        atomic_store(&world->fences_at_enter, true);
        wisp__sleep(10 * WISP__MS);
    }
    wisp__step("stop.fenced");
}

static uint32_t count_late(struct wisp__world *world)
{
    uint32_t late = 0;
    for (wisp_thread *t = world->threads; t; t = t->next) {
        if (t->late && __atomic_load_n(&t->fast.depth, __ATOMIC_SEQ_CST) == 0) {
            t->late = false;
            if (t->stuck_since)
                atomic_store(&t->is_straggler, false);
            t->stuck_since = t->cpu_ns_when_timed = 0;
        }
        late += t->late;
    }
    return late;
}

/* Late is not stuck: a thread that computes, or waits for a processor, will arrive. One that sleeps
 * may not, and nor may one that has computed for very long without passing a safepoint. */
static bool will_arrive(wisp_thread *t, uint64_t busy_patience)
{
    struct wisp__activity activity = wisp__thread_activity(atomic_load(&t->system_id));
    uint32_t progress = atomic_load_explicit(&t->progress, memory_order_relaxed);
    if (t->cpu_ns_when_timed == 0 || progress != t->progress_when_timed) {
        t->cpu_ns_when_timed = activity.cpu_ns + 1;
        t->progress_when_timed = progress;
    }
    /* Any thread sleeps for a moment now and then, as in a page fault. */
    bool sleeps = !activity.runnable && t->seen_asleep;
    t->seen_asleep = !activity.runnable;
    return !sleeps && activity.cpu_ns < t->cpu_ns_when_timed + busy_patience;
}

static bool all_will_arrive(struct wisp__world *world, uint64_t busy_patience)
{
    for (wisp_thread *t = world->threads; t; t = t->next)
        if (t->late && !will_arrive(t, busy_patience))
            return false;
    return true;
}

/* Only differences mean anything. Relaxed: it is a hint. */
static uint32_t progress_of_late(const struct wisp__world *world)
{
    uint32_t sum = 0;
    for (const wisp_thread *t = world->threads; t; t = t->next)
        sum += t->late ? atomic_load_explicit(&t->progress, memory_order_relaxed) : 0;
    return sum;
}

/* Whether a late thread sleeps while another runs, which may have a mutex that the first wants. */
static bool may_be_a_convoy(const struct wisp__world *world)
{
    bool one_sleeps = false, one_runs = false;
    for (const wisp_thread *t = world->threads; t && !(one_sleeps && one_runs); t = t->next) {
        if (!t->late)
            continue;
        bool runs = wisp__thread_activity(atomic_load(&t->system_id)).runnable;
        one_runs |= runs;
        one_sleeps |= !runs;
    }
    return one_sleeps && one_runs;
}

/* Waits as long as threads keep arriving. Gives the longest gap between two, or FOREVER. */
static uint64_t await_arrivals(struct wisp__world *world, uint64_t patience, uint64_t busy_patience)
{
    uint64_t start = wisp__now();
    uint64_t last_arrival = start;
    uint64_t patient_since = start;
    uint64_t longest_gap = 0;
    for (uint32_t was_late = UINT32_MAX, progress_at_arrival = 0;;) {
        uint32_t ticket = wisp__wakeup_ticket(&world->all_arrived);
        /* The clock comes first: time that this thread spent descheduled is nobody's lateness. */
        uint64_t now = wisp__now();
        uint32_t late = count_late(world);
        if (was_late == UINT32_MAX)
            atomic_store(&world->spare_cpus, late < world->cpus);
        if (late < was_late) {
            longest_gap = wisp__max(longest_gap, now - last_arrival);
            last_arrival = patient_since = now;
            was_late = late;
            progress_at_arrival = progress_of_late(world);
        }
        if (late == 0)
            return longest_gap;
        if (now - patient_since >= patience / 2 &&
            atomic_load(&world->request) == WISP__STOP_AT_POLLS) {
            if (now - last_arrival < wisp__min(busy_patience, LONGEST_TURN_NS) &&
                progress_of_late(world) - progress_at_arrival < MOST_SAFEPOINTS_IN_A_TURN &&
                may_be_a_convoy(world)) {
                patient_since = now;
            } else {
                atomic_store(&world->request, WISP__STOP_ANYWHERE);
                patient_since = now - patience / 2;
            }
        } else if (now - patient_since >= patience) {
            /* Even on one processor, they would all have used up their time by then. */
            if (now - last_arrival >= late * busy_patience ||
                !all_will_arrive(world, busy_patience))
                return WISP__FOREVER;
            patient_since = wisp__now();
        }
        if (late < world->cpus && now - start < ARRIVAL_SPIN_NS) {
            wisp__cpu_relax();
        } else {
            atomic_store(&world->awaited, (int32_t)late);
            wisp__wakeup_wait(
                &world->all_arrived, ticket,
                wisp__min(wisp__max((now - start) / 64, ARRIVAL_POLL_NS), WISP__MS / 2));
        }
    }
}

/* Fills `message` if it is time to name the thread. */
static void complain(wisp_thread *t, uint64_t now, char message[WISP__LINE_BYTES])
{
    if (now - t->stuck_since < NAME_AFTER_NS ||
        (t->named_at && now - t->named_at < NAME_AGAIN_AFTER_NS))
        return;
    t->named_at = now;
    uintptr_t bits = (uintptr_t)__atomic_load_n(&t->fast.entered_at, __ATOMIC_RELAXED);
    const char *place = (const char *)(bits & (((uintptr_t)1 << WISP__PLACE_LINE_SHIFT) - 1));
    char line[sizeof ":65535"] = "";
    if (bits >> WISP__PLACE_LINE_SHIFT)
        (void)snprintf(line, sizeof line, ":%u", (uint16_t)(bits >> WISP__PLACE_LINE_SHIFT));
    (void)snprintf(message, WISP__LINE_BYTES,
                   "thread \"%s\" has postponed collection for %" PRIu64
                   " ms, in the scope entered at %s%s; use wisp_blocking_begin or wisp_poll there",
                   t->name, (now - t->stuck_since) / WISP__MS, place ? place : "an unknown place",
                   line);
}

/* Relaxed: only a hint. */
static void announce_retries(struct wisp__world *world, bool are_coming)
{
    for (wisp_thread *t = world->threads; t; t = t->next)
        __atomic_store_n(&t->fast.stop_is_postponed, are_coming, __ATOMIC_RELAXED);
}

/* More patience helps only if every late thread reaches safepoints, just too rarely. */
static void give_up(struct wisp__world *world, uint64_t patience, uint64_t started_at,
                    struct wisp__postponement *postponement)
{
    *postponement->complaint = '\0';
    uint64_t now = wisp__now();
    uint64_t earliest = WISP__FOREVER;
    bool all_progressed = true;
    /* If debtors had to pay, threads that wait for their locks had no chance to progress. */
    bool was_fair = atomic_load(&world->lets_debtors_hurry);
    for (wisp_thread *t = world->threads; t; t = t->next) {
        if (!t->late)
            continue;
        uint32_t progress = atomic_load_explicit(&t->progress, memory_order_relaxed);
        all_progressed &= !t->stuck_since || progress != t->progress_when_late;
        if (was_fair || !t->stuck_since)
            t->progress_when_late = progress;
        if (!t->stuck_since)
            t->stuck_since = now;
        if (t->stuck_since < earliest) {
            earliest = t->stuck_since;
            memcpy(postponement->late_thread, t->name, sizeof t->name);
        }
        if (now - t->stuck_since >= STRAGGLER_AFTER_NS)
            atomic_store(&t->is_straggler, true);
        if (!*postponement->complaint)
            complain(t, now, postponement->complaint);
    }
    uint64_t forgiven_ns = atomic_exchange(&world->forgiven_ns, 0);
    world->may_hurry_at =
        wisp__max(world->may_hurry_at, now + wisp__min(forgiven_ns, WISP__SECOND));
    if (world->failed_stops == 0)
        announce_retries(world, true);
    if (was_fair)
        world->patience_ns = all_progressed ? 2 * patience : patience / 2;
    uint64_t back_off =
        wisp__min(WISP__MS << wisp__min(world->failed_stops++, 16), LONGEST_BACK_OFF_NS);
    /* Jitter keeps the attempts from falling into step with a thread's scopes. */
    postponement->retry_after_ns =
        wisp__max(back_off, (now - started_at) / 2) + wisp__mix(now) % back_off;
    wisp__world_release(world);
}

bool wisp__world_stop(struct wisp__world *world, uint64_t busy_patience_ns,
                      struct wisp__postponement *postponement)
{
    pthread_mutex_lock(&world->lock);
    uint64_t patience =
        wisp__min(wisp__max(world->patience_ns, LEAST_PATIENCE_NS), world->max_patience_ns);
    atomic_store(&world->lets_debtors_hurry, wisp__now() >= world->may_hurry_at);
    request_stop(world, world->failed_stops ? WISP__STOP_AT_POLLS : WISP__STOP_ANYWHERE);
    uint64_t start = wisp__now();
    uint64_t longest_gap =
        await_arrivals(world, patience, world->patience_may_grow ? busy_patience_ns : 0);
    if (longest_gap == WISP__FOREVER) {
        give_up(world, patience, start, postponement);
        return false;
    }
    /* The next stop starts near what this one needed, and forgets it gradually. */
    world->patience_ns = wisp__max(2 * longest_gap, patience - patience / 8);
    if (world->failed_stops != 0)
        announce_retries(world, false);
    world->failed_stops = 0;
    world->may_hurry_at = 0;
    atomic_store(&world->forgiven_ns, 0);
    atomic_store_explicit(&world->space->is_stopped, true, memory_order_relaxed);
    wisp__step("stop.stopped");
    return true;
}

struct wisp__revocation wisp__world_revoke_cursors(struct wisp__world *world)
{
    WISP__CHECK(wisp__is_stopped(world->space));
    struct wisp__revocation revocation = {.uncounted_bytes = world->uncounted_bytes,
                                          .floating_bytes = world->floating_bytes};
    world->uncounted_bytes = world->floating_bytes = 0;
    revocation.unused_bytes = wisp__cursors_revoke_pile(world->space, &world->left_cursors);
    for (wisp_thread *t = world->threads; t; t = t->next) {
        revocation.allocating_threads += t->cursors.first_active != 0;
        revocation.unused_bytes += wisp__cursors_revoke(world->space, &t->cursors);
        revocation.uncounted_bytes += t->cursors.uncounted_bytes;
        revocation.floating_bytes += t->cursors.floating_bytes;
        t->cursors.uncounted_bytes = t->cursors.floating_bytes = 0;
    }
    return revocation;
}

void wisp__world_recall_root_blocks(struct wisp__world *world)
{
    WISP__CHECK(wisp__is_stopped(world->space));
    for (wisp_thread *t = world->threads; t; t = t->next)
        t->root_cursor = (struct wisp__root_cursor){0};
    wisp__stack_init(&world->roots.with_room);
    world->roots.recalled = atomic_load(&world->roots.all);
}

void wisp__world_close_weak_gets(struct wisp__world *world)
{
    WISP__CHECK(wisp__is_stopped(world->space));
    /* Relaxed: the release of the world publishes it. */
    for (wisp_thread *t = world->threads; t; t = t->next)
        __atomic_store_n(&t->fast.weak_bound, 0, __ATOMIC_RELAXED);
}

void wisp__world_set_barrier(struct wisp__world *world)
{
    WISP__CHECK(wisp__is_stopped(world->space));
    /* Relaxed: the release of the world publishes it. */
    for (wisp_thread *t = world->threads; t; t = t->next)
        __atomic_store_n(&t->fast.barrier, wisp__needs_barrier(world->space), __ATOMIC_RELAXED);
}

void wisp__world_take_greys(struct wisp__world *world)
{
    WISP__CHECK(wisp__is_stopped(world->space));
    for (wisp_thread *t = world->threads; t; t = t->next)
        wisp__grey_hand_in(&world->greys, &t->grey);
}

static void withdraw_request(struct wisp__world *world)
{
    atomic_store_explicit(&world->space->is_stopped, false, memory_order_relaxed);
    for (wisp_thread *t = world->threads; t; t = t->next)
        __atomic_store_n(&t->fast.stop_requested, 0, __ATOMIC_RELAXED);
    atomic_store(&world->request, WISP__STOP_NONE);
}

void wisp__world_release(struct wisp__world *world)
{
    wisp__step("stop.releasing");
    withdraw_request(world);
    pthread_mutex_unlock(&world->lock);
    wisp__wakeup_notify(&world->released);
}

void wisp__world_release_after_fork(struct wisp__world *world)
{
    withdraw_request(world);
    pthread_mutex_init(&world->lock, NULL);
}

static bool is_in_use(const wisp_thread *t)
{
    if (t->internal || atomic_load(&t->state) != WISP__ATTACHED)
        return false;
    if (atomic_load(&t->attach_count) || __atomic_load_n(&t->fast.depth, __ATOMIC_SEQ_CST))
        return true;
    wisp__step("stop.seen_outside");
    return t->parked_stack_low || t->regions.count;
}

/* The request keeps a suspended scope from resuming between the two looks at its thread. */
bool wisp__world_is_busy(struct wisp__world *world)
{
    bool busy = false;
    pthread_mutex_lock(&world->lock);
    request_stop(world, WISP__STOP_AT_POLLS);
    for (const wisp_thread *t = world->threads; t && !busy; t = t->next)
        busy = is_in_use(t);
    wisp__world_release(world);
    return busy;
}

/* Zeroing a thread's span sends its next enter to the slow path, which sets the flag. */
bool wisp__world_saw_scope(struct wisp__world *world)
{
    /* Whoever has the lock is stopping the world, attaching or detaching. */
    if (pthread_mutex_trylock(&world->lock) != 0)
        return true;
    bool seen = atomic_exchange(&world->was_entered, false);
    for (wisp_thread *t = world->threads; t; t = t->next) {
        if (t->internal)
            continue;
        if (__atomic_exchange_n(&t->fast.stack_span, 0, __ATOMIC_SEQ_CST) != 0)
            world->needs_fence = true;
        seen |= __atomic_load_n(&t->fast.depth, __ATOMIC_RELAXED) != 0;
    }
    pthread_mutex_unlock(&world->lock);
    return seen;
}

void wisp__world_let_parked_run(struct wisp__world *world)
{
    for (uint64_t end = wisp__now() + LEAST_PATIENCE_NS;
         atomic_load(&world->parked) != 0 && wisp__now() < end;)
        wisp__sleep(ARRIVAL_POLL_NS);
}
