/* Keeping objects alive from outside the heap. */
#ifndef WISP_ROOT_H
#define WISP_ROOT_H

#include <wisp/base.h>

WISP__BEGIN

/* A strong handle, cheap enough to take one per I/O request. Any thread may use it. */
typedef struct wisp_root wisp_root;

/* Makes a root for `obj`, which may be NULL. Works in or out of a scope. Outside one it opens its
 * own, and may park; inside one it never parks or blocks. Fails with ENOMEM, or EINVAL if `obj` is
 * not the start of an object of this heap. */
WISP__API wisp_root *wisp_root_new(wisp_thread *t, void *obj);

/* The root's object; NULL for a NULL root. Needs no scope, but outside one the object lives only
 * as long as the root holds it. Never parks or blocks, cannot fail. */
WISP__API void *wisp_root_get(const wisp_root *root);

/* Points the root at `obj`, which may be NULL. Works in or out of a scope, and parks as
 * wisp_root_new does. A NULL root, or one or an object of another heap, is misuse. */
WISP__API void wisp_root_set(wisp_thread *t, wisp_root *root, void *obj);

/* Names the root in reports. `name` is not copied: it must last as long as the heap. A NULL
 * root is ignored.
 * Needs no scope, never parks or blocks, cannot fail. */
WISP__API void wisp_root_set_name(wisp_root *root, const char *name);

/* Frees a root, from any thread, attached or not. NULL is ignored.
 * Needs no scope, never parks or blocks, cannot fail. */
WISP__API void wisp_root_free(wisp_root *root);

/* A global or a table outside the heap that holds strong pointers. Change those only in a scope. */
typedef struct wisp_root_source wisp_root_source;

/* Reports strong pointers in each pause, under the rules of wisp/trace.h. */
typedef void wisp_root_fn(wisp_tracer *tracer, void *arg);

/* Adds a callback that reports roots. `name` is copied. Needs no scope, never parks, may block
 * during a pause. Fails with ENOMEM, or EINVAL for a NULL callback. */
WISP__API wisp_root_source *wisp_root_source_callback(wisp_heap *heap, const char *name,
                                                      wisp_root_fn *callback, void *arg);

/* Adds the `count` pointers at `pointers` as roots; each is NULL or an object. `name` is copied.
 * Needs no scope, never parks, may block during a pause. Fails with ENOMEM, or EINVAL for a range
 * that is misaligned or overflows. */
WISP__API wisp_root_source *wisp_root_source_range(wisp_heap *heap, const char *name,
                                                   const void *pointers, size_t count);

/* Removes a source: it is not called or read after this returns. NULL is ignored.
 * Needs no scope, never parks, may block during a pause, cannot fail. */
WISP__API void wisp_root_source_free(wisp_root_source *source);

WISP__END

#endif
