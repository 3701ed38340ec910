/* Reading arrays, maps, sets and ephemeron maps. */
#include "json/read.h"

static bool element_of(struct wisp__json_reader *reader, const wisp_field *field,
                       const struct wisp__json_header *header, const struct wisp__json_place *place,
                       wisp_field *element)
{
    if (field->element) {
        *element = *field->element;
        return true;
    }
    if (!header->of)
        return wisp__json_fail(reader->job, place, EINVAL,
                               "no field says what this container holds: write it as "
                               "{\"$of\": ..., \"$value\": ...}");
    struct wisp__json_place here = {place, "$of", 0};
    const char *text = wisp__json_read_name(reader->job, header->of, &here);
    return text && wisp__json_parse_element(reader->job, text, &here, element);
}

static bool push(struct wisp__json_reader *reader, wisp_array *array, const void *item,
                 const struct wisp__json_place *place)
{
    int error = wisp_array_push(reader->t, array, wisp_array_element(array), item);
    return !error || wisp__json_pass_on(reader->job, place, error);
}

static bool push_pointer(struct wisp__json_reader *reader, wisp_array *array,
                         const wisp__json_node *json, const struct wisp__json_place *place)
{
    struct wisp__json_fixup fixup = {
        .kind = WISP__JSON_SET_ITEM, .holder = array, .index = place->index};
    return wisp__json_read_pointer(reader, wisp_array_element(array), json, place, NULL,
                                   &fixup.value) &&
           push(reader, array, (void *)&fixup.value.object, place) &&
           (!fixup.value.ref || wisp__json_defer(reader, &fixup));
}

/* The struct is built as an object of its own, which gives it its defaults and a fixed address.
 * Its fixups are then pointed at the array's copy, so that the object need not be kept. */
static bool push_struct(struct wisp__json_reader *reader, wisp_array *array,
                        const wisp__json_node *json, const struct wisp__json_place *place)
{
    const wisp_field *element = wisp_array_element(array);
    void *item = wisp_new(reader->t, element->target, 0);
    if (!item)
        return wisp__json_pass_on(reader->job, place, errno);
    size_t first = reader->fixups.length / sizeof(struct wisp__json_fixup);
    void *outer = reader->filling;
    reader->filling = array;
    bool read = wisp__json_read_element(reader, element, json, place, item);
    reader->filling = outer;
    struct wisp__json_fixup *fixups = (void *)reader->fixups.data;
    for (size_t i = first; i < reader->fixups.length / sizeof *fixups; i++) {
        wisp_poll(reader->t);
        size_t offset = (uintptr_t)fixups[i].address - (uintptr_t)item;
        if (fixups[i].kind != WISP__JSON_SET_FIELD || offset >= element->size)
            continue;
        fixups[i].kind = WISP__JSON_SET_IN_STRUCT;
        fixups[i].item = (uint32_t)place->index;
        fixups[i].value.object = array;
        fixups[i].offset = offset;
    }
    return read && push(reader, array, item, place);
}

static bool push_scalar(struct wisp__json_reader *reader, wisp_array *array,
                        const wisp__json_node *json, const struct wisp__json_place *place)
{
    const wisp_field *element = wisp_array_element(array);
    uint64_t word;
    void *item = element->size <= sizeof word ? &word : wisp__json_alloc(element->size);
    if (!item)
        return wisp__json_no_memory(reader->job);
    bool pushed = wisp__json_read_scalar(reader, element, json, place, item) &&
                  push(reader, array, item, place);
    if (item != &word)
        wisp__json_free(item);
    return pushed;
}

static bool push_item(struct wisp__json_reader *reader, wisp_array *array,
                      const wisp__json_node *json, const struct wisp__json_place *place)
{
    wisp_poll(reader->t);
    const wisp_field *element = wisp_array_element(array);
    if (wisp__json_is_pointer(element))
        return push_pointer(reader, array, json, place);
    return element->kind == WISP_KIND_STRUCT ? push_struct(reader, array, json, place)
                                             : push_scalar(reader, array, json, place);
}

void *wisp__json_read_array(struct wisp__json_reader *reader, const wisp_field *field,
                            const wisp__json_node *json, const struct wisp__json_header *header,
                            const struct wisp__json_place *place)
{
    wisp_field element;
    if (!(wisp__json_is(json, WISP__JSON_IS_LIST) ||
          wisp__json_mismatch(reader->job, place, "a list", json)) ||
        !element_of(reader, field, header, place, &element))
        return NULL;
    const struct wisp__json_plan *plan =
        element.kind == WISP_KIND_STRUCT ? wisp__json_use_type(reader->job, element.target, place)
                                         : NULL;
    if (reader->job->error)
        return NULL;
    wisp_array *array = wisp_array_new(reader->t, &element);
    size_t count = wisp__json_item_count(reader->t, json);
    int error = array ? wisp_array_reserve(reader->t, array, count) : errno;
    if (error || !array) {
        (void)wisp__json_pass_on(reader->job, place, error);
        return NULL;
    }
    struct wisp__json_place here = {place, NULL, 0};
    for (const wisp__json_node *item = NULL; (item = wisp__json_next(json, item)); here.index++)
        if (!push_item(reader, array, item, &here))
            return NULL;
    bool has_hooks = count && plan && plan->has_loaded_hook;
    return !has_hooks || wisp__json_await_hooks(reader, array, 0, json) ? array : NULL;
}

