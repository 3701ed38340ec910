/* Types by name. A name's entry is never removed: unregistering only empties it. */
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include <wisp/reflect.h>

#include "base/offheap.h"
#include "base/report.h"
#include "reflect/intern.h"

struct registration {
    struct wisp__interned link;
    const wisp_type *_Atomic type;
    char name[];
};

static struct wisp__intern_table registry;

static struct registration *find(const char *name)
{
    return (struct registration *)wisp__intern_find(&registry, name, strlen(name));
}

static struct registration *find_or_add(const char *name)
{
    struct registration *entry = find(name);
    if (entry)
        return entry;
    size_t length = strlen(name);
    struct registration *fresh = wisp__calloc(1, sizeof *fresh + length + 1);
    if (!fresh)
        return NULL;
    memcpy(fresh->name, name, length + 1);
    fresh->link = (struct wisp__interned){.key = fresh->name, .key_length = length};
    entry = (struct registration *)wisp__intern_add(&registry, &fresh->link);
    if (entry != fresh)
        wisp__free(fresh);
    return entry;
}

int wisp_type_register(const wisp_type *type)
{
    wisp__refuse_in_hook(__func__);
    int error = wisp_type_check(type);
    if (error)
        return error;
    struct registration *entry = find_or_add(type->name);
    if (!entry)
        return wisp__fail(ENOMEM, "no memory to register type %s", type->name);
    const wisp_type *earlier = NULL;
    if (atomic_compare_exchange_strong(&entry->type, &earlier, type) || earlier == type)
        return 0;
    return wisp__fail(EEXIST, "another type is registered as %s", type->name);
}

int wisp_type_unregister(const wisp_type *type)
{
    struct registration *entry = type && type->name ? find(type->name) : NULL;
    const wisp_type *expected = type;
    if (entry && atomic_compare_exchange_strong(&entry->type, &expected, NULL))
        return 0;
    return wisp__fail(ENOENT, "wisp_type_unregister: that type is not registered");
}

const wisp_type *wisp_type_find(const char *name)
{
    if (!name) {
        wisp__fail(EINVAL, "wisp_type_find: the name is NULL");
        return NULL;
    }
    struct registration *entry = find(name);
    const wisp_type *type = entry ? atomic_load(&entry->type) : NULL;
    if (!type)
        wisp__fail(ENOENT, "no type is registered as \"%s\"", name);
    return type;
}
