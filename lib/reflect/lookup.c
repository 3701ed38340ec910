#include "reflect/lookup.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include <wisp/reflect.h>

#include "base/report.h"

static bool is_named(const char *candidate, const char *name, size_t length)
{
    return candidate && strlen(candidate) == length && memcmp(candidate, name, length) == 0;
}

/* How much of a name to show in a message. */
static int shown(size_t length)
{
    return length < 100 ? (int)length : 100;
}

static const char *name_of(const wisp_enum *names)
{
    return names->name ? names->name : "the enum";
}

size_t wisp_type_field_count(const wisp_type *type)
{
    if (wisp_type_check(type))
        return 0;
    size_t count = 0;
    for (; type; type = type->base)
        count += type->field_count;
    return count;
}

const wisp_field *wisp_type_field_at(const wisp_type *type, size_t index)
{
    if (wisp_type_check(type))
        return NULL;
    size_t first = wisp_type_field_count(type);
    if (index >= first) {
        wisp__fail(ERANGE, "%s has %zu fields, and none at index %zu", type->name, first, index);
        return NULL;
    }
    for (;; type = type->base) {
        first -= type->field_count;
        if (index >= first)
            return &type->fields[index - first];
    }
}

const wisp_field *wisp__field_named(const wisp_type *type, const char *name, size_t length)
{
    const wisp_type *owner = type;
    do {
        for (size_t i = 0; i < owner->field_count; i++)
            if (is_named(owner->fields[i].name, name, length))
                return &owner->fields[i];
        owner = owner->base;
    } while (owner);
    wisp__fail(ENOENT, "%s has no field \"%.*s\"", type->name, shown(length), name);
    return NULL;
}

const wisp_field *wisp_type_field(const wisp_type *type, const char *name)
{
    if (!name) {
        wisp__fail(EINVAL, "wisp_type_field: the name is NULL");
        return NULL;
    }
    return wisp_type_check(type) ? NULL : wisp__field_named(type, name, strlen(name));
}

const char *wisp_enum_name(const wisp_enum *names, int64_t value)
{
    if (!names) {
        wisp__fail(EINVAL, "wisp_enum_name: the enum is NULL");
        return NULL;
    }
    for (size_t i = 0; i < names->count; i++)
        if (names->values[i].value == value)
            return names->values[i].name;
    wisp__fail(ENOENT, "%s has no name for %" PRId64, name_of(names), value);
    return NULL;
}

int wisp__enum_value(const wisp_enum *names, const char *name, size_t length, int64_t *value)
{
    if (!names || !name || !value)
        return wisp__fail(EINVAL, "wisp_enum_value: an argument is NULL");
    for (size_t i = 0; i < names->count; i++) {
        if (is_named(names->values[i].name, name, length)) {
            *value = names->values[i].value;
            return 0;
        }
    }
    return wisp__fail(ENOENT, "%s has no value \"%.*s\"", name_of(names), shown(length), name);
}

int wisp_enum_value(const wisp_enum *names, const char *name, int64_t *value)
{
    return wisp__enum_value(names, name, name ? strlen(name) : 0, value);
}
