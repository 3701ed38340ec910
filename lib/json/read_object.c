/* Reading objects, their fields, and the document around them. */
#include <inttypes.h>

#include "json/read.h"

static bool is_comment(const wisp__json_node *key)
{
    return wisp__json_text_is(key, "$comment") || wisp__json_text_is(key, "$schema");
}

static const wisp__json_node **header_member(struct wisp__json_header *header,
                                             const wisp__json_node *key)
{
    return wisp__json_text_is(key, "$ref")        ? &header->ref
           : wisp__json_text_is(key, "$id")       ? &header->id
           : wisp__json_text_is(key, "$type")     ? &header->type
           : wisp__json_text_is(key, "$value")    ? &header->value
           : wisp__json_text_is(key, "$capacity") ? &header->capacity
           : wisp__json_text_is(key, "$of")       ? &header->of
           : wisp__json_text_is(key, "$keys")     ? &header->keys
                                                  : NULL;
}

static void read_header(wisp_thread *t, const wisp__json_node *json,
                        struct wisp__json_header *header)
{
    *header = (struct wisp__json_header){0};
    for (const wisp__json_node *key = NULL; (key = wisp__json_next_key(json, key));) {
        wisp_poll(t);
        header->member_count++;
        if (*wisp__json_text(key) != '$')
            continue;
        const wisp__json_node **member = header_member(header, key);
        if (member)
            *member = wisp__json_after(key);
        header->count += member || is_comment(key);
    }
}

/* Keys mostly come in the order of the fields, so the search starts after the last one. */
static const struct wisp__json_member *find_member(const struct wisp__json_plan *plan,
                                                   const wisp__json_node *key, size_t *next)
{
    size_t length = wisp__json_text_length(key);
    for (size_t left = plan->member_count, i = *next; left > 0; left--, i++) {
        i = i < plan->member_count ? i : 0;
        const struct wisp__json_member *member = &plan->members[i];
        if (member->key_length == length &&
            memcmp(member->key, wisp__json_text(key), length) == 0) {
            *next = i + 1;
            return member;
        }
    }
    return NULL;
}

/* Another key of `json` that names the same field, or NULL. */
static const char *other_name_in(struct wisp__json_reader *reader, const wisp__json_node *json,
                                 const struct wisp__json_plan *plan,
                                 const struct wisp__json_member *member)
{
    for (const struct wisp__json_member *other = plan->members;
         other < plan->members + plan->member_count; other++)
        if (other != member && other->field == member->field &&
            wisp__json_member(reader->t, json, other->key))
            return other->key;
    return NULL;
}

/* Pointers cannot be written in a blocking region, and a marker may be reading them. */
static void zero_in_stretches(wisp_thread *t, const wisp_field *field, char *address, size_t count)
{
    for (size_t left = count * field->size, part; left; address += part, left -= part) {
        part = wisp__is_bulk(left) ? WISP__BULK_BYTES : left;
        if (wisp__json_is_pointer(field))
            WISP_COPY(t, address, NULL, part);
        else
            memset(address, 0, part);
        wisp_poll(t);
    }
}

static bool read_list(struct wisp__json_reader *reader, const wisp_field *field,
                      const wisp__json_node *json, const struct wisp__json_place *place,
                      char *address, size_t room)
{
    if (!wisp__json_is(json, WISP__JSON_IS_LIST))
        return wisp__json_mismatch(reader->job, place, "a list", json);
    size_t count = wisp__json_item_count(reader->t, json);
    if (count > room)
        return wisp__json_fail(reader->job, place, ERANGE,
                               "the list has %zu elements, and the field holds at most %zu", count,
                               room);
    struct wisp__json_place here = {place, NULL, 0};
    for (const wisp__json_node *item = NULL; (item = wisp__json_next(json, item)); here.index++)
        if (!wisp__json_read_element(reader, field, item, &here,
                                     address + here.index * field->size))
            return false;
    if (field->kind != WISP_KIND_STRUCT)
        zero_in_stretches(reader->t, field, address + count * field->size, room - count);
    return true;
}

