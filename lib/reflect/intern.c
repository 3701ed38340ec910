#include "reflect/intern.h"

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#include "base/testing.h"

/* Keys are a program's own type names and descriptions, so the hash needs no seed. */
static size_t bucket_of(const char *key, size_t length)
{
    uint64_t hash = length;
    for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        if (length - at >= sizeof word)
            memcpy(&word, key + at, sizeof word);
        else
            memcpy(&word, key + at, length - at);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    return (hash * 0x9e3779b97f4a7c15U >> 40) % WISP__INTERN_BUCKETS;
}

static struct wisp__interned *search(struct wisp__interned *from, const struct wisp__interned *end,
                                     const void *key, size_t key_length)
{
    for (; from && from != end; from = from->next)
        if (from->key_length == key_length && memcmp(from->key, key, key_length) == 0)
            return from;
    return NULL;
}

struct wisp__interned *wisp__intern_find(struct wisp__intern_table *table, const void *key,
                                         size_t key_length)
{
    /* Acquire pairs with the CAS that published each entry. */
    return search(
        atomic_load_explicit(&table->buckets[bucket_of(key, key_length)], memory_order_acquire),
        NULL, key, key_length);
}

struct wisp__interned *wisp__intern_add(struct wisp__intern_table *table,
                                        struct wisp__interned *entry)
{
    struct wisp__interned *_Atomic *bucket =
        &table->buckets[bucket_of(entry->key, entry->key_length)];
    struct wisp__interned *head = atomic_load(bucket);
    entry->next = NULL;
    do {
        struct wisp__interned *earlier = search(head, entry->next, entry->key, entry->key_length);
        if (earlier)
            return earlier;
        entry->next = head;
        wisp__step("intern.publish");
    } while (!atomic_compare_exchange_strong(bucket, &head, entry));
    return entry;
}
