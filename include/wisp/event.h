/* Events that hold their targets weakly, so that nobody has to unsubscribe. Any thread may bind,
 * unbind and emit at any time, also from a handler.
 *
 * A call in flight on another thread can outlast an unbind or a kill. An unreachable target is
 * called until it is killed or collected. */
#ifndef WISP_EVENT_H
#define WISP_EVENT_H

#include <wisp/type.h>

WISP__BEGIN

/* List a field of this type with WISP_REF(T, f, wisp_event). */
typedef struct wisp_event wisp_event;
WISP_EXPORT_DECLARE(wisp_event);

/* Names one binding, and keeps nothing alive. Zero names none. */
typedef struct wisp_binding {
    uint64_t bits;
} wisp_binding;

/* Runs on the emitting thread, in its scope, with no lock held. `target` is alive for the whole
 * call. It may call the API. Results go back through `payload`. */
typedef void wisp_event_fn(wisp_thread *t, void *target, void *payload);

/* A multicast event. Needs a scope; may park, block and fail as wisp_new. */
WISP__API wisp_event *wisp_event_new(wisp_thread *t);

/* A single-cast event: each bind replaces the one before. Otherwise as wisp_event_new. */
WISP__API wisp_event *wisp_event_new_single(wisp_thread *t);

/* Binds `handler` to the object `target`, in constant time. A handler that needs no target can be
 * bound to the event itself. Needs a scope; may park and block. Fails with ENOMEM, or EINVAL for a
 * NULL event or handler or a target that is not an object of this heap. */
WISP__API int wisp_event_bind(wisp_thread *t, wisp_event *event, void *target,
                              wisp_event_fn *handler, wisp_binding *binding_or_null);

/* Ends a binding, in constant time. True if this call ended it; false if it was unbound, its target
 * is gone, or the bits name no binding. Needs a scope, never parks or blocks, cannot fail. */
WISP__API bool wisp_event_unbind(wisp_thread *t, wisp_binding binding);

/* Ends every binding, in constant time, which also stops emits in progress. NULL is ignored.
 * Needs a scope, never parks, may wait briefly for another thread's bind, cannot fail. */
WISP__API void wisp_event_clear(wisp_thread *t, wisp_event *event);

/* Calls, in bind order, the handlers that were bound before the emit began and whose binding and
 * target are still there at their turn. Gives the number of calls; zero for NULL. Needs a scope;
 * may park; allocates and blocks only if a handler does; cannot fail. */
WISP__API size_t wisp_event_emit(wisp_thread *t, wisp_event *event, void *payload);

/* The number of bindings whose targets are alive, in time linear in them; zero for NULL.
 * Needs a scope; may park; never blocks, cannot fail. */
WISP__API size_t wisp_event_count(wisp_thread *t, wisp_event *event);

WISP__END

#endif
