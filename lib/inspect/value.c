/* Converting between one element of a field and a wisp_value. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include <wisp/reflect.h>
#include <wisp/value.h>

#include "base/report.h"
#include "base/shared_bytes.h"
#include "containers/target.h"
#include "reflect/element.h"
#include "reflect/lookup.h"
#include "world/require.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a narrow integer is a wide one's start");

/* Any int64_t or uint64_t. */
__extension__ typedef __int128 wide_int;

static bool is_signed(const wisp_field *field)
{
    return field->kind == WISP_KIND_INT ||
           (field->kind == WISP_KIND_ENUM && !(field->flags & WISP_FIELD_UNSIGNED));
}

/* WISP_RAW accepts members of any size. */
static wisp_kind kind_of(const wisp_field *field)
{
    return field->kind == WISP_KIND_RAW && field->size != sizeof(void *) ? WISP_KIND_BYTES
                                                                         : field->kind;
}

static int check_access(wisp_thread *t, const char *call, const wisp_field *field,
                        const void *address)
{
    wisp__require_scope(t, call);
    return address ? wisp__element_check(field) : wisp__fail(EINVAL, "%s: NULL address", call);
}

static wisp_value read_word(const wisp_field *field, const void *address)
{
    uint64_t bits = 0;
    wisp__shared_load(&bits, address, field->size);
    wisp_value value = wisp_value_uint(bits);
    if (is_signed(field)) {
        uint64_t sign = (uint64_t)1 << (8 * field->size - 1) % 64;
        value.as.natural = (bits ^ sign) - sign;
    } else if (field->kind == WISP_KIND_BOOL) {
        value = wisp_value_bool(bits != 0);
    } else if (field->kind == WISP_KIND_FLOAT && field->size == sizeof(float)) {
        float narrow;
        memcpy(&narrow, &bits, sizeof narrow);
        value = wisp_value_float(narrow);
    }
    value.kind = field->kind;
    return value;
}

int wisp_field_read(wisp_thread *t, const wisp_field *field, const void *address, wisp_value *value)
{
    int error = check_access(t, __func__, field, value ? address : NULL);
    if (error || !value)
        return error;
    switch (kind_of(field)) {
    case WISP_KIND_BYTES:
        *value = wisp_value_bytes(address, field->size);
        break;
    case WISP_KIND_STRUCT:
        *value = wisp_value_struct(field->target, address);
        break;
    case WISP_KIND_CHAR:
        *value = wisp_value_text(
            address, strnlen(address, field->flags & WISP_FIELD_ARRAY ? field->count : 1));
        break;
    default:
        *value = read_word(field, address);
    }
    return 0;
}

static int wrong_kind(const wisp_field *field, const wisp_value *value)
{
    return wisp__fail(EINVAL, "%s is %s, and cannot take %s", wisp__element_name(field),
                      wisp__kind_phrase(kind_of(field)), wisp__kind_phrase(value->kind));
}

static int does_not_fit(const wisp_field *field)
{
    return wisp__fail(ERANGE, "%s is %s of %zu bits, which cannot hold the value",
                      wisp__element_name(field), wisp__kind_phrase(field->kind), 8 * field->size);
}

static bool as_integer(const wisp_value *value, wide_int *integer)
{
    if (value->kind == WISP_KIND_UINT)
        *integer = value->as.natural;
    else if (value->kind == WISP_KIND_INT || value->kind == WISP_KIND_ENUM)
        *integer = value->as.integer;
    else
        return false;
    return true;
}

static int store_integer(const wisp_field *field, void *address, wide_int integer)
{
    wide_int span = (wide_int)1 << (8 * field->size);
    wide_int lowest = is_signed(field) ? -span / 2 : 0;
    if (integer < lowest || integer >= lowest + span)
        return does_not_fit(field);
    uint64_t bits = (uint64_t)integer;
    wisp__shared_store(address, &bits, field->size);
    return 0;
}

