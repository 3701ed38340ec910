/* A heap's life cycle, and attaching to it. */
#include "runtime/heap.h"

#include <errno.h>

#include "base/offheap.h"
#include "runtime/verify.h"
#include "world/suspend.h"
#include "world/timeline.h"

#define DEFAULT_PATIENCE_NS (32 * WISP__MS)

int wisp_version(void)
{
    return WISP_VERSION;
}

static int start(wisp_heap *heap, uint32_t cpus)
{
    int error = wisp__space_init(&heap->space, &heap->config);
    if (error)
        return error;
    wisp__world_init(&heap->world, heap, &heap->space, &heap->log);
    heap->world.cpus = cpus;
    heap->world.patience_may_grow = heap->config.max_patience_ms == 0;
    heap->world.max_patience_ns = heap->world.patience_may_grow
                                      ? DEFAULT_PATIENCE_NS
                                      : heap->config.max_patience_ms * WISP__MS;
    heap->collector.verify = heap->config.verify ? wisp__verify : NULL;
    const char *timeline = heap->config.timeline;
    heap->config.timeline = NULL; /* the text was only lent */
    if (timeline && *timeline && (error = wisp__timeline_open(&heap->world, timeline)))
        wisp__log(&heap->log, "%s", wisp_last_error());
    if (!error)
        error = wisp__collector_init(&heap->collector, &heap->world, &heap->config);
    if (error) {
        wisp__timeline_close(heap->world.timeline);
        wisp__world_destroy(&heap->world);
        wisp__space_destroy(&heap->space);
    }
    return error;
}

static wisp_heap *create(const wisp_config *config_or_null, char **options)
{
    wisp_config config;
    uint32_t cpus;
    int error = wisp__config_resolve(&config, config_or_null, &cpus, options);
    struct wisp__log log = {config.on_log, config.log_arg};
    if (error) {
        wisp__log(&log, "%s", wisp_last_error());
        return NULL;
    }
    wisp_heap *heap = wisp__fork_prepare_process() == 0
                          ? wisp__calloc_aligned(_Alignof(wisp_heap), sizeof *heap)
                          : NULL;
    if (!heap) {
        wisp__fail(ENOMEM, "no memory for a heap");
        return NULL;
    }
    heap->config = config;
    heap->log = log;
    error = start(heap, cpus);
    if (error) {
        wisp__free(heap);
        errno = error;
        return NULL;
    }
    wisp__timeline_begin(heap->world.timeline);
    wisp__extension_init(&heap->extension);
    pthread_mutex_init(&heap->room.lock, NULL);
    wisp__fork_watch(heap);
    return heap;
}

wisp_heap *wisp_heap_create(const wisp_config *config_or_null)
{
    wisp__refuse_in_hook("wisp_heap_create");
    char *options = NULL;
    wisp_heap *heap = create(config_or_null, &options);
    int error = errno;
    wisp__free(options);
    errno = error;
    return heap;
}

struct destruction {
    wisp_heap *heap;
    int error;
};

static void destroy(void *arg)
{
    struct destruction *destruction = arg;
    wisp_heap *heap = destruction->heap;
    if (wisp__world_is_busy(&heap->world)) {
        destruction->error = wisp__fail(EBUSY, "the heap has a wisp_attach or a scope open");
        return;
    }
    /* Whatever can fail comes before anything is stopped. */
    destruction->error = wisp__finalizers_start_if_needed(&heap->collector.finalizers);
    if (destruction->error)
        return;
    wisp__extension_stop(&heap->extension);
    destruction->error = wisp__collector_shut_down(&heap->collector);
    if (destruction->error)
        return;
    wisp__fork_unwatch(heap);
    wisp__extension_destroy(&heap->extension);
    wisp__collector_destroy(&heap->collector);
    pthread_mutex_destroy(&heap->room.lock);
}

int wisp_heap_destroy(wisp_heap *heap)
{
    if (!heap)
        return 0;
    wisp__refuse_in_hook("wisp_heap_destroy");
    if (wisp__worker_is_caller(&heap->collector.finalizers.worker) ||
        wisp__worker_is_caller(&heap->collector.pressure.worker) ||
        wisp__extension_owns_caller(&heap->extension))
        return wisp__fail(EBUSY, "a heap's own thread cannot destroy it");
    struct destruction destruction = {heap, 0};
    wisp__run_suspended(wisp__this_host(), destroy, &destruction);
    if (destruction.error)
        return destruction.error;
    if (heap->config.log_open_roots)
        wisp__log_open_roots(heap);
    wisp__world_destroy(&heap->world);
    wisp__timeline_close(heap->world.timeline);
    wisp__space_destroy(&heap->space);
    wisp__free(heap->reported_globals.items);
    wisp__free(heap);
    wisp__offheap_purge();
    return 0;
}

bool wisp__heap_is_closing(wisp_thread *t)
{
    return atomic_load(&t->heap->collector.finalizers.closing);
}

static wisp_thread *attach(const char *call, wisp_heap *heap, const char *name)
{
    wisp__refuse_in_hook(call);
    if (heap)
        return wisp__attach(&heap->world, name);
    wisp__fail(EINVAL, "%s: the heap is NULL", call);
    return NULL;
}

wisp_thread *wisp_attach(wisp_heap *heap, const char *name)
{
    wisp_thread *t = attach("wisp_attach", heap, name);
    if (t)
        atomic_fetch_add(&t->attach_count, 1);
    return t;
}

wisp_thread *wisp_current(wisp_heap *heap)
{
    wisp_thread *t = attach("wisp_current", heap, NULL);
    if (t)
        t->outlasts_detach = true;
    return t;
}

void wisp_detach(wisp_thread *t)
{
    /* A key destructor that runs very late may come after the thread's exit has detached it. */
    if (!t || (wisp__this_host()->is_exiting && !wisp__is_attached_here(t)))
        return;
    wisp__refuse_in_hook("wisp_detach");
    if (t->host != wisp__this_host())
        wisp__misuse("wisp_detach", t->name, "its handle was used on another thread");
    uint32_t count = atomic_load(&t->attach_count);
    if (count > 1 || t->outlasts_detach)
        atomic_store(&t->attach_count, count - (count != 0));
    else if (wisp__in_scope(t) || t->regions.count != 0)
        wisp__misuse("wisp_detach", t->name, "a scope is still open");
    else
        wisp__detach(t);
}
