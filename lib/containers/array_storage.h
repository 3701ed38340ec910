/* Where an array keeps its elements: one managed object with a flexible member, which the marker
 * traces, and splits among its threads, like any other. It is guarded even if the
 * elements' own type is not, since only the array's own code writes it. */
#ifndef WISP_CONTAINERS_ARRAY_STORAGE_H
#define WISP_CONTAINERS_ARRAY_STORAGE_H

#include <stdatomic.h>

#include <wisp/type.h>

/* The elements follow it. Those past `length` are zero. Strong pointers have one place more than
 * `capacity`, which stays NULL and ends a walk. */
typedef struct wisp_array_storage {
    _Atomic size_t length;
    size_t capacity;
} wisp_array_storage;

/* What all arrays of one element description share. It lasts until the process ends. */
struct wisp__array_class {
    wisp_field element;
    const wisp_type *storage_type;
    size_t items_offset;
    bool is_traced; /* the marker reads the elements */
};

/* Fails with ENOMEM or EINVAL. */
const struct wisp__array_class *wisp__array_class_of(const wisp_field *element);

/* Empty storage. May park and block; fails as wisp_new. */
wisp_array_storage *wisp__array_storage_new(wisp_thread *t, const struct wisp__array_class *class,
                                            size_t capacity);

/* If not, no marker is at the elements, and they can move faster. Holds until the next safepoint.
 * Relaxed: the flag changes only in a pause. */
static inline bool wisp__array_needs_barrier(wisp_thread *t, const struct wisp__array_class *class)
{
    return WISP__UNLIKELY(__atomic_load_n(&wisp__fast_of(t)->barrier, __ATOMIC_RELAXED)) &&
           class->is_traced;
}

static inline char *wisp__array_item(const struct wisp__array_class *class,
                                     wisp_array_storage *storage, size_t index)
{
    return (char *)storage + class->items_offset + index * class->element.size;
}

#endif
