/* See world.h for the invariants, and scope.c and suspend.c for the orderings that these
 * sequentially consistent accesses pair with. */
#include "world/stop.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/testing.h"

#define LEAST_PATIENCE_NS (2 * WISP__MS)
#define ARRIVAL_SPIN_NS (20 * WISP__US)
/* Leaving a scope notifies nobody, so the collector also looks this often. */
#define ARRIVAL_POLL_NS (50 * WISP__US)
#define LONGEST_BACK_OFF_NS (64 * WISP__MS)
#define NAME_AFTER_NS (250 * WISP__MS)
#define NAME_AGAIN_AFTER_NS (10 * WISP__SECOND)

static void request_stop(struct wisp__world *world, enum wisp__stop_request request)
{
    atomic_store(&world->awaited, 0);
    atomic_store(&world->request, request);
    wisp__step("stop.requested");
    bool fast_path_was_open = false;
    for (wisp_thread *t = world->threads; t; t = t->next) {
        t->late = true;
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
            t->stuck_since = 0;
        }
        late += t->late;
    }
    return late;
}

/* Waits as long as threads keep arriving. Gives the longest gap between two, or FOREVER. */
static uint64_t await_arrivals(struct wisp__world *world, uint64_t patience)
{
    uint64_t start = wisp__now();
    uint64_t last_arrival = start;
    uint64_t longest_gap = 0;
    for (uint32_t was_late = UINT32_MAX;;) {
        uint32_t ticket = wisp__wakeup_ticket(&world->all_arrived);
        /* The clock comes first: time that this thread spent descheduled is nobody's lateness. */
        uint64_t now = wisp__now();
        uint32_t late = count_late(world);
        if (was_late == UINT32_MAX)
            atomic_store(&world->spare_cpus, late < world->cpus);
        if (late < was_late) {
            longest_gap = wisp__max(longest_gap, now - last_arrival);
            last_arrival = now;
            was_late = late;
        }
        if (late == 0)
            return longest_gap;
        if (now - last_arrival >= patience / 2 &&
            atomic_exchange(&world->request, WISP__STOP_ANYWHERE) == WISP__STOP_AT_POLLS)
            last_arrival = now - patience / 2;
        else if (now - last_arrival >= patience)
            return WISP__FOREVER;
        if (late < world->cpus && now - start < ARRIVAL_SPIN_NS) {
            wisp__cpu_relax();
        } else {
            atomic_store(&world->awaited, (int32_t)late);
            wisp__wakeup_wait(&world->all_arrived, ticket, ARRIVAL_POLL_NS);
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
    const char *place = __atomic_load_n(&t->fast.entered_at, __ATOMIC_RELAXED);
    (void)snprintf(message, WISP__LINE_BYTES,
                   "thread \"%s\" has postponed collection for %" PRIu64
                   " ms, in the scope entered at %s; use wisp_blocking_begin or wisp_poll there",
                   t->name, (now - t->stuck_since) / WISP__MS, place ? place : "an unknown place");
}

/* More patience helps only if every late thread reaches safepoints, just too rarely. */
static void give_up(struct wisp__world *world, uint64_t patience,
                    struct wisp__postponement *postponement)
{
    char message[WISP__LINE_BYTES] = "";
    uint64_t now = wisp__now();
    uint64_t earliest = WISP__FOREVER;
    bool all_progressed = true;
    for (wisp_thread *t = world->threads; t; t = t->next) {
        if (!t->late)
            continue;
        uint32_t progress = atomic_load_explicit(&t->progress, memory_order_relaxed);
        all_progressed &= !t->stuck_since || progress != t->progress_when_late;
        t->progress_when_late = progress;
        if (!t->stuck_since)
            t->stuck_since = now;
        if (t->stuck_since < earliest) {
            earliest = t->stuck_since;
            memcpy(postponement->late_thread, t->name, sizeof t->name);
        }
        if (!*message)
            complain(t, now, message);
    }
    world->patience_ns = all_progressed ? 2 * patience : patience / 2;
    uint64_t back_off =
        wisp__min(WISP__MS << wisp__min(world->failed_stops++, 16), LONGEST_BACK_OFF_NS);
    /* Jitter keeps the attempts from falling into step with a thread's scopes. */
    postponement->retry_after_ns = wisp__max(back_off, patience / 2) + wisp__mix(now) % back_off;
    wisp__world_release(world);
    if (*message)
        wisp__log(world->log, "%s", message);
}

bool wisp__world_stop(struct wisp__world *world, struct wisp__postponement *postponement)
{
    pthread_mutex_lock(&world->lock);
    uint64_t patience =
        wisp__min(wisp__max(world->patience_ns, LEAST_PATIENCE_NS), world->max_patience_ns);
    request_stop(world, world->failed_stops ? WISP__STOP_AT_POLLS : WISP__STOP_ANYWHERE);
    uint64_t longest_gap = await_arrivals(world, patience);
    if (longest_gap == WISP__FOREVER) {
        give_up(world, patience, postponement);
        return false;
    }
    /* The next stop starts near what this one needed, and forgets it gradually. */
    world->patience_ns = wisp__max(2 * longest_gap, patience - patience / 8);
    world->failed_stops = 0;
    wisp__step("stop.stopped");
    return true;
}

void wisp__world_release(struct wisp__world *world)
{
    wisp__step("stop.releasing");
    for (wisp_thread *t = world->threads; t; t = t->next)
        __atomic_store_n(&t->fast.stop_requested, 0, __ATOMIC_RELAXED);
    atomic_store(&world->request, WISP__STOP_NONE);
    pthread_mutex_unlock(&world->lock);
    wisp__wakeup_notify(&world->released);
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

void wisp__world_let_parked_run(struct wisp__world *world)
{
    for (uint64_t end = wisp__now() + LEAST_PATIENCE_NS;
         atomic_load(&world->parked) != 0 && wisp__now() < end;)
        wisp__sleep(ARRIVAL_POLL_NS);
}
