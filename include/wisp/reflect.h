/* Looking into types at run time: fields, enum names, types by name, and live objects.
 * A type's name, size and base are members of wisp_type; wisp/value.h reads and writes fields. */
#ifndef WISP_REFLECT_H
#define WISP_REFLECT_H

#include <wisp/type.h>

WISP__BEGIN

/* The number of fields, inherited ones included. Needs no scope, never parks or blocks.
 * Zero for NULL or for a descriptor that fails wisp_type_check. */
WISP__API size_t wisp_type_field_count(const wisp_type *type);

/* Field number `index`, counting from the first field of the topmost base. Needs no scope, never
 * parks or blocks. Fails with ERANGE past the last field, or as wisp_type_check. */
WISP__API const wisp_field *wisp_type_field_at(const wisp_type *type, size_t index);

/* The field called `name`; a type's own hides its base's. Needs no scope, never parks or blocks.
 * Fails with ENOENT, or as wisp_type_check. */
WISP__API const wisp_field *wisp_type_field(const wisp_type *type, const char *name);

/* The first name that `value` has. Needs no scope, never parks or blocks.
 * Fails with ENOENT, or EINVAL for a NULL enum. */
WISP__API const char *wisp_enum_name(const wisp_enum *names, int64_t value);

/* The value called `name`. Needs no scope, never parks or blocks.
 * Fails with ENOENT, or EINVAL for a NULL argument. */
WISP__API int wisp_enum_value(const wisp_enum *names, const char *name, int64_t *value);

/* Lets wisp_type_find give `type`, in the whole process. Registering the same descriptor again
 * does nothing. Needs no scope, never parks or blocks. Fails with EEXIST if another type has the
 * name, or as wisp_type_check. */
WISP__API int wisp_type_register(const wisp_type *type);

/* Frees the name of a registered type, as a plugin must before it is unloaded.
 * Needs no scope, never parks or blocks. Fails with ENOENT if `type` is not registered. */
WISP__API int wisp_type_unregister(const wisp_type *type);

/* The registered type called `name`. Needs no scope, never parks or blocks.
 * Fails with ENOENT, or EINVAL for NULL. */
WISP__API const wisp_type *wisp_type_find(const char *name);

/* Makes a descriptor from a zeroed wisp_type whose public members the caller has filled in. Names,
 * fields, enums, element descriptions, renames and the transient list are copied; other types are
 * not. A target equal to `description` means the new type. For a guarded type, set `guarded` in it
 * and in each strong field, and write those only as guarded members are written. The result is not
 * registered, and lasts until the process ends. Needs no scope, never parks or blocks. Fails as
 * wisp_type_check. */
WISP__API const wisp_type *wisp_type_define(const wisp_type *description);

/* Receives one object, in a scope. It may call the API, and must return: false ends the visit. */
typedef bool wisp_visit_fn(wisp_thread *t, void *obj, void *arg);

/* Runs a collection, then calls `visit` for each object of `type` or of a subtype that survived it
 * and has not been killed. Other threads run during the calls, and may still be filling in an
 * object that they have just allocated. Works in or out of a scope; may park and block. Fails,
 * before any call, with ENOMEM, EINVAL for a NULL argument, or as wisp_collect. */
WISP__API int wisp_visit_objects(wisp_thread *t, const wisp_type *type, wisp_visit_fn *visit,
                                 void *arg);

WISP__END

#endif
