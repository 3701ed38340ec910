/* Naming objects. A path holds its object weakly: it is free again once the object is killed or
 * collected. An object has at most one path, and an object without one pays nothing.
 *
 * A path is UTF-8 without control characters, compared byte by byte: names joined by "/", with an
 * optional "/" in front. No name is empty, "." or "..". "asset#part" names a sub-object that the
 * asset's loader has added. A call that is given other text fails with EINVAL, or ENAMETOOLONG.
 *
 * Every call needs a scope unless it says otherwise. Calls that change a path may park and block as
 * wisp_new, can fail with ENOMEM, and change nothing when they fail. */
#ifndef WISP_PATH_H
#define WISP_PATH_H

#include <wisp/type.h>

WISP__BEGIN

/* The longest path, without its terminator. */
#define WISP_PATH_MAX_BYTES 1024

/* Flags of wisp_path_publish and wisp_path_rename. */
enum {
    WISP_PATH_REPLACE = 1,    /* take the path even if an object has it */
    WISP_PATH_LEAVE_ALIAS = 2 /* wisp_path_rename: the old path redirects to the new one */
};

/* Whether `path` is well formed. Needs no scope, never parks or blocks.
 * Fails with EINVAL or ENAMETOOLONG. */
WISP__API int wisp_path_check(const char *path);

/* Gives `obj` a path; through an alias, the path that it leads to. Fails with EEXIST if the path is
 * taken, EBUSY if `obj` has another path, or EINVAL for a sub-object's path or for an object that
 * is killed or not of this heap. */
WISP__API int wisp_path_publish(wisp_thread *t, const char *path, void *obj, unsigned flags);

/* Frees a path, and returns the object that had it. Never parks, may wait briefly for another
 * thread. Fails with ENOENT, or EINVAL for a sub-object's path. */
WISP__API void *wisp_path_withdraw(wisp_thread *t, const char *path);

/* The object at `path`, if it is in memory and is of `type_or_null` or a subtype; otherwise NULL.
 * It loads nothing, takes no lock, never parks or blocks, and cannot fail. */
WISP__API void *wisp_path_find(wisp_thread *t, const char *path, const wisp_type *type_or_null);

/* wisp_path_find as a T *. */
#define WISP_PATH_FIND(t, T, path) ((T *)wisp_path_find((t), (path), WISP_TYPEOF(T)))

/* Builds an object, in the caller's scope and with no lock held. NULL with errno if it cannot. */
typedef void *wisp_create_fn(wisp_thread *t, void *arg);

/* The object at `path`, or else a new one from `create_or_null`, or from wisp_new. Threads that
 * race may each build one: all get the same object, and the others are never published. Fails as
 * wisp_path_publish or `create_or_null`, and with EPROTOTYPE if the object is not a `type`. */
WISP__API void *wisp_path_find_or_create(wisp_thread *t, const char *path, const wisp_type *type,
                                         wisp_create_fn *create_or_null, void *arg);

/* The path of `obj`, or NULL; sub-objects have none. The text is in a managed object, so it lasts
 * as a local does. Never parks or blocks, cannot fail. */
WISP__API const char *wisp_path_of(wisp_thread *t, const void *obj);

/* Moves the object at `from` to `to`; it is never absent from both. If `to` is an alias of `from`,
 * that alias ends. Fails with ENOENT if `from` is free, and otherwise as wisp_path_publish. */
WISP__API int wisp_path_rename(wisp_thread *t, const char *from, const char *to, unsigned flags);

/* Redirects `from`, and the sub-objects under it, to `to`, in place of any earlier alias of `from`.
 * An alias lasts until it is removed. Fails with ELOOP if `to` leads back to `from`, EEXIST if an
 * object has `from`, or EINVAL if only one of the two names a sub-object. */
WISP__API int wisp_path_alias(wisp_thread *t, const char *from, const char *to);

/* Removes an alias. Never parks, may wait briefly for another thread. Fails with ENOENT. */
WISP__API int wisp_path_unalias(wisp_thread *t, const char *from);

WISP__END

#endif
