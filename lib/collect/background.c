/* The heap's background thread: it sweeps, retries postponed collections, collects a heap that has
 * gone quiet, and gives free memory back. */
#include "base/offheap.h"
#include "collect/collector.h"
#include "heap/pages.h"
#include "heap/scavenge.h"

#define TICK_NS WISP__SECOND
enum {
    KEEP_FREE_TICKS = 3
};

static void scavenge(struct wisp__collector *collector)
{
    struct wisp__space *space = collector->space;
    for (size_t chunk = 0; chunk < wisp__page_count(space) / WISP__CHUNK_PAGES; chunk++) {
        if (atomic_load(&space->resident_pages) <= atomic_load(&space->used_pages) ||
            wisp__worker_should_stop(&collector->background))
            return;
        /* The role keeps fork from copying pages that are neither free nor in use. */
        if (wisp__role_try_take(collector)) {
            wisp__scavenge_chunk(space, chunk, KEEP_FREE_TICKS);
            wisp__role_release(collector);
        }
        if (atomic_load(&collector->wanted) && !atomic_load(&collector->retry_at))
            wisp__collect_if_wanted(collector);
    }
}

/* A few MiB of plain garbage are not worth a pause. */
static bool has_gone_quiet(struct wisp__collector *collector, uint64_t now)
{
    const struct wisp__pacer *pacer = &collector->pacer;
    uint32_t idle_ms = collector->config->idle_collect_ms;
    /* What was kept for finalizers has sat out one wait already. */
    bool kept_much = atomic_load(&collector->sweep.doomed_bytes) >= 16 * WISP__MIB;
    uint64_t wait = wisp__max(idle_ms * WISP__MS / (kept_much ? 4 : 1),
                              10 * atomic_load(&pacer->last_pause_ns));
    return idle_ms != WISP_OFF && atomic_load(&collector->world->was_used) &&
           now >= atomic_load(&pacer->last_pause_at) + wait &&
           (atomic_load(&collector->space->used_pages) * WISP__PAGE_BYTES >= WISP__MIB ||
            wisp__next_finalizable_page(collector->space, 0) != WISP__NO_PAGE);
}

/* Off-heap memory is freed mostly by finalizers and by the mark, so purge once those have ended. */
static void purge_when_settled(struct wisp__collector *collector, uint64_t *seen, unsigned *age)
{
    uint64_t activity = atomic_load(&collector->finished) + atomic_load(&collector->finalizer.run);
    if (activity != *seen)
        *age = 0;
    *seen = activity;
    if (++*age == KEEP_FREE_TICKS)
        wisp__offheap_purge();
}

void wisp__background_main(void *arg)
{
    struct wisp__collector *collector = arg;
    struct wisp__worker *worker = &collector->background;
    uint64_t tick_ns = wisp__min(TICK_NS, collector->config->idle_collect_ms * WISP__MS);
    uint64_t next_scavenge = wisp__now() + TICK_NS;
    uint64_t seen_activity = 0;
    unsigned settled_ticks = KEEP_FREE_TICKS;
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(&worker->wakeup);
        if (wisp__worker_should_stop(worker))
            return;
        uint64_t now = wisp__now();
        if (has_gone_quiet(collector, now))
            wisp__request_collection(collector, WISP__CAUSE_IDLE);
        if (atomic_load(&collector->wanted) && now >= atomic_load(&collector->retry_at))
            wisp__collect_if_wanted(collector);
        while (wisp__sweep_help(collector))
            continue;
        if (now >= next_scavenge) {
            scavenge(collector);
            purge_when_settled(collector, &seen_activity, &settled_ticks);
            next_scavenge = now + TICK_NS;
            continue;
        }
        uint64_t wake_at = wisp__min(next_scavenge, now + tick_ns);
        now = wisp__now();
        if (atomic_load(&collector->wanted))
            wake_at = wisp__max(atomic_load(&collector->retry_at), now + WISP__MS / 2);
        if (wake_at > now)
            wisp__wakeup_wait(&worker->wakeup, ticket, wake_at - now);
    }
}