static bool read_field(struct wisp__json_reader *reader, const wisp_field *field,
                       const wisp__json_node *json, const struct wisp__json_place *place,
                       char *address, size_t flex_count)
{
    bool is_flex = field->flags & WISP_FIELD_FLEX;
    if (!wisp__json_is_stored(field))
        return wisp__json_fail(reader->job, place, EINVAL,
                               "a file cannot set an unmanaged pointer or an event");
    if (is_flex && field->kind == WISP_KIND_CHAR) {
        wisp_key text;
        if (!wisp__json_read_bytes(reader, json, place, &text))
            return false;
        wisp__bulk_fill(reader->t, address, flex_count, text.bytes, text.length);
        return true;
    }
    if (is_flex || ((field->flags & WISP_FIELD_ARRAY) && field->kind != WISP_KIND_CHAR))
        return read_list(reader, field, json, place, address, is_flex ? flex_count : field->count);
    return wisp__json_read_element(reader, field, json, place, address);
}

/* Whether an object's header has dealt with `key`. An embedded struct has no header. */
static bool is_in_header(const struct wisp__json_plan *plan, const wisp__json_node *key)
{
    return wisp__json_text_is(key, "$id") || wisp__json_text_is(key, "$type") ||
           (plan->flex && wisp__json_text_is(key, "$capacity"));
}

/* `flex_count` is NULL for an embedded struct. */
static bool read_fields(struct wisp__json_reader *reader, const struct wisp__json_plan *plan,
                        const wisp__json_node *json, const struct wisp__json_place *place,
                        char *base, const size_t *flex_count)
{
    size_t next = 0;
    for (const wisp__json_node *key = NULL; (key = wisp__json_next_key(json, key));) {
        wisp_poll(reader->t);
        struct wisp__json_place here = {place, wisp__json_text(key), 0};
        if (here.key[0] == '$') {
            if ((flex_count && is_in_header(plan, key)) || is_comment(key))
                continue;
            return wisp__json_fail(reader->job, &here, EINVAL, "this key has no meaning in %s%s",
                                   flex_count ? "" : "an embedded ", plan->type->name);
        }
        const struct wisp__json_member *member = find_member(plan, key, &next);
        if (!member) {
            if (!wisp__json_unknown_field(reader->job, &here, plan->type))
                return false;
            continue;
        }
        /* A file from before the field was transient still loads, even with `strict`. */
        if (member->is_transient)
            continue;
        const char *other = member < plan->members + plan->field_count
                                ? NULL
                                : other_name_in(reader, json, plan, member);
        if (other)
            return wisp__json_fail(reader->job, &here, EINVAL, "the field is also given as \"%s\"",
                                   other);
        if (!read_field(reader, member->field, wisp__json_after(key), &here,
                        base + member->field->offset, flex_count ? *flex_count : 0))
            return false;
    }
    return true;
}

static bool count_flex(struct wisp__json_reader *reader, const struct wisp__json_plan *plan,
                       const wisp__json_node *json, const struct wisp__json_header *header,
                       const struct wisp__json_place *place, size_t *count)
{
    bool is_text = plan->flex->kind == WISP_KIND_CHAR;
    *count = is_text;
    for (size_t i = 0; i < plan->member_count; i++) {
        struct wisp__json_place here = {place, plan->members[i].key, 0};
        const wisp__json_node *given =
            plan->members[i].field == plan->flex && !plan->members[i].is_transient
                ? wisp__json_member(reader->t, json, here.key)
                : NULL;
        wisp_key text = wisp_key_text("");
        if (given && is_text && !wisp__json_read_bytes(reader, given, &here, &text))
            return false;
        size_t needed = is_text ? text.length + 1 : wisp__json_item_count(reader->t, given);
        *count = needed > *count ? needed : *count;
    }
    uint64_t capacity = 0;
    struct wisp__json_place here = {place, "$capacity", 0};
    if (header->capacity &&
        !wisp__json_read_uint64(reader->job, header->capacity, &here, &capacity))
        return false;
    if (capacity <= *count)
        return true;
    if (capacity - *count > reader->spare_bytes / plan->flex->size)
        return wisp__json_fail(
            reader->job, &here, EFBIG,
            "the document asks for more than %zu bytes of unused elements" WISP__JSON_RAISE_LIMIT,
            reader->job->options.max_bytes);
    reader->spare_bytes -= (capacity - *count) * plan->flex->size;
    *count = capacity;
    return true;
}