static bool decode_key(struct wisp__json_reader *reader, wisp_map_keys keys, const char *text,
                       const struct wisp__json_place *place, wisp_key *key)
{
    static const char hex_prefix[] = "$hex:";
    if (keys == WISP_MAP_INT_KEYS) {
        *key = wisp_key_int(0);
        return wisp__json_parse_int_key(text, &key->number) ||
               wisp__json_fail(reader->job, place, EINVAL, "the key is not an integer of 64 bits");
    }
    *key = wisp_key_text(text + (text[0] == '$'));
    if (text[0] != '$' || text[1] == '$')
        return true;
    if (strncmp(text, hex_prefix, strlen(hex_prefix)) == 0)
        return wisp__json_decode_hex(reader, text + strlen(hex_prefix), place, key);
    return wisp__json_fail(reader->job, place, EINVAL,
                           "write a key that starts with $ with one more $ in front");
}

bool wisp__json_put_entry(struct wisp__json_reader *reader, wisp_map *map, const char *key,
                          void *value, const struct wisp__json_place *place)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    (void)wisp_map_describe(reader->t, map, &options);
    wisp_key decoded;
    if (!decode_key(reader, options.keys, key, place, &decoded))
        return false;
    int error = wisp_map_replace(reader->t, map, decoded, NULL, value);
    if (error == ESRCH)
        return wisp__json_fail(reader->job, place, EINVAL, "the map has this key already");
    return !error || wisp__json_pass_on(reader->job, place, error);
}

static bool read_entries(struct wisp__json_reader *reader, wisp_map *map,
                         const wisp_map_options *options, const wisp__json_node *json,
                         const struct wisp__json_place *place)
{
    if (!wisp__json_is(json, WISP__JSON_IS_OBJECT))
        return wisp__json_mismatch(reader->job, place, "an object", json);
    wisp_field element = wisp__json_map_element(options);
    struct wisp__json_place here = {place, NULL, 0};
    for (const wisp__json_node *key = NULL; (key = wisp__json_next_key(json, key));) {
        const wisp__json_node *value = wisp__json_after(key);
        here.key = wisp__json_text(key);
        wisp_poll(reader->t);
        if (here.key[0] == '$' && strcmp(here.key, "$comment") == 0)
            continue;
        struct wisp__json_fixup fixup = {.kind = WISP__JSON_PUT_ENTRY, .holder = map, .key = key};
        size_t fixups_before = reader->fixups.length;
        if (!wisp__json_read_pointer(reader, &element, value, &here, NULL, &fixup.value))
            return false;
        if (!fixup.value.ref && !fixup.value.object)
            return wisp__json_fail(reader->job, &here, EINVAL,
                                   "a map holds no null: leave the key out");
        /* The key that a value holds may itself be a "$ref", and not be set yet. */
        bool is_incomplete = options->key_of && reader->fixups.length != fixups_before;
        if (!(fixup.value.ref || is_incomplete
                  ? wisp__json_defer(reader, &fixup)
                  : wisp__json_put_entry(reader, map, here.key, fixup.value.object, &here)))
            return false;
    }
    return true;
}

static bool read_set_key(struct wisp__json_reader *reader, wisp_map_keys keys,
                         const wisp__json_node *json, const struct wisp__json_place *place,
                         wisp_key *key)
{
    if (keys == WISP_MAP_BYTE_KEYS)
        return wisp__json_read_bytes(reader, json, place, key);
    *key = wisp_key_int(0);
    return wisp__json_is(json, WISP__JSON_IS_NUMBER) && *wisp__json_text(json) == '-'
               ? wisp__json_read_scalar(reader, WISP_OF_VALUES(int64_t), json, place, &key->number)
               : wisp__json_read_uint64(reader->job, json, place, &key->number);
}

static bool read_set(struct wisp__json_reader *reader, wisp_map *set, wisp_map_keys keys,
                     const wisp__json_node *json, const struct wisp__json_place *place)
{
    if (!wisp__json_is(json, WISP__JSON_IS_LIST))
        return wisp__json_mismatch(reader->job, place, "a list", json);
    struct wisp__json_place here = {place, NULL, 0};
    for (const wisp__json_node *item = NULL; (item = wisp__json_next(json, item)); here.index++) {
        wisp_poll(reader->t);
        wisp_key key;
        if (!read_set_key(reader, keys, item, &here, &key))
            return false;
        int error = wisp_map_add(reader->t, set, key);
        if (error && error != EEXIST)
            return wisp__json_pass_on(reader->job, &here, error);
    }
    return true;
}

