/* Building objects from a document's tape.
 *
 * Objects are made where the document defines them, by a recursion that the depth limit bounds. A
 * "$ref" becomes a fixup, applied once all exist: so the order of keys never matters, and a chain
 * of any length costs no stack. No other thread can reach the objects until the load has succeeded.
 */
#ifndef WISP_JSON_READ_H
#define WISP_JSON_READ_H

#include "json/schema.h"
#include "json/tape.h"

/* A managed row of pointers. */
typedef struct wisp_json_row wisp_json_row;

/* It lives on the stack, where its pointers keep their objects alive. */
struct wisp__json_reader {
    struct wisp__json_job *job;
    wisp_thread *t;
    wisp_load *load; /* NULL unless a mount asked */
    const struct wisp__json_tape *tape;
    wisp_json_row
        *by_number;      /* the objects whose ids count from zero or one, as a saved file's do */
    wisp_map *by_id;     /* all others */
    wisp_json_row *kept; /* what `fixups` and `hooked` point to */
    size_t kept_count;   /* in that row, which leads to the earlier ones */
    void *filling;       /* the object whose fields are being read */
    char *item_copy;     /* a block: the array's struct whose fixups are being applied */
    size_t spare_bytes;  /* that "$capacity" may still ask for */
    struct wisp__json_bytes fixups;
    struct wisp__json_bytes hooked;  /* the objects that wait for a loaded hook */
    struct wisp__json_bytes decoded; /* the last "$hex" */
};

/* A pointer as the document gives it: an object, or the "$ref" string that names one. */
struct wisp__json_link {
    void *object;
    const wisp__json_node *ref;
};

/* The members of a JSON object that start with $ and have a meaning. */
struct wisp__json_header {
    const wisp__json_node *ref, *id, *type, *value, *capacity, *of, *keys;
    size_t count;        /* of those and of comments, which are "$comment" and "$schema" */
    size_t member_count; /* of the whole object */
};

enum wisp__json_fixup_kind {
    WISP__JSON_SET_FIELD,     /* at `address` in reader->filling */
    WISP__JSON_SET_ITEM,      /* number `index` of the array `holder` */
    WISP__JSON_SET_IN_STRUCT, /* at `offset` in number `item` of the array `value.object` */
    WISP__JSON_PUT_EPHEMERON, /* in the map `holder`, under the object that the string `key` names
                               */
    WISP__JSON_PUT_ENTRY      /* likewise, under `key` as the document spells it */
};

/* Small, because a list of references takes one for each few bytes of text. */
struct wisp__json_fixup {
    enum wisp__json_fixup_kind kind;
    uint32_t item; /* bounded by the text */
    struct wisp__json_link value;
    union {
        void *holder;
        void *address;
        size_t offset;
    };
    union {
        const wisp_field *field;
        size_t index;
        const wisp__json_node *key;
    };
};

/* ---- read_object.c */

/* Gives the top object. Needs a scope. */
void *wisp__json_read(struct wisp__json_job *job, const struct wisp__json_tape *tape,
                      wisp_load *load_or_null);

/* A strong, weak or soft pointer. `current` is the default that it will replace. */
bool wisp__json_read_pointer(struct wisp__json_reader *reader, const wisp_field *field,
                             const wisp__json_node *json, const struct wisp__json_place *place,
                             void *current, struct wisp__json_link *link);

/* One element of any kind, at `address` in reader->filling. */
bool wisp__json_read_element(struct wisp__json_reader *reader, const wisp_field *field,
                             const wisp__json_node *json, const struct wisp__json_place *place,
                             void *address);

/* ---- read_container.c: `json` is the value, and `header` is that of its wrapper, if any. */

void *wisp__json_read_array(struct wisp__json_reader *reader, const wisp_field *field,
                            const wisp__json_node *json, const struct wisp__json_header *header,
                            const struct wisp__json_place *place);
void *wisp__json_read_map(struct wisp__json_reader *reader, const wisp_field *field,
                          const wisp__json_node *json, const struct wisp__json_header *header,
                          const struct wisp__json_place *place, const wisp_map *current);
void *wisp__json_read_ephemerons(struct wisp__json_reader *reader, const wisp__json_node *json,
                                 const struct wisp__json_place *place);

/* Adds to `map` under a key as the document spells it. */
bool wisp__json_put_entry(struct wisp__json_reader *reader, wisp_map *map, const char *key,
                          void *value, const struct wisp__json_place *place);

/* ---- read_link.c */

bool wisp__json_name_object(struct wisp__json_reader *reader, const wisp__json_node *id,
                            void *object, const struct wisp__json_place *place);
bool wisp__json_defer(struct wisp__json_reader *reader, const struct wisp__json_fixup *fixup);
bool wisp__json_apply_fixups(struct wisp__json_reader *reader);

/* Keeps `object` alive until the load ends. */
bool wisp__json_keep(struct wisp__json_reader *reader, void *object);

/* ---- read_hooks.c */

/* Notes an object, or an array of structs, that has loaded hooks. `json` defined it. */
bool wisp__json_await_hooks(struct wisp__json_reader *reader, void *object, size_t flex_count,
                            const wisp__json_node *json);
bool wisp__json_run_hooks(struct wisp__json_reader *reader);

/* ---- read_value.c */

/* Fails: "expected `wanted`, not" what `json` is. */
bool wisp__json_mismatch(struct wisp__json_job *job, const struct wisp__json_place *place,
                         const char *wanted, const wisp__json_node *json);

/* An element that holds no pointer. A char array is one element. */
bool wisp__json_read_scalar(struct wisp__json_reader *reader, const wisp_field *field,
                            const wisp__json_node *json, const struct wisp__json_place *place,
                            void *address);

bool wisp__json_read_uint64(struct wisp__json_job *job, const wisp__json_node *json,
                            const struct wisp__json_place *place, uint64_t *number);

/* Decimal text, from -2^63 to 2^64 - 1, as the bits of a map's key. */
bool wisp__json_parse_int_key(const char *text, uint64_t *number);

/* A string without a zero byte, or NULL. */
const char *wisp__json_read_name(struct wisp__json_job *job, const wisp__json_node *json,
                                 const struct wisp__json_place *place);

/* A string or {"$hex": ...}. The bytes last until the next call of either function. */
bool wisp__json_read_bytes(struct wisp__json_reader *reader, const wisp__json_node *json,
                           const struct wisp__json_place *place, wisp_key *bytes);
bool wisp__json_decode_hex(struct wisp__json_reader *reader, const char *digits,
                           const struct wisp__json_place *place, wisp_key *bytes);

#endif
