#include "json/bytes.h"

#include <jansson.h>
#include <stdint.h>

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
    if (bytes->data && more <= bytes->capacity - bytes->length)
        return true;
    if (more > SIZE_MAX / 4 - bytes->length)
        return false;
    size_t capacity = bytes->capacity ? 2 * bytes->capacity : FIRST_CAPACITY;
    if (capacity < bytes->length + more)
        capacity = bytes->length + more;
    char *larger = allocate(capacity);
    if (!larger)
        return false;
    if (bytes->data)
        memcpy(larger, bytes->data, bytes->length);
    wisp__json_free(bytes->data);
    bytes->data = larger;
    bytes->capacity = capacity;
    return true;
}