static void *read_struct_object(struct wisp__json_reader *reader,
                                const struct wisp__json_plan *plan, const wisp__json_node *json,
                                const struct wisp__json_header *header,
                                const struct wisp__json_place *place)
{
    size_t flex_count = 0;
    if (!(wisp__json_is(json, WISP__JSON_IS_OBJECT) ||
          wisp__json_mismatch(reader->job, place, "an object", json)) ||
        (plan->flex && !count_flex(reader, plan, json, header, place, &flex_count)))
        return NULL;
    void *object = wisp_new(reader->t, plan->type, flex_count);
    if (!object) {
        (void)wisp__json_pass_on(reader->job, place, errno);
        return NULL;
    }
    void *outer = reader->filling;
    reader->filling = object;
    bool read = read_fields(reader, plan, json, place, object, &flex_count);
    reader->filling = outer;
    return read && (!plan->has_loaded_hook ||
                    wisp__json_await_hooks(reader, object, flex_count, json))
               ? object
               : NULL;
}

static void *read_string_or_buffer(struct wisp__json_reader *reader, enum wisp__json_form form,
                                   const wisp__json_node *json,
                                   const struct wisp__json_place *place)
{
    wisp_key bytes;
    if (!wisp__json_read_bytes(reader, json, place, &bytes))
        return NULL;
    void *object = form == WISP__JSON_STRING
                       ? (void *)wisp_string_new(reader->t, bytes.bytes, bytes.length)
                       : (void *)wisp_buffer_new(reader->t);
    int error = object ? 0 : errno;
    if (object && form == WISP__JSON_BUFFER)
        error = wisp_buffer_append(reader->t, object, bytes.bytes, bytes.length);
    return !error || wisp__json_pass_on(reader->job, place, error) ? object : NULL;
}

static void *read_built_in(struct wisp__json_reader *reader, enum wisp__json_form form,
                           const wisp_field *field, const wisp__json_node *json,
                           const struct wisp__json_header *header,
                           const struct wisp__json_place *place, void *current)
{
    if (header->value ? header->count != header->member_count : header->id || header->type) {
        wisp__json_record(reader->job, place, EINVAL,
                          "beside $id or $type, the contents go in $value, and nowhere else");
        return NULL;
    }
    json = header->value ? header->value : json;
    switch (form) {
    case WISP__JSON_ARRAY:
        return wisp__json_read_array(reader, field, json, header, place);
    case WISP__JSON_MAP:
        return wisp__json_read_map(reader, field, json, header, place, current);
    case WISP__JSON_EPHEMERONS:
        return wisp__json_read_ephemerons(reader, json, place);
    default:
        return read_string_or_buffer(reader, form, json, place);
    }
}

