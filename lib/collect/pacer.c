#include "collect/pacer.h"

#include "base/testing.h"
#include "collect/collector.h"
#include "heap/pages.h"
#include "heap/scavenge.h"
#include "world/suspend.h"

#define DEFAULT_FLOOR_BYTES (4 * WISP__MIB)
#define LEAST_GROWTH_BYTES (256 * WISP__KIB)

#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define SET(field, value) atomic_store_explicit(&(field), (value), memory_order_relaxed)
#define ADD(field, value) atomic_fetch_add_explicit(&(field), (value), memory_order_relaxed)
#define TAKE(field) atomic_exchange_explicit(&(field), 0, memory_order_relaxed)

static uint64_t less(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static uint64_t positive(int64_t bytes)
{
    return bytes > 0 ? (uint64_t)bytes : 0;
}

static uint64_t max_bytes(const struct wisp__collector *collector)
{
    return collector->space->max_pages * WISP__PAGE_BYTES;
}

/* Stopping costs more with more threads, and runs that the pause revokes were counted but never
 * used: many idle cursors must not bring the next collection on by themselves. */
static void set_floor(struct wisp__collector *collector, struct wisp__revocation revocation)
{
    uint64_t floor = collector->config->min_growth_bytes;
    if (floor == 0)
        floor =
            DEFAULT_FLOOR_BYTES + wisp__min(less(revocation.allocating_threads, 1), 32) * WISP__MIB;
    SET(collector->pacer.floor_bytes, floor + revocation.unused_bytes);
}

void wisp__pacer_init(struct wisp__collector *collector)
{
    set_floor(collector, (struct wisp__revocation){0});
    SET(collector->pacer.room_bytes, max_bytes(collector));
    SET(collector->pacer.last_pause_at, wisp__now());
}

void wisp__pacer_restart(struct wisp__collector *collector, struct wisp__revocation revocation)
{
    struct wisp__pacer *pacer = &collector->pacer;
    set_floor(collector, revocation);
    ADD(pacer->earlier_bytes, TAKE(pacer->new_bytes) + revocation.uncounted_bytes);
    ADD(pacer->old_external_bytes, TAKE(pacer->new_external_bytes));
}

void wisp__pacer_note_pause(struct wisp__pacer *pacer, uint64_t pause_ns)
{
    SET(pacer->last_pause_ns, pause_ns);
    SET(pacer->last_pause_at, wisp__now());
}

uint64_t wisp__pacer_external_bytes(const struct wisp__pacer *pacer)
{
    return positive(GET(pacer->old_external_bytes) + GET(pacer->new_external_bytes));
}

void wisp__pacer_add_external(struct wisp__pacer *pacer, size_t bytes)
{
    ADD(pacer->new_external_bytes, (int64_t)bytes);
}

/* What a finalizer frees was garbage at the last pause, so it must stop counting as live: otherwise
 * each cycle's garbage would lengthen the next cycle. Other threads most likely free new memory. */
void wisp__pacer_remove_external(struct wisp__collector *collector, size_t bytes)
{
    struct wisp__pacer *pacer = &collector->pacer;
    uint64_t recent = wisp__worker_is_caller(&collector->finalizer.worker)
                          ? 0
                          : wisp__min(bytes, positive(GET(pacer->new_external_bytes)));
    if (recent != 0)
        ADD(pacer->new_external_bytes, -(int64_t)recent);
    if (recent != bytes)
        ADD(pacer->old_external_bytes, -(int64_t)(bytes - recent));
}

void wisp__pacer_settle_external(struct wisp__pacer *pacer)
{
    SET(pacer->settled_external_bytes, GET(pacer->old_external_bytes));
}

static uint64_t retained_bytes(const struct wisp__collector *collector)
{
    const struct wisp__pacer *pacer = &collector->pacer;
    uint64_t external = wisp__min(positive(GET(pacer->old_external_bytes)),
                                  positive(GET(pacer->settled_external_bytes)));
    return GET(pacer->live_bytes) + external + GET(collector->world->roots.bytes);
}

void wisp__pacer_note_sweep(struct wisp__collector *collector, uint64_t live_bytes)
{
    SET(collector->pacer.live_bytes, live_bytes);
    SET(collector->pacer.room_bytes, less(max_bytes(collector), live_bytes));
}

/* How many times over a collection is due. */
static uint64_t overdue(const struct wisp__collector *collector)
{
    const struct wisp__pacer *pacer = &collector->pacer;
    uint64_t grown = GET(pacer->new_bytes) + positive(GET(pacer->new_external_bytes));
    uint64_t retained = retained_bytes(collector);
    uint64_t allowed =
        wisp__max(GET(pacer->floor_bytes), retained / 100 * collector->config->growth_percent);
    if (grown >= allowed)
        return grown / allowed;
    /* Sooner near a limit, but not so often that the program stops more than half the time. */
    uint64_t room =
        wisp__min(GET(pacer->room_bytes), less(collector->config->soft_limit_bytes, retained));
    return grown >= wisp__max(room - room / 4, wisp__max(retained / 8, LEAST_GROWTH_BYTES)) &&
           wisp__now() >= GET(pacer->last_pause_at) + GET(pacer->last_pause_ns);
}

void wisp__pacer_add(struct wisp__pacer *pacer, size_t bytes)
{
    ADD(pacer->new_bytes, bytes);
}

static uint64_t count_allocation(struct wisp__collector *collector, wisp_thread *t)
{
    if (t->cursors.uncounted_bytes != 0)
        wisp__pacer_add(&collector->pacer, t->cursors.uncounted_bytes);
    t->cursors.uncounted_bytes = 0;
    return overdue(collector);
}

static void collect_if_wanted(void *collector)
{
    wisp__collect_if_wanted(collector);
}

/* The thread that should collect or sweep is not getting a processor: stop outrunning it. */
static void catch_up(void *arg)
{
    struct wisp__collector *collector = arg;
    wisp__sweep_finish(collector);
    if (overdue(collector) == 0)
        return;
    struct wisp__collection collection = {.collector = collector, .cause = WISP__CAUSE_GROWTH};
    wisp__collect(&collection);
}

/* Large objects cannot use scattered free pages, and take untouched ones. The scattered ones must
 * then go back at once, or the heap's resident size would far exceed max_bytes. */
static void shed_free_pages(void *arg)
{
    struct wisp__collector *collector = arg;
    struct wisp__space *space = collector->space;
    if (!wisp__role_try_take(collector))
        return;
    size_t goal = space->max_pages - space->max_pages / 16;
    size_t chunks = wisp__page_count(space) / WISP__CHUNK_PAGES;
    for (size_t chunk = 0; chunk < chunks && GET(space->resident_pages) > goal; chunk++)
        wisp__scavenge_chunk(space, chunk, 0);
    wisp__role_release(collector);
}

void wisp__pace(struct wisp__collector *collector, wisp_thread *t)
{
    /* A forked child that allocates needs its idle collections and its scavenger back. */
    bool has_background = wisp__worker_start(&collector->background) == 0;
    if (GET(collector->space->resident_pages) > collector->space->max_pages)
        wisp__run_suspended(t->host, shed_free_pages, collector);
    uint64_t times_due = count_allocation(collector, t);
    if (times_due == 0)
        return;
    /* Retries are the background thread's, if there is one. */
    if (atomic_load(&collector->retry_at) != 0 && has_background)
        return;
    if (times_due >= 2) {
        wisp__run_suspended(t->host, catch_up, collector);
        return;
    }
    /* Until the sweep ends, the live size is the previous cycle's. */
    while (wisp__sweep_help(collector))
        wisp__safepoint(t);
    int none = WISP__CAUSE_NONE;
    if (!wisp__is_sweeping(&collector->sweep) && overdue(collector) &&
        atomic_compare_exchange_strong(&collector->wanted, &none, WISP__CAUSE_GROWTH))
        wisp__run_suspended(t->host, collect_if_wanted, collector);
}

void wisp__pace_without_parking(struct wisp__collector *collector, wisp_thread *t)
{
    if (count_allocation(collector, t))
        wisp__request_collection(collector, WISP__CAUSE_GROWTH);
}

struct room_search {
    struct wisp__collection collection;
    bool after_futile_collection;
    bool finalizers_may_free_more;
};

static void collect_for_room(void *arg)
{
    struct room_search *search = arg;
    struct wisp__collector *collector = search->collection.collector;
    const struct wisp__pacer *pacer = &collector->pacer;
    uint64_t deadline = search->collection.deadline;
    uint64_t now = wisp__now();
    /* A full heap leaves the program three quarters of the time, however often it fails. */
    uint64_t rest = less(GET(pacer->last_pause_at) + 3 * GET(pacer->last_pause_ns), now);
    if (search->after_futile_collection)
        wisp__sleep(wisp__min(rest, less(deadline, now) / 2));
    wisp__finalizers_await(collector, now + less(deadline, now) / 2);
    wisp__collect(&search->collection);
    search->finalizers_may_free_more = atomic_load(&collector->sweep.doomed_bytes) != 0;
    wisp__step("limit.collected");
}

/* The last sweep may have freed nothing only because it came right after one that freed much. */
static bool others_took_the_room(const struct wisp__collector *collector, size_t pages)
{
    const struct wisp__space *space = collector->space;
    uint64_t bytes = pages * WISP__PAGE_BYTES;
    bool had_room = atomic_load(&collector->sweep.freed_bytes) >= bytes ||
                    atomic_load(&collector->sweep.kept_bytes) + bytes <= max_bytes(collector);
    return had_room && atomic_load(&space->used_pages) + 2 * pages > space->max_pages;
}

bool wisp__await_room(struct wisp__collector *collector, wisp_thread *t,
                      struct wisp__limit_wait *wait, size_t pages)
{
    uint64_t now = wisp__now();
    bool first = wait->deadline == 0;
    if (first)
        wait->deadline = now + collector->config->alloc_wait_ms * WISP__MS;
    /* A sweep that ended just after the try may have made the room. */
    uint64_t started = atomic_load(&collector->started);
    if (!first && wait->swept_before_try != started) {
        wait->swept_before_try = started;
        return true;
    }
    /* A collection has run since the first failure. Another is worth it only if other threads then
     * took the room, or that one left objects to their finalizers. */
    if (!first && (now >= wait->deadline ||
                   !(others_took_the_room(collector, pages) || wait->finalizers_may_free_more)))
        return false;
    struct room_search search = {.collection = {.collector = collector,
                                                .cause = WISP__CAUSE_LIMIT,
                                                .deadline = wait->deadline},
                                 .after_futile_collection =
                                     atomic_load(&collector->sweep.freed_bytes) <
                                     max_bytes(collector) / 16};
    wisp__run_suspended(t->host, collect_for_room, &search);
    wait->finalizers_may_free_more = search.finalizers_may_free_more;
    wait->swept_before_try = atomic_load(&collector->finished);
    return true;
}
