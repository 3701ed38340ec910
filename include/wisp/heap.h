/* Creating heaps and asking for collections. */
#ifndef WISP_HEAP_H
#define WISP_HEAP_H

#include <wisp/config.h>

WISP__BEGIN

/* Creates a heap and starts its threads. Needs no scope, never parks, may block. Fails with EINVAL
 * (the log and wisp_last_error name the setting), ENOMEM, EAGAIN, or the error of opening the
 * timeline. */
WISP__API wisp_heap *wisp_heap_create(const wisp_config *config_or_null);

/* Changes the settings that are not zero in `changes`, from any thread. Only growth_percent and
 * soft_limit_bytes can change. A new soft limit below the footprint asks for a collection.
 * Needs no scope, never parks, does not wait for the collection. Fails with EINVAL, and then
 * changes nothing: wisp_last_error names the setting. */
WISP__API int wisp_heap_configure(wisp_heap *heap, const wisp_config *changes);

/* Disposes and finalizes every object that is left, then frees the heap, its roots and the
 * attachments that wisp_current made. NULL is ignored. Needs no scope; may park and block.
 * Fails with EBUSY while a wisp_attach or a scope is open, or on one of the heap's threads; with
 * EAGAIN if the finalizer thread cannot be restarted after fork. */
WISP__API int wisp_heap_destroy(wisp_heap *heap);

/* Runs a full collection that starts after the call, and returns after its sweep. It is exact if
 * no thread has a scope open. Works in or out of a scope; may park and block.
 * Fails with EAGAIN if late threads postpone it for collect_wait_ms. */
WISP__API int wisp_collect(wisp_thread *t);

/* For a moment that suits the program, such as the end of a tick: collects if the heap is at least
 * `percent` of the way to its next collection. It tries once, and leaves a large sweep to the
 * background. Works in or out of a scope; may park and block; cannot fail. True if it collected. */
WISP__API bool wisp_collect_if_due(wisp_thread *t, unsigned percent);

/* Asks for a collection soon, from any thread. Needs no scope, never parks, does not wait for the
 * collection, cannot fail. */
WISP__API void wisp_request_collect(wisp_heap *heap);

/* Waits for the finalizers of every object that earlier collections found dead. Works in or out
 * of a scope; may park and block. Fails with EDEADLK on the finalizer thread, and with EAGAIN if
 * that thread cannot be restarted after fork. */
WISP__API int wisp_await_finalizers(wisp_thread *t);

/* Counts off-heap memory that objects own, so that it brings collections forward. It does not
 * count toward max_bytes. Works in or out of a scope; may park and block; cannot fail. */
WISP__API void wisp_external_add(wisp_thread *t, size_t bytes);

/* Takes back what wisp_external_add counted, usually in dispose or finalize.
 * Works in or out of a scope; never parks or blocks; cannot fail. */
WISP__API void wisp_external_remove(wisp_thread *t, size_t bytes);

WISP__END

#endif
