/* The heap's background thread. It leads concurrent marks, sweeps, retries postponed collections,
 * collects a heap that has gone quiet, and gives free memory back. It wakes once a tick, and
 * whenever it is needed. */
#include "base/offheap.h"
#include "collect/request.h"
#include "heap/holes.h"
#include "heap/huge.h"
#include "heap/scavenge.h"

#define TICK_NS WISP__SECOND
/* Under torture a concurrent mark lingers, so that most of the program runs beside one. */
#define TORTURE_GAP_NS (10 * WISP__MS)
enum {
    KEEP_FREE_TICKS = 3
};

struct background {
    struct wisp__collector *collector;
    uint64_t next_mark_step;
    uint64_t scope_seen_at;
    uint64_t activity;    /* collections and finalizers so far */
    unsigned quiet_ticks; /* since that count last changed */
};

/* Takes one step of a concurrent mark. Gives when to take the next. */
static uint64_t lead_mark(struct wisp__collector *collector)
{
    struct wisp__cycle *cycle = &collector->cycle;
    wisp__role_take(&cycle->role);
    uint64_t wait =
        wisp__is_marking(cycle)
            ? wisp__cycle_advance(collector, collector->config->torture ? TORTURE_GAP_NS : 0)
            : 0;
    wisp__role_release(&cycle->role);
    return wisp__now() + wait;
}

static void collect_if_ready(struct background *self)
{
    struct wisp__collector *collector = self->collector;
    struct wisp__cycle *cycle = &collector->cycle;
    uint64_t retry_at = atomic_load(&cycle->retry_at);
    /* The retry is due at once, unless another attempt has ended meanwhile. */
    if (atomic_exchange(&collector->world->straggler_is_back, false) && retry_at != 0)
        atomic_compare_exchange_strong(&cycle->retry_at, &retry_at, 1);
    if (wisp__is_marking(cycle))
        self->next_mark_step = lead_mark(collector);
    else if (atomic_load(&cycle->wanted) != WISP__CAUSE_NONE &&
             wisp__now() >= atomic_load(&cycle->retry_at))
        wisp__collect_if_wanted(collector);
    while (wisp__cycle_help(collector))
        continue;
}

/* Visits the chunks with the role held, so that fork copies no page that is neither free nor in
 * use. Between them it lets go, and does what is more urgent. */
static void each_chunk(struct background *self, void (*visit)(struct background *, size_t chunk))
{
    struct wisp__collector *collector = self->collector;
    for (size_t chunk = 0; chunk < wisp__page_count(collector->space) / WISP__CHUNK_PAGES &&
                           !wisp__worker_should_stop(&collector->background);
         chunk++) {
        wisp__role_take(&collector->cycle.role);
        visit(self, chunk);
        wisp__role_release(&collector->cycle.role);
        collect_if_ready(self);
    }
}

static void review_huge_pages(struct background *self, size_t chunk)
{
    wisp__huge_pages_review(self->collector->space, chunk);
}

static bool is_past_limit(const struct wisp__collector *collector)
{
    return wisp__account_footprint(&collector->account) >
           atomic_load(&collector->account.soft_limit_bytes);
}

static void give_back(struct background *self, size_t chunk)
{
    struct wisp__collector *collector = self->collector;
    unsigned keep_ticks = is_past_limit(collector) ? 1 : KEEP_FREE_TICKS;
    wisp__scavenge_chunk(collector->space, chunk, keep_ticks);
    /* In the other states the pools are empty, and the sweep is to fill them. */
    enum wisp__cycle_state state = wisp__cycle_state(&collector->cycle);
    if (state == WISP__IDLE || state == WISP__TRACING)
        wisp__punch_holes(collector->space, chunk, keep_ticks);
    wisp__huge_pages_review(collector->space, chunk);
}

