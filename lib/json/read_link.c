/* Ids, and the fixups that turn each "$ref" into a pointer. */
#include <wisp/cxx/support.h>

#include "json/read.h"

struct wisp_json_row {
    WISP_GUARDED(wisp_json_row *) earlier;
    WISP_GUARDED(void *) items[];
};
WISP_STATIC_TYPE(wisp_json_row,
                 WISP_FIELDS(WISP_REF(wisp_json_row, earlier, wisp_json_row),
                             WISP_FLEX_REFS_ANY(wisp_json_row, items)),
                 .guarded = true);

enum {
    KEPT_IN_A_ROW = 255
};

/* Whether the id is a plain number that has a place in by_number. */
static bool is_numbered(const struct wisp__json_reader *reader, const char *id, size_t *number)
{
    const char *digit = id;
    for (*number = 0; *digit >= '0' && *digit <= '9' && *number <= reader->tape->id_count; digit++)
        *number = 10 * *number + (size_t)(*digit - '0');
    return digit > id && !*digit && *number <= reader->tape->id_count && (*id != '0' || !id[1]);
}

static void *find(struct wisp__json_reader *reader, const wisp__json_node *id)
{
    size_t number;
    if (is_numbered(reader, wisp__json_text(id), &number))
        return reader->by_number ? reader->by_number->items[number] : NULL;
    return wisp_map_get(reader->t, reader->by_id,
                        wisp_key_bytes(wisp__json_text(id), wisp__json_text_length(id)));
}

/* Gives the first object to claim the id, or NULL with errno. */
static void *claim(struct wisp__json_reader *reader, const char *id, void *object)
{
    wisp_thread *t = reader->t;
    size_t number;
    if (!is_numbered(reader, id, &number)) {
        if (!reader->by_id)
            reader->by_id = wisp_map_new(t, NULL);
        return reader->by_id ? wisp_map_get_or_put(t, reader->by_id, wisp_key_text(id), object)
                             : NULL;
    }
    if (!reader->by_number)
        reader->by_number = WISP_NEW_FLEX(t, wisp_json_row, reader->tape->id_count + 1);
    if (!reader->by_number)
        return NULL;
    if (!reader->by_number->items[number])
        WISP_STORE(t, reader->by_number->items[number], object);
    return reader->by_number->items[number];
}

bool wisp__json_name_object(struct wisp__json_reader *reader, const wisp__json_node *id,
                            void *object, const struct wisp__json_place *place)
{
    struct wisp__json_place here = {place, "$id", 0};
    const char *name = wisp__json_read_name(reader->job, id, &here);
    if (!name)
        return false;
    void *owner = claim(reader, name, object);
    if (!owner)
        return wisp__json_pass_on(reader->job, &here, errno);
    if (owner != object)
        return wisp__json_fail(reader->job, &here, EINVAL, "another object has the id \"%.64s\"",
                               name);
    /* The writer numbers objects, and a number would name another object after each save. */
    if (!reader->load || !name[strspn(name, "0123456789")])
        return true;
    int error = wisp_load_add_part(reader->t, reader->load, name, object);
    return !error || wisp__json_pass_on(reader->job, &here, error);
}

bool wisp__json_keep(struct wisp__json_reader *reader, void *object)
{
    if (!object || (reader->kept && reader->kept->items[reader->kept_count - 1] == object))
        return true;
    if (!reader->kept || reader->kept_count == KEPT_IN_A_ROW) {
        wisp_json_row *row = WISP_NEW_FLEX(reader->t, wisp_json_row, KEPT_IN_A_ROW);
        if (!row)
            return wisp__json_pass_on(reader->job, NULL, errno);
        WISP_STORE(reader->t, row->earlier, reader->kept);
        reader->kept = row;
        reader->kept_count = 0;
    }
    WISP_STORE(reader->t, reader->kept->items[reader->kept_count], object);
    reader->kept_count++;
    return true;
}

bool wisp__json_defer(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup)
{
    void *holder = fixup->kind == WISP__JSON_SET_FIELD ? reader->filling : fixup->holder;
    return wisp__json_keep(reader, holder) && wisp__json_keep(reader, fixup->value.object) &&
           wisp__json_append(reader->job, &reader->fixups, fixup, sizeof *fixup);
}

static bool map_fits(wisp_thread *t, const wisp_map *map, const wisp_field *field)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    return wisp__json_map_suits(t, map, field) && wisp_map_describe(t, map, &options) == 0 &&
           (!field->element->target || options.value_type == field->element->target);
}

/* The object that `ref` names, if `field` can point to it. */
static void *resolve(struct wisp__json_reader *reader, const wisp__json_node *ref,
                     const wisp_field *field)
{
    wisp_thread *t = reader->t;
    const char *id = wisp__json_text(ref);
    void *object = find(reader, ref);
    void *unused;
    if (!object)
        wisp__json_record(reader->job, NULL, EINVAL, "no object has the id \"%.64s\"", id);
    else if (field->target && !wisp_is_a(t, object, field->target))
        wisp__json_record(reader->job, NULL, EINVAL, "\"%.64s\" is of type %s, not %s", id,
                          wisp_type_of(t, object)->name, field->target->name);
    else if (field->element && field->kind == WISP_KIND_REF &&
             (field->target == WISP_TYPEOF(wisp_map)
                  ? !map_fits(t, object, field)
                  : wisp_field_write(t, field, (void *)&unused, wisp_value_ref(object)) != 0))
        wisp__json_record(reader->job, NULL, EINVAL,
                          "\"%.64s\" holds other elements than the field does", id);
    else
        return object;
    return NULL;
}

