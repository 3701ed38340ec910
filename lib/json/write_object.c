/* Writing pointers, the objects that they lead to, and the document around them. */
#include "json/write.h"

enum {
    DEEPEST_IN_PLACE = 16
};

static const wisp_field any_object = {.kind = WISP_KIND_REF, .size = sizeof(void *), .count = 1};

static bool changed_meanwhile(struct wisp__json_writer *writer,
                              const struct wisp__json_place *place)
{
    return wisp__json_fail(writer->job, place, EAGAIN, "the objects changed while they were saved");
}

bool wisp__json_check_name(struct wisp__json_writer *writer, const wisp_type *type,
                           const wisp_type *declared, const struct wisp__json_place *place)
{
    const wisp_type *found = wisp__json_type_named(writer->job, type->name, declared);
    return found == type ||
           wisp__json_fail(writer->job, place, EINVAL,
                           found ? "two types have the name %s"
                                 : "no field names the type %s, so it needs wisp_type_register",
                           type->name);
}

static void write_id(struct wisp__json_output *out, const char *key, uint64_t id)
{
    wisp__json_key(out, key);
    wisp__json_emit(out, "\"");
    wisp__json_integer(out, id, false);
    wisp__json_emit(out, "\"");
}

static void give_id(struct wisp__json_writer *writer, wisp_json_record *record)
{
    if (!record->id) {
        record->id = ++writer->last_id;
        writer->promised++;
    }
}

static bool is_shared(const wisp_json_record *record)
{
    return record->holders > 1 || record->held_weakly || record->id;
}

static void place_record(struct wisp__json_writer *writer, wisp_json_record *record, bool with_id)
{
    if (with_id) {
        give_id(writer, record);
        writer->promised--;
    }
    record->placed = true;
}

static bool write_ref(struct wisp__json_writer *writer, wisp_json_record *record,
                      const struct wisp__json_place *place)
{
    if (record->placed && !record->id)
        return changed_meanwhile(writer, place);
    give_id(writer, record);
    wisp__json_open(&writer->out, "{", true);
    write_id(&writer->out, "$ref", record->id);
    wisp__json_close(&writer->out, "}");
    return !writer->job->error;
}

static bool is_container(const wisp_type *type)
{
    return type == WISP_TYPEOF(wisp_array) || type == WISP_TYPEOF(wisp_map);
}

/* The members of the object's JSON object, which is open. `field` points to it, and says what a
 * reader knows there unless the object stands `alone`: at the top, or in "$objects". */
static bool write_members(struct wisp__json_writer *writer, const wisp_json_record *record,
                          const wisp_field *field, bool alone, const struct wisp__json_place *place)
{
    struct wisp__json_output *out = &writer->out;
    const wisp_type *type = wisp_type_of(writer->t, record->object);
    const wisp_type *declared = alone ? NULL : field->target;
    if (record->id)
        write_id(out, "$id", record->id);
    if (type != declared) {
        const struct wisp__json_plan *plan = wisp__json_plan_of(writer->job, type, place);
        if (!plan ||
            (place && !plan->refusal && !wisp__json_check_name(writer, type, declared, place)))
            return false;
        wisp__json_key(out, "$type");
        wisp__json_string(out, type->name, strlen(type->name));
    }
    const struct wisp__json_plan *plan = wisp__json_use_type(writer->job, type, place);
    if (!plan)
        return false;
    if (plan->form == WISP__JSON_FIELDS)
        return wisp__json_write_fields(writer, plan, record->object,
                                       wisp_size_of(writer->t, record->object), place);
    if (is_container(type) && (alone || !field->element) &&
        !wisp__json_describe(writer, plan->form, record->object, field, place))
        return false;
    wisp__json_key(out, "$value");
    return wisp__json_write_contents(writer, plan->form, record->object, field, place);
}

