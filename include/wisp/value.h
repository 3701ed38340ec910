/* Reading and writing fields whose types are known only at run time.
 *
 * A number or a pointer is read or written atomically. Text, bytes and structs are not: if threads
 * share them, use the lock that guards them elsewhere. A failed write changes nothing. A write
 * takes the barrier, so it may be to a guarded field. */
#ifndef WISP_VALUE_H
#define WISP_VALUE_H

#include <wisp/weak.h>

WISP__BEGIN

/* One element of a field. `kind` says which member of `as` holds it. */
typedef struct wisp_value {
    wisp_kind kind;
    union {
        bool boolean;     /* BOOL */
        int64_t integer;  /* INT, ENUM */
        uint64_t natural; /* UINT */
        double real;      /* FLOAT */
        void *pointer;    /* REF, RAW; for SOFT and SOFT_CLASS, the struct's one member */
        wisp_weak weak;   /* WEAK */
        /* CHAR, BYTES, STRUCT. After a read it points into the field, and is no copy. */
        struct {
            const void *data;
            size_t length;         /* of text: without a terminator */
            const wisp_type *type; /* of a struct */
        } bytes;
    } as;
} wisp_value;

WISP__INLINE wisp_value wisp__value_of_bytes(wisp_kind kind, const void *data, size_t length,
                                             const wisp_type *type)
{
    wisp_value value;
    value.kind = kind;
    value.as.bytes.data = data;
    value.as.bytes.length = length;
    value.as.bytes.type = type;
    return value;
}

/* Makers of values, as in wisp_value_int(-1). These and the next three need no scope, never park or
 * block, and cannot fail. */
WISP__INLINE wisp_value wisp_value_bool(bool given)
{
    wisp_value value = wisp__value_of_bytes(WISP_KIND_BOOL, NULL, 0, NULL);
    value.as.boolean = given;
    return value;
}
WISP__INLINE wisp_value wisp_value_int(int64_t given)
{
    wisp_value value = wisp__value_of_bytes(WISP_KIND_INT, NULL, 0, NULL);
    value.as.integer = given;
    return value;
}
WISP__INLINE wisp_value wisp_value_uint(uint64_t given)
{
    wisp_value value = wisp__value_of_bytes(WISP_KIND_UINT, NULL, 0, NULL);
    value.as.natural = given;
    return value;
}
WISP__INLINE wisp_value wisp_value_float(double given)
{
    wisp_value value = wisp__value_of_bytes(WISP_KIND_FLOAT, NULL, 0, NULL);
    value.as.real = given;
    return value;
}
WISP__INLINE wisp_value wisp_value_ref(void *given)
{
    wisp_value value = wisp__value_of_bytes(WISP_KIND_REF, NULL, 0, NULL);
    value.as.pointer = given;
    return value;
}
WISP__INLINE wisp_value wisp_value_raw(void *given)
{
    wisp_value value = wisp__value_of_bytes(WISP_KIND_RAW, NULL, 0, NULL);
    value.as.pointer = given;
    return value;
}
WISP__INLINE wisp_value wisp_value_weak(wisp_weak given)
{
    wisp_value value = wisp__value_of_bytes(WISP_KIND_WEAK, NULL, 0, NULL);
    value.as.weak = given;
    return value;
}

/* Text for a char array, or the name of an enum's value. */
WISP__INLINE wisp_value wisp_value_text(const char *text, size_t length)
{
    return wisp__value_of_bytes(WISP_KIND_CHAR, text, length, NULL);
}

/* The contents of a field that reflection cannot look into. */
WISP__INLINE wisp_value wisp_value_bytes(const void *data, size_t length)
{
    return wisp__value_of_bytes(WISP_KIND_BYTES, data, length, NULL);
}

/* The struct of `type` at `data`. */
WISP__INLINE wisp_value wisp_value_struct(const wisp_type *type, const void *data)
{
    return wisp__value_of_bytes(WISP_KIND_STRUCT, data, type ? type->size : 0, type);
}

/* Reads the field of `obj` that `path` names, as in "port" or "limits.rates[2]". A path goes
 * through embedded structs and fixed or flexible arrays, not through pointers. An array needs an
 * index, except that a char array without one is text. Needs a scope, never parks or blocks.
 * Fails with ENOENT (no such field), ERANGE (index), EPERM (one of wisp's own objects) or EINVAL.
 */
WISP__API int wisp_field_get(wisp_thread *t, const void *obj, const char *path, wisp_value *value);

/* Writes the field that `path` names. Integers convert to any integer or float that holds them
 * exactly; an enum takes one of its names or values; text needs room for a terminator; a pointer
 * must be NULL or of the field's target type. Needs a scope, never parks or blocks. Fails as
 * wisp_field_get, with ERANGE if the value does not fit, and with EINVAL if it is of the wrong
 * type. */
WISP__API int wisp_field_set(wisp_thread *t, void *obj, const char *path, wisp_value value);

/* As wisp_field_get, for the one element of `field` at `address`: the struct's address, plus the
 * field's offset, plus index times size. A fixed char array is read whole, as text. The memory need
 * not be managed, and `field` may be an array's element description. Fails with EINVAL. */
WISP__API int wisp_field_read(wisp_thread *t, const wisp_field *field, const void *address,
                              wisp_value *value);

/* As wisp_field_set, for what wisp_field_read reads. Fails with ERANGE or EINVAL. */
WISP__API int wisp_field_write(wisp_thread *t, const wisp_field *field, void *address,
                               wisp_value value);

WISP__END

#endif
