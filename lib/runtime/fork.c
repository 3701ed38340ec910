/* Surviving fork with no call from the program.
 *
 * The forking thread takes each heap's collector role and locks, so the child never starts inside
 * a mark or a sweep. Other threads may be anywhere in the lock-free paths, which are ordered so
 * that the child can revoke whatever they left. Its background threads start when next needed.
 *
 * If the role's holder is running a callback in a pause, that thread keeps the world's lock. The
 * world does not change meanwhile, so fork goes on without it. */
#include "base/fork.h"

#include "base/list.h"
#include "base/offheap.h"
#include "heap/pages.h"
#include "runtime/heap.h"

static pthread_mutex_t heaps_lock = PTHREAD_MUTEX_INITIALIZER;
static wisp_heap *heaps;
static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;
static int handlers_error;

static void each_lock(wisp_heap *heap, int (*apply)(pthread_mutex_t *))
{
    if (!wisp__is_stopped(&heap->space))
        apply(&heap->world.lock);
    apply(&heap->world.sources.lock);
    apply(&heap->room.lock);
    apply(&heap->space.grow_lock);
    apply(&heap->collector.team.lock);
    apply(&heap->collector.reporter.lock);
}

static void before_fork(void)
{
    pthread_mutex_lock(&heaps_lock);
    for (wisp_heap *heap = heaps; heap; heap = heap->next)
        wisp__cycle_before_fork(&heap->collector);
    for (wisp_heap *heap = heaps; heap; heap = heap->next) {
        each_lock(heap, pthread_mutex_lock);
        wisp__extension_lock(&heap->extension);
    }
    wisp__layouts_lock();
}

static void after_fork_in_parent(void)
{
    wisp__layouts_unlock();
    for (wisp_heap *heap = heaps; heap; heap = heap->next) {
        wisp__extension_unlock(&heap->extension);
        each_lock(heap, pthread_mutex_unlock);
        wisp__cycle_after_fork_in_parent(&heap->collector);
    }
    pthread_mutex_unlock(&heaps_lock);
}

static void after_fork_in_child(void)
{
    wisp__fork_generation_advance();
    wisp__own_threads_after_fork();
    for (wisp_heap *heap = heaps; heap; heap = heap->next) {
        wisp__world_after_fork(&heap->world);
        wisp__pages_after_fork(&heap->space);
        wisp__collector_after_fork(&heap->collector);
        wisp__room_after_fork(heap);
        wisp__extension_after_fork(&heap->extension);
        wisp__extension_unlock(&heap->extension);
        each_lock(heap, pthread_mutex_unlock);
        if (wisp__is_stopped(&heap->space))
            wisp__world_release_after_fork(&heap->world);
    }
    wisp__layouts_unlock();
    pthread_mutex_unlock(&heaps_lock);
}

static void install_handlers(void)
{
    /* Starts jemalloc first, so that its handlers lock after ours and unlock before them. */
    wisp__offheap_purge();
    handlers_error = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

int wisp__fork_prepare_process(void)
{
    pthread_once(&handlers_once, install_handlers);
    return handlers_error;
}

void wisp__fork_watch(wisp_heap *heap)
{
    pthread_mutex_lock(&heaps_lock);
    WISP__LIST_PUSH(heaps, heap);
    pthread_mutex_unlock(&heaps_lock);
}

void wisp__fork_unwatch(wisp_heap *heap)
{
    pthread_mutex_lock(&heaps_lock);
    WISP__LIST_REMOVE(heap);
    pthread_mutex_unlock(&heaps_lock);
}

bool wisp__is_in_other_heap(const wisp_heap *heap, const void *pointer, const wisp_type **type)
{
    if (pthread_mutex_trylock(&heaps_lock) != 0)
        return false;
    bool found = false;
    for (const wisp_heap *other = heaps; other && !found; other = other->next) {
        size_t granule = wisp__granule_of(&other->space, pointer);
        found = other != heap && granule < wisp__granule_count(&other->space);
        if (found)
            *type = other->space.page_types[granule / WISP__PAGE_GRANULES];
    }
    pthread_mutex_unlock(&heaps_lock);
    return found;
}
