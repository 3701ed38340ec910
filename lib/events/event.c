/* Events: a singly linked list of bindings in bind order, which emit walks without the lock.
 *
 * Invariants:
 * - A binding is live while its weak target resolves. Unbinding zeroes the target, so an ended
 *   binding and one whose target died are the same thing, and neither ever comes back.
 * - Links change under the lock, whose holder never parks. Only dead bindings are unlinked.
 * - An unlinked binding keeps its `next`, and the collector keeps it while an emit stands on it, so
 *   that emit still reaches every later binding that was linked when it began.
 * - Linked bindings have rising `order`; it is zeroed just before one is unlinked. An emit stops
 *   past the order of the last bind before it.
 * - Each bind checks a few bindings in rotation, and each emit unlinks the dead that it passes.
 * - After each single store the list is whole, which is what a forked child finds: `last` and
 *   `checked` are NULL or linked, and `last` may lag behind the end. */
#include <errno.h>

#include <wisp/atomic.h>
#include <wisp/event.h>
#include <wisp/object.h>
#include <wisp/weak.h>

#include "base/object_lock.h"
#include "base/report.h"
#include "base/testing.h"
#include "world/require.h"

enum {
    /* A round of the list then adds at most a third to it. */
    CHECKS_PER_BIND = 4,
    /* These bound the time that an emit goes without a poll. */
    UNLINKS_PER_LOCK = 1024,
    CALLS_PER_POLL = 64
};

typedef struct wisp_event_binding {
    struct wisp_event_binding *next;
    wisp_weak target;
    wisp_event_fn *handler;
    _Atomic uint64_t order;
} wisp_event_binding;

struct wisp_event {
    wisp_event_binding *first;
    wisp_event_binding *last;
    wisp_event_binding *checked; /* the rotation goes on after this one; NULL for the start */
    _Atomic uint64_t binds;
    wisp__object_lock lock;
    bool single; /* then `first` is all there is, and needs no lock */
};

WISP_STATIC_TYPE(wisp_event_binding, WISP_FIELDS(WISP_REF_ANY(wisp_event_binding, next),
                                                 WISP_WEAK(wisp_event_binding, target)));

WISP_EXPORT_TYPE(wisp_event, WISP_FIELDS(WISP_REF(wisp_event, first, wisp_event_binding),
                                         WISP_REF(wisp_event, last, wisp_event_binding),
                                         WISP_REF(wisp_event, checked, wisp_event_binding)));

static inline void *target_of(wisp_thread *t, wisp_event_binding *binding)
{
    return wisp_weak_get(t, WISP_LOAD(binding->target));
}

/* Acquire pairs with the release in unlink_if_dead: who sees zero finds the binding dead. */
static inline uint64_t order_of(const wisp_event_binding *binding)
{
    return atomic_load_explicit(&binding->order, memory_order_acquire);
}

static wisp_event_binding **link_after(wisp_event *event, wisp_event_binding *previous)
{
    return previous ? &previous->next : &event->first;
}

/* Needs the lock. False if the binding after `previous` is live, or there is none. */
static bool unlink_if_dead(wisp_thread *t, wisp_event *event, wisp_event_binding *previous)
{
    wisp_event_binding **link = link_after(event, previous);
    wisp_event_binding *binding = *link;
    if (!binding || target_of(t, binding))
        return false;
    /* First, or a forked child could take it for linked, and link others after it. */
    atomic_store_explicit(&binding->order, 0, memory_order_release);
    if (event->last == binding)
        WISP_STORE(t, event->last, previous);
    if (event->checked == binding)
        WISP_STORE(t, event->checked, previous);
    wisp__step("event.unlink");
    WISP_STORE(t, *link, binding->next);
    return true;
}

static void check_some(wisp_thread *t, wisp_event *event)
{
    for (int i = 0; i < CHECKS_PER_BIND; i++)
        if (!unlink_if_dead(t, event, event->checked))
            WISP_STORE(t, event->checked, *link_after(event, event->checked));
}

static void append(wisp_thread *t, wisp_event *event, wisp_event_binding *binding)
{
    wisp__object_lock_acquire(&event->lock);
    check_some(t, event);
    wisp_event_binding **link = link_after(event, event->last);
    while (*link)
        link = &(*link)->next;
    uint64_t order = atomic_load_explicit(&event->binds, memory_order_relaxed) + 1;
    atomic_store_explicit(&binding->order, order, memory_order_relaxed);
    /* Relaxed: only an emit that overlaps this bind can read the older count. */
    atomic_store_explicit(&event->binds, order, memory_order_relaxed);
    WISP_STORE(t, *link, binding);
    wisp__step("event.linked");
    WISP_STORE(t, event->last, binding);
    wisp__object_lock_release(&event->lock);
}

/* The new binding is published before the old one ends, so an emit always finds one of them. */
static void replace(wisp_thread *t, wisp_event *event, wisp_event_binding *binding_or_null)
{
    wisp_event_binding *replaced = WISP_EXCHANGE(t, event->first, binding_or_null);
    wisp__step("event.replaced");
    if (replaced)
        WISP_STORE(t, replaced->target, (wisp_weak){0});
}

