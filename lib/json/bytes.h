/* Off-heap memory for the JSON library. */
#ifndef WISP_JSON_BYTES_H
#define WISP_JSON_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct wisp__json_job;

/* A small block: zeroed, or NULL. */
void *wisp__json_alloc(size_t size);
void wisp__json_free(void *memory);

/* A growable run of bytes, or of structs of one type. All zero is empty. A large one counts toward
 * the heap's footprint, and goes straight back to the system. Its calls work in a scope or in a
 * blocking region, and may park and block. */
struct wisp__json_bytes {
    char *data;
    size_t length;
    size_t capacity;
};

/* The slow path of wisp__json_reserve. */
bool wisp__json_grow(struct wisp__json_job *job, struct wisp__json_bytes *bytes, size_t more);

/* Makes room for `more` bytes past the length. Without memory it fails the job, and changes
 * nothing. */
static inline bool wisp__json_reserve(struct wisp__json_job *job, struct wisp__json_bytes *bytes,
                                      size_t more)
{
    return (bytes->data && more <= bytes->capacity - bytes->length) ||
           wisp__json_grow(job, bytes, more);
}

static inline bool wisp__json_append(struct wisp__json_job *job, struct wisp__json_bytes *bytes,
                                     const void *data, size_t size)
{
    if (size == 0)
        return true;
    if (!wisp__json_reserve(job, bytes, size))
        return false;
    memcpy(bytes->data + bytes->length, data, size);
    bytes->length += size;
    return true;
}

/* Leaves `bytes` empty. */
void wisp__json_release(struct wisp__json_job *job, struct wisp__json_bytes *bytes);

#endif
