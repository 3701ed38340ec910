#include "collect/ephemeron.h"

#include "base/offheap.h"
#include "collect/team.h"
#include "heap/marks.h"

enum {
    BLOCK_PAIRS = 1023
};

struct wisp__ephemeron {
    struct wisp__ephemeron *next;
    size_t key_granule;
    void *held; /* *value, which would be one more cache miss */
    void **key;
    void **value;
};

struct wisp__ephemeron_block {
    struct wisp__ephemeron_block *next;
    size_t used;
    struct wisp__ephemeron pairs[BLOCK_PAIRS];
};

static bool is_marked(const struct wisp__space *space, size_t granule)
{
    return wisp__mark(space, granule) & space->marked_colour;
}

static struct wisp__ephemeron *new_pair(struct wisp__ephemeron_list *list)
{
    if (!list->blocks || list->blocks->used == BLOCK_PAIRS) {
        struct wisp__ephemeron_block *block = wisp__malloc(sizeof *block);
        if (!block)
            return NULL;
        block->next = list->blocks;
        block->used = 0;
        list->blocks = block;
    }
    return &list->blocks->pairs[list->blocks->used++];
}

void wisp__ephemeron_visit(struct wisp__marker *marker, void **key, void **value)
{
    const struct wisp__space *space = marker->team->space;
    struct wisp__ephemeron_list *list = &marker->ephemerons;
    size_t granule = wisp__granule_of_object(space, *key);
    bool must_wait = granule != WISP__NO_GRANULE && !is_marked(space, granule);
    struct wisp__ephemeron *pair = must_wait ? new_pair(list) : NULL;
    if (!pair) {
        wisp__marker_visit(marker, *key);
        wisp__marker_visit(marker, *value);
        return;
    }
    *pair = (struct wisp__ephemeron){list->first, granule, *value, key, value};
    if (!list->first)
        list->last = pair;
    list->first = pair;
    list->count++;
}

void wisp__ephemerons_hand_in(struct wisp__ephemerons *all, struct wisp__ephemeron_list *list)
{
    if (!list->first)
        return;
    list->last->next = all->found.first;
    all->found.first = list->first;
    all->found.count += list->count;
    list->first = NULL;
    list->count = 0;
}

/* Neighbouring keys get neighbouring buckets, since they are often marked one after another. */
static struct wisp__ephemeron **bucket_of(struct wisp__ephemerons *all, size_t key_granule)
{
    size_t hash = key_granule + wisp__mix(key_granule / WISP__PAGE_GRANULES);
    return all->buckets ? &all->buckets[hash & (all->bucket_count - 1)] : &all->only_bucket;
}

static void insert(struct wisp__ephemerons *all, struct wisp__ephemeron *pair)
{
    struct wisp__ephemeron **bucket = bucket_of(all, pair->key_granule);
    pair->next = *bucket;
    *bucket = pair;
}

/* Without memory the chains only get longer. */
static void grow(struct wisp__ephemerons *all)
{
    struct wisp__ephemeron **old = all->buckets;
    size_t old_count = old ? all->bucket_count : 1;
    size_t count = 1024;
    while (count < 2 * all->count)
        count *= 2;
    struct wisp__ephemeron **buckets = wisp__calloc(count, sizeof(void *));
    if (!buckets)
        return;
    all->buckets = buckets;
    all->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (struct wisp__ephemeron *pair = old ? old[i] : all->only_bucket, *next; pair;
             pair = next) {
            next = pair->next;
            insert(all, pair);
        }
    }
    wisp__free(old);
}

bool wisp__ephemerons_index(struct wisp__ephemerons *all, struct wisp__marker *lead)
{
    struct wisp__space *space = lead->team->space;
    struct wisp__ephemeron *ready = NULL;
    all->count += all->found.count;
    all->found.count = 0;
    if (all->count > all->bucket_count)
        grow(all);
    while (all->found.first) {
        struct wisp__ephemeron *pair = all->found.first;
        all->found.first = pair->next;
        if (is_marked(space, pair->key_granule)) {
            pair->next = ready;
            ready = pair;
            continue;
        }
        insert(all, pair);
        wisp__set_mark(space, pair->key_granule,
                       wisp__mark(space, pair->key_granule) | WISP__MARK_AWAITED);
    }
    /* Only now: marking can wake helpers, which read the index. */
    for (const struct wisp__ephemeron *pair = ready; pair; pair = pair->next)
        wisp__marker_visit(lead, pair->held);
    return ready != NULL;
}

void wisp__ephemerons_key_marked(struct wisp__marker *marker, size_t key)
{
    for (const struct wisp__ephemeron *pair = *bucket_of(&marker->team->ephemerons, key); pair;
         pair = pair->next)
        if (pair->key_granule == key)
            wisp__marker_visit(marker, pair->held);
}

void wisp__ephemerons_finish(struct wisp__ephemerons *all, struct wisp__ephemeron_list *list,
                             const struct wisp__space *space)
{
    for (struct wisp__ephemeron_block *block = list->blocks, *next; block; block = next) {
        next = block->next;
        for (const struct wisp__ephemeron *pair = block->pairs; pair < block->pairs + block->used;
             pair++) {
            if (!is_marked(space, pair->key_granule))
                *pair->key = *pair->value = NULL;
        }
        wisp__free(block);
    }
    *list = (struct wisp__ephemeron_list){0};
    wisp__free(all->buckets);
    *all = (struct wisp__ephemerons){0};
}
