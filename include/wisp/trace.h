/* Reporting references from a trace hook or a root callback.
 *
 * Hooks run in the pause, on any thread, and may run more than once, even at the same time, for one
 * object. They must accept an all-zero object. They must not lock or allocate: a wisp call that
 * could is misuse. The calls here need no scope, never park or block, and cannot fail. */
#ifndef WISP_TRACE_H
#define WISP_TRACE_H

#include <wisp/base.h>

WISP__BEGIN

/* Reports a strong pointer, which may be NULL, may point anywhere inside its object, and may carry
 * up to four low tag bits. */
WISP__API void wisp_trace(wisp_tracer *tracer, const void *obj);

/* Reports the references in `count` consecutive structs of `type`. The type must have passed
 * wisp_type_check, or have been allocated, before the pause; otherwise this is misuse. */
WISP__API void wisp_trace_structs(wisp_tracer *tracer, const wisp_type *type, void *structs,
                                  size_t count);

/* Reports an ephemeron: *value is kept alive only while *key is alive by other means. The pause
 * that frees the key sets both to NULL. A key that awaits a finalizer is not yet freed. */
WISP__API void wisp_trace_ephemeron(wisp_tracer *tracer, void **key, void **value);

WISP__END

#endif
