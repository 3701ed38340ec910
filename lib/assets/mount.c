/* Which loader serves which paths. A running load holds its mount, so that outlasts an unmount. */
#include <errno.h>

#include "assets/assets.h"
#include "base/sized.h"

static void finalize(wisp_thread *t, void *self)
{
    (void)t;
    const wisp__mount *mount = self;
    if (mount->loader.release)
        mount->loader.release(mount->loader.arg);
}

WISP_TYPE(wisp__mount,
          WISP_FIELDS(WISP_REF(wisp__mount, next, wisp__mount), WISP_RAW(wisp__mount, loader),
                      WISP_FLEX_VALUES(wisp__mount, prefix)),
          .finalize = finalize, .guarded = true);

static bool covers(const wisp__mount *mount, const char *path)
{
    size_t length = mount->length;
    return length == 0 || (strncmp(path, mount->prefix, length) == 0 &&
                           (path[length - 1] == '/' || path[length] == '/' || !path[length]));
}

wisp__mount *wisp__mount_for(const wisp__assets *assets, const char *path)
{
    wisp__mount *best = NULL;
    for (wisp__mount *mount = assets->mounts; mount; mount = mount->next)
        if (covers(mount, path) && (!best || mount->length > best->length))
            best = mount;
    return best;
}

/* Copies `given` without a final "/", unless that is all of it. */
static int normalize(char prefix[WISP_PATH_MAX_BYTES + 2], const char *given)
{
    if (!given)
        return wisp__fail(EINVAL, "the prefix is NULL");
    size_t length = strnlen(given, WISP_PATH_MAX_BYTES + 1);
    if (length > 1 && given[length - 1] == '/' && !given[length])
        length--;
    memcpy(prefix, given, length);
    prefix[length] = '\0';
    if (strchr(prefix, '#'))
        return wisp__fail(EINVAL, "the prefix \"%s\" has a \"#\"", given);
    if (length == 0 || strcmp(given, "/") == 0)
        return 0;
    return wisp_path_check(prefix) ? errno = EINVAL : 0;
}

static wisp__mount *const *link_to(wisp__assets *assets, const char *prefix)
{
    wisp__mount *const *link = &assets->mounts;
    while (*link && strcmp((*link)->prefix, prefix) != 0)
        link = &(*link)->next;
    return link;
}

static int add(wisp_thread *t, const char *prefix, const wisp_loader *loader)
{
    size_t length = strlen(prefix);
    wisp__assets *assets = wisp__assets_of(t);
    wisp__mount *mount = assets ? WISP_NEW_FLEX(t, wisp__mount, length + 1) : NULL;
    if (!mount)
        return errno;
    memcpy(mount->prefix, prefix, length + 1);
    mount->length = length;
    wisp__assets_lock(t, assets);
    wisp__mount *const *link = link_to(assets, prefix);
    bool taken = *link != NULL;
    if (!taken) {
        mount->loader = *loader;
        WISP_STORE(t, *link, mount);
    }
    wisp__assets_unlock(t, assets);
    return taken ? wisp__fail(EEXIST, "a loader is mounted on \"%s\" already", prefix) : 0;
}

int wisp_mount(wisp_thread *t, const char *prefix, const wisp_loader *loader)
{
    static const struct wisp__sized_struct sized =
        WISP__SIZED_STRUCT(wisp_loader, WISP_LOADER_INIT);
    wisp__refuse_in_hook(__func__);
    wisp_loader copy;
    char normal[WISP_PATH_MAX_BYTES + 2];
    if (normalize(normal, prefix) || wisp__sized_read(&sized, &copy, loader))
        return EINVAL;
    if (!copy.load)
        return wisp__fail(EINVAL, "wisp_mount: the loader has no load function");
    bool borrowed = wisp__scope_borrow(t);
    int error = add(t, normal, &copy);
    wisp__scope_return(t, borrowed);
    return error;
}

int wisp_unmount(wisp_thread *t, const char *prefix)
{
    wisp__refuse_in_hook(__func__);
    char normal[WISP_PATH_MAX_BYTES + 2];
    wisp__assets *assets = wisp__assets_if_any(t);
    bool found = false;
    if (assets && normalize(normal, prefix) == 0) {
        bool borrowed = wisp__scope_borrow(t);
        wisp__assets_lock(t, assets);
        wisp__mount *const *link = link_to(assets, normal);
        wisp__mount *mount = *link;
        found = mount != NULL;
        if (found) {
            WISP_STORE(t, *link, mount->next);
            WISP_STORE(t, mount->next, NULL);
        }
        wisp__assets_unlock(t, assets);
        wisp__scope_return(t, borrowed);
    }
    return found ? 0 : wisp__fail(ENOENT, "nothing is mounted on \"%s\"", prefix ? prefix : "");
}
