/* Finding the element that a path such as "limits.rates[2]" names. */
#include <errno.h>
#include <string.h>

#include <wisp/object.h>
#include <wisp/value.h>

#include "base/report.h"
#include "reflect/lookup.h"
#include "reflect/own_types.h"
#include "world/require.h"

struct place {
    wisp_field field; /* of one element, or of a whole char array */
    size_t offset;    /* from the start of the object */
};

static int malformed(const char *path)
{
    return wisp__fail(EINVAL, "\"%s\" is not a path of names, dots and [indexes]", path);
}

/* Reads "[digits]", and gives what follows it, or NULL. A huge index becomes SIZE_MAX. */
static const char *parse_index(const char *at, size_t *index)
{
    size_t digits = strspn(++at, "0123456789");
    if (!digits || at[digits] != ']')
        return NULL;
    for (*index = 0; *at != ']'; at++)
        if (__builtin_mul_overflow(*index, (size_t)10, index) ||
            __builtin_add_overflow(*index, (size_t)(*at - '0'), index))
            *index = SIZE_MAX;
    return at + 1;
}

/* Steps from the struct at `place` into one of its fields. */
static int enter_field(struct place *place, const wisp_field *field, const size_t *index,
                       size_t object_size)
{
    bool is_array = field->flags & (WISP_FIELD_ARRAY | WISP_FIELD_FLEX);
    size_t count = field->count;
    place->offset += field->offset;
    if (field->flags & WISP_FIELD_FLEX)
        count = place->offset < object_size ? (object_size - place->offset) / field->size : 0;
    place->field = *field;
    place->field.flags &= ~(uint32_t)(WISP_FIELD_ARRAY | WISP_FIELD_FLEX);
    place->field.count = 1;

    if (index && !is_array)
        return wisp__fail(EINVAL, "%s is not a fixed or flexible array", field->name);
    if (index && *index >= count)
        return wisp__fail(ERANGE, "%s has %zu elements, and none at index %zu", field->name, count,
                          *index);
    if (index) {
        place->offset += *index * field->size;
    } else if (is_array && field->kind == WISP_KIND_CHAR) {
        place->field.flags |= WISP_FIELD_ARRAY;
        place->field.count = count;
    } else if (is_array) {
        return wisp__fail(EINVAL, "%s is an array, and needs an index", field->name);
    }
    return 0;
}

static int resolve(wisp_thread *t, const void *obj, const char *path, struct place *place)
{
    const wisp_type *type = wisp_type_of(t, obj);
    if (!type || !path)
        return wisp__fail(EINVAL, "a field needs an object of this heap, and a path");
    if (wisp__is_own_type(type))
        return wisp__fail(EPERM, "the fields of %s are private", type->name);
    size_t object_size = wisp_size_of(t, obj);

    for (const char *at = path;; at++) {
        size_t length = strcspn(at, ".[");
        if (!length)
            return malformed(path);
        const wisp_field *field = wisp__field_named(type, at, length);
        if (!field)
            return ENOENT;
        at += length;

        size_t index = 0;
        bool indexed = *at == '[';
        if (indexed)
            at = parse_index(at, &index);
        if (!at || (*at && *at != '.'))
            return malformed(path);
        int error = enter_field(place, field, indexed ? &index : NULL, object_size);
        if (error || !*at)
            return error;
        if (field->kind != WISP_KIND_STRUCT)
            return wisp__fail(EINVAL, "\"%s\": %s is not an embedded struct", path, field->name);
        type = field->target;
    }
}

int wisp_field_get(wisp_thread *t, const void *obj, const char *path, wisp_value *value)
{
    wisp__require_scope(t, __func__);
    struct place place = {0};
    int error = resolve(t, obj, path, &place);
    return error ? error
                 : wisp_field_read(t, &place.field, (const char *)obj + place.offset, value);
}

int wisp_field_set(wisp_thread *t, void *obj, const char *path, wisp_value value)
{
    wisp__require_scope(t, __func__);
    struct place place = {0};
    int error = resolve(t, obj, path, &place);
    return error ? error : wisp_field_write(t, &place.field, (char *)obj + place.offset, value);
}
