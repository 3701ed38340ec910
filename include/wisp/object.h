/* Allocating, identifying and killing objects. Objects are zeroed, aligned to 16 bytes or to what
 * their type asks, never moved, and have no header. A call that takes an object ignores the low
 * four bits of its address, which may be a tag. */
#ifndef WISP_OBJECT_H
#define WISP_OBJECT_H

#include <wisp/cast.h>
#include <wisp/type.h>

WISP__BEGIN

/* Allocates an object with room for `flex_count` elements in its flexible array member, and runs
 * its init hooks. Needs a scope; may park, sleep while the collector or the finalizers are behind,
 * and block at max_bytes. Fails with ENOMEM (at the limit, or for a count that overflows), EINVAL
 * (a bad descriptor, or a count for a type that lists no flexible member), ECANCELED (a type with
 * dispose or finalize, during wisp_heap_destroy), or the error of an init hook. */
WISP__API void *wisp_new(wisp_thread *t, const wisp_type *type, size_t flex_count);

WISP__INLINE void *wisp__new_fixed(wisp_thread *t, const wisp_type *type, size_t size)
{
    struct wisp__fast *fast = wisp__fast_of(t);
    /* Relaxed: the offset only selects among this thread's own cursors. */
    size_t offset = __atomic_load_n(&type->wisp__state->cursor_offset, __ATOMIC_RELAXED);
    if (WISP__LIKELY(fast->depth != 0 && offset < fast->cursor_bytes)) {
        struct wisp__cursor *cursor = (struct wisp__cursor *)(void *)(fast->cursors + offset);
        char *obj = cursor->next;
        if (WISP__LIKELY(obj != cursor->end)) {
            cursor->next = obj + ((size + 15) & ~(size_t)15);
            __builtin_prefetch(obj + WISP__RUN_BYTES);
            return wisp__materialize(obj);
        }
    }
    return wisp_new(t, type, 0);
}

/* Allocates a T, inline. Otherwise as wisp_new. */
#define WISP_NEW(t, T) ((T *)wisp__new_fixed((t), WISP_TYPEOF(T), sizeof(T)))

/* Allocates a T with `count` flexible elements, as wisp_new. */
#define WISP_NEW_FLEX(t, T, count) ((T *)wisp_new((t), WISP_TYPEOF(T), (count)))

/* Keeps `obj` alive up to this point: for code that goes on using something that it owns. */
#define WISP_KEEP(obj) __asm__ volatile("" : : "r"(obj) : "memory")

/* The type that `obj` was allocated with. Needs a scope (unchecked), never parks or blocks.
 * NULL, with EINVAL, for NULL or for a pointer that is not an object of this heap. */
WISP__API const wisp_type *wisp_type_of(wisp_thread *t, const void *obj);

/* The bytes that `obj` may use: at least what was asked for. The flexible count is not stored, so
 * keep it in a field. Needs a scope (unchecked), never parks or blocks. Zero where wisp_type_of
 * fails. */
WISP__API size_t wisp_size_of(wisp_thread *t, const void *obj);

/* Makes every weak pointer to `obj` NULL, on every thread, then runs its dispose hooks. Its memory
 * stays valid while it is reachable. Works in or out of a scope. Outside one it opens its own, and
 * may park; inside one it parks or blocks only if a hook does. True for the one call that killed
 * it; false too for what is not an object of this heap. */
WISP__API bool wisp_kill(wisp_thread *t, void *obj);

/* Whether `obj` has been killed; false for what is not an object of this heap.
 * Needs a scope (unchecked), never parks or blocks, cannot fail. */
WISP__API bool wisp_is_killed(wisp_thread *t, const void *obj);

WISP__END

#endif
