/* Entries that are found by a key of two words, and numbered in the order they are first seen.
 * Start it as zero. */
#ifndef WISP_INSPECT_TABLE_H
#define WISP_INSPECT_TABLE_H

#include <stdint.h>

#include "base/vector.h"

/* The first member of each entry. */
struct wisp__table_key {
    uint64_t first;
    uint64_t second;
};

struct wisp__table {
    struct wisp__vector entries;
    uint32_t *buckets;   /* each is zero, or an entry's number plus one */
    size_t bucket_count; /* a power of two, at least twice the number of entries */
};

/* Finds the entry, or adds one that is zero after its key, which may move the others. NULL without
 * memory. */
void *wisp__table_entry(struct wisp__table *table, size_t entry_bytes, struct wisp__table_key key);
void wisp__table_free(struct wisp__table *table);

/* A hash of two words. With one of them fixed, no two values of the other collide. */
static inline uint64_t wisp__mix_words(uint64_t first, uint64_t second)
{
    static const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t mixed = (first * golden_ratio + second) * golden_ratio;
    return mixed ^ mixed >> 32;
}

#endif
