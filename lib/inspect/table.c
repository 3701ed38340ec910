#include "inspect/table.h"

#include "base/offheap.h"

static struct wisp__table_key *entry_at(const struct wisp__table *table, size_t entry_bytes,
                                        size_t number)
{
    return (struct wisp__table_key *)((char *)table->entries.items + number * entry_bytes);
}

/* The bucket that has `key`, or the empty one where it belongs. */
static uint32_t *bucket_of(const struct wisp__table *table, size_t entry_bytes,
                           struct wisp__table_key key)
{
    for (uint64_t at = wisp__mix_words(key.first, key.second);; at++) {
        uint32_t *bucket = &table->buckets[at & (table->bucket_count - 1)];
        if (*bucket == 0)
            return bucket;
        const struct wisp__table_key *found = entry_at(table, entry_bytes, *bucket - 1);
        if (found->first == key.first && found->second == key.second)
            return bucket;
    }
}

static bool add_buckets(struct wisp__table *table, size_t entry_bytes)
{
    size_t count = table->bucket_count ? 2 * table->bucket_count : 128;
    uint32_t *buckets = wisp__calloc(count, sizeof *buckets);
    if (!buckets)
        return false;
    wisp__free(table->buckets);
    table->buckets = buckets;
    table->bucket_count = count;
    for (uint32_t i = 0; i < table->entries.count; i++)
        *bucket_of(table, entry_bytes, *entry_at(table, entry_bytes, i)) = i + 1;
    return true;
}

void *wisp__table_entry(struct wisp__table *table, size_t entry_bytes, struct wisp__table_key key)
{
    if (2 * table->entries.count >= table->bucket_count && !add_buckets(table, entry_bytes))
        return NULL;
    uint32_t *bucket = bucket_of(table, entry_bytes, key);
    if (*bucket == 0) {
        struct wisp__table_key *entry = wisp__vector_push(&table->entries, entry_bytes);
        if (!entry)
            return NULL;
        memset(entry, 0, entry_bytes);
        *entry = key;
        *bucket = (uint32_t)table->entries.count;
    }
    return entry_at(table, entry_bytes, *bucket - 1);
}

void wisp__table_free(struct wisp__table *table)
{
    wisp__free(table->entries.items);
    wisp__free(table->buckets);
}
