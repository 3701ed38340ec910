/* Asking whether an object has a type. The low four bits of its address, which may be a tag, are
 * ignored. */
#ifndef WISP_CAST_H
#define WISP_CAST_H

#include <wisp/type.h>

WISP__BEGIN

/* Whether `obj` is an object of `type` or of a subtype. Needs a scope (unchecked), never parks or
 * blocks, cannot fail. */
WISP__API bool wisp_is_a(wisp_thread *t, const void *obj, const wisp_type *type);

/* `obj` if wisp_is_a holds, or else NULL. Needs a scope (unchecked), never parks or blocks, cannot
 * fail. */
WISP__API void *wisp_cast(wisp_thread *t, void *obj, const wisp_type *type);

/* `obj` as a T *, or NULL if it is not one. */
#define WISP_CAST(t, T, obj) ((T *)wisp_cast((t), (obj), WISP_TYPEOF(T)))

WISP__END

#endif