static bool set_field(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup,
                      void *address)
{
    void *object = resolve(reader, fixup->value.ref, fixup->field);
    if (fixup->field->kind == WISP_KIND_WEAK)
        WISP_STORE(reader->t, *(wisp_weak *)address, wisp_weak_of(reader->t, object));
    else
        WISP_STORE(reader->t, *(void **)address, object);
    return object;
}

static bool are_in_one_struct(const struct wisp__json_fixup *a, const struct wisp__json_fixup *b)
{
    return a->kind == b->kind && a->value.object == b->value.object && a->item == b->item;
}

/* An array gives no address, so the struct is copied out and back, once for a run of fixups. */
static bool set_in_struct(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup)
{
    const struct wisp__json_fixup *all = (const void *)reader->fixups.data;
    const struct wisp__json_fixup *last = all + reader->fixups.length / sizeof *all - 1;
    wisp_array *array = fixup->value.object;
    const wisp_field *element = wisp_array_element(array);
    int error = 0;
    if (fixup == all || !are_in_one_struct(fixup, fixup - 1)) {
        reader->item_copy = wisp__new_guarded_block(reader->t, element->size);
        if (!reader->item_copy)
            return wisp__json_pass_on(reader->job, NULL, errno);
        error = wisp_array_get(reader->t, array, fixup->item, element, reader->item_copy);
    }
    if (!error && !set_field(reader, fixup, reader->item_copy + fixup->offset))
        return false;
    if (!error && (fixup == last || !are_in_one_struct(fixup, fixup + 1)))
        error = wisp_array_set(reader->t, array, fixup->item, element, reader->item_copy);
    return !error || wisp__json_pass_on(reader->job, NULL, error);
}

static bool set_item(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup)
{
    const wisp_field *element = wisp_array_element(fixup->holder);
    void *object = resolve(reader, fixup->value.ref, element);
    if (!object)
        return false;
    const void *item = (void *)&object;
    wisp_weak weak;
    if (element->kind == WISP_KIND_WEAK) {
        weak = wisp_weak_of(reader->t, object);
        item = &weak;
    }
    int error = wisp_array_set(reader->t, fixup->holder, fixup->index, element, item);
    return !error || wisp__json_pass_on(reader->job, NULL, error);
}

static bool put_ephemeron(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup,
                          const wisp__json_node **culprit)
{
    void *value = fixup->value.object;
    if (!value)
        value = resolve(reader, fixup->value.ref, WISP_OF_REFS_ANY);
    if (!value)
        return false;
    *culprit = fixup->key;
    void *key = resolve(reader, fixup->key, WISP_OF_REFS_ANY);
    if (!key)
        return false;
    if (wisp_ephemeron_map_get(reader->t, fixup->holder, key))
        return wisp__json_fail(reader->job, NULL, EINVAL, "the map has this key already");
    int error = wisp_ephemeron_map_put(reader->t, fixup->holder, key, value);
    return !error || wisp__json_pass_on(reader->job, NULL, error);
}

static bool put_entry(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    (void)wisp_map_describe(reader->t, fixup->holder, &options);
    wisp_field element = wisp__json_map_element(&options);
    void *value =
        fixup->value.ref ? resolve(reader, fixup->value.ref, &element) : fixup->value.object;
    return value &&
           wisp__json_put_entry(reader, fixup->holder, wisp__json_text(fixup->key), value, NULL);
}

/* On failure `culprit` is the "$ref" string or the value at fault, if any. */
static bool apply(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup,
                  const wisp__json_node **culprit)
{
    *culprit = fixup->value.ref;
    switch (fixup->kind) {
    case WISP__JSON_SET_FIELD:
        return set_field(reader, fixup, fixup->address);
    case WISP__JSON_SET_IN_STRUCT:
        return set_in_struct(reader, fixup);
    case WISP__JSON_PUT_EPHEMERON:
        return put_ephemeron(reader, fixup, culprit);
    case WISP__JSON_PUT_ENTRY:
        *culprit = *culprit ? *culprit : wisp__json_after(fixup->key);
        return put_entry(reader, fixup);
    default:
        return set_item(reader, fixup);
    }
}

bool wisp__json_apply_fixups(struct wisp__json_reader *reader)
{
    const struct wisp__json_fixup *fixups = (const void *)reader->fixups.data;
    /* Entries go last: a map that takes its keys from its values needs those complete. */
    for (int entries = 0; entries <= 1; entries++) {
        for (size_t i = 0; i < reader->fixups.length / sizeof *fixups; i++) {
            wisp_poll(reader->t);
            const wisp__json_node *culprit;
            if ((fixups[i].kind == WISP__JSON_PUT_ENTRY) != entries ||
                apply(reader, &fixups[i], &culprit))
                continue;
            if (culprit)
                wisp__json_blame(reader->job, wisp__json_node_at(reader->tape, 0), culprit);
            return false;
        }
    }
    return true;
}
