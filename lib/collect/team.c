#include "collect/team.h"

#include <errno.h>
#include <string.h>

#include "base/offheap.h"
#include "base/report.h"
#include "base/testing.h"
#include "world/timeline.h"

#define IDLE_SPIN_NS (50 * WISP__US)
#define HELPERS_FROM_PAGES (WISP__MIB / WISP__PAGE_BYTES)
enum {
    SHARE_AFTER_LEAST = 256,
    SHARE_AFTER_MOST = 1 << 18
};

struct wisp__batch {
    struct wisp__batch *next;
    size_t count;
    uintptr_t items[WISP__BATCH_ITEMS];
};

struct wisp__helper {
    struct wisp__worker worker;
    struct wisp__marker *marker;
};

static void update_hunger(struct wisp__team *team)
{
    bool hungry = team->idle > team->shared_count;
    if (atomic_load_explicit(&team->hungry, memory_order_relaxed) != hungry)
        atomic_store_explicit(&team->hungry, hungry, memory_order_relaxed);
}

bool wisp__team_give(struct wisp__team *team, const uintptr_t *items, size_t count)
{
    pthread_mutex_lock(&team->lock);
    struct wisp__batch *batch = team->spare ? team->spare : wisp__malloc(sizeof *batch);
    if (batch) {
        team->spare = team->spare ? team->spare->next : NULL;
        memcpy(batch->items, items, count * sizeof *items);
        batch->count = count;
        batch->next = team->shared;
        team->shared = batch;
        team->shared_count++;
        update_hunger(team);
    }
    bool someone_waits = team->idle != 0;
    pthread_mutex_unlock(&team->lock);
    wisp__step("team.gave");
    if (batch && someone_waits)
        wisp__wakeup_notify(&team->wakeup);
    return batch != NULL;
}

/* Gifts that are used up at once cost more than they save, as along a list with leaves. */
static void adjust_sharing(struct wisp__team *team, size_t scanned)
{
    uint32_t after = atomic_load_explicit(&team->share_after, memory_order_relaxed);
    after = scanned < SHARE_AFTER_LEAST ? (uint32_t)wisp__min(2 * (uint64_t)after, SHARE_AFTER_MOST)
                                        : SHARE_AFTER_LEAST;
    atomic_store_explicit(&team->share_after, after, memory_order_relaxed);
}

/* Takes a batch and drains it. The lock is held before and after, but not during. */
static void work_on_batch(struct wisp__team *team, struct wisp__marker *marker)
{
    struct wisp__batch *batch = team->shared;
    team->shared = batch->next;
    team->shared_count--;
    wisp__marker_begin(marker, team->paint);
    memcpy(marker->stack, batch->items, batch->count * sizeof *batch->items);
    marker->top = marker->stack + batch->count;
    batch->next = team->spare;
    team->spare = batch;
    team->idle--;
    team->busy++;
    update_hunger(team);
    pthread_mutex_unlock(&team->lock);

    wisp__step("team.took");
    uint64_t start = wisp__span_begin(team->timeline);
    size_t scanned = wisp__marker_drain(marker);
    wisp__span_end(team->timeline, "mark batch", start);

    pthread_mutex_lock(&team->lock);
    adjust_sharing(team, scanned);
    wisp__ephemerons_hand_in(&team->ephemerons, &marker->ephemerons);
    team->idle++;
    team->busy--;
    update_hunger(team);
}

/* The lock is held before and after, but not during. */
static void await_change(struct wisp__team *team, uint32_t ticket)
{
    pthread_mutex_unlock(&team->lock);
    if (!atomic_load_explicit(&team->marking, memory_order_relaxed) ||
        !wisp__wakeup_spin(&team->wakeup, ticket, IDLE_SPIN_NS))
        wisp__wakeup_wait(&team->wakeup, ticket, WISP__FOREVER);
    pthread_mutex_lock(&team->lock);
}

static void helper_main(void *arg)
{
    struct wisp__helper *helper = arg;
    struct wisp__team *team = helper->marker->team;
    wisp__hook_begin(WISP__PAUSE_HOOK);
    pthread_mutex_lock(&team->lock);
    team->idle++;
    update_hunger(team);
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(&team->wakeup);
        if (wisp__worker_should_stop(&helper->worker))
            break;
        if (!team->shared) {
            await_change(team, ticket);
            continue;
        }
        work_on_batch(team, helper->marker);
        if (team->busy == 0 && !team->shared)
            wisp__wakeup_notify(&team->wakeup);
    }
    pthread_mutex_unlock(&team->lock);
}

