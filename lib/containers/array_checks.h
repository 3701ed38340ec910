/* The checks that an array's calls start with. Each gives zero, or fails with EINVAL. */
#ifndef WISP_CONTAINERS_ARRAY_CHECKS_H
#define WISP_CONTAINERS_ARRAY_CHECKS_H

#include "containers/array_layout.h"
#include "containers/target.h"
#include "reflect/element.h"
#include "world/require.h"

static const wisp_field any_ref = {.kind = WISP_KIND_REF, .size = sizeof(void *), .count = 1};

static inline int check_array(wisp_thread *t, const char *call, const wisp_array *array)
{
    wisp__require_scope(t, call);
    if (array && array->class)
        return wisp__check_own(t, call, array);
    wisp__fail(EINVAL, "%s: the array is NULL, or not from wisp_array_new", call);
    return EINVAL;
}

static inline int check_item(wisp_thread *t, const char *call, const wisp_array *array,
                             const wisp_field *as, const void *item)
{
    if (check_array(t, call, array))
        return EINVAL;
    if (!as || !item) {
        wisp__fail(EINVAL, "%s: the item or its description is NULL", call);
        return EINVAL;
    }
    const wisp_field *element = &array->class->element;
    if (as->kind != element->kind || as->size != element->size)
        return wisp__fail(EINVAL, "%s: an element is %s of %zu bytes, not %s of %zu", call,
                          wisp__kind_phrase(element->kind), element->size,
                          wisp__kind_phrase(as->kind), as->size);
    if (element->kind == WISP_KIND_STRUCT && as->target != element->target)
        return wisp__fail(EINVAL, "%s: the elements are %s structs, and the item is not", call,
                          element->target->name);
    return 0;
}

static inline int check_incoming(wisp_thread *t, const char *call, const wisp_array *array,
                                 const wisp_field *as, const void *item)
{
    int error = check_item(t, call, array, as, item);
    return error ? error : wisp__check_target(t, &array->class->element, item);
}

static inline int check_outgoing(wisp_thread *t, const char *call, const wisp_array *array,
                                 const wisp_field *as, const void *item)
{
    int error = check_item(t, call, array, as, item);
    if (error)
        return error;
    const wisp_type *held = array->class->element.target;
    if (as->target && as->target != held && !wisp_type_is_a(held, as->target))
        return wisp__fail(EINVAL, "%s: the elements point to %s, not to %s", call,
                          held ? held->name : "any type", as->target->name);
    return 0;
}

#endif
