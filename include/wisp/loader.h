/* Loaders: the code that builds the object for a path. wisp/request.h asks for loads. */
#ifndef WISP_LOADER_H
#define WISP_LOADER_H

#include <wisp/config.h>
#include <wisp/soft.h>

WISP__BEGIN

/* The most threads in a heap's pool, and the deepest nesting of loaders on one thread. */
#define WISP_MAX_LOADER_THREADS 16
#define WISP_MAX_LOAD_DEPTH 64

/* One run of a loader. It is valid, on the loader's thread, until the loader returns. */
typedef struct wisp_load wisp_load;

/* Builds one asset. It starts and ends outside any scope, so it may block on I/O, and runs on
 * several threads at once for different paths. It calls wisp_load_set_result and returns 0, or
 * returns an errno value, best through wisp_load_fail; then nothing of it is published. */
typedef int wisp_loader_fn(wisp_thread *t, wisp_load *load, void *arg);

/* Start from WISP_LOADER_INIT. */
typedef struct wisp_loader {
    size_t size; /* set by WISP_LOADER_INIT, so that later versions can add fields */
    wisp_loader_fn *load;
    void *arg;
    /* Optional. Runs once, as a finalizer does: some time after wisp_unmount and the last load, or
     * in wisp_heap_destroy. It does not run if wisp_mount fails. */
    void (*release)(void *arg);
} wisp_loader;

#define WISP_LOADER_INIT WISP__SIZED_INIT(wisp_loader)

/* Lets a copy of `loader` serve the paths under `prefix`: "config" and "config/" both cover
 * "config/a", but not "configs". "" covers all; the longest prefix wins. Works in or out of a
 * scope; may park and block. Fails with EEXIST, ENOMEM, or EINVAL for a bad prefix or loader. */
WISP__API int wisp_mount(wisp_thread *t, const char *prefix, const wisp_loader *loader);

/* Removes a mount. Its running loads go on, and what it has loaded stays. Works in or out of a
 * scope; may park and block briefly. Fails with ENOENT. */
WISP__API int wisp_unmount(wisp_thread *t, const char *prefix);

/* Sets how many loads the pool runs at once; the default is 2. Threads start when there is work.
 * Works in or out of a scope; may park and block. Fails with ENOMEM, or EINVAL unless `count` is
 * from 1 to WISP_MAX_LOADER_THREADS. */
WISP__API int wisp_set_loader_threads(wisp_thread *t, unsigned count);

/* ---- For a loader. These need no scope, and never park or block. */

/* The path to load. It has no "#part", and was no alias when the loader began. Cannot fail. */
WISP__API const char *wisp_load_path(const wisp_load *load);

/* The rest of that path after the mount's prefix, with no "/" in front; empty for the prefix
 * itself. Cannot fail. */
WISP__API const char *wisp_load_relative_path(const wisp_load *load);

/* Whether nobody wants the result any more: a slow loader can then return ECANCELED.
 * Cannot fail. */
WISP__API bool wisp_load_is_cancelled(wisp_load *load);

/* Records why the load fails, cut to about 400 bytes, and returns `error` for the loader to return.
 * Those who asked see it after the path. */
WISP__API __attribute__((format(printf, 3, 4))) int wisp_load_fail(wisp_load *load, int error,
                                                                   const char *format, ...);

/* ---- For a loader. These need a scope, and may park and block as wisp_new. They keep what they
 * are given alive. They fail with ENOMEM, or EINVAL for what is not an object of this heap, and
 * record the cause as wisp_load_fail does. */

/* Sets the object to publish. The load fails with EBUSY if that has another path. */
WISP__API int wisp_load_set_result(wisp_thread *t, wisp_load *load, void *obj);

/* Makes `obj` the sub-object "path#name". It appears with the result, and lives as long as that
 * does. Fails too with EEXIST, or as wisp_path_check for a bad name. */
WISP__API int wisp_load_add_part(wisp_thread *t, wisp_load *load, const char *name, void *obj);

/* Has `soft` loaded after the loader returns, and before the result is published. If that fails, so
 * does this load. The result keeps the dependency's current version alive. Cycles are fine. A null
 * `soft` is ignored. */
WISP__API int wisp_load_depend(wisp_thread *t, wisp_load *load, wisp_soft soft);

WISP__END

#endif
