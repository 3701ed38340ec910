/* Writing fields and their elements. */
#include "json/write.h"

bool wisp__json_write_bytes(struct wisp__json_writer *writer, const void *bytes, size_t length)
{
    struct wisp__json_bytes *copy = &writer->scratch;
    copy->length = 0;
    if (writer->out.muted)
        return true;
    if (!wisp__json_add(writer->job, copy, bytes, length) ||
        !wisp__json_add(writer->job, copy, "", 1))
        return false;
    wisp__json_string(&writer->out, copy->data, length);
    return !writer->job->error;
}

static void write_enum(struct wisp__json_output *out, const wisp_field *field, int64_t value)
{
    const char *name = wisp_enum_name(field->enumeration, value);
    if (name) {
        wisp__json_string(out, name, strlen(name));
        return;
    }
    wisp__json_open(out, "{\"$value\": ", true);
    wisp__json_integer(out, (uint64_t)value, wisp__json_is_signed(field));
    wisp__json_close(out, "}");
}

static bool write_scalar(struct wisp__json_writer *writer, const wisp_field *field,
                         const wisp_value *value, const struct wisp__json_place *place)
{
    struct wisp__json_output *out = &writer->out;
    switch (field->kind) {
    case WISP_KIND_BOOL:
        wisp__json_emit(out, value->as.boolean ? "true" : "false");
        break;
    case WISP_KIND_INT:
    case WISP_KIND_UINT:
        wisp__json_integer(out, value->as.natural, field->kind == WISP_KIND_INT);
        break;
    case WISP_KIND_ENUM:
        write_enum(out, field, value->as.integer);
        break;
    case WISP_KIND_FLOAT:
        wisp__json_real(out, value->as.real, field->size == sizeof(float));
        break;
    case WISP_KIND_CHAR:
        if ((field->flags & WISP_FIELD_ARRAY) && value->as.bytes.length == field->count)
            return wisp__json_fail(writer->job, place, ERANGE,
                                   "the text has no terminator: declare bytes as unsigned char");
        return wisp__json_write_bytes(writer, value->as.bytes.data, value->as.bytes.length);
    case WISP_KIND_BYTES:
        wisp__json_opaque(out, value->as.bytes.data, value->as.bytes.length);
        break;
    default:
        return wisp__json_fail(writer->job, place, ENOTSUP,
                               "a file cannot hold an unmanaged pointer");
    }
    return !writer->job->error;
}

static bool write_struct(struct wisp__json_writer *writer, const wisp_type *type,
                         const void *address, const struct wisp__json_place *place)
{
    const struct wisp__json_plan *plan = writer->out.muted
                                             ? wisp__json_plan_of(writer->job, type, place)
                                             : wisp__json_use_type(writer->job, type, place);
    if (!plan)
        return false;
    wisp__json_open(&writer->out, "{", false);
    wisp__json_write_fields(writer, plan, address, type->size, place);
    wisp__json_close(&writer->out, "}");
    return !writer->job->error;
}

bool wisp__json_write_element(struct wisp__json_writer *writer, const wisp_field *field,
                              const void *address, const struct wisp__json_place *place)
{
    if (field->kind == WISP_KIND_STRUCT)
        return write_struct(writer, field->target, address, place);
    if (writer->out.muted && !wisp__json_is_pointer(field))
        return true;
    wisp_value value;
    int error = wisp_field_read(writer->t, field, address, &value);
    if (error)
        return wisp__json_pass_on(writer->job, place, error);
    if (!wisp__json_is_pointer(field))
        return write_scalar(writer, field, &value, place);
    void *object =
        field->kind == WISP_KIND_WEAK ? wisp_weak_get(writer->t, value.as.weak) : value.as.pointer;
    return wisp__json_write_pointer(writer, field, object, place);
}

static bool write_list(struct wisp__json_writer *writer, const wisp_field *field,
                       const char *address, size_t count, const struct wisp__json_place *place)
{
    wisp__json_open(&writer->out, "[",
                    field->kind != WISP_KIND_STRUCT && field->kind != WISP_KIND_REF);
    struct wisp__json_place here = {place, NULL, 0};
    for (; here.index < count && !writer->job->error; here.index++) {
        wisp__json_item(&writer->out);
        wisp__json_write_element(writer, field, address + here.index * field->size, &here);
    }
    wisp__json_close(&writer->out, "]");
    return !writer->job->error;
}

/* The count that an object was made with is not stored, so a reader gets as much room as this one
 * has. Zeros at the end go without saying, but not structs, which have defaults. */
static bool write_flex(struct wisp__json_writer *writer, const struct wisp__json_member *member,
                       const char *address, size_t capacity, const struct wisp__json_place *place)
{
    const wisp_field *field = member->field;
    size_t used = member->is_transient ? 0 : capacity * field->size;
    for (; used && field->kind != WISP_KIND_STRUCT; used--) {
        wisp_poll(writer->t);
        /* Relaxed: only a length, and other threads may be storing elements. */
        if (__atomic_load_n(&address[used - 1], __ATOMIC_RELAXED))
            break;
    }
    size_t count = (used + field->size - 1) / field->size;
    size_t spare = writer->out.muted ? 0 : (capacity - count) * field->size;
    if (spare > writer->spare_bytes)
        return wisp__json_fail(writer->job, place, EFBIG,
                               "over %zu bytes of elements are unused" WISP__JSON_RAISE_LIMIT,
                               writer->job->options.max_bytes);
    writer->spare_bytes -= spare;
    if (!member->is_transient) {
        wisp__json_key(&writer->out, member->key);
        if (field->kind == WISP_KIND_CHAR)
            wisp__json_write_bytes(writer, address, count);
        else
            write_list(writer, field, address, count, place);
    }
    wisp__json_key(&writer->out, "$capacity");
    wisp__json_integer(&writer->out, capacity, false);
    return !writer->job->error;
}

bool wisp__json_write_fields(struct wisp__json_writer *writer, const struct wisp__json_plan *plan,
                             const char *base, size_t bytes, const struct wisp__json_place *place)
{
    for (size_t i = 0; i < plan->field_count && !writer->job->error; i++) {
        const struct wisp__json_member *member = &plan->members[i];
        const wisp_field *field = member->field;
        struct wisp__json_place here = {place, member->key, 0};
        const char *address = base + field->offset;
        if (!wisp__json_is_stored(field))
            continue;
        if (field->flags & WISP_FIELD_FLEX) {
            write_flex(writer, member, address, (bytes - field->offset) / field->size, &here);
            continue;
        }
        if (member->is_transient)
            continue;
        wisp__json_key(&writer->out, here.key);
        if ((field->flags & WISP_FIELD_ARRAY) && field->kind != WISP_KIND_CHAR)
            write_list(writer, field, address, field->count, &here);
        else
            wisp__json_write_element(writer, field, address, &here);
    }
    return !writer->job->error;
}
