/* Ephemerons, in time linear in their number.
 *
 * Markers list each pair whose key they found unmarked. Between drains, when the lead is alone, it
 * indexes the new pairs by key and flags each key AWAITED. Whoever later marks such a key looks its
 * values up, so no pair is ever looked at in more than one round.
 *
 * A pair is either managed, in one of wisp's own objects, or reported by a hook or a root callback.
 * A reported pair's place can be written only in the pause that reported it. */
#ifndef WISP_COLLECT_EPHEMERON_H
#define WISP_COLLECT_EPHEMERON_H

#include "heap/space.h"

struct wisp__marker;

/* Pairs not yet indexed. */
struct wisp__ephemeron_list {
    struct wisp__ephemeron *first;
    struct wisp__ephemeron *last;
    size_t count;
    /* The memory of all its pairs, indexed or not, newest first. */
    struct wisp__ephemeron_block *blocks;
    struct wisp__ephemeron_block *reported_blocks; /* of the current pause */
};

struct wisp__ephemerons {
    struct wisp__ephemeron_list found;
    struct wisp__ephemeron **buckets; /* NULL means the one in `only_bucket` */
    struct wisp__ephemeron *only_bucket;
    const struct wisp__pool *put_off; /* of pairs, while ephemeron_pages.c has yet to read them */
    size_t bucket_count;
    size_t count;
};

/* A marker meets a pair. Without memory to list it, both ends survive this collection. */
void wisp__ephemeron_visit(struct wisp__marker *marker, void **key, void **value, bool is_reported);

/* Moves a marker's pairs to the team's list, under the team's lock. */
void wisp__ephemerons_hand_in(struct wisp__ephemerons *all, struct wisp__ephemeron_list *list);

/* The lead, alone: marks the values of keys that were marked meanwhile, and indexes the rest.
 * Whether it marked anything. A short pause does not let the index grow. */
bool wisp__ephemerons_index(struct wisp__ephemerons *all, struct wisp__marker *lead, bool may_grow);

/* The same in a mark that keeps the world stopped. It builds no index unless some key was marked.
 */
bool wisp__ephemerons_resume(struct wisp__ephemerons *all, struct wisp__marker *lead);

/* A marker has marked an AWAITED key. */
void wisp__ephemerons_key_marked(struct wisp__marker *marker, size_t key);

/* For a later pause: the pairs that earlier ones reported still keep their values, but are never
 * written. */
void wisp__ephemerons_forget_reported(struct wisp__ephemeron_list *list);
bool wisp__ephemerons_has_dead_reported(const struct wisp__ephemeron_list *list,
                                        const struct wisp__space *space);
/* Once all is marked, in the pause: sets the reported pairs whose key died to NULL. */
void wisp__ephemerons_clear_reported(struct wisp__ephemeron_list *list,
                                     const struct wisp__space *space);

/* After the mark, for each marker's list: does the same for the managed pairs, and frees all. */
void wisp__ephemerons_finish(struct wisp__ephemerons *all, struct wisp__ephemeron_list *list,
                             const struct wisp__space *space);

#endif
