/* Weak pointers: an index and a serial in 64 bits.
 *
 * A weak pointer gives the object it was made from, or NULL; once NULL, always NULL. It is NULL
 * from the moment wisp_kill returns, or the world resumes after the mark that missed the object.
 * Compare and hash it by its bits. It is an identity, not a secret. */
#ifndef WISP_WEAK_H
#define WISP_WEAK_H

#include <wisp/cast.h>

WISP__BEGIN

/* A weak pointer. Zero is null. */
typedef struct wisp_weak {
    uint64_t bits;
} wisp_weak;

/* The weak pointer to `obj`: the same bits every time. Works in or out of a scope. Outside one it
 * opens its own, and may park; inside one it never parks or blocks. Null for NULL or a killed
 * object; with EINVAL for what is not an object of this heap; and with EOVERFLOW in the all but
 * impossible case that its page has run out of serials. */
WISP__API wisp_weak wisp_weak_of(wisp_thread *t, void *obj);

WISP__INLINE void *wisp__weak_get(wisp_thread *t, uint64_t bits, const wisp_type *type_or_null)
{
    const struct wisp__fast *fast = wisp__fast_of(t);
    uint64_t index = (uint32_t)bits;
    uint64_t serial = bits >> 32;
    /* A plain load: the collector zeroes the bound only while this thread is stopped. */
    if (WISP__UNLIKELY(index >= fast->weak_bound))
        return wisp__weak_get_slow(t, index, serial, type_or_null);
    /* Serials are positive: zero marks a slot without one, and the tombstone is negative. Acquire
     * pairs with the release in wisp_weak_of, so the caller sees the object as it was then. */
    if (WISP__UNLIKELY((int32_t)serial <= 0 ||
                       __atomic_load_n(&fast->serials[index], __ATOMIC_ACQUIRE) !=
                           (uint32_t)serial))
        return NULL;
    if (type_or_null && WISP__UNLIKELY(!wisp__granule_is_a(fast, index, type_or_null)))
        return NULL;
    return wisp__materialize(fast->base + (index << WISP__GRANULE_SHIFT));
}

/* The object, or NULL if it is dead or killed. Safe for any 64 bits, and writes nothing shared.
 * Needs a scope (unchecked), never parks or blocks, cannot fail. */
WISP__INLINE void *wisp_weak_get(wisp_thread *t, wisp_weak weak)
{
    return wisp__weak_get(t, weak.bits, NULL);
}

WISP__INLINE void *wisp__weak_get_as(wisp_thread *t, const wisp_type *type, wisp_weak weak)
{
    return wisp__weak_get(t, weak.bits, type);
}

/* WISP_WEAK_GET(t, T, weak) is wisp_weak_get as a T *: NULL too unless it is a T or a subtype. */
#define WISP_WEAK_GET(t, T, ...) ((T *)wisp__weak_get_as((t), WISP_TYPEOF(T), __VA_ARGS__))

/* The type of a weak pointer to T, which the compiler keeps apart from all others. Its member
 * `weak` is the plain wisp_weak. */
#define WISP_WEAK_PTR(T) struct wisp_weak_ptr_##T

/* Defines WISP_WEAK_PTR(T), once, after the typedef of T. */
#define WISP_DECLARE_WEAK_PTR(T)                                                                   \
    WISP_WEAK_PTR(T)                                                                               \
    {                                                                                              \
        wisp_weak weak;                                                                            \
    };                                                                                             \
    WISP__INLINE WISP_WEAK_PTR(T) wisp__weak_ptr_of_##T(wisp_thread *wisp__t, void *wisp__obj)     \
    {                                                                                              \
        WISP_WEAK_PTR(T) typed = {wisp_weak_of(wisp__t, wisp__obj)};                               \
        return typed;                                                                              \
    }                                                                                              \
    WISP__INLINE wisp_weak wisp__weak_ptr_plain_##T(WISP_WEAK_PTR(T) typed)                        \
    {                                                                                              \
        return typed.weak;                                                                         \
    }                                                                                              \
    WISP_WEAK_PTR(T)

#ifdef __cplusplus
#define WISP__EXACTLY(T, obj) static_cast<T *>(obj)
#else
#define WISP__EXACTLY(T, obj) _Generic((obj), T * : (obj), void * : (obj))
#endif

/* wisp_weak_of for a T *, as a WISP_WEAK_PTR(T). */
#define WISP_WEAK_PTR_OF(t, T, obj) wisp__weak_ptr_of_##T((t), WISP__EXACTLY(T, obj))

/* WISP_WEAK_GET for a WISP_WEAK_PTR(T). */
#define WISP_WEAK_PTR_GET(t, T, typed) WISP_WEAK_GET(t, T, wisp__weak_ptr_plain_##T(typed))

WISP__END

#endif
