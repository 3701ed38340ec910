/* The loader of plugins. */
#include "assets/plugin.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "assets/assets.h"
#include "base/offheap.h"

typedef struct wisp__plugin_asset {
    const struct wisp__plugin *exports;
} wisp__plugin_asset;

WISP_STATIC_TYPE(wisp__plugin_asset);
WISP_TYPE(wisp__class);

static int fail_with_errno(wisp_load *load, const char *file)
{
    int error = errno;
    return wisp_load_fail(load, error, "%s: %s", file, wisp__error_text(error));
}

/* A path has no "..", but a link could still lead out of the directory. */
static int locate(wisp_load *load, const char *directory, char real[PATH_MAX])
{
    const char *name = wisp_load_relative_path(load);
    if (!*name)
        return wisp_load_fail(load, ENOENT, "the path names no plugin");
    char file[PATH_MAX];
    if (snprintf(file, sizeof file, "%s/%s.so", directory, name) >= (int)sizeof file)
        return wisp_load_fail(load, ENAMETOOLONG, "the plugin's file name is too long");
    struct stat status;
    if (!realpath(file, real) || stat(real, &status) != 0)
        return fail_with_errno(load, file);
    size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    if (strncmp(real, directory, length) != 0 || real[length] != '/')
        return wisp_load_fail(load, EACCES, "%s leads out of the plugin directory", file);
    if (strchr(real, '$'))
        return wisp_load_fail(load, EACCES, "%s has a \"$\", which dlopen would expand", real);
    return S_ISREG(status.st_mode) ? 0 : wisp_load_fail(load, ENOEXEC, "%s is not a file", file);
}

static int add_class(wisp_thread *t, wisp_load *load, const wisp_type *type)
{
    wisp__class *class = wisp_type_check(type) ? NULL : WISP_NEW(t, wisp__class);
    if (!class)
        return wisp_load_fail(load, errno, "%s", wisp_last_error());
    class->type = type;
    return wisp_load_add_part(t, load, type->name, class);
}

static int offer(wisp_thread *t, wisp_load *load, const struct wisp__plugin *exports)
{
    for (size_t i = 0; i < exports->type_count; i++) {
        int error = add_class(t, load, exports->types[i]);
        if (error)
            return error;
    }
    /* One object for each path and file, kept for good, so that its types stay loaded. */
    char key[WISP_PATH_MAX_BYTES + 32];
    (void)snprintf(key, sizeof key, "%p %s", (const void *)exports, wisp_load_path(load));
    wisp__plugin_asset *plugin = WISP_NEW(t, wisp__plugin_asset);
    if (plugin) {
        plugin->exports = exports;
        plugin =
            wisp_map_get_or_put(t, wisp__assets_if_any(t)->plugins, wisp_key_text(key), plugin);
    }
    return plugin ? wisp_load_set_result(t, load, plugin) : ENOMEM;
}

static int load_plugin(wisp_thread *t, wisp_load *load, void *directory)
{
    char file[PATH_MAX];
    int error = locate(load, directory, file);
    if (error)
        return error;
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return wisp_load_fail(load, ENOEXEC, "%s", dlerror());
    const struct wisp__plugin *exports = dlsym(library, "wisp_plugin");
    if (!exports)
        return wisp_load_fail(load, ENOEXEC, "%s has no WISP_PLUGIN", file);
    if (exports->version / 100 > WISP_VERSION / 100 ||
        exports->version / 10000 != WISP_VERSION_MAJOR)
        return wisp_load_fail(load, ENOEXEC, "%s was built for wisp version %d, and this is %d",
                              file, exports->version, WISP_VERSION);
    wisp_enter(t);
    error = offer(t, load, exports);
    wisp_leave(t);
    return error;
}

int wisp_mount_plugins(wisp_thread *t, const char *prefix, const char *directory)
{
    if (!directory)
        return wisp__fail(EINVAL, "wisp_mount_plugins: the directory is NULL");
    char real[PATH_MAX];
    struct stat status;
    wisp_blocking_begin(t);
    int error = realpath(directory, real) && stat(real, &status) == 0
                    ? (S_ISDIR(status.st_mode) ? 0 : ENOTDIR)
                    : errno;
    wisp_blocking_end(t);
    if (error)
        return wisp__fail(error, "cannot mount %s: %s", directory, wisp__error_text(error));
    wisp_loader loader = WISP_LOADER_INIT;
    loader.load = load_plugin;
    loader.release = wisp__free;
    loader.arg = wisp__strdup(real);
    if (!loader.arg)
        return wisp__fail(ENOMEM, "no memory to mount %s", directory);
    error = wisp_mount(t, prefix, &loader);
    if (error)
        wisp__free(loader.arg);
    return error;
}
