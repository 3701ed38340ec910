#include "collect/finalizer.h"

#include "base/testing.h"
#include "collect/collector.h"
#include "heap/marks.h"
#include "heap/pages.h"
#include "heap/serial.h"
#include "reflect/hooks.h"
#include "world/suspend.h"
#include "world/timeline.h"

#define HARMLESS_EXTERNAL_BYTES (16 * WISP__MIB)
#define STUCK_AFTER_NS (20 * WISP__MS)
#define LONGEST_SILENCE_NS WISP__SECOND
enum {
    HARMLESS_BACKLOG = 64,
    GENERATIONS_AT_DESTROY = 100
};

/* Not inlined, so that the pass's frame holds no stale pointer to the object. */
static __attribute__((noinline)) void finalize(wisp_thread *t, struct wisp__page *page,
                                               size_t granule)
{
    struct wisp__space *space = t->space;
    const wisp_type *type = page->pool->layout->type;
    void *obj = wisp__materialize(wisp__address_of(space, granule));
    wisp__set_mark(space, granule, wisp__mark(space, granule) & ~(unsigned)WISP__MARK_PENDING);
    atomic_fetch_sub(&page->pending_finalizers, 1);
    wisp__step("finalizer.taken");
    if (wisp__serial_kill(space, granule))
        wisp__run_dispose(t, type, obj);
    wisp__run_finalize(t, type, obj);
    if (t->fast.depth != 1 || t->regions.count != 0)
        wisp__misuse("finalize", t->name, "a hook of type %s left its scopes or regions unbalanced",
                     type->name);
    if (!t->finalizer_was_idle)
        wisp__world_note_use(t->world);
    t->finalizer_was_idle = false;
}

static void finalize_page(struct wisp__finalizer *finalizer, wisp_thread *t,
                          struct wisp__page *page)
{
    struct wisp__space *space = t->space;
    wisp_enter(t);
    /* Once nothing on it is pending, a collection at the poll can free the page. */
    for (size_t slot = 0; atomic_load(&page->pending_finalizers) && slot < page->slot_count;
         slot++) {
        size_t granule = wisp__slot_granule(space, page, slot);
        /* Acquire pairs with the release in queue_page. */
        if (atomic_load_explicit(&space->marks[granule], memory_order_acquire) &
            WISP__MARK_PENDING) {
            atomic_store_explicit(&finalizer->in_hook, true, memory_order_relaxed);
            finalize(t, page, granule);
            atomic_store_explicit(&finalizer->in_hook, false, memory_order_relaxed);
            atomic_fetch_add(&finalizer->run, 1);
            wisp_poll(t);
        }
    }
    wisp_leave(t);
}

void wisp__finalizer_main(void *arg)
{
    struct wisp__collector *collector = arg;
    struct wisp__finalizer *finalizer = &collector->finalizer;
    struct wisp__space *space = collector->space;
    wisp_thread *t = NULL;
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(&finalizer->worker.wakeup);
        uint64_t pass = atomic_load(&finalizer->passes_asked);
        uint64_t cycle = atomic_load(&finalizer->last_queued_cycle);
        if (wisp__worker_should_stop(&finalizer->worker))
            return;
        if (pass == atomic_load(&finalizer->passes_done)) {
            wisp__wakeup_wait(&finalizer->worker.wakeup, ticket, WISP__FOREVER);
            continue;
        }
        if (!t && !(t = wisp__attach_worker(collector, &finalizer->worker)))
            return;
        t->runs_finalizers = true;
        uint64_t start = wisp__span_begin(t->world->timeline);
        for (size_t index = wisp__next_finalizable_page(space, 0); index != WISP__NO_PAGE;
             index = wisp__next_finalizable_page(space, index + 1))
            if (atomic_load(&space->pages[index].pending_finalizers) != 0)
                finalize_page(finalizer, t, &space->pages[index]);
        wisp__span_end(t->world->timeline, "finalize", start);
        if (atomic_load(&collector->started) == cycle)
            wisp__pacer_settle_external(&collector->pacer);
        wisp__step("finalizer.pass_ending");
        atomic_store(&finalizer->passes_done, pass);
        wisp__wakeup_notify(&finalizer->pass_ended);
    }
}

