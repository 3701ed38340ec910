#include "json/bytes.h"

#include <jansson.h>

#include "base/vector.h"

enum {
    FIRST_CAPACITY = 256
};

static void *allocate(size_t size)
{
    json_malloc_t jansson_malloc;
    json_get_alloc_funcs(&jansson_malloc, NULL);
    return jansson_malloc(size);
}

void *wisp__json_alloc(size_t size)
{
    void *memory = allocate(size);
    return memory ? memset(memory, 0, size) : NULL;
}

void wisp__json_free(void *memory)
{
    json_free_t jansson_free;
    json_get_alloc_funcs(NULL, &jansson_free);
    if (memory)
        jansson_free(memory);
}

bool wisp__json_reserve(struct wisp__json_bytes *bytes, size_t more)
{
    struct wisp__vector vector = {bytes->data, bytes->length, bytes->capacity};
    if (!bytes->data && more < FIRST_CAPACITY)
        more = FIRST_CAPACITY;
    if (!wisp__vector_reserve_with(&vector, 1, more, allocate, wisp__json_free))
        return false;
    *bytes = (struct wisp__json_bytes){vector.items, vector.count, vector.capacity};
    return true;
}