static void tick(struct background *self)
{
    struct wisp__collector *collector = self->collector;
    uint64_t activity =
        wisp__collections_finished(&collector->cycle) + atomic_load(&collector->finalizers.run);
    self->quiet_ticks = activity == self->activity ? self->quiet_ticks + 1 : 0;
    self->activity = activity;
    /* A heap that nothing has changed for a while has nothing more to give. */
    if (self->quiet_ticks <= 2 * KEEP_FREE_TICKS || wisp__free_resident_pages(collector->space))
        each_chunk(self, give_back);
    /* Off-heap memory is freed mostly by finalizers and by the mark, so wait until those end. */
    if (self->quiet_ticks == KEEP_FREE_TICKS - 1 ||
        (self->quiet_ticks == 0 && is_past_limit(collector)))
        wisp__offheap_purge();
}

static bool has_gone_idle(struct background *self, uint64_t now)
{
    struct wisp__collector *collector = self->collector;
    const struct wisp__account *account = &collector->account;
    uint32_t setting_ms = collector->config->idle_collect_ms;
    /* Less than a MiB of plain garbage is not worth a pause. */
    bool may_hold_much =
        atomic_load(&collector->space->used_pages) * WISP__PAGE_BYTES >= WISP__MIB ||
        wisp__finalizable_page_from(collector->space, 0) ||
        atomic_load(&collector->finalizers.chores.first);
    return setting_ms != WISP_OFF && atomic_load(&collector->world->was_used) && may_hold_much &&
           wisp__policy_is_idle((struct wisp__idleness){
               .setting_ms = setting_ms,
               .since_pause_ns = wisp__less(now, atomic_load(&account->pause_ended_at)),
               .since_scope_ns = now - self->scope_seen_at,
               .pause_ns = atomic_load(&account->pause_ns),
               .doomed_bytes = atomic_load(&account->doomed_bytes)});
}

/* Only the default setting tells a busy heap from a quiet one. */
static void watch_for_scopes(struct background *self, uint64_t now)
{
    struct wisp__collector *collector = self->collector;
    if (collector->config->idle_collect_ms == 0 && atomic_load(&collector->world->was_used) &&
        wisp__world_saw_scope(collector->world))
        self->scope_seen_at = now;
}

static uint64_t next_wake(const struct background *self, uint64_t next_tick)
{
    const struct wisp__collector *collector = self->collector;
    if (wisp__is_marking(&collector->cycle))
        return self->next_mark_step;
    uint64_t now = wisp__now();
    uint64_t idle_ms = collector->config->idle_collect_ms;
    /* A wish that is still there could not start yet: look again soon. */
    if (atomic_load(&collector->cycle.wanted) != WISP__CAUSE_NONE)
        return wisp__max(atomic_load(&collector->cycle.retry_at), now + WISP__MS / 2);
    return idle_ms ? wisp__min(next_tick, now + idle_ms * WISP__MS) : next_tick;
}

void wisp__background_main(void *arg)
{
    struct wisp__collector *collector = arg;
    struct wisp__worker *worker = &collector->background;
    struct background self = {.collector = collector, .quiet_ticks = KEEP_FREE_TICKS};
    for (uint64_t next_tick = wisp__now() + TICK_NS;;) {
        uint32_t ticket = wisp__wakeup_ticket(&worker->wakeup);
        wisp__report_slowings(&collector->reporter);
        if (wisp__worker_should_stop(worker))
            return;
        uint64_t now = wisp__now();
        if (now >= next_tick)
            watch_for_scopes(&self, now);
        if (!wisp__is_marking(&collector->cycle) && has_gone_idle(&self, now))
            wisp__want_collection(&collector->cycle, WISP__CAUSE_IDLE);
        collect_if_ready(&self);
        if (atomic_exchange(&collector->space->serials_have_spread, false))
            each_chunk(&self, review_huge_pages);
        if (now >= next_tick) {
            tick(&self);
            next_tick = now + TICK_NS;
        }
        uint64_t wake_at = next_wake(&self, next_tick);
        if (wake_at > (now = wisp__now()))
            wisp__wakeup_wait(&worker->wakeup, ticket, wake_at - now);
    }
}
