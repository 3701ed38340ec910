/* The calls that ask for collections, or report on them. */
#include <errno.h>
#include <string.h>

#include <wisp/weak.h>

#include "collect/pace.h"
#include "collect/request.h"
#include "runtime/heap.h"
#include "world/scan.h"
#include "world/suspend.h"

int wisp__collect_and_inspect(wisp_thread *t, void (*inspect)(void *), void *arg)
{
    wisp__refuse_in_hook("wisp_collect");
    /* An errand opens a scope, which a stack that the thread has not announced cannot have. */
    if (!wisp__in_scope(t) && wisp__on_known_stack(t->host, wisp__stack_pointer()))
        wisp__errands_run(&t->heap->collector.finalizers.chores, t);
    struct wisp__collection collection = {
        .collector = &t->heap->collector,
        .cause = inspect ? WISP__CAUSE_INSPECTION : WISP__CAUSE_REQUEST,
        .after = wisp__collections_started(&t->heap->collector.cycle),
        .deadline = wisp__now() + t->heap->config.collect_wait_ms * WISP__MS,
        .inspect = inspect,
        .inspect_arg = arg};
    wisp__run_suspended(t->host, wisp__collect, &collection);
    return collection.done ? 0 : wisp__fail_postponed(&collection.collector->reporter);
}

int wisp_collect(wisp_thread *t)
{
    return wisp__collect_and_inspect(t, NULL, NULL);
}

struct timely_collection {
    struct wisp__collector *collector;
    uint64_t started; /* when it was found due */
    bool ran;
};

static void collect_now(void *arg)
{
    struct timely_collection *collection = arg;
    if (wisp__collections_started(&collection->collector->cycle) != collection->started)
        return;
    wisp__want_collection(&collection->collector->cycle, WISP__CAUSE_REQUEST);
    collection->ran = wisp__collect_if_wanted(collection->collector);
}

bool wisp_collect_if_due(wisp_thread *t, unsigned percent)
{
    struct timely_collection collection = {.collector = &t->heap->collector};
    const struct wisp__cycle *cycle = &collection.collector->cycle;
    wisp__refuse_in_hook("wisp_collect_if_due");
    collection.started = wisp__collections_started(cycle);
    struct wisp__load load = wisp__account_load(&collection.collector->account);
    if (wisp__policy_judge(&load, 0).percent >= percent && wisp__cycle_state(cycle) == WISP__IDLE &&
        !wisp__is_postponed(cycle))
        wisp__run_suspended(t->host, collect_now, &collection);
    return collection.ran;
}

void wisp_request_collect(wisp_heap *heap)
{
    if (!heap)
        wisp__misuse("wisp_request_collect", NULL, "the heap is NULL");
    wisp__request_collection(&heap->collector, WISP__CAUSE_REQUEST);
}

static void await_finalizers(void *arg)
{
    struct wisp__collector *collector = arg;
    /* A mark that is still tracing has found nothing dead yet. */
    if (wisp__cycle_state(&collector->cycle) != WISP__TRACING)
        wisp__finish_collection(collector,
                                wisp__now() + collector->config->collect_wait_ms * WISP__MS);
    wisp__finalizers_await(&collector->finalizers, WISP__LATEST_PASS, WISP__FOREVER);
}

int wisp_await_finalizers(wisp_thread *t)
{
    struct wisp__collector *collector = &t->heap->collector;
    wisp__refuse_in_hook("wisp_await_finalizers");
    if (wisp__worker_is_caller(&collector->finalizers.worker))
        return wisp__fail(EDEADLK, "a finalizer cannot wait for the finalizers");
    int error = wisp__finalizers_start_if_needed(&collector->finalizers);
    if (!error)
        wisp__run_suspended(t->host, await_finalizers, collector);
    return error;
}

int wisp__after_each_sweep(wisp_thread *t, void *obj, wisp__chore_fn *chore)
{
    return wisp__chores_add(&t->heap->collector.finalizers.chores, wisp_weak_of(t, obj), chore)
               ? 0
               : wisp__fail(ENOMEM, "no memory to note work for after each collection");
}

bool wisp__by_next_sweep(wisp_thread *t, void *obj, wisp__chore_fn *errand)
{
    return wisp__errands_add(&t->heap->collector.finalizers.chores, wisp_weak_of(t, obj), errand);
}

void wisp_external_add(wisp_thread *t, size_t bytes)
{
    struct wisp__collector *collector = &t->heap->collector;
    wisp__refuse_in_hook("wisp_external_add");
    bool borrowed = wisp__scope_borrow(t);
    wisp__account_add_external(&collector->account, bytes);
    wisp__safepoint(t);
    wisp__pace_finalizers(collector, t, bytes);
    wisp__pace(collector, t, 0, bytes);
    wisp__shed_free_pages(collector, t);
    wisp__scope_return(t, borrowed);
}

void wisp_external_remove(wisp_thread *t, size_t bytes)
{
    struct wisp__collector *collector = &t->heap->collector;
    wisp__account_remove_external(&collector->account, bytes,
                                  wisp__worker_is_caller(&collector->finalizers.worker));
}

void wisp_heap_stats(wisp_heap *heap, wisp_stats *stats)
{
    if (!heap || !stats)
        wisp__misuse("wisp_heap_stats", NULL, "the heap or the struct is NULL");
    struct wisp__collector *collector = &heap->collector;
    if (stats->size < offsetof(wisp_stats, pause_histogram) + sizeof stats->pause_histogram)
        wisp__misuse("wisp_heap_stats", NULL, "start the struct from WISP_STATS_INIT");
    const struct wisp__account *account = &collector->account;
    wisp_stats now = wisp__reporter_stats(&collector->reporter);
    now.size = stats->size;
    now.used_bytes = atomic_load(&heap->space.used_pages) * WISP__PAGE_BYTES;
    now.committed_bytes =
        wisp__max(now.used_bytes, atomic_load(&heap->space.resident_pages) * WISP__PAGE_BYTES);
    now.free_page_bytes = now.committed_bytes - now.used_bytes;
    now.external_bytes = wisp__account_external_bytes(account);
    now.footprint_bytes = wisp__account_footprint(account);
    now.soft_limit_bytes = atomic_load(&account->soft_limit_bytes);
    now.finalized_objects = atomic_load(&collector->finalizers.run);
    now.pending_finalizers = atomic_load(&collector->finalizers.queued) - now.finalized_objects;
    now.threads = atomic_load(&heap->world.user_threads);
    now.markers = heap->config.markers;
    now.allocated_bytes = atomic_load(&account->earlier_bytes) + atomic_load(&account->new_bytes);
    memcpy(stats, &now, wisp__min(stats->size, sizeof now));
}
