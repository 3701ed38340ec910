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
    SHARE_AFTER_MOST = 1 << 18,
    SLICE = 1024 /* objects that a helper or guest scans at a time, beside the program */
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

static bool is_concurrent(const struct wisp__team *team)
{
    return team->deferral != WISP__DEFER_NOTHING;
}

/* Beside the program, the lead and its helpers take at most half of the processors. */
static uint32_t working_helpers(const struct wisp__team *team)
{
    if (atomic_load(&team->closures) != 0)
        return 0;
    return is_concurrent(team) ? (uint32_t)wisp__less((team->helper_count + 1) / 2, 1) : UINT32_MAX;
}

static void update_hunger(struct wisp__team *team)
{
    bool hungry = wisp__min(team->idle, working_helpers(team)) + team->guest_found_nothing >
                  team->shared_count;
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
    bool someone_waits = team->idle != 0 && working_helpers(team) != 0;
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

/* With the lock held. Moves a batch to an empty marker. */
static void take_batch(struct wisp__team *team, struct wisp__marker *marker)
{
    struct wisp__batch *batch = team->shared;
    team->shared = batch->next;
    team->shared_count--;
    wisp__marker_begin(marker);
    memcpy(marker->stack, batch->items, batch->count * sizeof *batch->items);
    marker->top = marker->stack + batch->count;
    batch->next = team->spare;
    team->spare = batch;
    update_hunger(team);
}

/* With the lock held. */
static void hand_in(struct wisp__team *team, struct wisp__marker *marker)
{
    wisp__ephemerons_hand_in(&team->ephemerons, &marker->ephemerons);
    const uint32_t *granules = marker->unguarded.items;
    for (size_t i = 0; i < marker->unguarded.count; i++) {
        uint32_t *entry = wisp__vector_push(&team->unguarded, sizeof *entry);
        if (entry)
            *entry = granules[i];
        else
            wisp__leave_for_rescan(team->space, wisp__task(granules[i], 0));
    }
    marker->unguarded.count = 0;
}

/* Takes a batch and works on it. Beside the program it stops after `slices`, or when the team
 * closes, and gives back the rest. The lock is held before and after, but not during. */
static void work_on_batch(struct wisp__team *team, struct wisp__marker *marker, size_t slices)
{
    size_t budget = is_concurrent(team) ? SLICE : SIZE_MAX;
    team->busy++;
    take_batch(team, marker);
    pthread_mutex_unlock(&team->lock);

    wisp__step("team.took");
    uint64_t start = wisp__span_begin(team->timeline);
    size_t scanned = 0;
    do
        scanned += wisp__marker_drain(marker, budget);
    while (!wisp__marker_is_empty(marker) && --slices != 0 && atomic_load(&team->closures) == 0);
    wisp__marker_give_all(marker);
    wisp__span_end(team->timeline, "mark batch", start);

    pthread_mutex_lock(&team->lock);
    adjust_sharing(team, scanned);
    hand_in(team, marker);
    team->busy--;
    /* The lead waits either for the end of all work, or, closing, to be the only one busy. */
    if ((team->busy == 0 && !team->shared) || atomic_load(&team->closures) != 0)
        wisp__wakeup_notify(&team->wakeup);
}

/* For a marker that counts as idle. */
static void work_while_idle(struct wisp__team *team, struct wisp__marker *marker)
{
    team->idle--;
    work_on_batch(team, marker, SIZE_MAX);
    team->idle++;
    update_hunger(team);
}

/* The lock is held before and after, but not during. */
static void await_change(struct wisp__team *team, uint32_t ticket)
{
    bool may_spin = !is_concurrent(team);
    pthread_mutex_unlock(&team->lock);
    if (!may_spin || !atomic_load_explicit(&team->marking, memory_order_relaxed) ||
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
        if (team->shared && (size_t)(helper - team->helpers) < working_helpers(team))
            work_while_idle(team, helper->marker);
        else
            await_change(team, ticket);
    }
    pthread_mutex_unlock(&team->lock);
}

void wisp__team_drain(struct wisp__team *team)
{
    WISP__CHECK(wisp__is_stopped(team->space) && !is_concurrent(team));
    wisp__marker_drain(team->lead, SIZE_MAX);
    pthread_mutex_lock(&team->lock);
    hand_in(team, team->lead);
    team->idle++;
    team->busy--;
    while (team->shared || team->busy != 0) {
        update_hunger(team);
        if (team->shared)
            work_while_idle(team, team->lead);
        else
            await_change(team, wisp__wakeup_ticket(&team->wakeup));
    }
    team->idle--;
    team->busy++;
    update_hunger(team);
    pthread_mutex_unlock(&team->lock);
}

bool wisp__team_work(struct wisp__team *team, size_t *budget)
{
    struct wisp__marker *lead = team->lead;
    for (;;) {
        if (*budget != 0)
            *budget = wisp__less(*budget, wisp__marker_drain(lead, *budget));
        pthread_mutex_lock(&team->lock);
        hand_in(team, lead);
        bool ran_out = wisp__marker_is_empty(lead) && !team->shared;
        if (team->shared && wisp__marker_is_empty(lead))
            take_batch(team, lead);
        pthread_mutex_unlock(&team->lock);
        if (ran_out || *budget == 0)
            return ran_out;
    }
}

/* With the lock held. NULL if as many guests are at work as the team has markers. */
static struct wisp__marker *admit_guest(struct wisp__team *team)
{
    struct wisp__marker *guest = team->idle_guests;
    if (guest)
        team->idle_guests = guest->next_guest;
    else if (team->guest_count <= team->helper_count && (guest = wisp__marker_create(team)))
        team->guest_count++;
    return guest;
}

bool wisp__team_assist(struct wisp__team *team)
{
    pthread_mutex_lock(&team->lock);
    bool is_open = is_concurrent(team) && atomic_load(&team->closures) == 0;
    team->guest_found_nothing = is_open && !team->shared;
    struct wisp__marker *guest = is_open && team->shared ? admit_guest(team) : NULL;
    if (guest) {
        work_on_batch(team, guest, 1);
        guest->next_guest = team->idle_guests;
        team->idle_guests = guest;
    }
    update_hunger(team);
    pthread_mutex_unlock(&team->lock);
    return guest != NULL;
}

void wisp__team_close(struct wisp__team *team)
{
    pthread_mutex_lock(&team->lock);
    atomic_fetch_add(&team->closures, 1);
    team->guest_found_nothing = false;
    update_hunger(team);
    while (team->busy > 1)
        await_change(team, wisp__wakeup_ticket(&team->wakeup));
    pthread_mutex_unlock(&team->lock);
}

void wisp__team_open(struct wisp__team *team)
{
    pthread_mutex_lock(&team->lock);
    atomic_fetch_sub(&team->closures, 1);
    update_hunger(team);
    bool has_takers = team->shared && team->idle != 0 && working_helpers(team) != 0;
    pthread_mutex_unlock(&team->lock);
    if (has_takers)
        wisp__wakeup_notify(&team->wakeup);
}

void wisp__team_set_mode(struct wisp__team *team, unsigned paint, enum wisp__deferral deferral)
{
    WISP__CHECK(atomic_load(&team->closures) != 0);
    pthread_mutex_lock(&team->lock);
    team->paint = paint;
    team->deferral = deferral;
    pthread_mutex_unlock(&team->lock);
    wisp__marker_begin(team->lead);
}

/* Hooks run only in a pause, and so never on a guest. */
void wisp__team_clear_reported(struct wisp__team *team)
{
    wisp__ephemerons_clear_reported(&team->lead->ephemerons, team->space);
    for (uint32_t i = 0; i < team->helper_count && team->helpers[i].marker; i++)
        wisp__ephemerons_clear_reported(&team->helpers[i].marker->ephemerons, team->space);
}

void wisp__team_drop_work(struct wisp__team *team)
{
    WISP__CHECK(atomic_load(&team->closures) != 0);
    pthread_mutex_lock(&team->lock);
    while (team->shared)
        take_batch(team, team->lead);
    team->lead->top = team->lead->stack;
    pthread_mutex_unlock(&team->lock);
}

void wisp__team_begin(struct wisp__team *team)
{
    /* A small heap is marked before a helper could wake. */
    atomic_store_explicit(&team->share_after, 16 * SHARE_AFTER_LEAST, memory_order_relaxed);
    atomic_store_explicit(&team->marking, true, memory_order_relaxed);
    team->lead->scanned_since_gift = 0;
}

static void free_batches(struct wisp__batch **link, size_t keep)
{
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
    WISP__CHECK(atomic_load(&team->closures) != 0);
    atomic_store_explicit(&team->marking, false, memory_order_relaxed);
    free_batches(&team->spare, 4);
    wisp__free(team->unguarded.items);
    team->unguarded = (struct wisp__vector){0};
    wisp__ephemerons_finish(&team->ephemerons, &team->lead->ephemerons, team->space);
    for (uint32_t i = 0; i < team->helper_count && team->helpers[i].marker; i++)
        wisp__ephemerons_finish(&team->ephemerons, &team->helpers[i].marker->ephemerons,
                                team->space);
    for (struct wisp__marker *guest = team->idle_guests; guest; guest = guest->next_guest)
        wisp__ephemerons_finish(&team->ephemerons, &guest->ephemerons, team->space);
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
        wisp__marker_destroy(team->helpers[i].marker);
    }
    for (struct wisp__marker *guest = team->idle_guests, *next; guest; guest = next) {
        next = guest->next_guest;
        wisp__marker_destroy(guest);
    }
    free_batches(&team->shared, 0);
    free_batches(&team->spare, 0);
    wisp__free(team->helpers);
    wisp__marker_destroy(team->lead);
    pthread_mutex_destroy(&team->lock);
}

void wisp__team_after_fork(struct wisp__team *team)
{
    for (uint32_t i = 0; i < team->helper_count; i++)
        wisp__worker_after_fork(&team->helpers[i].worker);
    team->idle = 0;
    atomic_store(&team->closures, 0);
    update_hunger(team);
}