static bool write_in_place(struct wisp__json_writer *writer, const wisp_json_record *record,
                           const wisp_type *type, const wisp_field *field,
                           const struct wisp__json_place *place)
{
    const struct wisp__json_plan *plan = wisp__json_plan_of(writer->job, type, place);
    if (!plan)
        return false;
    bool is_implied = is_container(type) ? field->element != NULL
                                         : type == field->target || plan->form == WISP__JSON_STRING;
    if (plan->form != WISP__JSON_FIELDS && is_implied && !record->id)
        return wisp__json_write_contents(writer, plan->form, record->object, field, place);
    wisp__json_open(&writer->out, "{", false);
    (void)(writer->job->error || write_members(writer, record, field, false, place));
    wisp__json_close(&writer->out, "}");
    return !writer->job->error;
}

/* Plain assignment lets a field point to anything, and a reader would refuse that. */
static const wisp_type *checked_type(struct wisp__json_writer *writer, const wisp_field *field,
                                     void *object, const struct wisp__json_place *place)
{
    wisp_thread *t = writer->t;
    const wisp_type *type = wisp_type_of(t, object);
    void *unused;
    if (!type || (type == WISP_TYPEOF(wisp_array) && !wisp_array_element(object)))
        wisp__json_record(writer->job, place, EINVAL, "this is not an object of the heap");
    else if (field->target && !wisp_type_is_a(type, field->target))
        wisp__json_record(writer->job, place, EINVAL, "expected %s, not %s", field->target->name,
                          type->name);
    else if (field->element && is_container(type) &&
             (type == WISP_TYPEOF(wisp_map)
                  ? !wisp__json_map_suits(t, object, field)
                  : wisp_field_write(t, field, (void *)&unused, wisp_value_ref(object)) != 0))
        wisp__json_record(writer->job, place, EINVAL,
                          "it holds other elements than its field says");
    return writer->job->error ? NULL : type;
}

static bool goes_to_objects(struct wisp__json_writer *writer, const wisp_json_record *record,
                            const wisp_type *type)
{
    /* Only its field could say what it holds. */
    if (type == WISP_TYPEOF(wisp_array) &&
        !wisp__json_element_word(wisp_array_element(record->object)))
        return false;
    bool is_leaf = type == WISP_TYPEOF(wisp_string) || type == WISP_TYPEOF(wisp_buffer);
    return is_shared(record) ||
           (!is_leaf && (writer->out.depth >= DEEPEST_IN_PLACE || type == writer->chain_type));
}

static bool write_strong(struct wisp__json_writer *writer, const wisp_field *field, void *object,
                         const struct wisp__json_place *place)
{
    const wisp_type *type = checked_type(writer, field, object, place);
    wisp_json_record *record = type ? wisp__json_record_of(writer, object) : NULL;
    if (!record)
        return false;
    if (record->placed)
        return write_ref(writer, record, place);
    if (!goes_to_objects(writer, record, type)) {
        place_record(writer, record, is_shared(record));
        return write_in_place(writer, record, type, field, place);
    }
    place_record(writer, record, true);
    /* A field with an element is in a descriptor, and so outlasts the queue. */
    wisp__json_enqueue(writer, record, field->element ? field : &any_object);
    return write_ref(writer, record, place);
}

bool wisp__json_write_pointer(struct wisp__json_writer *writer, const wisp_field *field,
                              void *object, const struct wisp__json_place *place)
{
    bool is_weak = field->kind == WISP_KIND_WEAK;
    if ((field->flags & WISP_FIELD_UNTIL_KILLED) && wisp_is_killed(writer->t, object))
        object = NULL;
    if (writer->out.muted) {
        if (!object || (!is_weak && field->kind != WISP_KIND_REF) ||
            !wisp_type_of(writer->t, object))
            return true;
        return is_weak ? wisp__json_note_weak(writer, object)
                       : wisp__json_note_strong(writer, object);
    }
    if (!object || (is_weak && !wisp__json_is_in_graph(writer, object))) {
        wisp__json_emit(&writer->out, "null");
    } else if (is_weak) {
        wisp_json_record *record = wisp__json_record_of(writer, object);
        return record && checked_type(writer, field, object, place) &&
               write_ref(writer, record, place);
    } else if (field->kind == WISP_KIND_REF) {
        return write_strong(writer, field, object, place);
    } else {
        const char *path = wisp_soft_path((wisp_soft){object});
        wisp__json_string(&writer->out, path, strlen(path));
    }
    return !writer->job->error;
}

