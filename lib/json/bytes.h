/* Off-heap memory for the JSON library. It comes from Jansson's allocator, so a program that sets
 * json_set_alloc_funcs governs all of it. */
#ifndef WISP_JSON_BYTES_H
#define WISP_JSON_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Zeroed, or NULL. */
void *wisp__json_alloc(size_t size);
void wisp__json_free(void *memory);

/* A growable run of bytes, or of structs of one type. All zero is empty. */
struct wisp__json_bytes {
    char *data;
    size_t length;
    size_t capacity;
};

/* Makes room for `more` bytes past the length. False, with nothing changed, without memory. */
bool wisp__json_reserve(struct wisp__json_bytes *bytes, size_t more);

static inline bool wisp__json_append(struct wisp__json_bytes *bytes, const void *data, size_t size)
{
    if (size == 0)
        return true;
    if (size > bytes->capacity - bytes->length && !wisp__json_reserve(bytes, size))
        return false;
    memcpy(bytes->data + bytes->length, data, size);
    bytes->length += size;
    return true;
}

#endif
