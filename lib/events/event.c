/* Events: a singly linked list of bindings in bind order, which emit walks without the lock.
 *
 * Invariants:
 * - A binding is live while its weak target resolves and its order is not below the event's
 *   `least_order`. Unbinding zeroes the target, and clearing raises `least_order`, so both take
 *   constant time. A dead binding never comes back.
 * - Links change under the lock, whose holder never parks. Only dead bindings are unlinked.
 * - Linked bindings have rising `order`. An emit stops past the order of the last bind before it.
 * - An unlinked binding holds its successor only weakly. Otherwise one stale stack word that names
 *   it would keep every later binding alive. An emit that stands on it follows the weak pointer.
 *   If that has died, the emit starts again from the front and skips the orders that it has passed.
 * - Each bind checks a few bindings in rotation, and each emit unlinks the dead that it passes.
 * - After each single store the list is whole, which is what a forked child finds: `last` and
 *   `checked` are NULL or linked, and `last` may lag behind the end. */
#include <errno.h>

#include <wisp/atomic.h>
#include <wisp/cxx/support.h>
#include <wisp/event.h>
#include <wisp/object.h>
#include <wisp/weak.h>

#include "base/check.h"
#include "base/object_lock.h"
#include "base/os.h"
#include "base/report.h"
#include "base/testing.h"
#include "world/require.h"

enum {
    /* While the checks go round the list once, the binds make it at most a third longer. */
    CHECKS_PER_BIND = 4,
    /* These bound the time that an emit goes without a poll. */
    UNLINKS_PER_LOCK = 1024,
    CALLS_PER_POLL = 64
};

/* No weak pointer has this bit, and no order reaches it. */
#define UNLINKED ((uint64_t)1 << 63)

typedef struct wisp_event_binding {
    WISP_GUARDED(struct wisp_event_binding *)
    next; /* once it is unlinked: itself, or NULL if it was the last */
    wisp_weak target;
    wisp_event_fn *handler; /* NULL in an inner binding */
    _Atomic uint64_t
        order; /* once it is unlinked: UNLINKED, and the weak pointer to its successor */
} wisp_event_binding;

/* A binding that has a handle. Unbinding must find the event, to see whether it was cleared. */
typedef struct wisp_event_named_binding {
    wisp_event_binding binding;
    WISP_GUARDED(wisp_event *) event;
} wisp_event_named_binding;

/* A binding to a part of an object, such as a second base of a C++ class. */
typedef struct wisp_event_inner_binding {
    wisp_event_named_binding named;
    wisp_event_fn *handler;
    size_t offset;
} wisp_event_inner_binding;

struct wisp_event {
    WISP_GUARDED(wisp_event_binding *) first;
    WISP_GUARDED(wisp_event_binding *) last;
    WISP_GUARDED(wisp_event_binding *)
    checked; /* the rotation goes on after this one; NULL for the start */
    _Atomic uint64_t binds;
    _Atomic uint64_t least_order; /* the bindings below it have been cleared */
    wisp__object_lock lock;
    bool single; /* then `first` is all there is, and needs no lock */
};

WISP_STATIC_TYPE(wisp_event_binding,
                 WISP_FIELDS(WISP_REF_ANY(wisp_event_binding, next),
                             WISP_WEAK(wisp_event_binding, target)),
                 .guarded = true);

WISP_STATIC_TYPE(wisp_event_named_binding,
                 WISP_BASE(wisp_event_named_binding, binding, wisp_event_binding),
                 WISP_FIELDS(WISP_REF(wisp_event_named_binding, event, wisp_event)),
                 .guarded = true);

WISP_STATIC_TYPE(wisp_event_inner_binding,
                 WISP_BASE(wisp_event_inner_binding, named, wisp_event_named_binding),
                 .guarded = true);

WISP_EXPORT_TYPE(wisp_event,
                 WISP_FIELDS(WISP_REF(wisp_event, first, wisp_event_binding),
                             WISP_REF(wisp_event, last, wisp_event_binding),
                             WISP_REF(wisp_event, checked, wisp_event_binding)),
                 .guarded = true);

static inline void *target_of(wisp_thread *t, wisp_event_binding *binding)
{
    return wisp_weak_get(t, WISP_LOAD(binding->target));
}

/* Acquire pairs with the release in unlink_if_dead: a thread that sees UNLINKED also sees that the
 * binding is dead, and can resolve the weak pointer. */
static inline uint64_t order_of(const wisp_event_binding *binding)
{
    return atomic_load_explicit(&binding->order, memory_order_acquire);
}

static inline bool is_linked(const wisp_event_binding *binding)
{
    return !(order_of(binding) & UNLINKED);
}

