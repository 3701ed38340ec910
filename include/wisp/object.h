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

/* Whether the thread is in a scope, and its cursor at `offset` had a slot for `*obj`. */
WISP__INLINE bool wisp__take_slot(wisp_thread *t, size_t offset, size_t slot_bytes, char **obj)
{
    struct wisp__fast *fast = wisp__fast_of(t);
    if (WISP__UNLIKELY(fast->depth == 0 || offset >= fast->cursor_bytes))
        return false;
    struct wisp__cursor *cursor = (struct wisp__cursor *)(void *)(fast->cursors + offset);
    *obj = cursor->next;
    if (WISP__UNLIKELY(*obj == cursor->end))
        return false;
    cursor->next = *obj + slot_bytes;
    __builtin_prefetch(*obj + WISP__RUN_BYTES);
    return true;
}

WISP__INLINE void *wisp__new_fixed(wisp_thread *t, const wisp_type *type, size_t size)
{
    /* Relaxed, here and below: the offset only selects among this thread's own cursors. */
    size_t offset = __atomic_load_n(&type->wisp__state->cursor_offset, __ATOMIC_RELAXED);
    char *obj;
    if (WISP__LIKELY(wisp__take_slot(t, offset, (size + 15) & ~(size_t)15, &obj)))
        return wisp__materialize(obj);
    return wisp_new(t, type, 0);
}

WISP__INLINE void *wisp__new_flex(wisp_thread *t, const wisp_type *type, size_t count)
{
    size_t packed = type->wisp__state
                        ? __atomic_load_n(&type->wisp__state->cursor_offset, __ATOMIC_RELAXED)
                        : 0;
    size_t element_bytes = packed >> WISP__FLEX_SIZE_SHIFT;
    size_t bytes = (packed >> WISP__FLEX_OFFSET_SHIFT & UINT16_MAX) + count * element_bytes;
    if (WISP__LIKELY(element_bytes != 0 && count <= WISP__LARGEST_CLASS_BYTES &&
                     bytes <= WISP__LARGEST_CLASS_BYTES)) {
        struct wisp__size_class slots = wisp__size_class_of(bytes);
        char *obj;
        if (WISP__LIKELY(wisp__take_slot(t, (packed & UINT32_MAX) + slots.cursor_offset,
                                         slots.slot_bytes, &obj)))
            return wisp__materialize(obj);
    }
    return wisp_new(t, type, count);
}

/* Allocates a T, inline. Otherwise as wisp_new. */
#define WISP_NEW(t, T) ((T *)wisp__new_fixed((t), WISP_TYPEOF(T), sizeof(T)))

/* Allocates a T with `count` flexible elements, inline. Otherwise as wisp_new. */
#define WISP_NEW_FLEX(t, T, count) ((T *)wisp__new_flex((t), WISP_TYPEOF(T), (count)))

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
