#include "json/schema.h"

#include <stdio.h>

#include "reflect/own_types.h"
#include "json/tape.h"

static const struct {
    const wisp_type *type;
    enum wisp__json_form form;
} built_in[] = {
    {WISP_TYPEOF(wisp_string), WISP__JSON_STRING},
    {WISP_TYPEOF(wisp_buffer), WISP__JSON_BUFFER},
    {WISP_TYPEOF(wisp_array), WISP__JSON_ARRAY},
    {WISP_TYPEOF(wisp_map), WISP__JSON_MAP},
    {WISP_TYPEOF(wisp_ephemeron_map), WISP__JSON_EPHEMERONS},
};

static const struct {
    const char *word;
    wisp_kind kind;
    size_t size; /* of a struct: its own */
} element_words[] = {
    {"bool", WISP_KIND_BOOL, 1},     {"char", WISP_KIND_CHAR, 1},
    {"int8", WISP_KIND_INT, 1},      {"uint8", WISP_KIND_UINT, 1},
    {"int16", WISP_KIND_INT, 2},     {"uint16", WISP_KIND_UINT, 2},
    {"int32", WISP_KIND_INT, 4},     {"uint32", WISP_KIND_UINT, 4},
    {"int64", WISP_KIND_INT, 8},     {"uint64", WISP_KIND_UINT, 8},
    {"float", WISP_KIND_FLOAT, 4},   {"double", WISP_KIND_FLOAT, 8},
    {"ref", WISP_KIND_REF, 8},       {"weak", WISP_KIND_WEAK, 8},
    {"soft", WISP_KIND_SOFT, 8},     {"class", WISP_KIND_SOFT_CLASS, 8},
    {"struct", WISP_KIND_STRUCT, 0}, {"nothing", WISP_KIND_BYTES, 0},
};

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static enum wisp__json_form form_of(const wisp_type *type)
{
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (built_in[i].type == type)
            return built_in[i].form;
    return WISP__JSON_FIELDS;
}

static const char *refusal_of(const wisp_type *type)
{
    for (; type; type = type->base) {
        if (wisp__is_own_type(type))
            return "is one of wisp's own types";
        /* Saving would lose its references, and loading could forge them. */
        if (type->trace && !type->trace_is_transient)
            return "has a trace hook, whose references reflection cannot see: set "
                   "trace_is_transient if they need not be saved";
        for (size_t i = 0; i < type->field_count; i++)
            if (type->fields[i].name[0] == '$')
                return "has a field whose name starts with $";
    }
    return NULL;
}

static const wisp_field *find_field(const wisp_type *type, const char *name)
{
    for (; type; type = type->base)
        for (size_t i = 0; i < type->field_count; i++)
            if (strcmp(type->fields[i].name, name) == 0)
                return &type->fields[i];
    return NULL;
}

/* Whether `type` or one of its bases lists the field. */
static bool is_transient(const wisp_type *type, const wisp_field *field)
{
    for (; type; type = type->base)
        for (const char *const *name = type->transient; name && *name; name++)
            if (find_field(type, *name) == field)
                return true;
    return false;
}

/* The room that the key "Base.name" takes, for a field that a subtype hides; or else zero. */
static size_t qualified_bytes(const wisp_type *type, const wisp_type *owner,
                              const wisp_field *field)
{
    if (owner == type || find_field(type, field->name) == field)
        return 0;
    return strlen(owner->name) + strlen(field->name) + 2;
}

static void list_members(struct wisp__json_plan *plan, char *names)
{
    size_t first = plan->member_count = plan->field_count;
    for (const wisp_type *owner = plan->type; owner; owner = owner->base) {
        first -= owner->field_count;
        for (size_t i = 0; i < owner->field_count; i++) {
            const wisp_field *field = &owner->fields[i];
            size_t bytes = qualified_bytes(plan->type, owner, field);
            if (bytes)
                (void)snprintf(names, bytes, "%s.%s", owner->name, field->name);
            const char *key = bytes ? names : field->name;
            names += bytes;
            plan->members[first + i] = (struct wisp__json_member){key, strlen(key), field, false};
            if (field->flags & WISP_FIELD_FLEX)
                plan->flex = field;
        }
        for (size_t i = 0; owner->renames && i < owner->rename_count; i++) {
            const wisp_rename *rename = &owner->renames[i];
            const wisp_field *field = rename->field ? find_field(owner, rename->field) : NULL;
            if (!field || !rename->formerly)
                plan->refusal = "lists a former name for a field that it does not have";
            else if (!find_field(plan->type, rename->formerly))
                plan->members[plan->member_count++] = (struct wisp__json_member){
                    rename->formerly, strlen(rename->formerly), field, false};
        }
    }
    for (size_t i = 0; i < plan->member_count; i++)
        plan->members[i].is_transient = is_transient(plan->type, plan->members[i].field);
}