/* Relaxed: only a call that overlaps the clear can read the older value. */
static inline bool is_cleared(const wisp_event *event, uint64_t order)
{
    return order < atomic_load_explicit(&event->least_order, memory_order_relaxed);
}

/* Whether the binding has been neither unlinked nor cleared. */
static bool is_listed(const wisp_event *event, const wisp_event_binding *binding)
{
    uint64_t order = order_of(binding);
    return !(order & UNLINKED) && !is_cleared(event, order);
}

static wisp_event_binding *const *link_after(wisp_event *event, wisp_event_binding *previous)
{
    return previous ? &previous->next : &event->first;
}

/* Needs the lock. False if the binding after `previous` is live, or there is none. */
static bool unlink_if_dead(wisp_thread *t, wisp_event *event, wisp_event_binding *previous)
{
    WISP__CHECK(wisp__object_lock_is_held(&event->lock));
    wisp_event_binding *const *link = link_after(event, previous);
    wisp_event_binding *binding = *link;
    if (!binding || (target_of(t, binding) && is_listed(event, binding)))
        return false;
    wisp_event_binding *next = binding->next;
    /* This comes first. Otherwise a forked child could take the binding for linked, and link others
     * after it. */
    atomic_store_explicit(&binding->order, UNLINKED | wisp_weak_of(t, next).bits,
                          memory_order_release);
    if (event->last == binding)
        WISP_STORE(t, event->last, previous);
    if (event->checked == binding)
        WISP_STORE(t, event->checked, previous);
    wisp__step("event.unlink");
    WISP_STORE(t, *link, next);
    if (next)
        WISP_STORE(t, binding->next, binding);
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
    wisp_event_binding *const *link = link_after(event, event->last);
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

/* Unlinks the dead after `previous`, unless another thread holds the lock. Gives the binding at
 * which the emit goes on. */
static __attribute__((noinline, cold)) wisp_event_binding *
skip_dead(wisp_thread *t, wisp_event *event, wisp_event_binding *previous, wisp_event_binding *dead)
{
    wisp_event_binding *next = WISP_LOAD(dead->next);
    if (!is_linked(dead) || !wisp__object_lock_try(&event->lock))
        return next;
    if ((!previous || is_linked(previous)) && *link_after(event, previous) == dead) {
        for (int i = 0; i < UNLINKS_PER_LOCK && unlink_if_dead(t, event, previous);)
            i++;
        next = *link_after(event, previous);
    }
    wisp__object_lock_release(&event->lock);
    return next;
}

/* A walk over the bindings that were bound before it began. */
struct walk {
    wisp_event_binding *binding;
    uint64_t order;  /* of that binding */
    uint64_t newest; /* the last order to visit */
};

static inline struct walk begin_walk(const wisp_event *event)
{
    /* Relaxed: only a bind that overlaps the walk can be missed. */
    uint64_t newest = atomic_load_explicit(&event->binds, memory_order_relaxed);
    return (struct walk){.binding = WISP_LOAD(event->first), .newest = newest};
}

/* The next place to look, from a binding that is unlinked or has been passed. */
static __attribute__((noinline, cold)) wisp_event_binding *
step_past(wisp_thread *t, const wisp_event *event, const wisp_event_binding *binding)
{
    wisp_event_binding *next = WISP_LOAD(binding->next);
    if (next != binding)
        return next;
    next = wisp_weak_get(t, (wisp_weak){order_of(binding) & ~UNLINKED});
    return next ? next : WISP_LOAD(event->first);
}

/* Moves the walk on, if need be, to a linked binding whose order is at least `least`. False if the
 * walk is over. May park. */
static inline bool seek(wisp_thread *t, const wisp_event *event, struct walk *walk, uint64_t least)
{
    for (; walk->binding; walk->binding = step_past(t, event, walk->binding)) {
        wisp_poll(t);
        if (is_cleared(event, walk->newest))
            break;
        walk->order = order_of(walk->binding);
        if (walk->order >= least && !(walk->order & UNLINKED))
            return walk->order <= walk->newest;
    }
    return false;
}

static inline void call(wisp_thread *t, const wisp_event_binding *binding, void *target,
                        void *payload)
{
    if (WISP__LIKELY(binding->handler)) {
        binding->handler(t, target, payload);
    } else {
        const wisp_event_inner_binding *inner = (const void *)binding;
        inner->handler(t, (char *)target + inner->offset, payload);
    }
    WISP_KEEP(target);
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
            call(t, binding, target, payload);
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

    size_t calls = 0;
    wisp_event_binding *previous = NULL;
    struct walk walk = begin_walk(event);
    for (uint64_t least = 0; seek(t, event, &walk, least);) {
        /* The inner loop makes one comparison of orders for each call. It fails at the end of the
         * emit, when a poll is due, and at an unlinked binding. */
        uint64_t stretch_end = wisp__min(walk.newest, walk.order + CALLS_PER_POLL);
        do {
            wisp__step("event.visit");
            least = walk.order + 1;
            void *target = target_of(t, walk.binding);
            if (WISP__UNLIKELY(!target || is_cleared(event, walk.order))) {
                walk.binding = skip_dead(t, event, previous, walk.binding);
                break;
            }
            call(t, walk.binding, target, payload);
            calls++;
            previous = walk.binding;
            walk.binding = WISP_LOAD(previous->next);
        } while (walk.binding && (walk.order = order_of(walk.binding)) <= stretch_end);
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

static wisp_event_binding *new_named_binding(wisp_thread *t, wisp_event *event,
                                             const wisp_type *type)
{
    wisp_event_named_binding *named = wisp__new_fixed(t, type, type->size);
    if (!named)
        return NULL;
    WISP_STORE(t, named->event, event);
    return &named->binding;
}

static int check_bind(wisp_thread *t, wisp_event *event, void *target, wisp_event_fn *handler)
{
    wisp__require_scope(t, "wisp_event_bind");
    if (!event || !handler)
        return wisp__fail(EINVAL, "wisp_event_bind: the event or the handler is NULL");
    if (wisp__check_own(t, "wisp_event_bind", event))
        return EINVAL;
    if (!wisp_type_of(t, target))
        return wisp__fail(EINVAL, "wisp_event_bind: the target is not an object of this heap");
    return 0;
}

static void add(wisp_thread *t, wisp_event *event, wisp_event_binding *binding, void *target,
                wisp_binding *handle_or_null)
{
    binding->target = wisp_weak_of(t, target);
    /* Before it is linked: the handler may run at once, on another thread, and unbind itself. */
    if (handle_or_null)
        handle_or_null->bits = wisp_weak_of(t, binding).bits;
    if (event->single)
        replace(t, event, binding);
    else
        append(t, event, binding);
}

int wisp_event_bind(wisp_thread *t, wisp_event *event, void *target, wisp_event_fn *handler,
                    wisp_binding *binding_or_null)
{
    int error = check_bind(t, event, target, handler);
    if (error)
        return error;
    wisp_event_binding *binding =
        binding_or_null ? new_named_binding(t, event, WISP_TYPEOF(wisp_event_named_binding))
                        : WISP_NEW(t, wisp_event_binding);
    if (!binding)
        return errno;
    binding->handler = handler;
    add(t, event, binding, target, binding_or_null);
    return 0;
}

int wisp__event_bind_inside(wisp_thread *t, wisp_event *event, void *target, size_t offset,
                            wisp_event_fn *handler, wisp_binding *binding)
{
    int error = check_bind(t, event, target, handler);
    if (error)
        return error;
    wisp_event_inner_binding *inner =
        (void *)new_named_binding(t, event, WISP_TYPEOF(wisp_event_inner_binding));
    if (!inner)
        return errno;
    inner->handler = handler;
    inner->offset = offset;
    add(t, event, &inner->named.binding, target, binding);
    return 0;
}

bool wisp_event_unbind(wisp_thread *t, wisp_binding binding)
{
    wisp__require_scope(t, __func__);
    wisp_event_named_binding *named =
        WISP_WEAK_GET(t, wisp_event_named_binding, (wisp_weak){binding.bits});
    /* The order is zero until the binding is linked, and another thread may have the handle by
     * then. */
    if (!named || (order_of(&named->binding) && !is_listed(named->event, &named->binding)))
        return false;
    return wisp_weak_get(t, WISP_EXCHANGE(t, named->binding.target, (wisp_weak){0}));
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
    /* Relaxed, both: they change only under the lock. */
    uint64_t newest = atomic_load_explicit(&event->binds, memory_order_relaxed);
    atomic_store_explicit(&event->least_order, newest + 1, memory_order_relaxed);
    WISP_STORE(t, event->checked, NULL);
    WISP_STORE(t, event->last, NULL);
    wisp__step("event.cleared");
    WISP_STORE(t, event->first, NULL);
    wisp__object_lock_release(&event->lock);
}

size_t wisp_event_count(wisp_thread *t, wisp_event *event)
{
    wisp__require_own(t, __func__, event);
    if (!event)
        return 0;
    size_t count = 0;
    struct walk walk = begin_walk(event);
    for (uint64_t least = 0; seek(t, event, &walk, least); least = walk.order + 1) {
        count += target_of(t, walk.binding) && !is_cleared(event, walk.order);
        walk.binding = WISP_LOAD(walk.binding->next);
    }
    return count;
}
