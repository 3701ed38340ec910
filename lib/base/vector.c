#include "base/vector.h"

#include "base/offheap.h"

bool wisp__vector_reserve(struct wisp__vector *vector, size_t item_bytes, size_t more)
{
    return wisp__vector_reserve_with(vector, item_bytes, more, wisp__malloc, wisp__free);
}