static const wisp_type *type_of(struct wisp__json_job *job, const wisp_field *field,
                                const wisp__json_node *json, const wisp__json_node *given,
                                const struct wisp__json_place *place)
{
    if (!given) {
        if (field->target)
            return field->target;
        if (wisp__json_is(json, WISP__JSON_IS_STRING) || wisp__json_member(job->t, json, "$hex"))
            return WISP_TYPEOF(wisp_string);
        if (wisp__json_is(json, WISP__JSON_IS_OBJECT))
            (void)wisp__json_fail(job, place, EINVAL, "the object needs a $type%s",
                                  place ? "" : ", or the option `type`");
        else
            (void)wisp__json_mismatch(job, place, "an object with a $type", json);
        return NULL;
    }
    struct wisp__json_place here = {place, "$type", 0};
    const char *name = wisp__json_read_name(job, given, &here);
    if (!name)
        return NULL;
    const wisp_type *type = wisp__json_type_named(job, name, field->target);
    if (!type)
        wisp__json_record(job, &here, EINVAL, "no type is registered as \"%.64s\"", name);
    else if (field->target && !wisp_type_is_a(type, field->target))
        wisp__json_record(job, &here, EINVAL, "%s is not %s or a subtype", name,
                          field->target->name);
    return job->error ? NULL : type;
}

static bool read_path(struct wisp__json_reader *reader, const wisp__json_node *json,
                      const struct wisp__json_place *place, wisp_soft *soft)
{
    const char *path = wisp__json_read_name(reader->job, json, place);
    int error = path ? wisp_soft_from_path(reader->t, path, soft) : 0;
    return path && (!error || wisp__json_pass_on(reader->job, place, error));
}

bool wisp__json_read_pointer(struct wisp__json_reader *reader, const wisp_field *field,
                             const wisp__json_node *json, const struct wisp__json_place *place,
                             void *current, struct wisp__json_link *link)
{
    *link = (struct wisp__json_link){0};
    if (wisp__json_is(json, WISP__JSON_IS_NULL))
        return true;
    if (field->kind == WISP_KIND_SOFT || field->kind == WISP_KIND_SOFT_CLASS) {
        wisp_soft soft = {0};
        bool read = read_path(reader, json, place, &soft);
        link->object = soft.entry;
        return read;
    }
    struct wisp__json_header header;
    read_header(reader->t, json, &header);
    if (header.ref) {
        if (header.member_count > 1 &&
            (header.member_count > 2 || !wisp__json_member(reader->t, json, "$comment")))
            return wisp__json_fail(reader->job, place, EINVAL, "$ref takes no other keys");
        link->ref = header.ref;
        return wisp__json_read_name(reader->job, header.ref,
                                    &(struct wisp__json_place){place, "$ref", 0});
    }
    if (field->kind == WISP_KIND_WEAK)
        return wisp__json_mismatch(reader->job, place, "{\"$ref\": ...} or null for a weak pointer",
                                   json);
    const wisp_type *type = type_of(reader->job, field, json, header.type, place);
    const struct wisp__json_plan *plan =
        type ? wisp__json_use_type(reader->job, type, place) : NULL;
    if (!plan)
        return false;
    link->object = plan->form == WISP__JSON_FIELDS
                       ? read_struct_object(reader, plan, json, &header, place)
                       : read_built_in(reader, plan->form, field, json, &header, place, current);
    return link->object &&
           (!header.id || wisp__json_name_object(reader, header.id, link->object, place));
}

bool wisp__json_read_element(struct wisp__json_reader *reader, const wisp_field *field,
                             const wisp__json_node *json, const struct wisp__json_place *place,
                             void *address)
{
    wisp_poll(reader->t);
    if (field->kind == WISP_KIND_STRUCT) {
        const struct wisp__json_plan *plan = wisp__json_use_type(reader->job, field->target, place);
        return plan &&
               (wisp__json_is(json, WISP__JSON_IS_OBJECT) ||
                wisp__json_mismatch(reader->job, place, "an object", json)) &&
               read_fields(reader, plan, json, place, address, NULL);
    }
    if (!wisp__json_is_pointer(field))
        return wisp__json_read_scalar(reader, field, json, place, address);
    struct wisp__json_fixup fixup = {
        .kind = WISP__JSON_SET_FIELD, .field = field, .address = address};
    void *current = field->kind == WISP_KIND_REF ? WISP_LOAD(*(void **)address) : NULL;
    if (!wisp__json_read_pointer(reader, field, json, place, current, &fixup.value))
        return false;
    if (field->kind == WISP_KIND_WEAK)
        WISP_STORE(reader->t, *(wisp_weak *)address, (wisp_weak){0});
    else
        WISP_STORE(reader->t, *(void **)address, fixup.value.object);
    return !fixup.value.ref || wisp__json_defer(reader, &fixup);
}