static struct wisp__json_plan *make_plan(const wisp_type *type)
{
    size_t fields = 0, renames = 0, name_bytes = 0;
    for (const wisp_type *owner = type; owner; owner = owner->base) {
        fields += owner->field_count;
        renames += owner->rename_count;
        for (size_t i = 0; i < owner->field_count; i++)
            name_bytes += qualified_bytes(type, owner, &owner->fields[i]);
    }
    struct wisp__json_plan *plan =
        wisp__json_alloc(sizeof *plan + (fields + renames) * sizeof *plan->members + name_bytes);
    if (!plan)
        return NULL;
    plan->type = type;
    plan->form = form_of(type);
    if (plan->form == WISP__JSON_FIELDS) {
        plan->refusal = refusal_of(type);
        plan->field_count = fields;
        list_members(plan, (char *)&plan->members[fields + renames]);
    }
    return plan;
}

static bool find_hooks(struct wisp__json_job *job, struct wisp__json_plan *plan,
                       const struct wisp__json_place *place)
{
    for (const wisp_type *owner = plan->type; owner; owner = owner->base)
        plan->has_loaded_hook |= owner->loaded != NULL;
    for (size_t i = 0; i < plan->field_count; i++) {
        const wisp_field *field = plan->members[i].field;
        if (field->kind != WISP_KIND_STRUCT)
            continue;
        const struct wisp__json_plan *part = wisp__json_plan_of(job, field->target, place);
        if (!part)
            return false;
        plan->has_loaded_hook |= part->has_loaded_hook;
    }
    return true;
}

struct wisp__json_plan *wisp__json_plan_of(struct wisp__json_job *job, const wisp_type *type,
                                           const struct wisp__json_place *place)
{
    struct wisp__json_plan **bucket =
        &job->plans[(uintptr_t)type / sizeof *type % WISP__JSON_PLAN_BUCKETS];
    for (struct wisp__json_plan *plan = *bucket; plan; plan = plan->next_in_bucket)
        if (plan->type == type)
            return plan;
    int error = wisp_type_check(type);
    struct wisp__json_plan *plan = error ? NULL : make_plan(type);
    if (!plan) {
        (void)(error ? wisp__json_pass_on(job, place, error) : wisp__json_no_memory(job));
        return NULL;
    }
    plan->next_in_bucket = *bucket;
    *bucket = plan;
    return find_hooks(job, plan, place) ? plan : NULL;
}

static void make_known(struct wisp__json_job *job, struct wisp__json_plan *plan)
{
    if (plan->known)
        return;
    plan->known = true;
    *(job->last_known ? &job->last_known->next_known : &job->first_known) = plan;
    job->last_known = plan;
    if (!job->unexplored)
        job->unexplored = plan;
}

struct wisp__json_plan *wisp__json_use_type(struct wisp__json_job *job, const wisp_type *type,
                                            const struct wisp__json_place *place)
{
    struct wisp__json_plan *plan = wisp__json_plan_of(job, type, place);
    if (!plan)
        return NULL;
    if (plan->refusal) {
        wisp__json_record(job, place, ENOTSUP, "a file cannot hold %s: it %s", type->name,
                          plan->refusal);
        return NULL;
    }
    make_known(job, plan);
    return plan;
}

/* Makes known every type that the fields of the known types lead to. */
static bool explore(struct wisp__json_job *job)
{
    for (; job->unexplored; job->unexplored = job->unexplored->next_known) {
        const struct wisp__json_plan *from = job->unexplored;
        for (size_t i = 0; i < from->field_count; i++) {
            for (const wisp_field *field = from->members[i].field; field; field = field->element) {
                if (!field->target)
                    continue;
                struct wisp__json_plan *plan = wisp__json_plan_of(job, field->target, NULL);
                if (!plan)
                    return false;
                make_known(job, plan);
            }
        }
    }
    return true;
}

static const char *string_under(struct wisp__json_job *job, const wisp__json_node *json,
                                const char *key)
{
    const wisp__json_node *value = wisp__json_member(job->t, json, key);
    return wisp__json_is(value, WISP__JSON_IS_STRING) ? wisp__json_text(value) : NULL;
}

