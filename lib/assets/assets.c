/* The life cycle of a heap's assets. */
#include "assets/assets.h"

#include <errno.h>

#include "assets/load.h"

WISP_STATIC_TYPE(wisp__assets,
                 WISP_FIELDS(WISP_RAW(wisp__assets, extension),
                             WISP_REF(wisp__assets, paths, wisp_map),
                             WISP_REF(wisp__assets, records, wisp_ephemeron_map),
                             WISP_REF(wisp__assets, plugins, wisp_map),
                             WISP_REF(wisp__assets, aliases, wisp_path_entry),
                             WISP_REF(wisp__assets, mounts, wisp__mount),
                             WISP_REF(wisp__assets, completions, wisp_completions),
                             WISP_REFS(wisp__assets, first, wisp_load),
                             WISP_REFS(wisp__assets, last, wisp_load), WISP_RAW(wisp__assets, due),
                             WISP_RAW(wisp__assets, root), WISP_VALUE(wisp__assets, pool)),
                 .guarded = true);

static bool owns_caller(struct wisp__extension *extension)
{
    return wisp__pool_owns_caller((wisp__assets *)extension);
}

static void stop(struct wisp__extension *extension)
{
    wisp__assets *assets = (wisp__assets *)extension;
    wisp__wakeup_notify(&assets->changed);
    wisp__pool_stop(assets);
}

static void destroy(struct wisp__extension *extension)
{
    wisp__assets *assets = (wisp__assets *)extension;
    wisp__completions_close_all(assets);
    pthread_mutex_destroy(&assets->lock);
    wisp_root_free(assets->root);
}

static void after_fork(struct wisp__extension *extension)
{
    wisp__assets *assets = (wisp__assets *)extension;
    assets->survivor = wisp__this_host();
    wisp__pool_after_fork(assets);
    wisp__completions_after_fork(assets);
}

const struct wisp__extension_kind wisp__assets_kind = {owns_caller, stop, destroy, after_fork};

wisp__assets *wisp__assets_of(wisp_thread *t)
{
    WISP__CHECK(wisp__in_scope(t));
    wisp__assets *assets = wisp__assets_if_any(t);
    if (assets)
        return assets;
    wisp_map *paths = wisp__entry_table_new(t);
    wisp_map *plugins = paths ? wisp_map_new(t, NULL) : NULL;
    wisp_ephemeron_map *records = plugins ? wisp_ephemeron_map_new(t, NULL) : NULL;
    assets = records ? WISP_NEW(t, wisp__assets) : NULL;
    wisp_root *root = assets ? wisp_root_new(t, assets) : NULL;
    if (!root)
        return NULL;
    wisp_root_set_name(root, "paths and loads");
    WISP_STORE(t, assets->paths, paths);
    WISP_STORE(t, assets->plugins, plugins);
    WISP_STORE(t, assets->records, records);
    assets->heap = t->heap;
    assets->root = root;
    wisp__pool_init(assets);
    pthread_mutex_init(&assets->lock, NULL);
    assets->extension = (struct wisp__extension){.kind = &wisp__assets_kind, .lock = &assets->lock};
    if (!wisp__extension_install(&t->heap->extension, &assets->extension))
        destroy(&assets->extension);
    return wisp__assets_if_any(t);
}

void *wisp__expect_type(wisp_thread *t, const char *path, void *obj, const wisp_type *type_or_null)
{
    if (!type_or_null || wisp_is_a(t, obj, type_or_null))
        return obj;
    wisp__fail(EPROTOTYPE, "%s is a %s, not a %s", path, wisp_type_of(t, obj)->name,
               type_or_null->name);
    return NULL;
}

int wisp__check_soft(wisp_thread *t, wisp_soft soft)
{
    if (wisp_is_a(t, soft.entry, WISP_TYPEOF(wisp_path_entry)))
        return 0;
    return wisp__fail(EINVAL, "the soft pointer is %s", soft.entry ? "not of this heap" : "null");
}

wisp__assets *wisp__assets_for(wisp_thread *t, const void *handle, const char *call)
{
    if (!wisp_type_of(t, handle))
        wisp__misuse(call, t->name, "the handle is not of this heap");
    return wisp__assets_if_any(t);
}
