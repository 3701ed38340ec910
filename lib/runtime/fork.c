/* Surviving fork with no call from the program.
 *
 * The forking thread takes each heap's collector role and locks, so the child never starts inside
 * a pause or a sweep. Other threads may be anywhere in the lock-free paths, which are ordered so
 * that the child can revoke whatever they left. Its background threads start when next needed. */
#include "base/fork.h"

#include "base/offheap.h"
#include "heap/pages.h"
#include "runtime/heap.h"

static pthread_mutex_t heaps_lock = PTHREAD_MUTEX_INITIALIZER;
static wisp_heap *heaps;
static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;
static int handlers_error;

static void each_lock(wisp_heap *heap, int (*apply)(pthread_mutex_t *))
{
    apply(&heap->world.lock);
    apply(&heap->world.sources.lock);
    apply(&heap->space.grow_lock);
    apply(&heap->collector.team.lock);
    apply(&heap->collector.stats_lock);
}

static void before_fork(void)
{
    pthread_mutex_lock(&heaps_lock);
    for (wisp_heap *heap = heaps; heap; heap = heap->next) {
        atomic_fetch_add(&heap->collector.forks_waiting, 1);
        wisp__role_take(&heap->collector);
        atomic_fetch_sub(&heap->collector.forks_waiting, 1);
        wisp__sweep_finish(&heap->collector);
    }
    for (wisp_heap *heap = heaps; heap; heap = heap->next) {
        each_lock(heap, pthread_mutex_lock);
        wisp__extension_lock(&heap->extension);
    }
    wisp__layouts_lock();
}

static void after_fork(void)
{
    wisp__layouts_unlock();
    for (wisp_heap *heap = heaps; heap; heap = heap->next) {
        wisp__extension_unlock(&heap->extension);
        each_lock(heap, pthread_mutex_unlock);
        wisp__role_release(&heap->collector);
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
        wisp__extension_after_fork(&heap->extension);
    }
    after_fork();
}

static void install_handlers(void)
{
    /* Starts jemalloc first, so that its handlers lock after ours and unlock before them. */
    wisp__offheap_purge();
    handlers_error = pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

int wisp__fork_prepare_process(void)
{
    pthread_once(&handlers_once, install_handlers);
    return handlers_error;
}

void wisp__fork_watch(wisp_heap *heap)
{
    pthread_mutex_lock(&heaps_lock);
    heap->next = heaps;
    heap->link_to_it = &heaps;
    if (heap->next)
        heap->next->link_to_it = &heap->next;
    heaps = heap;
    pthread_mutex_unlock(&heaps_lock);
}

void wisp__fork_unwatch(wisp_heap *heap)
{
    pthread_mutex_lock(&heaps_lock);
    *heap->link_to_it = heap->next;
    if (heap->next)
        heap->next->link_to_it = heap->link_to_it;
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
