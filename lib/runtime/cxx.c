/* The slow paths of wisp.hpp. */
#include <errno.h>

#include <wisp/cxx/support.h>
#include <wisp/object.h>

#include "base/sanitizer.h"
#include "heap/marks.h"
#include "heap/pool.h"
#include "runtime/heap.h"
#include "world/require.h"
#include "world/scan.h"

__thread wisp_thread *wisp__cxx_thread;

void wisp__cxx_misuse(const char *what, const char *problem)
{
    wisp__misuse(what, NULL, "%s", problem);
}

static bool is_on_own_stack(const wisp_thread *t, const void *place)
{
    if (wisp__on_known_stack(t->host, (uintptr_t)place))
        return true;
    void *fake_stack = __asan_get_current_fake_stack ? __asan_get_current_fake_stack() : NULL;
    return fake_stack &&
           __asan_addr_is_in_fake_stack(fake_stack, (void *)(uintptr_t)place, NULL, NULL);
}

void wisp__cxx_stored(wisp_thread *t, const void *place, const void *value)
{
    size_t bound = wisp__granule_count(t->space);
    if (wisp__granule_of(t->space, place) < bound) {
        /* The inline test borrows weak get's bound, and so renews it as that does. */
        if (!wisp__holds_dead(&t->heap->collector.cycle))
            __atomic_store_n(&t->fast.weak_bound, bound, __ATOMIC_RELAXED);
        wisp__barrier(t, place, &value);
    } else if (!is_on_own_stack(t, place)) {
        wisp__misuse("wisp::member", t->name,
                     "a member, local, vector, soft or event at %p is neither in this heap nor on "
                     "this thread's stack, so it would keep nothing alive; use wisp::root there",
                     place);
    }
}

void wisp__cxx_check_scope(wisp_thread *t, const void *place)
{
    if (!is_on_own_stack(t, place))
        wisp__misuse("wisp::scope", t->name,
                     "the scope at %p is not on this thread's stack, so the locals beside it would "
                     "keep nothing alive; from a coroutine, call a plain function that opens it",
                     place);
}

void wisp__cxx_check_allocator(wisp_thread *t, const void *place)
{
    if (is_on_own_stack(t, place))
        return;
    size_t granule = wisp__object_holding(t->space, place);
    if (granule == WISP__NO_GRANULE)
        wisp__misuse("wisp::allocator", t->name,
                     "the container at %p is neither in this heap nor on this thread's stack, so "
                     "its storage would be freed; put it in a managed object",
                     place);
    const struct wisp__layout *layout = wisp__page_of(t->space, granule)->pool->layout;
    if (layout->is_guarded)
        wisp__misuse("wisp::allocator", t->name,
                     "a standard container cannot be in %s, which is guarded; use wisp::vector",
                     layout->type->name);
}

void *wisp__cxx_object_holding(wisp_thread *t, const void *inside)
{
    size_t granule = wisp__object_holding(t->space, inside);
    if (WISP__LIKELY(granule != WISP__NO_GRANULE))
        return wisp__address_of(t->space, granule);
    wisp__fail(EINVAL, "%p does not point into an object of this heap: make it with wisp::make",
               inside);
    return NULL;
}
