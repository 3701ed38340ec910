/* Ids, and the fixups that turn each "$ref" into a pointer. */
#include "json/read.h"

bool wisp__json_name_object(struct wisp__json_reader *reader, json_t *id, void *object,
                            const struct wisp__json_place *place)
{
    struct wisp__json_place here = {place, "$id", 0};
    const char *name = wisp__json_read_name(reader->job, id, &here);
    if (!name)
        return false;
    if (!reader->by_id)
        reader->by_id = wisp_map_new(reader->t, NULL);
    void *owner = reader->by_id
                      ? wisp_map_get_or_put(reader->t, reader->by_id, wisp_key_text(name), object)
                      : NULL;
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

static bool keep(struct wisp__json_reader *reader, void *object)
{
    if (!reader->kept)
        reader->kept = wisp_array_new(reader->t, WISP_OF_REFS_ANY);
    int error = reader->kept ? wisp_array_push_ref(reader->t, reader->kept, object) : errno;
    return !error || wisp__json_pass_on(reader->job, NULL, error);
}

bool wisp__json_defer(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup)
{
    if (!keep(reader, fixup->holder) || (fixup->value.object && !keep(reader, fixup->value.object)))
        return false;
    return wisp__json_add(reader->job, &reader->fixups, fixup, sizeof *fixup);
}

static bool map_fits(wisp_thread *t, const wisp_map *map, const wisp_field *field)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    return wisp__json_map_suits(t, map, field) && wisp_map_describe(t, map, &options) == 0 &&
           (!field->element->target || options.value_type == field->element->target);
}

/* The object that `ref` names, if `field` can point to it. */
static void *resolve(struct wisp__json_reader *reader, json_t *ref, const wisp_field *field,
                     const struct wisp__json_place *place)
{
    wisp_thread *t = reader->t;
    const char *id = json_string_value(ref);
    void *object = wisp_map_get(t, reader->by_id, wisp_key_bytes(id, json_string_length(ref)));
    void *unused;
    if (!object)
        wisp__json_record(reader->job, place, EINVAL, "no object has the id \"%.64s\"", id);
    else if (field->target && !wisp_is_a(t, object, field->target))
        wisp__json_record(reader->job, place, EINVAL, "\"%.64s\" is of type %s, not %s", id,
                          wisp_type_of(t, object)->name, field->target->name);
    else if (field->element && field->kind == WISP_KIND_REF &&
             (field->target == WISP_TYPEOF(wisp_map)
                  ? !map_fits(t, object, field)
                  : wisp_field_write(t, field, (void *)&unused, wisp_value_ref(object)) != 0))
        wisp__json_record(reader->job, place, EINVAL,
                          "\"%.64s\" holds other elements than the field does", id);
    else
        return object;
    return NULL;
}

static bool set_field(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup,
                      const struct wisp__json_place *place)
{
    void *object = resolve(reader, fixup->value.ref, fixup->field, place);
    if (fixup->field->kind == WISP_KIND_WEAK)
        WISP_STORE(reader->t, *(wisp_weak *)fixup->address, wisp_weak_of(reader->t, object));
    else
        WISP_STORE(reader->t, *(void **)fixup->address, object);
    return object;
}

static bool set_item(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup,
                     const struct wisp__json_place *place)
{
    const wisp_field *element = wisp_array_element(fixup->holder);
    const void *item = fixup->value.object;
    void *object = NULL;
    wisp_weak weak;
    if (fixup->kind == WISP__JSON_SET_ITEM) {
        object = resolve(reader, fixup->value.ref, element, place);
        if (!object)
            return false;
        item = (void *)&object;
    }
    if (element->kind == WISP_KIND_WEAK) {
        weak = wisp_weak_of(reader->t, object);
        item = &weak;
    }
    int error = wisp_array_set(reader->t, fixup->holder, fixup->index, element, item);
    return !error || wisp__json_pass_on(reader->job, place, error);
}

static bool put_ephemeron(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup,
                          const struct wisp__json_place *place, json_t **culprit)
{
    void *value = fixup->value.object;
    if (!value)
        value = resolve(reader, fixup->value.ref, WISP_OF_REFS_ANY, place);
    if (!value)
        return false;
    *culprit = fixup->key_ref;
    void *key = resolve(reader, fixup->key_ref, WISP_OF_REFS_ANY, place);
    if (!key)
        return false;
    if (wisp_ephemeron_map_get(reader->t, fixup->holder, key))
        return wisp__json_fail(reader->job, place, EINVAL, "the map has this key already");
    int error = wisp_ephemeron_map_put(reader->t, fixup->holder, key, value);
    return !error || wisp__json_pass_on(reader->job, place, error);
}

static bool put_entry(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup,
                      const struct wisp__json_place *place)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    (void)wisp_map_describe(reader->t, fixup->holder, &options);
    wisp_field element = wisp__json_map_element(&options);
    void *value =
        fixup->value.ref ? resolve(reader, fixup->value.ref, &element, place) : fixup->value.object;
    return value && wisp__json_put_entry(reader, fixup->holder, fixup->key, value, place);
}

/* On failure `culprit` is the "$ref" string or the value at fault, if any. */
static bool apply(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup,
                  const struct wisp__json_place *place, json_t **culprit)
{
    *culprit = fixup->value.ref;
    switch (fixup->kind) {
    case WISP__JSON_SET_FIELD:
        return set_field(reader, fixup, place);
    case WISP__JSON_PUT_EPHEMERON:
        return put_ephemeron(reader, fixup, place, culprit);
    case WISP__JSON_PUT_ENTRY:
        *culprit = *culprit ? *culprit : fixup->source;
        return put_entry(reader, fixup, place);
    default:
        return set_item(reader, fixup, place);
    }
}

/* Fixups carry no place. The one that fails is tried again from the place of its "$ref", which this
 * looks for below `json`, so that the message has a path. True once it is found. */
static bool fail_in_place(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup,
                          json_t *culprit, json_t *json, const struct wisp__json_place *place)
{
    wisp_poll(reader->t);
    if (json == culprit) {
        int error = reader->job->error;
        reader->job->error = 0;
        if (apply(reader, fixup, place, &culprit))
            reader->job->error = error;
        return true;
    }
    struct wisp__json_place here = {place, NULL, 0};
    json_t *child;
    json_array_foreach(json, here.index, child)
    {
        if (fail_in_place(reader, fixup, culprit, child, &here))
            return true;
    }
    json_object_foreach(json, here.key, child)
    {
        if (fail_in_place(reader, fixup, culprit, child, &here))
            return true;
    }
    return false;
}

bool wisp__json_apply_fixups(struct wisp__json_reader *reader, json_t *top, json_t *document)
{
    const struct wisp__json_fixup *fixups = (const void *)reader->fixups.data;
    /* Entries go last: a map that takes its keys from its values needs those complete. */
    for (int entries = 0; entries <= 1; entries++) {
        for (size_t i = 0; i < reader->fixups.length / sizeof *fixups; i++) {
            wisp_poll(reader->t);
            json_t *culprit;
            if ((fixups[i].kind == WISP__JSON_PUT_ENTRY) != entries ||
                apply(reader, &fixups[i], NULL, &culprit))
                continue;
            if (reader->job->error != ENOMEM &&
                !fail_in_place(reader, &fixups[i], culprit, top, NULL))
                fail_in_place(reader, &fixups[i], culprit, document, NULL);
            return false;
        }
    }
    return true;
}
