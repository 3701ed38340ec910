/* Soft pointers: a path to an object that may not be in memory, and is not kept there.
 *
 * All soft pointers to one path share one managed entry, so what a get gives depends only on the
 * path. To the collector a soft pointer is a strong pointer to that entry: keep it in a local, a
 * listed field or a container, and share it between threads with WISP_LOAD and WISP_STORE. To keep
 * one outside the heap, root its `entry`. Every call needs a scope unless it says otherwise. */
#ifndef WISP_SOFT_H
#define WISP_SOFT_H

#include <wisp/array.h>
#include <wisp/path.h>
#include <wisp/weak.h>

WISP__BEGIN

/* The managed object that stands for one path. */
typedef struct wisp_path_entry wisp_path_entry;

/* A soft pointer. Zero is null. */
typedef struct wisp_soft {
    wisp_path_entry *entry; /* what a map with WISP_MAP_SOFT values holds */
} wisp_soft;

typedef enum wisp_soft_state {
    WISP_SOFT_NULL,    /* it has no path */
    WISP_SOFT_PENDING, /* nothing is at its path now */
    WISP_SOFT_LOADED
} wisp_soft_state;

/* Makes a soft pointer to `path`, and loads nothing. NULL or "" makes a null one. May park and
 * block as wisp_new. Fails, leaving *soft as it was, with ENOMEM or as wisp_path_check. For a
 * guarded member, make a local one and WISP_STORE it. */
WISP__API int wisp_soft_from_path(wisp_thread *t, const char *path, wisp_soft *soft);

/* The path that it was made from, or NULL for a null one. The text is in the entry, so it lasts as
 * a local does. Needs no scope while the entry is kept alive, never parks or blocks, cannot
 * fail. */
WISP__API const char *wisp_soft_path(wisp_soft soft);

/* Whether both were made from the same text, or both are null. Needs no scope, never parks or
 * blocks, cannot fail. */
WISP__API bool wisp_soft_equal(wisp_soft a, wisp_soft b);

/* Its state at some moment of the call. Needs a scope (unchecked), never parks or blocks, cannot
 * fail. */
WISP__API wisp_soft_state wisp_soft_state_of(wisp_thread *t, wisp_soft soft);

WISP__API void *wisp__soft_get_slow(wisp_thread *t, wisp_path_entry *entry,
                                    const wisp_type *type_or_null);

/* The object at its path, if that is of `type_or_null` or a subtype; otherwise NULL. It does no
 * I/O, takes no lock, never parks or blocks, and cannot fail. Needs a scope (unchecked). */
WISP__INLINE void *wisp_soft_get(wisp_thread *t, wisp_soft soft, const wisp_type *type_or_null)
{
    /* A description without a state cell is not a type, so nothing is of it. */
    if (WISP__UNLIKELY(!soft.entry || (type_or_null && !type_or_null->wisp__state)))
        return NULL;
    /* An entry starts with its weak pointer. Acquire pairs with the release of publishing. */
    uint64_t bits = __atomic_load_n((const uint64_t *)(const void *)soft.entry, __ATOMIC_ACQUIRE);
    void *obj = wisp__weak_get(t, bits, type_or_null);
    return WISP__LIKELY(obj) ? obj : wisp__soft_get_slow(t, soft.entry, type_or_null);
}

/* wisp_soft_get as a T *. */
#define WISP_SOFT_GET(t, T, soft) ((T *)wisp_soft_get((t), (soft), WISP_TYPEOF(T)))

#define WISP__SOFT_FIELD(T, f, Pointer, pointer_kind, target_type)                                 \
    WISP__ONE_OR_FIXED(T, f, WISP__HAS_TYPE(WISP__ELEMENT(WISP__MEMBER(T, f)), Pointer),           \
                       "this field needs a " #Pointer, .kind = (pointer_kind),                     \
                       .target = (target_type))

/* For WISP_FIELDS: a wisp_soft, or a fixed array of them, that should lead to a Target. */
#define WISP_SOFT(T, f, Target)                                                                    \
    WISP__SOFT_FIELD(T, f, wisp_soft, WISP_KIND_SOFT, &wisp_typeof_##Target)

/* As WISP_SOFT, to an object of any type. */
#define WISP_SOFT_ANY(T, f) WISP__SOFT_FIELD(T, f, wisp_soft, WISP_KIND_SOFT, NULL)

/* A flexible array member of wisp_soft. */
#define WISP_FLEX_SOFTS(T, f, Target)                                                              \
    WISP__FLEX(T, f, WISP__HAS_TYPE(WISP__MEMBER(T, f)[0], wisp_soft),                             \
               "WISP_FLEX_SOFTS needs an array of wisp_soft", .kind = WISP_KIND_SOFT,              \
               .target = &wisp_typeof_##Target)

/* The elements of a wisp_array of wisp_soft that should lead to a Target. */
#define WISP_OF_SOFTS(Target)                                                                      \
    WISP__OF(sizeof(wisp_soft), .kind = WISP_KIND_SOFT, .target = &wisp_typeof_##Target)

/* As WISP_OF_SOFTS, to objects of any type. */
#define WISP_OF_SOFTS_ANY WISP__OF(sizeof(wisp_soft), .kind = WISP_KIND_SOFT)

WISP__END

#endif
