/* Building objects from Jansson's tree.
 *
 * Objects are made where the document defines them, by a recursion that the depth limit bounds. A
 * "$ref" becomes a fixup, applied once all exist: so the order of keys never matters, and a chain
 * of any length costs no stack. No other thread can reach the objects until the load has succeeded.
 */
#ifndef WISP_JSON_READ_H
#define WISP_JSON_READ_H

#include <jansson.h>

#include "json/schema.h"

/* It lives on the stack, where its pointers keep their objects alive. */
struct wisp__json_reader {
    struct wisp__json_job *job;
    wisp_thread *t;
    wisp_load *load; /* NULL unless a mount asked */
    wisp_map *by_id;
    wisp_array *kept;   /* what the fixups point to */
    void *filling;      /* the object whose fields are being read */
    size_t spare_bytes; /* that "$capacity" may still ask for */
    struct wisp__json_bytes fixups;
    struct wisp__json_bytes decoded; /* the last "$hex" */
};

/* A pointer as the document gives it: an object, or the "$ref" string that names one. */
struct wisp__json_link {
    void *object;
    json_t *ref;
};

/* The members of a JSON object that start with $ and have a meaning. */
struct wisp__json_header {
    json_t *ref, *id, *type, *value, *capacity, *of, *keys;
    size_t count; /* of those and of comments, which are "$comment" and "$schema" */
};

enum wisp__json_fixup_kind {
    WISP__JSON_SET_FIELD,     /* at `address` in `holder` */
    WISP__JSON_SET_ITEM,      /* number `index` of the array `holder` */
    WISP__JSON_COPY_STRUCT,   /* likewise, from `value.object`, whose own fixups come before */
    WISP__JSON_PUT_EPHEMERON, /* under the object that `key_ref` names */
    WISP__JSON_PUT_ENTRY      /* under `key`, which is as the document spells it */
};

struct wisp__json_fixup {
    enum wisp__json_fixup_kind kind;
    void *holder;
    struct wisp__json_link value;
    union {
        struct {
            const wisp_field *field;
            void *address;
        };
        size_t index;
        json_t *key_ref;
        struct {
            const char *key;
            json_t *source; /* of the value, for messages */
        };
    };
};

/* ---- read_object.c */

/* Builds `top`. Some of its members move to the empty object `document`: the caller frees both,
 * which can take long, in a blocking region. Needs a scope. */
void *wisp__json_read(struct wisp__json_job *job, json_t *top, json_t *document,
                      wisp_load *load_or_null);

/* A strong, weak or soft pointer. `current` is the default that it will replace. */
bool wisp__json_read_pointer(struct wisp__json_reader *reader, const wisp_field *field,
                             json_t *json, const struct wisp__json_place *place, void *current,
                             struct wisp__json_link *link);

/* One element of any kind, at `address` in reader->filling. */
bool wisp__json_read_element(struct wisp__json_reader *reader, const wisp_field *field,
                             json_t *json, const struct wisp__json_place *place, void *address);

/* ---- read_container.c: `json` is the value, and `header` is that of its wrapper, if any. */

void *wisp__json_read_array(struct wisp__json_reader *reader, const wisp_field *field, json_t *json,
                            const struct wisp__json_header *header,
                            const struct wisp__json_place *place);
void *wisp__json_read_map(struct wisp__json_reader *reader, const wisp_field *field, json_t *json,
                          const struct wisp__json_header *header,
                          const struct wisp__json_place *place, const wisp_map *current);
void *wisp__json_read_ephemerons(struct wisp__json_reader *reader, json_t *json,
                                 const struct wisp__json_place *place);

/* Adds to `map` under a key as the document spells it. */
bool wisp__json_put_entry(struct wisp__json_reader *reader, wisp_map *map, const char *key,
                          void *value, const struct wisp__json_place *place);

/* ---- read_link.c */

bool wisp__json_name_object(struct wisp__json_reader *reader, json_t *id, void *object,
                            const struct wisp__json_place *place);
bool wisp__json_defer(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup);
bool wisp__json_apply_fixups(struct wisp__json_reader *reader, json_t *top, json_t *document);

/* ---- read_value.c */

/* Fails: "expected `wanted`, not" what `json` is. */
bool wisp__json_mismatch(struct wisp__json_job *job, const struct wisp__json_place *place,
                         const char *wanted, json_t *json);

/* An element that holds no pointer. A char array is one element. */
bool wisp__json_read_scalar(struct wisp__json_reader *reader, const wisp_field *field, json_t *json,
                            const struct wisp__json_place *place, void *address);

bool wisp__json_read_uint64(struct wisp__json_job *job, json_t *json,
                            const struct wisp__json_place *place, uint64_t *number);

/* Decimal text, from -2^63 to 2^64 - 1, as the bits of a map's key. */
bool wisp__json_parse_int_key(const char *text, uint64_t *number);

/* A string without a zero byte, or NULL. */
const char *wisp__json_read_name(struct wisp__json_job *job, json_t *json,
                                 const struct wisp__json_place *place);

/* A string or {"$hex": ...}. The bytes last until the next call of either function. */
bool wisp__json_read_bytes(struct wisp__json_reader *reader, json_t *json,
                           const struct wisp__json_place *place, wisp_key *bytes);
bool wisp__json_decode_hex(struct wisp__json_reader *reader, const char *digits,
                           const struct wisp__json_place *place, wisp_key *bytes);

#endif