static bool options_of(struct wisp__json_reader *reader, const wisp_field *field,
                       const struct wisp__json_header *header, const struct wisp__json_place *place,
                       wisp_map_options *options)
{
    wisp_field element;
    if (!element_of(reader, field, header, place, &element))
        return false;
    if (header->keys && !field->element) {
        struct wisp__json_place here = {place, "$keys", 0};
        const char *keys = wisp__json_read_name(reader->job, header->keys, &here);
        if (!keys || (strcmp(keys, "int") && strcmp(keys, "bytes")))
            return wisp__json_mismatch(reader->job, &here, "\"int\" or \"bytes\"", header->keys);
        element.flags = strcmp(keys, "int") == 0 ? WISP_FIELD_INT_KEYS : 0;
    }
    wisp_field described = {
        .kind = WISP_KIND_REF, .target = WISP_TYPEOF(wisp_map), .element = &element};
    if (wisp_map_describe_field(&described, options) == 0)
        return true;
    return wisp__json_fail(reader->job, place, EINVAL, "a map holds only pointers, or nothing");
}

void *wisp__json_read_map(struct wisp__json_reader *reader, const wisp_field *field,
                          const wisp__json_node *json, const struct wisp__json_header *header,
                          const struct wisp__json_place *place, const wisp_map *current)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    if (!options_of(reader, field, header, place, &options))
        return NULL;
    /* A descriptor cannot name key_of, but the map that an init hook made can. */
    wisp_map_options made = WISP_MAP_OPTIONS_INIT;
    if (wisp_is_a(reader->t, current, WISP_TYPEOF(wisp_map)) &&
        wisp_map_describe(reader->t, current, &made) == 0 && made.keys == options.keys &&
        made.values == options.values && options.value_type)
        options.key_of = made.key_of;
    wisp_map *map = wisp_map_new(reader->t, &options);
    if (!map) {
        (void)wisp__json_pass_on(reader->job, place, errno);
        return NULL;
    }
    bool read = options.values == WISP_MAP_NO_VALUES
                    ? read_set(reader, map, options.keys, json, place)
                    : read_entries(reader, map, &options, json, place);
    return read ? map : NULL;
}

static bool has_third_key(const wisp__json_node *pair)
{
    const wisp__json_node *second = wisp__json_next_key(pair, wisp__json_next_key(pair, NULL));
    return second && wisp__json_next_key(pair, second);
}

static bool read_ephemeron(struct wisp__json_reader *reader, wisp_ephemeron_map *map,
                           const wisp__json_node *pair, const struct wisp__json_place *place)
{
    const wisp__json_node *key = wisp__json_member(reader->t, pair, "key");
    const wisp__json_node *value = wisp__json_member(reader->t, pair, "value");
    if (!key || !value || has_third_key(pair) || wisp__json_is(key, WISP__JSON_IS_NULL) ||
        wisp__json_is(value, WISP__JSON_IS_NULL))
        return wisp__json_fail(reader->job, place, EINVAL,
                               "expected {\"key\": ..., \"value\": ...}, and neither null");
    struct wisp__json_link link;
    struct wisp__json_fixup fixup = {.kind = WISP__JSON_PUT_EPHEMERON, .holder = map};
    if (!wisp__json_read_pointer(reader, WISP_OF_WEAKS, key,
                                 &(struct wisp__json_place){place, "key", 0}, NULL, &link) ||
        !wisp__json_read_pointer(reader, WISP_OF_REFS_ANY, value,
                                 &(struct wisp__json_place){place, "value", 0}, NULL, &fixup.value))
        return false;
    fixup.key = link.ref;
    return wisp__json_defer(reader, &fixup);
}

void *wisp__json_read_ephemerons(struct wisp__json_reader *reader, const wisp__json_node *json,
                                 const struct wisp__json_place *place)
{
    if (!wisp__json_is(json, WISP__JSON_IS_LIST)) {
        (void)wisp__json_mismatch(reader->job, place, "a list", json);
        return NULL;
    }
    wisp_ephemeron_map *map = wisp_ephemeron_map_new(reader->t, NULL);
    if (!map) {
        (void)wisp__json_pass_on(reader->job, place, errno);
        return NULL;
    }
    struct wisp__json_place here = {place, NULL, 0};
    for (const wisp__json_node *pair = NULL; (pair = wisp__json_next(json, pair)); here.index++) {
        wisp_poll(reader->t);
        if (!read_ephemeron(reader, map, pair, &here))
            return NULL;
    }
    return map;
}
