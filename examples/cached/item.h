/* A key and its value, in one managed object.
 *
 * An item never changes once it is in the cache, except for `used_at`. So readers need no lock and
 * no reference count: an item that is replaced or evicted stays whole for whoever still has it. */
#ifndef CACHED_ITEM_H
#define CACHED_ITEM_H

#include <stdatomic.h>

#include <wisp.h>

#include "text.h"

enum {
    MAX_KEY_BYTES = 250,
    MAX_VALUE_BYTES = 1 << 20
};

/* Seconds on the monotonic clock. */
typedef uint32_t Time;
#define NEVER UINT32_MAX

typedef struct Item {
    uint64_t version; /* the protocol's "cas unique" */
    uint32_t flags;
    Time expires;
    _Atomic uint32_t used_at; /* only a hint for eviction, so every access is relaxed */
    unsigned value_length : 24;
    unsigned key_length : 8;
    char bytes[]; /* the key, then the value */
} Item;
WISP_DECLARE(Item);

static inline Text item_key(const Item *item)
{
    return (Text){item->bytes, item->key_length};
}

static inline Text item_value(const Item *item)
{
    return (Text){item->bytes + item->key_length, item->value_length};
}

static inline wisp_key map_key(Text key)
{
    return wisp_key_bytes(key.bytes, key.length);
}

/* An item whose value is `head` followed by `tail`, or NULL if the heap is full. */
Item *item_new(wisp_thread *t, Text key, Text head, Text tail);

Time time_now(void);

/* The time that the protocol's `exptime` stands for. */
Time time_from_exptime(int64_t exptime);

#endif
