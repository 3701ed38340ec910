/* Making a map, and describing one. */
#include <errno.h>
#include <pthread.h>

#include "base/os.h"
#include "base/report.h"
#include "base/sized.h"
#include "containers/map_layout.h"

#ifdef WISP_TESTING
uint64_t wisp__test_map_ignored_bits;
#endif

static struct wisp__sip_key process_secret;

static void draw_process_secret(void)
{
    process_secret.low = wisp__random_seed();
    process_secret.high = wisp__random_seed();
}

uint64_t wisp__map_random(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Atomic uint64_t draws;
    pthread_once(&once, draw_process_secret);
    /* Relaxed: the numbers only have to differ. */
    return wisp__siphash_word(process_secret,
                              atomic_fetch_add_explicit(&draws, 1, memory_order_relaxed));
}

/* As a hook, so that a map made through reflection is seeded too. */
static int seed_map(wisp_thread *t, void *self)
{
    (void)t;
    wisp_map *map = self;
    map->seed.low = wisp__map_random();
    map->seed.high = wisp__map_random();
    return 0;
}

WISP_EXPORT_TYPE(wisp_map, WISP_FIELDS(WISP_REF_ANY(wisp_map, table)), .init = seed_map,
                 .guarded = true);

static const struct wisp__sized_struct sized_options =
    WISP__SIZED_STRUCT(wisp_map_options, WISP_MAP_OPTIONS_INIT);

static int check_options(const wisp_map_options *options)
{
    if ((unsigned)options->keys > WISP_MAP_INT_KEYS)
        return wisp__fail(EINVAL, "wisp_map_new: keys is not a wisp_map_keys");
    if ((unsigned)options->values > WISP_MAP_SOFT_CLASS)
        return wisp__fail(EINVAL, "wisp_map_new: values is not a wisp_map_values");
    if (options->key_of && options->keys == WISP_MAP_INT_KEYS)
        return wisp__fail(EINVAL, "wisp_map_new: key_of is for byte-string keys");
    if (options->values == WISP_MAP_NO_VALUES && (options->key_of || options->value_type))
        return wisp__fail(EINVAL, "wisp_map_new: a set has neither key_of nor value_type");
    return 0;
}

wisp_map *wisp_map_new(wisp_thread *t, const wisp_map_options *options_or_null)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    if ((options_or_null && wisp__sized_read(&sized_options, &options, options_or_null)) ||
        check_options(&options))
        return NULL;
    wisp_map *map = WISP_NEW(t, wisp_map);
    if (!map)
        return NULL;
    if (options.keys == WISP_MAP_INT_KEYS)
        map->keying = WISP__KEYS_INT;
    else if (options.key_of)
        map->keying = WISP__KEYS_IN_VALUES;
    map->values = options.values;
    map->key_of = options.key_of;
    map->value_type = options.value_type;
    return map;
}

int wisp_map_describe(wisp_thread *t, const wisp_map *map, wisp_map_options *options)
{
    (void)t;
    if (!map)
        return wisp__fail(EINVAL, "%s: the map is NULL", __func__);
    wisp_map_options found = {.keys = map->keying == WISP__KEYS_INT ? WISP_MAP_INT_KEYS
                                                                    : WISP_MAP_BYTE_KEYS,
                              .values = map->values,
                              .value_type = map->value_type,
                              .key_of = map->key_of};
    return wisp__sized_write(&sized_options, options, &found);
}

int wisp_map_describe_field(const wisp_field *field, wisp_map_options *options)
{
    const wisp_field *element =
        field && field->target == WISP_TYPEOF(wisp_map) ? field->element : NULL;
    for (int values = WISP_MAP_STRONG; element && values <= WISP_MAP_SOFT_CLASS; values++) {
        if (element->kind != (wisp_kind)WISP__MAP_KIND(values))
            continue;
        wisp_map_options found = {.keys = element->flags & WISP_FIELD_INT_KEYS ? WISP_MAP_INT_KEYS
                                                                               : WISP_MAP_BYTE_KEYS,
                                  .values = (wisp_map_values)values,
                                  .value_type = element->target};
        return wisp__sized_write(&sized_options, options, &found);
    }
    return wisp__fail(EINVAL, "%s: field %s does not say what map it holds: use WISP_MAP", __func__,
                      field && field->name ? field->name : "(none)");
}