static bool check_version(struct wisp__json_job *job, const wisp__json_node *json)
{
    struct wisp__json_place here = {NULL, "$version", 0};
    uint64_t version = 1;
    if (json && !wisp__json_read_uint64(job, json, &here, &version))
        return false;
    return (version >= 1 && version <= WISP_JSON_FORMAT_VERSION) ||
           wisp__json_fail(job, &here, ENOTSUP,
                           "the format is %" PRIu64 ", and this library reads 1 to %d", version,
                           WISP_JSON_FORMAT_VERSION);
}

static bool read_further_object(struct wisp__json_reader *reader, const wisp__json_node *json,
                                const struct wisp__json_place *place)
{
    if (!wisp__json_member(reader->t, json, "$id"))
        return wisp__json_mismatch(reader->job, place, "an object with an $id", json);
    struct wisp__json_link link;
    return wisp__json_read_pointer(reader, WISP_OF_REFS_ANY, json, place, NULL, &link);
}

static bool read_dependency(struct wisp__json_reader *reader, const wisp__json_node *json,
                            const struct wisp__json_place *place)
{
    wisp_soft soft = {0};
    if (!read_path(reader, json, place, &soft))
        return false;
    int error = reader->load ? wisp_load_depend(reader->t, reader->load, soft) : 0;
    return !error || wisp__json_pass_on(reader->job, place, error);
}

static bool read_each(struct wisp__json_reader *reader, const wisp__json_node *top, const char *key,
                      bool (*read)(struct wisp__json_reader *, const wisp__json_node *,
                                   const struct wisp__json_place *))
{
    const wisp__json_node *list = wisp__json_member(reader->t, top, key);
    struct wisp__json_place place = {NULL, key, 0};
    if (!list)
        return true;
    if (list->kind != WISP__JSON_IS_LIST)
        return wisp__json_mismatch(reader->job, &place, "a list", list);
    struct wisp__json_place here = {&place, NULL, 0};
    for (const wisp__json_node *item = NULL; (item = wisp__json_next(list, item)); here.index++) {
        wisp_poll(reader->t);
        if (!read(reader, item, &here))
            return false;
    }
    return true;
}

void *wisp__json_read(struct wisp__json_job *job, const struct wisp__json_tape *tape,
                      wisp_load *load_or_null)
{
    struct wisp__json_reader reader = {.job = job,
                                       .t = job->t,
                                       .load = load_or_null,
                                       .tape = tape,
                                       .spare_bytes = job->options.max_bytes};
    wisp_field field = {.kind = WISP_KIND_REF, .size = sizeof(void *), .target = job->options.type};
    struct wisp__json_link link = {0};
    const wisp__json_node *top = wisp__json_node_at(tape, 0);
    job->unsearched = top;
    bool linked =
        check_version(job, wisp__json_member(job->t, top, "$version")) &&
        wisp__json_read_pointer(&reader, &field, top, NULL, NULL, &link) &&
        (link.object || wisp__json_fail(job, NULL, EINVAL, "the top object cannot be a $ref")) &&
        read_each(&reader, top, "$objects", read_further_object) &&
        read_each(&reader, top, "$depends", read_dependency) && wisp__json_apply_fixups(&reader);
    wisp__json_release(job, &reader.fixups);
    wisp__json_release(job, &reader.decoded);
    if (linked)
        wisp__json_run_hooks(&reader);
    wisp__json_release(job, &reader.hooked);
    return job->error ? NULL : link.object;
}