static void queue_page(struct wisp__collector *collector, struct wisp__page *page, uint16_t due)
{
    struct wisp__space *space = collector->space;
    atomic_fetch_add(&collector->finalizer.queued, due);
    atomic_fetch_add(&page->pending_finalizers, due);
    wisp__step("finalizer.queueing");
    for (size_t slot = 0; due != 0; slot++) {
        size_t granule = wisp__slot_granule(space, page, slot);
        uint8_t mark = wisp__mark(space, granule);
        if (mark & WISP__MARK_DUE) {
            /* Release: the finalizer sees every serial that the sweep cleared. */
            atomic_store_explicit(&space->marks[granule],
                                  mark ^ (WISP__MARK_DUE | WISP__MARK_PENDING),
                                  memory_order_release);
            due--;
        }
    }
}

void wisp__finalizers_queue_due(struct wisp__collector *collector)
{
    struct wisp__finalizer *finalizer = &collector->finalizer;
    struct wisp__space *space = collector->space;
    uint64_t queued_earlier = atomic_load(&finalizer->queued);
    /* Even one object can own any amount of off-heap memory. */
    bool owns_much = wisp__pacer_external_bytes(&collector->pacer) > HARMLESS_EXTERNAL_BYTES;
    bool behind =
        queued_earlier > atomic_load(&finalizer->run) + (owns_much ? 0 : HARMLESS_BACKLOG);
    for (size_t index = wisp__next_finalizable_page(space, 0); index != WISP__NO_PAGE;
         index = wisp__next_finalizable_page(space, index + 1)) {
        struct wisp__page *page = &space->pages[index];
        if (atomic_load(&page->due_finalizers) != 0)
            queue_page(collector, page, atomic_exchange(&page->due_finalizers, 0));
    }
    atomic_store(&finalizer->backlog_until, behind ? atomic_load(&finalizer->queued) : 0);
    atomic_store(&finalizer->last_queued_cycle, atomic_load(&collector->started));
    atomic_fetch_add(&finalizer->passes_asked, 1);
    wisp__worker_wake(&finalizer->worker);
}

static uint16_t recount_pending(const struct wisp__space *space, struct wisp__page *page)
{
    uint16_t counted = atomic_load(&page->pending_finalizers);
    uint16_t pending = 0;
    for (size_t slot = 0; pending < counted && slot < page->slot_count; slot++)
        if (wisp__mark(space, wisp__slot_granule(space, page, slot)) & WISP__MARK_PENDING)
            pending++;
    if (pending != counted)
        atomic_store(&page->pending_finalizers, pending);
    return pending;
}

void wisp__finalizers_after_fork(struct wisp__collector *collector)
{
    struct wisp__finalizer *finalizer = &collector->finalizer;
    struct wisp__space *space = collector->space;
    uint64_t done = atomic_load(&finalizer->queued);
    if (wisp__worker_is_caller(&finalizer->worker) || done == atomic_load(&finalizer->run))
        return;
    for (size_t index = wisp__next_finalizable_page(space, 0); index != WISP__NO_PAGE;
         index = wisp__next_finalizable_page(space, index + 1))
        done -= recount_pending(space, &space->pages[index]);
    atomic_store(&finalizer->run, done);
    /* No thread works on the backlog yet, so waiting for it would be in vain. */
    atomic_store(&finalizer->backlog_until, 0);
}

int wisp__finalizer_start_if_needed(struct wisp__collector *collector)
{
    if (wisp__next_finalizable_page(collector->space, 0) == WISP__NO_PAGE)
        return 0;
    int error = wisp__worker_start(&collector->finalizer.worker);
    return error ? wisp__fail(error, "cannot restart the finalizer thread") : 0;
}

void wisp__finalizers_await(struct wisp__collector *collector, uint64_t deadline)
{
    struct wisp__finalizer *finalizer = &collector->finalizer;
    if (wisp__worker_is_caller(&finalizer->worker))
        return;
    wisp__sweep_finish(collector);
    uint64_t pass = atomic_load(&finalizer->passes_asked);
    for (;;) {
        uint32_t ticket = wisp__wakeup_ticket(&finalizer->pass_ended);
        uint64_t now = wisp__now();
        if (atomic_load(&finalizer->passes_done) >= pass || now >= deadline ||
            wisp__worker_start(&finalizer->worker) != 0)
            return;
        wisp__wakeup_wait(&finalizer->pass_ended, ticket, wisp__min(deadline - now, WISP__SECOND));
    }
}

struct slowdown {
    struct wisp__collector *collector;
    uint64_t until_run;
};

/* What a slowed thread has seen since a finalizer last ended. */
struct silence {
    uint64_t since;
    uint64_t looks;
    uint64_t cpu_ns; /* of the finalizer thread, at the first look */
};

