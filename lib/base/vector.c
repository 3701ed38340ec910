#include "base/vector.h"

#include <string.h>

#include "base/offheap.h"
#include "base/os.h"

enum {
    FIRST_CAPACITY = 16
};

bool wisp__vector_reserve(struct wisp__vector *vector, size_t item_bytes, size_t more)
{
    if (more <= vector->capacity - vector->count)
        return true;
    size_t capacity;
    size_t bytes;
    if (__builtin_add_overflow(vector->count, more, &capacity))
        return false;
    capacity = wisp__max(capacity, wisp__max(2 * vector->capacity, FIRST_CAPACITY));
    void *items = __builtin_mul_overflow(capacity, item_bytes, &bytes) ? NULL : wisp__malloc(bytes);
    if (!items)
        return false;
    /* Not realloc: a child that is forked at any point here may free what `vector` points to. */
    void *old = vector->items;
    if (old)
        memcpy(items, old, vector->count * item_bytes);
    vector->items = items;
    vector->capacity = capacity;
    atomic_signal_fence(memory_order_seq_cst);
    wisp__free(old);
    return true;
}
