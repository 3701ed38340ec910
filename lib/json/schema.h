/* What the reader and the writer both know of types: the keys of their fields, their names, and
 * the "$of" descriptions of containers. */
#ifndef WISP_JSON_SCHEMA_H
#define WISP_JSON_SCHEMA_H

#include "json/job.h"

/* How the objects of a type are written. */
enum wisp__json_form {
    WISP__JSON_FIELDS,
    WISP__JSON_STRING,
    WISP__JSON_BUFFER,
    WISP__JSON_ARRAY,
    WISP__JSON_MAP,
    WISP__JSON_EPHEMERONS
};

struct wisp__json_member {
    const char *key;
    size_t key_length;
    const wisp_field *field;
    bool is_transient;
};

/* A type, ready for use. It lasts as long as the job. */
struct wisp__json_plan {
    const wisp_type *type;
    enum wisp__json_form form;
    const char *refusal; /* why files cannot hold the type, or NULL */
    const wisp_field *flex;
    struct wisp__json_plan *next_in_bucket, *next_known;
    bool known;
    bool has_loaded_hook; /* its own, or in a base or an embedded struct */
    size_t field_count;   /* the first members: the fields, the topmost base's first */
    size_t member_count;  /* the rest are former names */
    struct wisp__json_member members[];
};

struct wisp__json_plan *wisp__json_plan_of(struct wisp__json_job *job, const wisp_type *type,
                                           const struct wisp__json_place *place);

/* As wisp__json_plan_of, for a type that the document holds at `place`: it fails on a refusal, and
 * makes the type, and all that its fields lead to, known by name. */
struct wisp__json_plan *wisp__json_use_type(struct wisp__json_job *job, const wisp_type *type,
                                            const struct wisp__json_place *place);

/* The type that `name` means in a field whose target is `declared`, which may be NULL. A NULL
 * result need not mean that the job has failed. */
const wisp_type *wisp__json_type_named(struct wisp__json_job *job, const char *name,
                                       const wisp_type *declared);

void wisp__json_forget_plans(struct wisp__json_job *job);

/* False for unmanaged pointers and events, which mean nothing in another process. */
static inline bool wisp__json_is_stored(const wisp_field *field)
{
    return field->kind != WISP_KIND_RAW &&
           !(field->kind == WISP_KIND_REF && field->target == WISP_TYPEOF(wisp_event));
}

static inline bool wisp__json_is_pointer(const wisp_field *field)
{
    return field->kind == WISP_KIND_REF || field->kind == WISP_KIND_WEAK ||
           field->kind == WISP_KIND_SOFT || field->kind == WISP_KIND_SOFT_CLASS;
}

static inline bool wisp__json_is_signed(const wisp_field *field)
{
    return field->kind == WISP_KIND_INT ||
           (field->kind == WISP_KIND_ENUM && !(field->flags & WISP_FIELD_UNSIGNED));
}

/* The first word of "$of" for this element, or NULL if there is none. */
const char *wisp__json_element_word(const wisp_field *element);

/* Fills in the element that "$of" describes. */
bool wisp__json_parse_element(struct wisp__json_job *job, const char *text,
                              const struct wisp__json_place *place, wisp_field *element);

/* A map's values, as its field would describe them. */
wisp_field wisp__json_map_element(const wisp_map_options *options);

/* Whether `map` is of the kind that `field` describes, if it describes one. */
bool wisp__json_map_suits(wisp_thread *t, const wisp_map *map, const wisp_field *field);

#endif
