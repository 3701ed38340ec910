#include "containers/target.h"

#include <errno.h>
#include <string.h>

#include <wisp/array.h>
#include <wisp/map.h>
#include <wisp/object.h>

#include "base/check.h"
#include "base/report.h"
#include "reflect/element.h"
#include "world/world.h"

WISP_TYPE(wisp__path_entry_base, WISP_FIELDS(WISP_WEAK(wisp__path_entry_base, target)));

static bool map_suits(wisp_thread *t, const wisp_map *map, const wisp_field *field)
{
    wisp_map_options has = WISP_MAP_OPTIONS_INIT;
    wisp_map_options wanted = WISP_MAP_OPTIONS_INIT;
    return !wisp_map_describe(t, map, &has) && !wisp_map_describe_field(field, &wanted) &&
           has.keys == wanted.keys && has.values == wanted.values &&
           (!wanted.value_type || wisp_type_is_a(has.value_type, wanted.value_type));
}

static int check_object(wisp_thread *t, const wisp_field *field, const wisp_type *wanted,
                        const void *obj)
{
    if (!obj)
        return 0;
    const char *name = wisp__element_name(field);
    const wisp_type *type = wisp_type_of(t, obj);
    if (!type)
        return wisp__fail(EINVAL, "%s cannot hold %p: it is not an object of this heap", name, obj);
    if ((field->kind == WISP_KIND_SOFT || field->kind == WISP_KIND_SOFT_CLASS) &&
        !wisp__is_path_entry(type))
        return wisp__fail(EINVAL, "%s is %s, and cannot point straight to a %s", name,
                          wisp__kind_phrase(field->kind), type->name);
    if (wanted && type != wanted && !wisp_type_is_a(type, wanted))
        return wisp__fail(EINVAL, "%s points to %s, not to %s", name, wanted->name, type->name);
    if (field->element && type == WISP_TYPEOF(wisp_array) &&
        !wisp__element_equal(wisp_array_element(obj), field->element))
        return wisp__fail(EINVAL, "%s points to an array of other elements than this one", name);
    if (field->element && type == WISP_TYPEOF(wisp_map) && !map_suits(t, obj, field))
        return wisp__fail(EINVAL, "%s points to a map of other keys or values than this one", name);
    return 0;
}

int wisp__check_target(wisp_thread *t, const wisp_field *field, const void *item)
{
    WISP__CHECK(wisp__in_scope(t));
    void *obj;
    wisp_weak weak;
    switch (field->kind) {
    case WISP_KIND_REF:
        memcpy((void *)&obj, item, sizeof obj);
        return check_object(t, field, field->target, obj);
    case WISP_KIND_SOFT:
    case WISP_KIND_SOFT_CLASS:
        /* The pointer is to a path entry; the target type applies when the path is resolved. */
        memcpy((void *)&obj, item, sizeof obj);
        return check_object(t, field, NULL, obj);
    case WISP_KIND_WEAK:
        memcpy(&weak, item, sizeof weak);
        return field->target ? check_object(t, field, field->target, wisp_weak_get(t, weak)) : 0;
    default:
        return 0;
    }
}
