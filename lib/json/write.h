/* Writing a graph, in two passes of the same code.
 *
 * The survey, with the output muted, takes objects from a queue and counts the pointers to each.
 * The second pass writes an object in place if one pointer leads to it. One that is shared, or lies
 * too deep, gets an id and goes through the queue into "$objects". Neither pass recurses along a
 * chain. */
#ifndef WISP_JSON_WRITE_H
#define WISP_JSON_WRITE_H

#include "json/emit.h"
#include "json/schema.h"

/* What is known of one object. It is managed, and keeps the object alive. */
typedef struct wisp_json_record wisp_json_record;
struct wisp_json_record {
    WISP_GUARDED(void *) object;
    WISP_GUARDED(wisp_json_record *) next; /* in the queue, or among those waiting */
    WISP_GUARDED(wisp_json_record *)
    waiting;                 /* ephemerons' values that count once this object does */
    const wisp_field *field; /* through which it was queued */
    uint64_t id;             /* zero until something refers to it by id */
    uint64_t holders;        /* the strong pointers to it */
    bool held_weakly;
    bool placed; /* written, or queued to be */
};

/* It lives on the stack, where its pointers keep their objects alive. */
struct wisp__json_writer {
    struct wisp__json_job *job;
    wisp_thread *t;
    struct wisp__json_output out;
    wisp_map *records; /* by address */
    wisp_json_record *first_queued, *last_queued;
    const wisp_type *chain_type; /* of the object in "$objects" that is being written */
    uint64_t last_id;
    uint64_t promised;  /* objects that have an id and no place yet */
    size_t spare_bytes; /* that "$capacity" may still ask for */
    struct wisp__json_bytes scratch;
};

/* ---- write_object.c */

/* Sets `text`, which the caller releases even on failure. Needs a scope. */
bool wisp__json_write(struct wisp__json_job *job, const void *top, struct wisp__json_bytes *text);

/* A strong, weak or soft pointer; a weak one as its target. */
bool wisp__json_write_pointer(struct wisp__json_writer *writer, const wisp_field *field,
                              void *object, const struct wisp__json_place *place);

/* Fails unless a reader would take the type's name to mean that type. */
bool wisp__json_check_name(struct wisp__json_writer *writer, const wisp_type *type,
                           const wisp_type *declared, const struct wisp__json_place *place);

/* ---- write_value.c */

bool wisp__json_write_element(struct wisp__json_writer *writer, const wisp_field *field,
                              const void *address, const struct wisp__json_place *place);

/* The members of a JSON object that is open. `bytes` is the size of the struct or object. */
bool wisp__json_write_fields(struct wisp__json_writer *writer, const struct wisp__json_plan *plan,
                             const char *base, size_t bytes, const struct wisp__json_place *place);

/* Bytes that need not be followed by a zero. */
bool wisp__json_write_bytes(struct wisp__json_writer *writer, const void *bytes, size_t length);

/* ---- write_container.c */

/* The "$of" and "$keys" of an array or map. `field` is one that points to it. */
bool wisp__json_describe(struct wisp__json_writer *writer, enum wisp__json_form form, void *object,
                         const wisp_field *field, const struct wisp__json_place *place);

/* The contents of any of wisp's own types. */
bool wisp__json_write_contents(struct wisp__json_writer *writer, enum wisp__json_form form,
                               void *object, const wisp_field *field,
                               const struct wisp__json_place *place);

/* ---- write_survey.c */

/* The record of `object`, made if need be. */
wisp_json_record *wisp__json_record_of(struct wisp__json_writer *writer, void *object);

void wisp__json_enqueue(struct wisp__json_writer *writer, wisp_json_record *record,
                        const wisp_field *field);
wisp_json_record *wisp__json_dequeue(struct wisp__json_writer *writer);

bool wisp__json_note_strong(struct wisp__json_writer *writer, void *object);
bool wisp__json_note_weak(struct wisp__json_writer *writer, void *object);
bool wisp__json_note_ephemeron(struct wisp__json_writer *writer, void *key, void *value);

/* Whether the survey found a strong path to `object`. */
bool wisp__json_is_in_graph(struct wisp__json_writer *writer, const void *object);

#endif
