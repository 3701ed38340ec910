/* The calls that ask for collections, or report on them. */
#include <errno.h>
#include <string.h>

#include "runtime/heap.h"
#include "world/suspend.h"

int wisp__collect_and_inspect(wisp_thread *t, void (*inspect)(void *), void *arg)
{
    wisp__refuse_in_hook("wisp_collect");
    struct wisp__collection collection = {
        .collector = &t->heap->collector,
        .cause = inspect ? WISP__CAUSE_INSPECTION : WISP__CAUSE_REQUEST,
        .deadline = wisp__now() + t->heap->config.collect_wait_ms * WISP__MS,
        .inspect = inspect,
        .inspect_arg = arg};
    wisp__run_suspended(t->host, wisp__collect, &collection);
    return collection.done ? 0 : wisp__fail_postponed(collection.collector);
}

int wisp_collect(wisp_thread *t)
{
    return wisp__collect_and_inspect(t, NULL, NULL);
}

void wisp_request_collect(wisp_heap *heap)
{
    if (!heap)
        wisp__misuse("wisp_request_collect", NULL, "the heap is NULL");
    wisp__request_collection(&heap->collector, WISP__CAUSE_REQUEST);
}

static void await_finalizers(void *collector)
{
    wisp__finalizers_await(collector, WISP__FOREVER);
}

int wisp_await_finalizers(wisp_thread *t)
{
    struct wisp__collector *collector = &t->heap->collector;
    wisp__refuse_in_hook("wisp_await_finalizers");
    if (wisp__worker_is_caller(&collector->finalizer.worker))
        return wisp__fail(EDEADLK, "a finalizer cannot wait for the finalizers");
    int error = wisp__finalizer_start_if_needed(collector);
    if (!error)
        wisp__run_suspended(t->host, await_finalizers, collector);
    return error;
}

void wisp_external_add(wisp_thread *t, size_t bytes)
{
    struct wisp__collector *collector = &t->heap->collector;
    wisp__refuse_in_hook("wisp_external_add");
    bool borrowed = wisp__scope_borrow(t);
    wisp__pacer_add_external(&collector->pacer, bytes);
    wisp__safepoint(t);
    if (wisp__finalizers_are_behind(&collector->finalizer))
        wisp__finalizers_keep_pace(collector, t, 1);
    wisp__pace(collector, t);
    wisp__scope_return(t, borrowed);
}

void wisp_external_remove(wisp_thread *t, size_t bytes)
{
    wisp__pacer_remove_external(&t->heap->collector, bytes);
}

void wisp_heap_stats(wisp_heap *heap, wisp_stats *stats)
{
    if (!heap || !stats)
        wisp__misuse("wisp_heap_stats", NULL, "the heap or the struct is NULL");
    struct wisp__collector *collector = &heap->collector;
    if (stats->size < offsetof(wisp_stats, pause_histogram) + sizeof stats->pause_histogram)
        wisp__misuse("wisp_heap_stats", NULL, "start the struct from WISP_STATS_INIT");
    pthread_mutex_lock(&collector->stats_lock);
    wisp_stats now = collector->stats;
    pthread_mutex_unlock(&collector->stats_lock);

    now.size = stats->size;
    now.used_bytes = atomic_load(&heap->space.used_pages) * WISP__PAGE_BYTES;
    now.committed_bytes =
        wisp__max(now.used_bytes, atomic_load(&heap->space.resident_pages) * WISP__PAGE_BYTES);
    now.free_page_bytes = now.committed_bytes - now.used_bytes;
    now.external_bytes = wisp__pacer_external_bytes(&collector->pacer);
    now.soft_limit_bytes = heap->config.soft_limit_bytes;
    now.finalized_objects = atomic_load(&collector->finalizer.run);
    now.pending_finalizers = atomic_load(&collector->finalizer.queued) - now.finalized_objects;
    now.threads = atomic_load(&heap->world.user_threads);
    now.markers = heap->config.markers;
    now.allocated_bytes =
        atomic_load(&collector->pacer.earlier_bytes) + atomic_load(&collector->pacer.new_bytes);
    memcpy(stats, &now, wisp__min(stats->size, sizeof now));
}
