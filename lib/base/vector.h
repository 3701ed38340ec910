/* A growable array in off-heap memory. Zero is the empty one; free `items` with wisp__free. */
#ifndef WISP_BASE_VECTOR_H
#define WISP_BASE_VECTOR_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum {
    WISP__FIRST_VECTOR_CAPACITY = 16
};

struct wisp__vector {
    void *items;
    size_t count;
    size_t capacity;
};

/* Makes room for `more` items beyond the count, which may move them all. False without memory. */
bool wisp__vector_reserve(struct wisp__vector *vector, size_t item_bytes, size_t more);

/* The same with another allocator. It is inline because libwisp-json uses it too. */
static inline bool wisp__vector_reserve_with(struct wisp__vector *vector, size_t item_bytes,
                                             size_t more, void *(*allocate)(size_t),
                                             void (*release)(void *))
{
    if (more <= vector->capacity - vector->count)
        return true;
    size_t capacity;
    size_t bytes;
    if (__builtin_add_overflow(vector->count, more, &capacity))
        return false;
    size_t doubled = vector->capacity ? 2 * vector->capacity : WISP__FIRST_VECTOR_CAPACITY;
    if (capacity < doubled)
        capacity = doubled;
    void *items = __builtin_mul_overflow(capacity, item_bytes, &bytes) ? NULL : allocate(bytes);
    if (!items)
        return false;
    /* Not realloc: a child that is forked at any point here may free what `vector` points to. */
    void *old = vector->items;
    if (old)
        memcpy(items, old, vector->count * item_bytes);
    vector->items = items;
    vector->capacity = capacity;
    atomic_signal_fence(memory_order_seq_cst);
    release(old);
    return true;
}

/* Adds one item, unset, and gives its address. NULL without memory. */
static inline void *wisp__vector_push(struct wisp__vector *vector, size_t item_bytes)
{
    if (vector->count == vector->capacity && !wisp__vector_reserve(vector, item_bytes, 1))
        return NULL;
    return (char *)vector->items + vector->count++ * item_bytes;
}

#endif
