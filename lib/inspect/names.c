#include "inspect/names.h"

#include <string.h>

#include "base/offheap.h"
#include "containers/siphash.h"

/* The bucket that has `text`, or the empty one where it belongs. */
static uint32_t *bucket_of(const struct wisp__names *names, const char *text)
{
    static const struct wisp__sip_key key;
    for (uint64_t at = wisp__siphash(key, text, strlen(text));; at++) {
        uint32_t *bucket = &names->buckets[at & (names->bucket_count - 1)];
        if (*bucket == 0 || strcmp(wisp__name_at(names, *bucket - 1), text) == 0)
            return bucket;
    }
}

static bool add_buckets(struct wisp__names *names)
{
    size_t count = names->bucket_count ? 2 * names->bucket_count : 128;
    uint32_t *buckets = wisp__calloc(count, sizeof *buckets);
    if (!buckets)
        return false;
    wisp__free(names->buckets);
    names->buckets = buckets;
    names->bucket_count = count;
    for (uint32_t i = 0; i < names->texts.count; i++)
        *bucket_of(names, wisp__name_at(names, i)) = i + 1;
    return true;
}

static bool add_text(struct wisp__names *names, const char *text)
{
    char *copy = wisp__strdup(text);
    char **place = copy ? (char **)wisp__vector_push(&names->texts, sizeof copy) : NULL;
    if (place)
        *place = copy;
    else
        wisp__free(copy);
    return place != NULL;
}

uint32_t wisp__name_number(struct wisp__names *names, const char *text)
{
    if (2 * names->texts.count < names->bucket_count || add_buckets(names)) {
        uint32_t *bucket = bucket_of(names, text);
        if (*bucket == 0 && add_text(names, text))
            *bucket = (uint32_t)names->texts.count;
        if (*bucket != 0)
            return *bucket - 1;
    }
    names->out_of_memory = true;
    return 0;
}

void wisp__names_free(struct wisp__names *names)
{
    for (size_t i = 0; i < names->texts.count; i++)
        wisp__free(wisp__name_at(names, i));
    wisp__free(names->texts.items);
    wisp__free(names->buckets);
}
