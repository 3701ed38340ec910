/* Soft class pointers. A path with a "#" leads to a part of a plugin; any other is a name in the
 * registry, which is asked every time because a type can be unregistered. */
#include <errno.h>

#include "assets/assets.h"
#include "assets/plugin.h"

static wisp_soft as_soft(wisp_soft_class soft)
{
    return (wisp_soft){soft.entry};
}

int wisp_soft_class_from_path(wisp_thread *t, const char *path, wisp_soft_class *soft)
{
    wisp_soft made;
    int error = wisp_soft_from_path(t, path, soft ? &made : NULL);
    if (soft && !error)
        WISP_STORE(t, soft->entry, made.entry);
    return error;
}

const char *wisp_soft_class_path(wisp_soft_class soft)
{
    return wisp_soft_path(as_soft(soft));
}

static const wisp_type *loaded_type(wisp_thread *t, wisp_soft_class soft)
{
    wisp_path_entry *entry = soft.entry;
    if (!entry)
        return NULL;
    if (entry->asset) {
        const wisp__class *class = WISP_SOFT_GET(t, wisp__class, as_soft(soft));
        return class ? class->type : NULL;
    }
    wisp_path_entry *successor =
        wisp__entry_is_orphan(t, entry) ? wisp__entry_find(t, entry->text, entry->length) : NULL;
    return wisp_type_find(wisp__entry_follow(successor ? successor : entry)->text);
}

wisp_soft_state wisp_soft_class_state_of(wisp_thread *t, wisp_soft_class soft)
{
    if (!soft.entry)
        return WISP_SOFT_NULL;
    return loaded_type(t, soft) ? WISP_SOFT_LOADED : WISP_SOFT_PENDING;
}

const wisp_type *wisp_soft_class_get(wisp_thread *t, wisp_soft_class soft,
                                     const wisp_type *base_or_null)
{
    const wisp_type *type = loaded_type(t, soft);
    return !base_or_null || wisp_type_is_a(type, base_or_null) ? type : NULL;
}

/* As wisp_soft_class_get, with a cause. */
static const wisp_type *require_type(wisp_thread *t, wisp_soft_class soft,
                                     const wisp_type *base_or_null)
{
    if (wisp__check_soft(t, as_soft(soft)))
        return NULL;
    const wisp_type *type = loaded_type(t, soft);
    if (!type)
        wisp__fail(ENOENT, "the type %s is not %s", soft.entry->text,
                   soft.entry->asset ? "loaded" : "registered");
    else if (base_or_null && !wisp_type_is_a(type, base_or_null))
        wisp__fail(EPROTOTYPE, "%s does not inherit from %s", soft.entry->text, base_or_null->name);
    else
        return type;
    return NULL;
}

const wisp_type *wisp_soft_class_load(wisp_thread *t, wisp_soft_class soft,
                                      const wisp_type *base_or_null)
{
    wisp__require_scope(t, __func__);
    if (soft.entry && soft.entry->asset && !WISP_SOFT_LOAD(t, wisp__class, as_soft(soft)))
        return NULL;
    return require_type(t, soft, base_or_null);
}

wisp_request *wisp_soft_class_request(wisp_thread *t, wisp_soft_class soft,
                                      const wisp_request_options *options_or_null)
{
    wisp__require_scope(t, __func__);
    wisp_soft path = as_soft(soft);
    if (soft.entry && soft.entry->asset)
        return wisp_request_load(t, &path, 1, options_or_null);
    return require_type(t, soft, NULL) ? wisp_request_load(t, NULL, 0, options_or_null) : NULL;
}

void *wisp_soft_class_new(wisp_thread *t, wisp_soft_class soft, const wisp_type *base_or_null)
{
    wisp__require_scope(t, __func__);
    const wisp_type *type = require_type(t, soft, base_or_null);
    return type ? wisp_new(t, type, 0) : NULL;
}