static int write_enum(const wisp_field *field, void *address, const wisp_value *value)
{
    int64_t number = 0;
    wide_int integer;
    if (value->kind == WISP_KIND_CHAR) {
        const char *name = value->as.bytes.data ? value->as.bytes.data : "";
        if (wisp__enum_value(field->enumeration, name, value->as.bytes.length, &number))
            return errno = ERANGE;
    } else if (as_integer(value, &integer)) {
        if (integer > INT64_MAX && is_signed(field))
            return does_not_fit(field);
        number = (int64_t)integer;
        if (!wisp_enum_name(field->enumeration, number))
            return errno = ERANGE;
    } else {
        return wrong_kind(field, value);
    }
    /* An enumerator holds the top half of an unsigned 64-bit enum as negative numbers. */
    return store_integer(field, address, is_signed(field) ? (wide_int)number : (uint64_t)number);
}

static int write_float(const wisp_field *field, void *address, const wisp_value *value)
{
    bool narrow = field->size == sizeof(float);
    double real;
    wide_int integer;
    if (value->kind == WISP_KIND_FLOAT) {
        real = value->as.real;
        if (narrow && isfinite(real) && isinf((float)real))
            return does_not_fit(field);
    } else if (as_integer(value, &integer)) {
        real = narrow ? (double)(float)integer : (double)integer;
        if ((wide_int)real != integer)
            return does_not_fit(field);
    } else {
        return wrong_kind(field, value);
    }
    if (narrow)
        wisp__shared_store(address, &(float){(float)real}, sizeof(float));
    else
        wisp__shared_store(address, &real, sizeof real);
    return 0;
}

static int write_text(const wisp_field *field, char *address, const wisp_value *value)
{
    bool is_array = field->flags & WISP_FIELD_ARRAY;
    size_t capacity = is_array ? field->count : 1;
    size_t length = value->as.bytes.length;
    const char *name = wisp__element_name(field);
    if (is_array ? length >= capacity : length > 1)
        return wisp__fail(ERANGE, "%s holds at most %zu bytes of text, not %zu", name,
                          is_array && capacity ? capacity - 1 : capacity, length);
    if (length && memchr(value->as.bytes.data, '\0', length))
        return wisp__fail(EINVAL, "%s cannot hold text with a zero byte in it", name);
    if (length)
        memmove(address, value->as.bytes.data, length);
    memset(address + length, 0, capacity - length);
    return 0;
}

static int write_bytes(wisp_thread *t, const wisp_field *field, void *address,
                       const wisp_value *value)
{
    if (field->kind == WISP_KIND_STRUCT && value->as.bytes.type != field->target)
        return wisp__fail(EINVAL, "%s is a %s, and cannot take another struct",
                          wisp__element_name(field), field->target->name);
    if (value->as.bytes.length != field->size)
        return wisp__fail(ERANGE, "%s has %zu bytes, not %zu", wisp__element_name(field),
                          field->size, value->as.bytes.length);
    if (field->kind == WISP_KIND_STRUCT)
        wisp__copy(t, address, value->as.bytes.data, field->size);
    else
        wisp__shared_store(address, value->as.bytes.data, field->size);
    return 0;
}

static bool lacks_bytes(const wisp_value *value)
{
    return (value->kind == WISP_KIND_CHAR || value->kind == WISP_KIND_BYTES ||
            value->kind == WISP_KIND_STRUCT) &&
           !value->as.bytes.data && value->as.bytes.length;
}

int wisp_field_write(wisp_thread *t, const wisp_field *field, void *address, wisp_value value)
{
    int error = check_access(t, __func__, field, address);
    if (error)
        return error;
    if (lacks_bytes(&value))
        return wisp__fail(EINVAL, "the value for %s points to NULL", wisp__element_name(field));

    wisp_kind kind = kind_of(field);
    wide_int integer;
    if (kind == WISP_KIND_INT || kind == WISP_KIND_UINT)
        return as_integer(&value, &integer) ? store_integer(field, address, integer)
                                            : wrong_kind(field, &value);
    if (kind == WISP_KIND_ENUM)
        return write_enum(field, address, &value);
    if (kind == WISP_KIND_FLOAT)
        return write_float(field, address, &value);
    if (value.kind != kind)
        return wrong_kind(field, &value);
    if (kind == WISP_KIND_CHAR)
        return write_text(field, address, &value);
    if (kind == WISP_KIND_BYTES || kind == WISP_KIND_STRUCT)
        return write_bytes(t, field, address, &value);

    error = wisp__check_target(t, field, &value.as);
    if (!error)
        wisp__copy(t, address, &value.as, field->size);
    return error;
}
