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
    void **key; /* NULL if the pair may not be written */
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

static struct wisp__ephemeron *new_pair(struct wisp__ephemeron_block **blocks)
{
    if (!*blocks || (*blocks)->used == BLOCK_PAIRS) {
        struct wisp__ephemeron_block *block = wisp__malloc(sizeof *block);
        if (!block)
            return NULL;
        block->next = *blocks;
        block->used = 0;
        *blocks = block;
    }
    return &(*blocks)->pairs[(*blocks)->used++];
}

void wisp__ephemeron_visit(struct wisp__marker *marker, void **key, void **value, bool is_reported)
{
    const struct wisp__space *space = marker->team->space;
    struct wisp__ephemeron_list *list = &marker->ephemerons;
    void *held_key = (void *)wisp__read_field(key);
    void *held = (void *)wisp__read_field(value);
    size_t granule = wisp__object_holding(space, held_key);
    bool must_wait = granule != WISP__NO_GRANULE && !is_marked(space, granule);
    struct wisp__ephemeron *pair =
        must_wait ? new_pair(is_reported ? &list->reported_blocks : &list->blocks) : NULL;
    if (!pair) {
        wisp__marker_visit(marker, held_key);
        wisp__marker_visit(marker, held);
        return;
    }
    *pair = (struct wisp__ephemeron){list->first, granule, held, key, value};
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

/* False if the key is marked. A CAS, since a barrier may be marking it. Relaxed: the wake-up that
 * the flag leads to is not run before the index is complete. */
static bool await_key(struct wisp__space *space, size_t key)
{
    uint8_t mark = wisp__mark(space, key);
    while (!(mark & space->marked_colour))
        if (atomic_compare_exchange_weak_explicit(&space->marks[key], &mark,
                                                  (uint8_t)(mark | WISP__MARK_AWAITED),
                                                  memory_order_relaxed, memory_order_relaxed))
            return true;
    return false;
}

bool wisp__ephemerons_index(struct wisp__ephemerons *all, struct wisp__marker *lead, bool may_grow)
{
    struct wisp__space *space = lead->team->space;
    struct wisp__ephemeron *ready = NULL;
    all->count += all->found.count;
    all->found.count = 0;
    if (all->count > all->bucket_count && (may_grow || !all->buckets))
        grow(all);
    while (all->found.first) {
        struct wisp__ephemeron *pair = all->found.first;
        all->found.first = pair->next;
        if (!await_key(space, pair->key_granule)) {
            pair->next = ready;
            ready = pair;
            continue;
        }
        insert(all, pair);
    }
    /* Only now: marking can wake helpers, which read the index. */
    for (const struct wisp__ephemeron *pair = ready; pair; pair = pair->next)
        wisp__marker_visit(lead, pair->held);
    return ready != NULL;
}

bool wisp__ephemerons_resume(struct wisp__ephemerons *all, struct wisp__marker *lead)
{
    for (const struct wisp__ephemeron *pair = all->found.first; pair; pair = pair->next)
        if (is_marked(lead->team->space, pair->key_granule))
            return wisp__ephemerons_index(all, lead, true);
    return false;
}

void wisp__ephemerons_key_marked(struct wisp__marker *marker, size_t key)
{
    for (const struct wisp__ephemeron *pair = *bucket_of(&marker->team->ephemerons, key); pair;
         pair = pair->next)
        if (pair->key_granule == key)
            wisp__marker_visit(marker, pair->held);
}

void wisp__ephemerons_forget_reported(struct wisp__ephemeron_list *list)
{
    for (struct wisp__ephemeron_block *block; (block = list->reported_blocks);) {
        list->reported_blocks = block->next;
        for (size_t i = 0; i < block->used; i++)
            block->pairs[i].key = NULL;
        block->next = list->blocks;
        list->blocks = block;
    }
}

bool wisp__ephemerons_has_dead_reported(const struct wisp__ephemeron_list *list,
                                        const struct wisp__space *space)
{
    for (const struct wisp__ephemeron_block *block = list->reported_blocks; block;
         block = block->next)
        for (size_t i = 0; i < block->used; i++)
            if (!is_marked(space, block->pairs[i].key_granule))
                return true;
    return false;
}

/* Relaxed: the program may be reading a managed pair, but NULL publishes nothing. */
static void clear_dead(const struct wisp__ephemeron_block *block, const struct wisp__space *space)
{
    for (; block; block = block->next) {
        for (const struct wisp__ephemeron *pair = block->pairs; pair < block->pairs + block->used;
             pair++) {
            if (!pair->key || is_marked(space, pair->key_granule))
                continue;
            __atomic_store_n(pair->key, NULL, __ATOMIC_RELAXED);
            __atomic_store_n(pair->value, NULL, __ATOMIC_RELAXED);
        }
    }
}

void wisp__ephemerons_clear_reported(struct wisp__ephemeron_list *list,
                                     const struct wisp__space *space)
{
    WISP__CHECK(wisp__is_stopped(space));
    clear_dead(list->reported_blocks, space);
    wisp__ephemerons_forget_reported(list);
}

void wisp__ephemerons_finish(struct wisp__ephemerons *all, struct wisp__ephemeron_list *list,
                             const struct wisp__space *space)
{
    wisp__ephemerons_forget_reported(list);
    clear_dead(list->blocks, space);
    for (struct wisp__ephemeron_block *block = list->blocks, *next; block; block = next) {
        next = block->next;
        wisp__free(block);
    }
    *list = (struct wisp__ephemeron_list){0};
    wisp__free(all->buckets);
    *all = (struct wisp__ephemerons){0};
}
