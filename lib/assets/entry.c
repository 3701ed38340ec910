/* The syntax of paths, and the table of their entries. */
#include "assets/entry.h"

#include <errno.h>

#include "assets/load.h"
#include "base/text.h"
#include "containers/target.h"

WISP_TYPE(wisp_path_entry, .base = WISP_TYPEOF(wisp__path_entry_base),
          WISP_FIELDS(WISP_REF(wisp_path_entry, alias, wisp_path_entry),
                      WISP_REF(wisp_path_entry, asset, wisp_path_entry),
                      WISP_REF(wisp_path_entry, part, wisp__part),
                      WISP_REF(wisp_path_entry, load, wisp_load),
                      WISP_REF(wisp_path_entry, previous_alias, wisp_path_entry),
                      WISP_REF(wisp_path_entry, next_alias, wisp_path_entry),
                      WISP_FLEX_VALUES(wisp_path_entry, text)),
          .guarded = true);
WISP_TYPE(wisp__parts, WISP_FIELDS(WISP_REF(wisp__parts, by_name, wisp_map)), .guarded = true);
WISP_TYPE(wisp__part, WISP_FIELDS(WISP_REF(wisp__part, parts, wisp__parts)), .guarded = true);
WISP_TYPE(wisp__pin, WISP_FIELDS(WISP_REF_ANY(wisp__pin, object)), .guarded = true);
WISP_TYPE(wisp__keeper,
          WISP_FIELDS(WISP_REF_ANY(wisp__keeper, object),
                      WISP_REF(wisp__keeper, next, wisp__keeper)),
          .guarded = true);
WISP_TYPE(wisp__record,
          WISP_FIELDS(WISP_REF(wisp__record, entry, wisp_path_entry),
                      WISP_REF(wisp__record, parts, wisp__parts),
                      WISP_REF(wisp__record, kept, wisp__keeper)),
          .guarded = true);

static const char *fault_in_characters(const char *path)
{
    for (size_t length; *path; path += length) {
        length = wisp__utf8_length(path);
        if (length != 0 && wisp__is_control(path))
            return "has a control character";
        if (length == 0)
            return "is not valid UTF-8";
    }
    return NULL;
}

static const char *fault_in_names(const char *path)
{
    const char *name = path + (*path == '/');
    for (;; name++) {
        size_t length = strcspn(name, "/#");
        if (length == 0)
            return "has an empty name";
        if (length <= 2 && strspn(name, ".") == length)
            return "has \".\" or \"..\" as a name";
        name += length;
        if (*name != '/')
            break;
    }
    if (*name && !name[1])
        return "has nothing after its \"#\"";
    return *name && strchr(name + 1, '#') ? "has more than one \"#\"" : NULL;
}

int wisp_path_check(const char *path)
{
    if (!path)
        return wisp__fail(EINVAL, "the path is NULL");
    if (strnlen(path, WISP_PATH_MAX_BYTES + 1) > WISP_PATH_MAX_BYTES)
        return wisp__fail(ENAMETOOLONG, "the path \"%.40s...\" is longer than %d bytes", path,
                          WISP_PATH_MAX_BYTES);
    const char *fault = fault_in_characters(path);
    if (!fault)
        fault = fault_in_names(path);
    return fault ? wisp__fail(EINVAL, "the path \"%.100s\" %s", path, fault) : 0;
}

static wisp_key key_of(const void *value)
{
    const wisp_path_entry *entry = value;
    return wisp_key_bytes(entry->text, entry->length);
}

wisp_map *wisp__entry_table_new(wisp_thread *t)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.values = WISP_MAP_WEAK;
    options.key_of = key_of;
    return wisp_map_new(t, &options);
}

wisp_path_entry *wisp__entry_find(wisp_thread *t, const char *path, size_t length)
{
    const wisp__assets *assets = wisp__assets_if_any(t);
    return assets ? wisp_map_get(t, assets->paths, wisp_key_bytes(path, length)) : NULL;
}

static wisp_path_entry *intern(wisp_thread *t, const char *path, size_t length,
                               wisp_path_entry *asset)
{
    wisp_path_entry *entry = wisp__entry_find(t, path, length);
    if (entry)
        return entry;
    const wisp__assets *assets = wisp__assets_of(t);
    entry = assets ? WISP_NEW_FLEX(t, wisp_path_entry, length + 1) : NULL;
    if (!entry)
        return NULL;
    memcpy(entry->text, path, length);
    entry->length = (uint32_t)length;
    WISP_STORE(t, entry->asset, asset);
    entry->self = wisp_weak_of(t, entry);
    if (!entry->self.bits)
        return NULL;
    return wisp_map_get_or_put(t, assets->paths, key_of(entry), entry);
}

wisp_path_entry *wisp__entry_intern(wisp_thread *t, const char *path)
{
    WISP__CHECK(wisp__in_scope(t));
    if (wisp_path_check(path))
        return NULL;
    size_t asset_length = strcspn(path, "#");
    wisp_path_entry *asset = intern(t, path, asset_length, NULL);
    return asset && path[asset_length] ? intern(t, path, strlen(path), asset) : asset;
}

bool wisp__entry_is_orphan(wisp_thread *t, const wisp_path_entry *entry)
{
    return !wisp_weak_get(t, entry->self);
}

wisp_path_entry *wisp__entry_follow(wisp_path_entry *entry)
{
    for (wisp_path_entry *next; (next = WISP_LOAD(entry->alias));)
        entry = next;
    return entry;
}

wisp_path_entry *wisp__entry_asset(wisp_path_entry *entry)
{
    entry = wisp__entry_follow(entry);
    return entry->asset ? wisp__entry_follow(entry->asset) : entry;
}

const char *wisp__entry_part_name(const wisp_path_entry *entry)
{
    return entry->text + entry->asset->length + 1;
}

wisp__record *wisp__record_of(wisp_thread *t, const void *obj)
{
    const wisp__assets *assets = wisp__assets_if_any(t);
    return assets ? wisp_ephemeron_map_get(t, assets->records, obj) : NULL;
}

void *wisp__parts_get(wisp_thread *t, const wisp__parts *parts_or_null, const char *name)
{
    const wisp__part *part =
        parts_or_null ? wisp_map_get(t, parts_or_null->by_name, wisp_key_text(name)) : NULL;
    return part ? wisp_weak_get(t, part->object) : NULL;
}
