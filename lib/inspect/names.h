/* Numbering distinct strings, in the order they are first seen. Start it as zero. */
#ifndef WISP_INSPECT_NAMES_H
#define WISP_INSPECT_NAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vector.h"

struct wisp__names {
    struct wisp__vector texts; /* of char *, each a copy */
    uint32_t *buckets;         /* each is zero, or a text's number plus one */
    size_t bucket_count;       /* a power of two, at least twice the number of texts */
    bool out_of_memory;        /* then some numbers were wrongly zero */
};

uint32_t wisp__name_number(struct wisp__names *names, const char *text);
void wisp__names_free(struct wisp__names *names);

static inline char *wisp__name_at(const struct wisp__names *names, size_t number)
{
    return ((char *const *)names->texts.items)[number];
}

#endif