/* Whether one finalizer is blocked, or computes at length. A thread that only lacks a processor is
 * neither: releasing the others then would take even more of the processors from it. */
static bool is_stuck(struct wisp__collector *collector, struct silence *silence)
{
    struct wisp__finalizer *finalizer = &collector->finalizer;
    uint64_t length = wisp__now() - silence->since;
    if (length > LONGEST_SILENCE_NS)
        return true;
    /* In a collection it may be parked, or be the one that collects. */
    if (length < (silence->looks + 1) * STUCK_AFTER_NS || !atomic_load(&finalizer->in_hook) ||
        atomic_load(&collector->role_taken) || wisp__is_sweeping(&collector->sweep))
        return false;
    struct wisp__activity activity = wisp__worker_activity(&finalizer->worker);
    if (silence->looks++ == 0)
        silence->cpu_ns = activity.cpu_ns;
    return !activity.runnable || activity.cpu_ns >= silence->cpu_ns + STUCK_AFTER_NS;
}

static void slow_down(void *arg)
{
    const struct slowdown *slowdown = arg;
    struct wisp__collector *collector = slowdown->collector;
    struct wisp__finalizer *finalizer = &collector->finalizer;
    /* Many threads that all looked often would themselves use up the processors. */
    uint64_t nap = wisp__min(atomic_load(&collector->world->user_threads) + 1, 40) * 50 * WISP__US;
    uint64_t run = atomic_load(&finalizer->run);
    struct silence silence = {.since = wisp__now()};
    while (run < slowdown->until_run && wisp__finalizers_are_behind(finalizer)) {
        wisp__sleep(nap);
        if (atomic_load(&finalizer->run) != run) {
            run = atomic_load(&finalizer->run);
            silence = (struct silence){.since = wisp__now()};
        } else if (is_stuck(collector, &silence)) {
            atomic_store(&finalizer->stalled_at, run + 1);
            return;
        }
    }
}

void wisp__finalizers_keep_pace(struct wisp__collector *collector, wisp_thread *t, size_t objects)
{
    struct wisp__finalizer *finalizer = &collector->finalizer;
    uint64_t run = atomic_load(&finalizer->run);
    /* A finalizer that blocks may delay only other finalizers. */
    if (atomic_load(&finalizer->stalled_at) == run + 1 ||
        wisp__worker_is_caller(&finalizer->worker))
        return;
    /* Every slowed thread sees the same progress, so each waits for the share of all. */
    struct slowdown slowdown = {collector,
                                run + 2 * objects * atomic_load(&collector->world->user_threads)};
    wisp__run_suspended(t->host, slow_down, &slowdown);
}

/* With the world stopped. Whether it found any. */
static bool make_everything_due(struct wisp__space *space)
{
    bool found = false;
    for (size_t index = wisp__next_finalizable_page(space, 0); index != WISP__NO_PAGE;
         index = wisp__next_finalizable_page(space, index + 1)) {
        struct wisp__page *page = &space->pages[index];
        for (size_t slot = 0; slot < page->slot_count; slot++) {
            size_t granule = wisp__slot_granule(space, page, slot);
            unsigned mark = wisp__mark(space, granule);
            if (mark != WISP__MARK_FREE && !(mark & WISP__MARK_FINALIZED)) {
                wisp__set_mark(space, granule, mark | WISP__MARK_FINALIZED | WISP__MARK_DUE);
                atomic_fetch_add(&page->due_finalizers, 1);
                found = true;
            }
        }
    }
    return found;
}

void wisp__finalize_everything(struct wisp__collector *collector)
{
    struct wisp__finalizer *finalizer = &collector->finalizer;
    atomic_store(&finalizer->closing, true);
    bool done = wisp__next_finalizable_page(collector->space, 0) == WISP__NO_PAGE;
    for (int generation = 0; !done; generation++) {
        wisp__finalizers_await(collector, WISP__FOREVER);
        atomic_store(&finalizer->refusing, generation >= GENERATIONS_AT_DESTROY);
        wisp__role_take(collector);
        wisp__sweep_finish(collector);
        bool stopped = wisp__pause_begin(collector);
        bool found = stopped && make_everything_due(collector->space);
        done = stopped && !found &&
               atomic_load(&finalizer->passes_done) == atomic_load(&finalizer->passes_asked);
        if (stopped)
            wisp__world_release(collector->world);
        if (found)
            wisp__finalizers_queue_due(collector);
        wisp__role_release(collector);
    }
}