void wisp__team_drain(struct wisp__team *team)
{
    wisp__marker_drain(team->lead);
    pthread_mutex_lock(&team->lock);
    wisp__ephemerons_hand_in(&team->ephemerons, &team->lead->ephemerons);
    team->idle++;
    team->busy--;
    while (team->shared || team->busy != 0) {
        update_hunger(team);
        if (team->shared)
            work_on_batch(team, team->lead);
        else
            await_change(team, wisp__wakeup_ticket(&team->wakeup));
    }
    team->idle--;
    team->busy++;
    update_hunger(team);
    pthread_mutex_unlock(&team->lock);
}

void wisp__team_begin(struct wisp__team *team)
{
    /* A small heap is marked before a helper could wake. */
    atomic_store_explicit(&team->share_after, 16 * SHARE_AFTER_LEAST, memory_order_relaxed);
    atomic_store_explicit(&team->marking, true, memory_order_relaxed);
    team->lead->scanned_since_gift = 0;
}

static void free_spare_batches(struct wisp__team *team, size_t keep)
{
    struct wisp__batch **link = &team->spare;
    for (; *link && keep != 0; keep--)
        link = &(*link)->next;
    while (*link) {
        struct wisp__batch *batch = *link;
        *link = batch->next;
        wisp__free(batch);
    }
}

void wisp__team_end(struct wisp__team *team)
{
    atomic_store_explicit(&team->marking, false, memory_order_relaxed);
    free_spare_batches(team, 4);
    wisp__ephemerons_finish(&team->ephemerons, &team->lead->ephemerons, team->space);
    for (uint32_t i = 0; i < team->helper_count && team->helpers[i].marker; i++)
        wisp__ephemerons_finish(&team->ephemerons, &team->helpers[i].marker->ephemerons,
                                team->space);
}

void wisp__team_prepare(struct wisp__team *team, struct wisp__worker *runs_beside)
{
    if (atomic_load(&team->space->used_pages) < HELPERS_FROM_PAGES)
        return;
    /* A helper that cannot start leaves the work to the others. */
    for (uint32_t i = 0; i < team->helper_count; i++) {
        struct wisp__helper *helper = &team->helpers[i];
        if (!helper->marker) {
            helper->marker = wisp__marker_create(team);
            helper->worker.runs_beside = runs_beside;
        }
        if (!helper->marker || wisp__worker_start(&helper->worker) != 0)
            return;
    }
}

int wisp__team_init(struct wisp__team *team, struct wisp__space *space, uint32_t markers)
{
    team->space = space;
    team->busy = 1;
    team->helper_count = markers - 1;
    team->lead = wisp__marker_create(team);
    team->helpers = wisp__calloc_aligned(_Alignof(struct wisp__helper),
                                         team->helper_count * sizeof *team->helpers);
    if (!team->lead || !team->helpers) {
        wisp__free(team->lead);
        wisp__free(team->helpers);
        return ENOMEM;
    }
    for (uint32_t i = 0; i < team->helper_count; i++)
        team->helpers[i].worker = (struct wisp__worker){
            .name = "wisp-marker", .run = helper_main, .arg = &team->helpers[i]};
    pthread_mutex_init(&team->lock, NULL);
    return 0;
}

void wisp__team_destroy(struct wisp__team *team)
{
    for (uint32_t i = 0; i < team->helper_count; i++) {
        wisp__worker_stop(&team->helpers[i].worker, &team->wakeup);
        wisp__free(team->helpers[i].marker);
    }
    free_spare_batches(team, 0);
    wisp__free(team->helpers);
    wisp__free(team->lead);
    pthread_mutex_destroy(&team->lock);
}

void wisp__team_after_fork(struct wisp__team *team)
{
    for (uint32_t i = 0; i < team->helper_count; i++)
        wisp__worker_after_fork(&team->helpers[i].worker);
    team->idle = 0;
    update_hunger(team);
}
