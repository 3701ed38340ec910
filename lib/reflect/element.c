#include "reflect/element.h"

#include <errno.h>

#include "base/report.h"

const char *wisp__kind_phrase(wisp_kind kind)
{
    static const char *const phrases[] = {
        [WISP_KIND_BYTES] = "an opaque value",
        [WISP_KIND_BOOL] = "a boolean",
        [WISP_KIND_INT] = "a signed integer",
        [WISP_KIND_UINT] = "an unsigned integer",
        [WISP_KIND_FLOAT] = "a float",
        [WISP_KIND_CHAR] = "text",
        [WISP_KIND_ENUM] = "an enum",
        [WISP_KIND_RAW] = "an unmanaged pointer",
        [WISP_KIND_REF] = "a strong pointer",
        [WISP_KIND_WEAK] = "a weak pointer",
        [WISP_KIND_STRUCT] = "a struct",
        [WISP_KIND_SOFT] = "a soft pointer",
        [WISP_KIND_SOFT_CLASS] = "a soft class pointer",
    };
    return (size_t)kind < sizeof phrases / sizeof *phrases ? phrases[kind] : "an unknown kind";
}

const char *wisp__element_name(const wisp_field *element)
{
    return element->name ? element->name : "the element";
}

const char *wisp__element_fault(const wisp_field *element, size_t offset)
{
    size_t size = element->size;
    switch (element->kind) {
    case WISP_KIND_BYTES:
    case WISP_KIND_RAW:
        return size != 0 ? NULL : "has no size";
    case WISP_KIND_BOOL:
    case WISP_KIND_CHAR:
        return size == 1 ? NULL : "must be one byte wide";
    case WISP_KIND_ENUM:
        if (!element->enumeration)
            return "is an enum without names";
        __attribute__((fallthrough));
    case WISP_KIND_INT:
    case WISP_KIND_UINT:
        return size == 1 || size == 2 || size == 4 || size == 8 ? NULL
                                                                : "must be 1, 2, 4 or 8 bytes wide";
    case WISP_KIND_FLOAT:
        return size == 4 || size == 8 ? NULL : "must be 4 or 8 bytes wide";
    case WISP_KIND_REF:
    case WISP_KIND_WEAK:
    case WISP_KIND_SOFT:
    case WISP_KIND_SOFT_CLASS:
        return size == 8 && offset % 8 == 0 ? NULL : "must be 8 bytes wide, and aligned";
    case WISP_KIND_STRUCT:
        if (size == 0 || !element->target || element->target->size != size)
            return "is not the size of the struct that it embeds";
        return offset & (element->target->align - 1) ? "is misaligned" : NULL;
    }
    return "is of an unknown kind";
}

int wisp__element_check(const wisp_field *element)
{
    if (!element)
        return wisp__fail(EINVAL, "the description of the element is NULL");
    if (!wisp__element_fault(element, 0))
        return 0;
    return wisp__fail(EINVAL, "%s is %s of %zu bytes: a wrong size, or no type or names for it",
                      wisp__element_name(element), wisp__kind_phrase(element->kind), element->size);
}

/* wisp_type_define copies enums, so they are compared by their values. */
static bool enums_equal(const wisp_enum *a, const wisp_enum *b)
{
    if (!a || !b || a == b)
        return a == b;
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = a->values[i].value == b->values[i].value;
    return equal;
}

bool wisp__element_equal(const wisp_field *a, const wisp_field *b)
{
    for (; a && b && a != b; a = a->element, b = b->element)
        if (a->kind != b->kind || a->size != b->size || a->target != b->target ||
            ((a->flags ^ b->flags) & WISP_FIELD_UNSIGNED) ||
            !enums_equal(a->enumeration, b->enumeration))
            return false;
    return a == b;
}
