#include "inspect/names.h"

#include <string.h>

#include "base/offheap.h"
#include "containers/siphash.h"

/* The bucket that has `text`, or the empty one where it belongs. */
static uint32_t *bucket_of(const struct wisp__names *names, const char *text)
{
    static const struct wisp__sip_key key;
    for (uint64_t at = wisp__siphash(key, text, strlen(text));; at++) {
        uint32_t *bucket = &names->buckets[at & (2 * (size_t)names->capacity - 1)];
        if (*bucket == 0 || strcmp(names->texts[*bucket - 1], text) == 0)
            return bucket;
    }
}

static bool grow(struct wisp__names *names)
{
    uint32_t capacity = names->capacity ? 2 * names->capacity : 64;
    char **texts = wisp__realloc(names->texts, capacity * sizeof *texts);
    if (!texts)
        return false;
    names->texts = texts;
    uint32_t *buckets = wisp__calloc(2 * (size_t)capacity, sizeof *buckets);
    if (!buckets)
        return false;
    wisp__free(names->buckets);
    names->buckets = buckets;
    names->capacity = capacity;
    for (uint32_t i = 0; i < names->count; i++)
        *bucket_of(names, texts[i]) = i + 1;
    return true;
}

uint32_t wisp__name_number(struct wisp__names *names, const char *text)
{
    if (names->count < names->capacity || grow(names)) {
        uint32_t *bucket = bucket_of(names, text);
        if (*bucket == 0 && (names->texts[names->count] = wisp__strdup(text)))
            *bucket = ++names->count;
        if (*bucket != 0)
            return *bucket - 1;
    }
    names->out_of_memory = true;
    return 0;
}

void wisp__names_free(struct wisp__names *names)
{
    for (uint32_t i = 0; i < names->count; i++)
        wisp__free(names->texts[i]);
    wisp__free(names->texts);
    wisp__free(names->buckets);
}
