/* Writing strings, buffers, arrays, maps, sets and ephemeron maps. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "json/write.h"

/* A map's entries at one time. Sorted by key, they make a file that changes only as the map does.
 */
struct listing {
    struct wisp__json_bytes entries;
    struct wisp__json_bytes key_bytes; /* each key with a terminator */
    wisp_array *values;
};

struct entry {
    uint64_t key; /* the integer, or the offset in key_bytes */
    size_t key_length;
    size_t value_index;
};

static wisp_field element_of_map(wisp_thread *t, const wisp_map *map, const wisp_field *field)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    if (field->element)
        return *field->element;
    (void)wisp_map_describe(t, map, &options);
    return wisp__json_map_element(&options);
}

bool wisp__json_describe(struct wisp__json_writer *writer, enum wisp__json_form form, void *object,
                         const wisp_field *field, const struct wisp__json_place *place)
{
    struct wisp__json_output *out = &writer->out;
    wisp_field element = form == WISP__JSON_MAP ? element_of_map(writer->t, object, field)
                                                : *wisp_array_element(object);
    const char *word = wisp__json_element_word(&element);
    if (!word)
        return wisp__json_fail(writer->job, place, ENOTSUP,
                               "an array of these elements needs a field made with WISP_ARRAY");
    if (element.flags & WISP_FIELD_INT_KEYS) {
        wisp__json_key(out, "$keys");
        wisp__json_emit(out, "\"int\"");
    }
    wisp__json_key(out, "$of");
    wisp__json_emit(out, "\"");
    wisp__json_emit(out, word);
    if (element.target && wisp__json_check_name(writer, element.target, NULL, place)) {
        wisp__json_emit(out, " ");
        wisp__json_escaped(out, element.target->name, strlen(element.target->name));
    }
    wisp__json_emit(out, "\"");
    return !writer->job->error;
}

static bool write_array(struct wisp__json_writer *writer, wisp_array *array,
                        const struct wisp__json_place *place)
{
    const wisp_field *element = wisp_array_element(array);
    bool nests = element->kind == WISP_KIND_STRUCT || element->kind == WISP_KIND_REF;
    if (writer->out.muted && !nests && element->kind != WISP_KIND_WEAK)
        return true;
    /* The copy holds still, and keeps alive what the element in `item` points to. */
    array = wisp_array_copy(writer->t, array);
    if (!array)
        return wisp__json_pass_on(writer->job, place, errno);
    void *item = wisp__json_alloc(element->size);
    if (!item)
        return wisp__json_no_memory(writer->job);
    wisp__json_open(&writer->out, "[", !nests);
    struct wisp__json_place here = {place, NULL, 0};
    for (; here.index < wisp_array_length(array) && !writer->job->error; here.index++) {
        wisp__json_item(&writer->out);
        (void)wisp_array_get(writer->t, array, here.index, element, item);
        wisp__json_write_element(writer, element, item, &here);
    }
    wisp__json_close(&writer->out, "]");
    WISP_KEEP(array);
    wisp__json_free(item);
    return !writer->job->error;
}

static int by_key(const void *left, const void *right, void *key_bytes_or_null)
{
    const struct entry *a = left, *b = right;
    const char *bytes = key_bytes_or_null;
    if (!bytes)
        return (a->key > b->key) - (a->key < b->key);
    int order = memcmp(bytes + a->key, bytes + b->key,
                       a->key_length < b->key_length ? a->key_length : b->key_length);
    return order ? order : (a->key_length > b->key_length) - (a->key_length < b->key_length);
}

static bool list_entries(struct wisp__json_writer *writer, const wisp_map *map, bool is_weak,
                         struct listing *listing)
{
    wisp_thread *t = writer->t;
    listing->values = wisp_array_new(t, WISP_OF_REFS_ANY);
    if (!listing->values)
        return wisp__json_pass_on(writer->job, NULL, errno);
    wisp_map_cursor cursor = WISP_MAP_CURSOR_INIT;
    size_t count = 0;
    for (wisp_map_entry found; wisp_map_next(t, map, &cursor, &found); wisp_poll(t)) {
        if (is_weak && !wisp__json_is_in_graph(writer, found.value))
            continue;
        struct entry entry = {found.key.number, 0, count++};
        if (found.key.bytes) {
            entry.key = listing->key_bytes.length;
            entry.key_length = found.key.length;
            if (!wisp__json_add(writer->job, &listing->key_bytes, found.key.bytes,
                                found.key.length) ||
                !wisp__json_add(writer->job, &listing->key_bytes, "", 1))
                return false;
        }
        if (!wisp__json_add(writer->job, &listing->entries, &entry, sizeof entry) ||
            wisp_array_push_ref(t, listing->values, found.value))
            return wisp__json_no_memory(writer->job);
    }
    if (count > 1) {
        wisp_blocking_begin(t);
        qsort_r(listing->entries.data, count, sizeof(struct entry), by_key,
                listing->key_bytes.data);
        wisp_blocking_end(t);
    }
    return true;
}

