/* A process-wide table of keys that are never removed. It has no lock, so it survives fork.
 *
 * An entry's key is complete before the entry is published, and never changes. Each bucket only
 * grows at its head, so a failed CAS leaves just the newer entries to search. */
#ifndef WISP_REFLECT_INTERN_H
#define WISP_REFLECT_INTERN_H

#include <stddef.h>

enum {
    WISP__INTERN_BUCKETS = 1024
};

struct wisp__intern_table {
    struct wisp__interned *_Atomic buckets[WISP__INTERN_BUCKETS];
};

/* The first member of an entry. */
struct wisp__interned {
    struct wisp__interned *next;
    const void *key;
    size_t key_length;
};

/* The entry with these bytes as its key, or NULL. */
struct wisp__interned *wisp__intern_find(struct wisp__intern_table *table, const void *key,
                                         size_t key_length);

/* Adds `entry` and gives it, or gives the one that already has its key. */
struct wisp__interned *wisp__intern_add(struct wisp__intern_table *table,
                                        struct wisp__interned *entry);

#endif
