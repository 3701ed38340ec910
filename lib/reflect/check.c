/* The rules that a descriptor must meet. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/offheap.h"
#include "base/os.h"
#include "base/report.h"
#include "reflect/element.h"
#include "reflect/layout.h"

#define MAX_TYPE_BYTES (64 * WISP__GIB)

static bool is_power_of_two(size_t n)
{
    return n != 0 && (n & (n - 1)) == 0;
}

static const char *fault_of_field(const wisp_type *type, const wisp_field *field)
{
    bool flex = field->flags & WISP_FIELD_FLEX;
    size_t bytes;
    if (field->size == 0 || flex != (field->count == 0))
        return "has a bad size or count";
    if (__builtin_mul_overflow(field->size, field->count, &bytes) || field->offset > type->size ||
        bytes > type->size - field->offset)
        return "falls outside the struct";
    if (type->base && field->offset < type->base->size)
        return "overlaps the base type";
    if ((field->flags & WISP_FIELD_UNTIL_KILLED) && field->kind != WISP_KIND_REF)
        return "is cleared on kill but is not a strong pointer";
    return wisp__element_fault(field, field->offset);
}

/* The flexible member reaches to the end of any object. */
static size_t end_of(const wisp_field *field)
{
    return field->count ? field->offset + field->size * field->count : SIZE_MAX;
}

static int by_offset(const void *left, const void *right)
{
    const wisp_field *a = left;
    const wisp_field *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static int check_overlaps(const wisp_type *type)
{
    wisp_field *sorted = wisp__calloc(type->field_count, sizeof *sorted);
    if (!sorted)
        return wisp__fail(ENOMEM, "type %s: no memory to check it", type->name);
    memcpy(sorted, type->fields, type->field_count * sizeof *sorted);
    qsort(sorted, type->field_count, sizeof *sorted, by_offset);
    int error = 0;
    for (size_t i = 1; i < type->field_count && !error; i++)
        if (end_of(&sorted[i - 1]) > sorted[i].offset)
            error = wisp__fail(EINVAL, "type %s: fields %s and %s overlap", type->name,
                               sorted[i - 1].name, sorted[i].name);
    wisp__free(sorted);
    return error;
}

/* The bases have not been checked yet. */
static bool has_field(const wisp_type *type, const char *name)
{
    for (int depth = 0; type && depth < WISP_MAX_TYPE_DEPTH; type = type->base, depth++)
        for (size_t i = 0; type->fields && i < type->field_count; i++)
            if (type->fields[i].name && strcmp(type->fields[i].name, name) == 0)
                return true;
    return false;
}

int wisp__descriptor_check(const wisp_type *type)
{
    if (!type || !type->name || !type->wisp__state)
        return wisp__fail(EINVAL, "the type is NULL, or was not made by WISP_TYPE");
    if (type->size == 0 || type->size > MAX_TYPE_BYTES)
        return wisp__fail(EINVAL, "type %s: size %zu is not from 1 byte to 64 GiB", type->name,
                          type->size);
    if (!is_power_of_two(type->align) || type->align > WISP__MAX_ALIGN)
        return wisp__fail(EINVAL, "type %s: alignment %zu is not a power of two up to %d",
                          type->name, type->align, WISP__MAX_ALIGN);
    if (type->base && type->base->size > type->size)
        return wisp__fail(EINVAL, "type %s is smaller than its base", type->name);
    for (size_t i = 0; i < type->field_count; i++) {
        if (!type->fields || !type->fields[i].name)
            return wisp__fail(EINVAL, "type %s: field %zu has no name", type->name, i);
        const char *fault = fault_of_field(type, &type->fields[i]);
        if (fault)
            return wisp__fail(EINVAL, "type %s: field %s %s", type->name, type->fields[i].name,
                              fault);
    }
    for (const char *const *name = type->transient; name && *name; name++)
        if (!has_field(type, *name))
            return wisp__fail(EINVAL, "type %s: the transient field %s is not among its fields",
                              type->name, *name);
    return type->field_count > 1 ? check_overlaps(type) : 0;
}

bool wisp_type_is_a(const wisp_type *type, const wisp_type *base)
{
    for (int depth = 0; type && depth < WISP_MAX_TYPE_DEPTH; type = type->base, depth++)
        if (type == base)
            return true;
    return false;
}
