/* Running collections: see collector.h. */
#include <errno.h>
#include <string.h>

#include "base/testing.h"
#include "collect/collector.h"
#include "collect/mark.h"
#include "collect/phase.h"

/* Below this, sweeping takes less time than waking a thread to do it. */
#define SWEEP_AT_ONCE_PAGES (16 * WISP__MIB / WISP__PAGE_BYTES)

bool wisp__pause_begin(struct wisp__collector *collector)
{
    struct wisp__postponement postponement;
    if (!wisp__world_stop(collector->world, &postponement)) {
        pthread_mutex_lock(&collector->stats_lock);
        collector->stats.postponed++;
        memcpy(collector->late_thread, postponement.late_thread, sizeof collector->late_thread);
        pthread_mutex_unlock(&collector->stats_lock);
        atomic_store(&collector->retry_at, wisp__now() + postponement.retry_after_ns);
        return false;
    }
    atomic_store(&collector->retry_at, 0);
    struct wisp__revocation revocation = {.uncounted_bytes = collector->world->uncounted_bytes};
    collector->world->uncounted_bytes = 0;
    for (wisp_thread *t = collector->world->threads; t; t = t->next) {
        revocation.allocating_threads += t->cursors.first_active != 0;
        revocation.unused_bytes += wisp__cursors_revoke(collector->space, &t->cursors);
        revocation.uncounted_bytes += t->cursors.uncounted_bytes;
        t->cursors.uncounted_bytes = 0;
    }
    wisp__pacer_restart(collector, revocation);
    return true;
}

static void record_pause(struct wisp__collector *collector, uint64_t pause_ns)
{
    size_t bucket = 0;
    while (bucket < WISP_PAUSE_BUCKETS - 1 && pause_ns > WISP__US << bucket)
        bucket++;
    wisp_stats *stats = &collector->stats;
    pthread_mutex_lock(&collector->stats_lock);
    stats->last_pause_ns = pause_ns;
    stats->max_pause_ns = wisp__max(stats->max_pause_ns, pause_ns);
    stats->total_pause_ns += pause_ns;
    stats->pause_histogram[bucket]++;
    pthread_mutex_unlock(&collector->stats_lock);
    wisp__pacer_note_pause(&collector->pacer, pause_ns);
}

/* With the role held. On success the sweep has begun. */
static bool attempt(const struct wisp__collection *collection)
{
    struct wisp__collector *collector = collection->collector;
    struct wisp__world *world = collector->world;
    wisp__sweep_finish(collector);
    wisp__team_prepare(&collector->team, &collector->background);
    if (collection->cause != WISP__CAUSE_GROWTH)
        wisp__world_let_parked_run(world);
    wisp__phase_stop(collector, collection->cause);
    uint64_t start = wisp__now();
    if (!wisp__pause_begin(collector)) {
        wisp__phase_postponed(collector);
        return false;
    }
    wisp__phase_mark(collector);

    atomic_store(&collector->wanted, WISP__CAUSE_NONE);
    atomic_store(&world->was_used, false);
    atomic_fetch_add(&collector->started, 1);
    const char *outer = wisp__hook_begin(WISP__PAUSE_HOOK);
    wisp__mark_heap(collector);
    if (collector->verify)
        collector->verify(world->heap);
    if (collection->inspect)
        collection->inspect(collection->inspect_arg);
    wisp__hook_end(outer);
    wisp__phase_sweep(collector);
    record_pause(collector, wisp__now() - start);
    wisp__sweep_begin(collector);
    wisp__world_release(world);
    wisp__step("cycle.released");
    return true;
}

/* Whether the caller made the wish; an earlier one keeps its cause. */
static bool want(struct wisp__collector *collector, enum wisp__cause cause)
{
    int none = WISP__CAUSE_NONE;
    return atomic_compare_exchange_strong(&collector->wanted, &none, cause);
}

void wisp__request_collection(struct wisp__collector *collector, enum wisp__cause cause)
{
    if (want(collector, cause))
        wisp__worker_wake(&collector->background);
}

void wisp__collect_if_wanted(struct wisp__collector *collector)
{
    bool collected = false;
    if (wisp__role_try_take(collector)) {
        struct wisp__collection collection = {.collector = collector,
                                              .cause = atomic_load(&collector->wanted)};
        collected = collection.cause != WISP__CAUSE_NONE && attempt(&collection);
        wisp__role_release(collector);
    }
    if (wisp__worker_is_caller(&collector->background))
        return;
    /* The background thread takes over a retry, or a large sweep. */
    bool small = atomic_load(&collector->space->used_pages) <= SWEEP_AT_ONCE_PAGES;
    if ((collected && small) || wisp__worker_wake(&collector->background) != 0)
        while (wisp__sweep_help(collector))
            continue;
}

void wisp__collect(void *arg)
{
    struct wisp__collection *collection = arg;
    struct wisp__collector *collector = collection->collector;
    /* Another thread's collection will do, unless this one has to look at the marks. */
    uint64_t target = collection->inspect ? UINT64_MAX : atomic_load(&collector->started) + 1;
    for (bool tried = false;; tried = true) {
        uint32_t ticket = wisp__wakeup_ticket(&collector->changed);
        if (atomic_load(&collector->started) >= target)
            break;
        uint64_t now = wisp__now();
        uint64_t retry_at = atomic_load(&collector->retry_at);
        /* The deadline is for late threads, not for another thread's long mark. */
        if (tried && retry_at != 0 && now >= collection->deadline) {
            wisp__request_collection(collector, collection->cause);
            return;
        }
        if (now >= retry_at && wisp__role_try_take(collector)) {
            if (atomic_load(&collector->started) < target && attempt(collection))
                target = atomic_load(&collector->started);
            wisp__role_release(collector);
        } else {
            uint64_t until = now < retry_at ? wisp__min(retry_at, collection->deadline) : 0;
            wisp__wakeup_wait(&collector->changed, ticket, until > now ? until - now : WISP__MS);
        }
    }
    wisp__sweep_finish_through(collector, target);
    collection->done = true;
}

int wisp__fail_postponed(struct wisp__collector *collector)
{
    pthread_mutex_lock(&collector->stats_lock);
    wisp__fail(EAGAIN, "thread \"%s\" is postponing collection", collector->late_thread);
    pthread_mutex_unlock(&collector->stats_lock);
    return EAGAIN;
}
