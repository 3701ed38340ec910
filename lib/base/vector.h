/* A growable array in off-heap memory. Zero is the empty one; free `items` with wisp__free. */
#ifndef WISP_BASE_VECTOR_H
#define WISP_BASE_VECTOR_H

#include <stdbool.h>
#include <stddef.h>

struct wisp__vector {
    void *items;
    size_t count;
    size_t capacity;
};

/* Makes room for `more` items beyond the count, which may move them all. False without memory. */
bool wisp__vector_reserve(struct wisp__vector *vector, size_t item_bytes, size_t more);

/* Adds one item, unset, and gives its address. NULL without memory. */
static inline void *wisp__vector_push(struct wisp__vector *vector, size_t item_bytes)
{
    if (vector->count == vector->capacity && !wisp__vector_reserve(vector, item_bytes, 1))
        return NULL;
    return (char *)vector->items + vector->count++ * item_bytes;
}

#endif
