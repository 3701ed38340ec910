/* Reading what a path leads to, without a lock. entry.h has the invariants. */
#include <errno.h>

#include "assets/assets.h"
#include "base/testing.h"

/* Follows aliases to an entry's own object. Leaves *entry where they end. */
static void *own_object(wisp_thread *t, wisp_path_entry **entry)
{
    for (;;) {
        wisp_weak target = WISP_LOAD((*entry)->target);
        wisp__step("soft.target_read");
        if (target.bits == WISP__REDIRECTED) {
            wisp_path_entry *next = WISP_LOAD((*entry)->alias);
            *entry = next ? next : *entry;
            continue;
        }
        void *obj = wisp_weak_get(t, target);
        /* The object may have been replaced and then killed, so a miss counts only if the target
         * has not changed. */
        if (obj || WISP_LOAD((*entry)->target).bits == target.bits)
            return obj;
    }
}

static void *asset_object(wisp_thread *t, wisp_path_entry *entry)
{
    return entry ? own_object(t, &entry) : NULL;
}

static wisp__part *find_part(wisp_thread *t, const void *asset, const char *name)
{
    const wisp__record *record = wisp__record_of(t, asset);
    const wisp__parts *parts = record ? WISP_LOAD(record->parts) : NULL;
    return parts ? wisp_map_get(t, parts->by_name, wisp_key_text(name)) : NULL;
}

static void *part_object(wisp_thread *t, wisp_path_entry *entry)
{
    const void *asset = asset_object(t, entry->asset);
    if (!asset)
        return NULL;
    wisp__part *part = WISP_LOAD(entry->part);
    if (!part || wisp_weak_get(t, WISP_LOAD(part->parts->owner)) != asset) {
        part = find_part(t, asset, wisp__entry_part_name(entry));
        if (!part)
            return NULL;
        WISP_STORE(t, entry->part, part);
    }
    return wisp_weak_get(t, part->object);
}

static void *entry_object(wisp_thread *t, wisp_path_entry *entry)
{
    void *obj = own_object(t, &entry);
    return entry->asset ? part_object(t, entry) : obj;
}

static void *path_object(wisp_thread *t, const char *path)
{
    size_t length = strnlen(path, WISP_PATH_MAX_BYTES + 1);
    wisp_path_entry *entry = wisp__entry_find(t, path, length);
    if (entry)
        return entry_object(t, entry);
    const char *mark = memchr(path, '#', length);
    const void *asset =
        mark ? asset_object(t, wisp__entry_find(t, path, (size_t)(mark - path))) : NULL;
    const wisp__part *part = asset ? find_part(t, asset, mark + 1) : NULL;
    return part ? wisp_weak_get(t, part->object) : NULL;
}

static void *only_if(wisp_thread *t, void *obj, const wisp_type *type_or_null)
{
    return obj && type_or_null ? wisp_cast(t, obj, type_or_null) : obj;
}

void *wisp__soft_get_slow(wisp_thread *t, wisp_path_entry *entry, const wisp_type *type_or_null)
{
    void *obj =
        wisp__entry_is_orphan(t, entry) ? path_object(t, entry->text) : entry_object(t, entry);
    return only_if(t, obj, type_or_null);
}

void *wisp_path_find(wisp_thread *t, const char *path, const wisp_type *type_or_null)
{
    wisp__require_scope(t, __func__);
    return path ? only_if(t, path_object(t, path), type_or_null) : NULL;
}

int wisp_soft_from_path(wisp_thread *t, const char *path, wisp_soft *soft)
{
    wisp__require_scope(t, __func__);
    if (!soft)
        return wisp__fail(EINVAL, "there is no soft pointer to set: its address is NULL");
    wisp_path_entry *entry = NULL;
    if (path && *path && !(entry = wisp__entry_intern(t, path)))
        return errno;
    WISP_STORE(t, soft->entry, entry);
    return 0;
}

const char *wisp_soft_path(wisp_soft soft)
{
    return soft.entry ? soft.entry->text : NULL;
}

bool wisp_soft_equal(wisp_soft a, wisp_soft b)
{
    /* Two entries have the same text if one is an orphan: see entry.h. */
    return a.entry == b.entry || (a.entry && b.entry && strcmp(a.entry->text, b.entry->text) == 0);
}

wisp_soft_state wisp_soft_state_of(wisp_thread *t, wisp_soft soft)
{
    if (!soft.entry)
        return WISP_SOFT_NULL;
    return wisp_soft_get(t, soft, NULL) ? WISP_SOFT_LOADED : WISP_SOFT_PENDING;
}