/* Unlinks the dead after `previous`, unless another thread is at work, and gives the binding to
 * look at after `dead`. */
static __attribute__((noinline, cold)) wisp_event_binding *
skip_dead(wisp_thread *t, wisp_event *event, wisp_event_binding *previous, wisp_event_binding *dead)
{
    wisp_event_binding *next = WISP_LOAD(dead->next);
    if (!order_of(dead) || !wisp__object_lock_try(&event->lock))
        return next;
    if ((!previous || order_of(previous)) && *link_after(event, previous) == dead) {
        for (int i = 0; i < UNLINKS_PER_LOCK && unlink_if_dead(t, event, previous);)
            i++;
        next = *link_after(event, previous);
    }
    wisp__object_lock_release(&event->lock);
    return next;
}

static size_t emit_single(wisp_thread *t, wisp_event *event, void *payload)
{
    wisp_event_binding *tried = NULL;
    for (;;) {
        wisp_event_binding *binding = WISP_LOAD(event->first);
        if (!binding || binding == tried)
            return 0;
        wisp__step("event.visit");
        void *target = target_of(t, binding);
        if (target) {
            binding->handler(t, target, payload);
            WISP_KEEP(target);
            return 1;
        }
        tried = binding;
    }
}

/* Aligned, so that the speed of its loop does not depend on where it is linked. */
__attribute__((aligned(64))) size_t wisp_event_emit(wisp_thread *t, wisp_event *event,
                                                    void *payload)
{
    wisp__require_own(t, __func__, event);
    if (!event)
        return 0;
    if (event->single)
        return emit_single(t, event, payload);

    uint64_t newest = atomic_load_explicit(&event->binds, memory_order_relaxed);
    size_t calls = 0;
    wisp_event_binding *previous = NULL;
    wisp_event_binding *binding = WISP_LOAD(event->first);
    for (uint64_t order; binding && (order = order_of(binding)) <= newest;) {
        /* One comparison ends both the emit and a stretch between polls. */
        uint64_t stretch_end = newest - order < CALLS_PER_POLL ? newest : order + CALLS_PER_POLL;
        wisp_poll(t);
        do {
            wisp__step("event.visit");
            void *target = target_of(t, binding);
            if (WISP__UNLIKELY(!target)) {
                binding = skip_dead(t, event, previous, binding);
                break;
            }
            binding->handler(t, target, payload);
            WISP_KEEP(target);
            calls++;
            previous = binding;
            binding = WISP_LOAD(binding->next);
        } while (binding && order_of(binding) <= stretch_end);
    }
    return calls;
}

wisp_event *wisp_event_new(wisp_thread *t)
{
    return WISP_NEW(t, wisp_event);
}

wisp_event *wisp_event_new_single(wisp_thread *t)
{
    wisp_event *event = WISP_NEW(t, wisp_event);
    if (event)
        event->single = true;
    return event;
}

int wisp_event_bind(wisp_thread *t, wisp_event *event, void *target, wisp_event_fn *handler,
                    wisp_binding *binding_or_null)
{
    wisp__require_scope(t, __func__);
    if (!event || !handler)
        return wisp__fail(EINVAL, "wisp_event_bind: the event or the handler is NULL");
    if (wisp__check_own(t, __func__, event))
        return EINVAL;
    if (!wisp_type_of(t, target))
        return wisp__fail(EINVAL, "wisp_event_bind: the target is not an object of this heap");
    wisp_event_binding *binding = WISP_NEW(t, wisp_event_binding);
    if (!binding)
        return errno;
    binding->target = wisp_weak_of(t, target);
    binding->handler = handler;
    /* Before it is linked: the handler may run at once, on another thread, and unbind itself. */
    if (binding_or_null)
        binding_or_null->bits = wisp_weak_of(t, binding).bits;
    if (event->single)
        replace(t, event, binding);
    else
        append(t, event, binding);
    return 0;
}

bool wisp_event_unbind(wisp_thread *t, wisp_binding binding)
{
    wisp__require_scope(t, __func__);
    wisp_event_binding *found = WISP_WEAK_GET(t, wisp_event_binding, (wisp_weak){binding.bits});
    return found && wisp_weak_get(t, WISP_EXCHANGE(t, found->target, (wisp_weak){0}));
}

void wisp_event_clear(wisp_thread *t, wisp_event *event)
{
    wisp__require_own(t, __func__, event);
    if (!event)
        return;
    if (event->single) {
        replace(t, event, NULL);
        return;
    }
    wisp__object_lock_acquire(&event->lock);
    while (event->first) {
        WISP_STORE(t, event->first->target, (wisp_weak){0});
        unlink_if_dead(t, event, NULL);
    }
    wisp__object_lock_release(&event->lock);
}

size_t wisp_event_count(wisp_thread *t, wisp_event *event)
{
    wisp__require_own(t, __func__, event);
    if (!event)
        return 0;
    uint64_t newest = atomic_load_explicit(&event->binds, memory_order_relaxed);
    size_t count = 0;
    for (wisp_event_binding *binding = WISP_LOAD(event->first);
         binding && order_of(binding) <= newest; binding = WISP_LOAD(binding->next)) {
        count += target_of(t, binding) != NULL;
        wisp_poll(t);
    }
    return count;
}