/* Makes known each registered type that is named at or below `json`, whose depth is bounded. */
static void learn_names(struct wisp__json_job *job, const wisp__json_node *json)
{
    wisp_poll(job->t);
    if (json->kind != WISP__JSON_IS_OBJECT && json->kind != WISP__JSON_IS_LIST)
        return;
    const char *element = string_under(job, json, "$of");
    const char *space = element ? strchr(element, ' ') : NULL;
    const char *name = space ? space + 1 : string_under(job, json, "$type");
    const wisp_type *type = name ? wisp_type_find(name) : NULL;
    struct wisp__json_plan *plan = type ? wisp__json_plan_of(job, type, NULL) : NULL;
    if (plan)
        make_known(job, plan);
    for (const wisp__json_node *child = NULL; (child = wisp__json_next(json, child));)
        learn_names(job, child);
}

const wisp_type *wisp__json_type_named(struct wisp__json_job *job, const char *name,
                                       const wisp_type *declared)
{
    if (declared && strcmp(declared->name, name) == 0)
        return declared;
    if (job->last_named && strcmp(job->last_named->type->name, name) == 0)
        return job->last_named->type;
    if (!explore(job))
        return NULL;
    for (struct wisp__json_plan *plan = job->first_known; plan; plan = plan->next_known) {
        if (strcmp(plan->type->name, name) == 0) {
            job->last_named = plan;
            return plan->type;
        }
    }
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (strcmp(built_in[i].type->name, name) == 0)
            return built_in[i].type;
    const wisp_type *registered = wisp_type_find(name);
    if (registered || !job->unsearched)
        return registered;
    /* A type further on may lead to this one, and the order of keys must not matter. */
    learn_names(job, job->unsearched);
    job->unsearched = NULL;
    return job->error ? NULL : wisp__json_type_named(job, name, declared);
}

void wisp__json_forget_plans(struct wisp__json_job *job)
{
    for (size_t i = 0; i < WISP__JSON_PLAN_BUCKETS; i++) {
        while (job->plans[i]) {
            struct wisp__json_plan *plan = job->plans[i];
            job->plans[i] = plan->next_in_bucket;
            wisp__json_free(plan);
        }
    }
}

const char *wisp__json_element_word(const wisp_field *element)
{
    for (size_t i = 0; i < COUNT_OF(element_words) && !element->element; i++)
        if (element_words[i].kind == element->kind &&
            (element_words[i].size == element->size || element->kind == WISP_KIND_STRUCT))
            return element_words[i].word;
    return NULL;
}

static bool takes_type(wisp_kind kind)
{
    return kind == WISP_KIND_REF || kind == WISP_KIND_WEAK || kind == WISP_KIND_SOFT ||
           kind == WISP_KIND_SOFT_CLASS || kind == WISP_KIND_STRUCT;
}

bool wisp__json_parse_element(struct wisp__json_job *job, const char *text,
                              const struct wisp__json_place *place, wisp_field *element)
{
    size_t length = strcspn(text, " ");
    size_t i = 0;
    while (i < COUNT_OF(element_words) && (strncmp(element_words[i].word, text, length) != 0 ||
                                           element_words[i].word[length] != '\0'))
        i++;
    if (i == COUNT_OF(element_words) || (text[length] ? !takes_type(element_words[i].kind)
                                                      : element_words[i].kind == WISP_KIND_STRUCT))
        return wisp__json_fail(job, place, EINVAL, "\"%.64s\" is not a value of $of", text);
    *element =
        (wisp_field){.kind = element_words[i].kind, .size = element_words[i].size, .count = 1};
    if (!text[length])
        return true;
    element->target = wisp__json_type_named(job, text + length + 1, NULL);
    if (!element->target)
        return wisp__json_fail(job, place, EINVAL, "no type is registered as \"%.64s\"",
                               text + length + 1);
    if (element->kind == WISP_KIND_STRUCT)
        element->size = element->target->size;
    return true;
}

wisp_field wisp__json_map_element(const wisp_map_options *options)
{
    return (wisp_field){.kind = WISP__MAP_KIND(options->values),
                        .flags = options->keys == WISP_MAP_INT_KEYS ? WISP_FIELD_INT_KEYS : 0,
                        .size = options->values == WISP_MAP_NO_VALUES ? 0 : sizeof(void *),
                        .count = 1,
                        .target = options->value_type};
}

bool wisp__json_map_suits(wisp_thread *t, const wisp_map *map, const wisp_field *field)
{
    wisp_map_options actual = WISP_MAP_OPTIONS_INIT;
    wisp_map_options wanted = WISP_MAP_OPTIONS_INIT;
    return !field->element || (wisp_map_describe(t, map, &actual) == 0 &&
                               wisp_map_describe_field(field, &wanted) == 0 &&
                               actual.keys == wanted.keys && actual.values == wanted.values);
}
