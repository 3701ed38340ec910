/* Asking whether an object has a type. The low four bits of its address, which may be a tag, are
 * ignored. */
#ifndef WISP_CAST_H
#define WISP_CAST_H

#include <wisp/type.h>

WISP__BEGIN

/* Whether `obj` is an object of `type` or of a subtype. Needs a scope (unchecked), never parks or
 * blocks, cannot fail. */
WISP__API bool wisp_is_a(wisp_thread *t, const void *obj, const wisp_type *type);

/* `obj` if wisp_is_a holds, or else NULL. Needs a scope (unchecked), never parks or blocks, cannot
 * fail. */
WISP__API void *wisp_cast(wisp_thread *t, void *obj, const wisp_type *type);

/* Whether the object that starts at `granule` is a `type`, by one comparison at any depth. */
WISP__INLINE bool wisp__granule_is_a(const struct wisp__fast *fast, uint64_t granule,
                                     const wisp_type *type)
{
    const struct wisp__lineages *lineages = (const struct wisp__lineages *)(void *)fast->base - 1;
    uint64_t page = granule >> (WISP__PAGE_SHIFT - WISP__GRANULE_SHIFT);
    uint8_t level = 0;
    /* Relaxed: a type's first use comes before any object of it, or of a subtype, is made. Until
     * then the level reads as zero, and no lineage has the type. */
    if (!__builtin_constant_p(!type->base) || type->base)
        level = __atomic_load_n((const uint8_t *)&type->wisp__state->layout, __ATOMIC_RELAXED);
    return lineages->of_page[page]->at_level[level] == type;
}

WISP__INLINE void *wisp__cast(wisp_thread *t, void *obj, const wisp_type *type)
{
    const struct wisp__fast *fast = wisp__fast_of(t);
    uint64_t granule = wisp__fast_granule(fast, obj);
    if (WISP__UNLIKELY(granule >= fast->heap_bound))
        return obj ? wisp__cast_slow(t, obj, type) : NULL;
    /* Relaxed: the caller's pointer came after the mark was set. */
    if (WISP__UNLIKELY(!__atomic_load_n(&fast->marks[granule], __ATOMIC_RELAXED)))
        return NULL;
    return wisp__granule_is_a(fast, granule, type) ? wisp__materialize(obj) : NULL;
}

/* wisp_cast as a T *, inline. It takes the same time at any depth of inheritance. */
#define WISP_CAST(t, T, obj) ((T *)wisp__cast((t), (obj), WISP_TYPEOF(T)))

WISP__END

#endif