static bool survey_object(struct wisp__json_writer *writer, const wisp_json_record *record)
{
    for (const wisp_json_record *value = record->waiting; value; value = value->next)
        if (!wisp__json_note_strong(writer, value->object))
            return false;
    void *object = record->object;
    const struct wisp__json_plan *plan =
        wisp__json_plan_of(writer->job, wisp_type_of(writer->t, object), NULL);
    /* The second pass refuses these, and knows their place. */
    if (!plan || plan->refusal || (plan->form == WISP__JSON_ARRAY && !wisp_array_element(object)))
        return plan;
    if (plan->form != WISP__JSON_FIELDS)
        return wisp__json_write_contents(writer, plan->form, object, &any_object, NULL);
    return wisp__json_write_fields(writer, plan, object, wisp_size_of(writer->t, object), NULL);
}

static bool survey(struct wisp__json_writer *writer, void *top)
{
    wisp_map_options by_address = WISP_MAP_OPTIONS_INIT;
    by_address.keys = WISP_MAP_INT_KEYS;
    writer->records = wisp_map_new(writer->t, &by_address);
    if (!writer->records)
        return wisp__json_pass_on(writer->job, NULL, errno);
    writer->out.muted = true;
    bool going = wisp__json_note_strong(writer, top);
    for (const wisp_json_record *record; going && (record = wisp__json_dequeue(writer));)
        going = survey_object(writer, record);
    writer->out.muted = false;
    return going;
}

static void write_queued(struct wisp__json_writer *writer)
{
    struct wisp__json_output *out = &writer->out;
    struct wisp__json_place list = {NULL, "$objects", 0};
    struct wisp__json_place here = {&list, NULL, 0};
    wisp__json_key(out, list.key);
    wisp__json_open(out, "[", false);
    for (const wisp_json_record *record;
         !writer->job->error && (record = wisp__json_dequeue(writer)); here.index++) {
        /* The links of a long list take a line each. */
        bool is_link = record->holders == 1 && !record->held_weakly;
        writer->chain_type = wisp_type_of(writer->t, record->object);
        wisp__json_item(out);
        wisp__json_open(out, "{", is_link);
        write_members(writer, record, record->field, true, &here);
        wisp__json_close(out, "}");
    }
    wisp__json_close(out, "]");
}

static void write_document(struct wisp__json_writer *writer, wisp_json_record *top)
{
    struct wisp__json_output *out = &writer->out;
    wisp__json_open(out, "{", false);
    wisp__json_key(out, "$version");
    wisp__json_integer(out, WISP_JSON_FORMAT_VERSION, false);
    place_record(writer, top, is_shared(top));
    if (write_members(writer, top, &any_object, true, NULL) && writer->first_queued)
        write_queued(writer);
    wisp__json_close(out, "}\n");
    if (writer->promised)
        changed_meanwhile(writer, NULL);
}

bool wisp__json_write(struct wisp__json_job *job, const void *top, struct wisp__json_bytes *text)
{
    struct wisp__json_writer writer = {
        .job = job, .t = job->t, .out.job = job, .spare_bytes = job->options.max_bytes};
    wisp_field field = any_object;
    field.target = job->options.type;
    if (checked_type(&writer, &field, (void *)top, NULL) && survey(&writer, (void *)top))
        write_document(&writer, wisp__json_record_of(&writer, (void *)top));
    wisp__json_release(job, &writer.scratch);
    *text = writer.out.text;
    return !job->error;
}
