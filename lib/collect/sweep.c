#include "collect/sweep.h"

#include <string.h>

#include "base/testing.h"
#include "collect/collector.h"
#include "collect/phase.h"
#include "heap/marks.h"
#include "heap/poison.h"
#include "world/timeline.h"

enum {
    TALLY_WORDS = sizeof(struct wisp__sweep_tally) / sizeof(uint64_t)
};

void wisp__sweep_begin(struct wisp__collector *collector)
{
    struct wisp__sweep *sweep = &collector->sweep;
    /* Relaxed: the release of the world publishes it. */
    for (wisp_thread *t = collector->world->threads; t; t = t->next)
        __atomic_store_n(&t->fast.weak_bound, 0, __ATOMIC_RELAXED);
    wisp__pools_empty(collector->space);
    sweep->chunk_count = wisp__page_count(collector->space) / WISP__CHUNK_PAGES;
    /* An empty heap still needs one claim, whose holder ends the sweep. */
    size_t claims = wisp__max(sweep->chunk_count, 1);
    atomic_store(&sweep->active, true);
    atomic_store(&sweep->unfinished, claims);
    atomic_store(&sweep->unclaimed, claims);
}

static void end_sweep(struct wisp__collector *collector)
{
    struct wisp__sweep *sweep = &collector->sweep;
    uint64_t words[TALLY_WORDS];
    struct wisp__sweep_tally tally;
    for (size_t i = 0; i < TALLY_WORDS; i++)
        words[i] = atomic_exchange(&sweep->totals[i], 0);
    memcpy(&tally, words, sizeof tally);
    atomic_store(&sweep->freed_bytes, tally.freed_bytes);
    atomic_store(&sweep->doomed_bytes, tally.doomed_bytes);
    atomic_store(&sweep->kept_bytes,
                 tally.live_bytes + tally.doomed_bytes + tally.fragmented_bytes);
    wisp__pacer_note_sweep(collector, tally.live_bytes);
    wisp__step("sweep.ending");
    atomic_store(&sweep->active, false);
    if (tally.doomed_bytes != 0)
        wisp__finalizers_queue_due(collector);
    else if (atomic_load(&collector->finalizer.run) == atomic_load(&collector->finalizer.queued))
        wisp__pacer_settle_external(&collector->pacer);
    else /* a forked child has inherited the queue, but not the thread */
        wisp__worker_start(&collector->finalizer.worker);

    pthread_mutex_lock(&collector->stats_lock);
    collector->stats.collections++;
    collector->stats.live_objects = tally.live_objects;
    collector->stats.live_bytes = tally.live_bytes;
    collector->stats.fragmented_bytes = tally.fragmented_bytes;
    collector->stats.freed_objects += tally.freed_objects;
    pthread_mutex_unlock(&collector->stats_lock);
    wisp__phase_done(collector, &tally);
    wisp__step("sweep.finishing");
    atomic_fetch_add(&collector->finished, 1);
    wisp__wakeup_notify(&collector->changed);
    if (collector->config->on_pressure && collector->config->soft_limit_bytes != SIZE_MAX)
        wisp__worker_wake(&collector->pressure);
}

static void sweep_chunk(struct wisp__collector *collector, size_t chunk)
{
    struct wisp__space *space = collector->space;
    struct wisp__sweep_tally tally = {0};
    /* Relaxed: an unswept page's bit and colour date from before the pause. */
    uint64_t taken = ~atomic_load_explicit(&space->free[chunk], memory_order_relaxed);
    if (taken == 0)
        return;
    uint64_t start = wisp__span_begin(collector->world->timeline);
    for (; taken != 0; taken &= taken - 1) {
        struct wisp__page *page =
            &space->pages[chunk * WISP__CHUNK_PAGES + (size_t)__builtin_ctzll(taken)];
        if (atomic_load_explicit(&page->colour, memory_order_relaxed) !=
            (space->colour ^ WISP__MARK_COLOURS))
            continue;
        if (WISP__UNLIKELY(space->poisons))
            wisp__poison_dead(space, page);
        wisp__sweep_page(space, page, &tally);
    }
    wisp__span_end(collector->world->timeline, "sweep", start);
    uint64_t words[TALLY_WORDS];
    memcpy(words, &tally, sizeof words);
    for (size_t i = 0; i < TALLY_WORDS; i++)
        if (words[i] != 0)
            atomic_fetch_add(&collector->sweep.totals[i], words[i]);
}

bool wisp__sweep_help(struct wisp__collector *collector)
{
    struct wisp__sweep *sweep = &collector->sweep;
    size_t left = atomic_load(&sweep->unclaimed);
    do {
        if (left == 0)
            return false;
    } while (!atomic_compare_exchange_weak(&sweep->unclaimed, &left, left - 1));
    wisp__step("sweep.claimed");
    if (sweep->chunk_count != 0)
        sweep_chunk(collector, sweep->chunk_count - left);
    if (atomic_fetch_sub(&sweep->unfinished, 1) == 1)
        end_sweep(collector);
    return true;
}

void wisp__sweep_finish_through(struct wisp__collector *collector, uint64_t collections)
{
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(&collector->changed);
        if (atomic_load(&collector->finished) >= collections)
            return;
        /* A pause that is still on notifies when its thread releases the role. */
        if (!wisp__sweep_help(collector))
            wisp__wakeup_wait(&collector->changed, ticket, WISP__FOREVER);
    }
}

void wisp__sweep_finish(struct wisp__collector *collector)
{
    wisp__sweep_finish_through(collector, atomic_load(&collector->started));
}
