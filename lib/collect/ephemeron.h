/* Ephemerons, in time linear in their number.
 *
 * Markers list each pair whose key they found unmarked. Between drains, when the lead is alone, it
 * indexes the new pairs by key and flags each key AWAITED. Whoever later marks such a key looks its
 * values up, so no pair is ever looked at in more than one round. */
#ifndef WISP_COLLECT_EPHEMERON_H
#define WISP_COLLECT_EPHEMERON_H

#include "heap/space.h"

struct wisp__marker;

/* Pairs not yet indexed. */
struct wisp__ephemeron_list {
    struct wisp__ephemeron *first;
    struct wisp__ephemeron *last;
    size_t count;
    struct wisp__ephemeron_block *blocks; /* their memory, newest first */
};

struct wisp__ephemerons {
    struct wisp__ephemeron_list found;
    struct wisp__ephemeron **buckets; /* NULL means the one in `only_bucket` */
    struct wisp__ephemeron *only_bucket;
    size_t bucket_count;
    size_t count;
};

/* A marker meets a pair. Without memory to list it, both ends survive this collection. */
void wisp__ephemeron_visit(struct wisp__marker *marker, void **key, void **value);

/* Moves a marker's pairs to the team's list, under the team's lock. */
void wisp__ephemerons_hand_in(struct wisp__ephemerons *all, struct wisp__ephemeron_list *list);

/* The lead, alone: marks the values of keys that were marked meanwhile, and indexes the rest.
 * Whether it marked anything. */
bool wisp__ephemerons_index(struct wisp__ephemerons *all, struct wisp__marker *lead);

/* A marker has marked an AWAITED key. */
void wisp__ephemerons_key_marked(struct wisp__marker *marker, size_t key);

/* After the mark, for each marker's list: sets the pairs whose key died to NULL, and forgets all.
 */
void wisp__ephemerons_finish(struct wisp__ephemerons *all, struct wisp__ephemeron_list *list,
                             const struct wisp__space *space);

#endif