static void write_map_key(struct wisp__json_output *out, const char *key, size_t length)
{
    /* The reader refuses a zero byte in a key. */
    bool is_text = wisp__bulk_strlen(out->job->t, key) == length &&
                   wisp__json_is_text(out->job->t, key, length);
    wisp__json_emit(out, !is_text ? "\"$hex:" : key[0] == '$' ? "\"$" : "\"");
    if (is_text)
        wisp__json_escaped(out, key, length);
    else
        wisp__json_hex(out, key, length);
    wisp__json_emit(out, "\": ");
}

static void write_entry(struct wisp__json_writer *writer, const struct listing *listing,
                        const struct entry *entry, const wisp_field *element,
                        const struct wisp__json_place *place)
{
    struct wisp__json_output *out = &writer->out;
    const char *bytes = listing->key_bytes.data ? listing->key_bytes.data + entry->key : NULL;
    wisp__json_item(out);
    if (element->size == 0) {
        if (bytes)
            wisp__json_string(out, bytes, entry->key_length);
        else
            wisp__json_integer(out, entry->key, false);
        return;
    }
    char number[24];
    if (!bytes)
        (void)snprintf(number, sizeof number, "%" PRIu64, entry->key);
    struct wisp__json_place here = {place, bytes ? bytes : number, 0};
    write_map_key(out, here.key, bytes ? entry->key_length : strlen(number));
    wisp__json_write_pointer(
        writer, element, wisp_array_get_ref(writer->t, listing->values, entry->value_index), &here);
}

static bool survey_map(struct wisp__json_writer *writer, const wisp_map *map,
                       const wisp_field *element)
{
    wisp_map_cursor cursor = WISP_MAP_CURSOR_INIT;
    for (wisp_map_entry entry; element->size && wisp_map_next(writer->t, map, &cursor, &entry);
         wisp_poll(writer->t))
        if (!wisp__json_write_pointer(writer, element, entry.value, NULL))
            return false;
    return true;
}

static bool write_map(struct wisp__json_writer *writer, const wisp_map *map,
                      const wisp_field *field, const struct wisp__json_place *place)
{
    wisp_field element = element_of_map(writer->t, map, field);
    if (writer->out.muted)
        return survey_map(writer, map, &element);
    struct listing listing = {0};
    if (list_entries(writer, map, element.kind == WISP_KIND_WEAK, &listing)) {
        const struct entry *entries = (const void *)listing.entries.data;
        wisp__json_open(&writer->out, element.size ? "{" : "[", element.size == 0);
        for (size_t i = 0; i < listing.entries.length / sizeof *entries && !writer->job->error; i++)
            write_entry(writer, &listing, &entries[i], &element, place);
        wisp__json_close(&writer->out, element.size ? "}" : "]");
    }
    wisp__json_release(writer->job, &listing.entries);
    wisp__json_release(writer->job, &listing.key_bytes);
    return !writer->job->error;
}

static bool write_ephemerons(struct wisp__json_writer *writer, const wisp_ephemeron_map *map,
                             const struct wisp__json_place *place)
{
    struct wisp__json_output *out = &writer->out;
    struct wisp__json_place here = {place, NULL, 0};
    wisp_map_cursor cursor = WISP_MAP_CURSOR_INIT;
    void *key, *value;
    wisp__json_open(out, "[", false);
    while (!writer->job->error && wisp_ephemeron_map_next(writer->t, map, &cursor, &key, &value)) {
        wisp_poll(writer->t);
        if (out->muted) {
            wisp__json_note_ephemeron(writer, key, value);
        } else if (wisp__json_is_in_graph(writer, key)) {
            wisp__json_item(out);
            wisp__json_open(out, "{", false);
            wisp__json_key(out, "key");
            wisp__json_write_pointer(writer, WISP_OF_WEAKS, key, &here);
            wisp__json_key(out, "value");
            wisp__json_write_pointer(writer, WISP_OF_REFS_ANY, value, &here);
            wisp__json_close(out, "}");
            here.index++;
        }
    }
    wisp__json_close(out, "]");
    return !writer->job->error;
}

bool wisp__json_write_contents(struct wisp__json_writer *writer, enum wisp__json_form form,
                               void *object, const wisp_field *field,
                               const struct wisp__json_place *place)
{
    switch (form) {
    case WISP__JSON_ARRAY:
        return write_array(writer, object, place);
    case WISP__JSON_MAP:
        return write_map(writer, object, field, place);
    case WISP__JSON_EPHEMERONS:
        return write_ephemerons(writer, object, place);
    case WISP__JSON_BUFFER: {
        size_t length;
        const void *bytes = wisp_buffer_peek(writer->t, object, &length);
        return wisp__json_write_bytes(writer, bytes, length);
    }
    default:
        wisp__json_string(&writer->out, wisp_string_data(object), wisp_string_length(object));
        return !writer->job->error;
    }
}
