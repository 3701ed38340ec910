/* A parsed document: its values as nodes, in the order of the text, in one run of bytes.
 *
 * A node is a kind, a size, and that many bytes. A string, key or number holds its text and a
 * terminator; a list holds its items, and an object a key and then a value for each member. So a
 * tape is about as long as its text, at most three times as long, and a value is skipped in a step.
 */
#ifndef WISP_JSON_TAPE_H
#define WISP_JSON_TAPE_H

#include <stdint.h>

#include "json/job.h"

enum wisp__json_kind {
    WISP__JSON_IS_NULL,
    WISP__JSON_IS_FALSE,
    WISP__JSON_IS_TRUE,
    WISP__JSON_IS_NUMBER, /* as it was written, which may be NaN, Infinity or -Infinity */
    WISP__JSON_IS_STRING,
    WISP__JSON_IS_LIST,
    WISP__JSON_IS_OBJECT,
    WISP__JSON_IS_KEY,
    WISP__JSON_IS_DOCUMENT_KEY /* in the top object, but about the document */
};

enum {
    /* As a node's size: the real one follows, in four bytes. Lists and objects always have it. */
    WISP__JSON_LONG = UINT8_MAX
};

typedef struct wisp__json_node {
    uint8_t kind;
    uint8_t size;
} wisp__json_node;

struct wisp__json_tape {
    struct wisp__json_bytes nodes; /* starts with the top object */
    size_t id_count;               /* of the keys "$id" */
};

static inline const wisp__json_node *wisp__json_node_at(const struct wisp__json_tape *tape,
                                                        size_t offset)
{
    return (const wisp__json_node *)(tape->nodes.data + offset);
}

/* False for NULL, which stands for a member that is not there. */
static inline bool wisp__json_is(const wisp__json_node *json, enum wisp__json_kind kind)
{
    return json && json->kind == kind;
}

static inline size_t wisp__json_size(const wisp__json_node *json)
{
    uint32_t size = json->size;
    if (size == WISP__JSON_LONG)
        memcpy(&size, json + 1, sizeof size);
    return size;
}

static inline const char *wisp__json_text(const wisp__json_node *json)
{
    return (const char *)(json + 1) + (json->size == WISP__JSON_LONG ? sizeof(uint32_t) : 0);
}

static inline size_t wisp__json_text_length(const wisp__json_node *json)
{
    return wisp__json_size(json) - 1;
}

static inline bool wisp__json_text_is(const wisp__json_node *json, const char *text)
{
    return wisp__json_text_length(json) == strlen(text) &&
           memcmp(wisp__json_text(json), text, strlen(text)) == 0;
}

/* The node that follows: for a key, its value. */
static inline const wisp__json_node *wisp__json_after(const wisp__json_node *json)
{
    return (const wisp__json_node *)(wisp__json_text(json) + wisp__json_size(json));
}

/* The node in a list or object that follows `child`, or the first for NULL. NULL after the last. */
static inline const wisp__json_node *wisp__json_next(const wisp__json_node *parent,
                                                     const wisp__json_node *child)
{
    child = child ? wisp__json_after(child) : (const wisp__json_node *)wisp__json_text(parent);
    return child < wisp__json_after(parent) ? child : NULL;
}

/* Likewise for the keys of an object's own members. Any other value has none. */
static inline const wisp__json_node *wisp__json_next_key(const wisp__json_node *json,
                                                         const wisp__json_node *key)
{
    if (!wisp__json_is(json, WISP__JSON_IS_OBJECT))
        return NULL;
    do
        key = wisp__json_next(json, key ? wisp__json_after(key) : NULL);
    while (wisp__json_is(key, WISP__JSON_IS_DOCUMENT_KEY));
    return key;
}

/* The value of the member `name`, if `json` is an object with no other; or NULL. */
const wisp__json_node *wisp__json_only_member(const wisp__json_node *json, const char *name);

/* ---- These walk, so they need a scope and may park. */

/* The value under `name`, be it a document's key; or NULL. */
const wisp__json_node *wisp__json_member(wisp_thread *t, const wisp__json_node *json,
                                         const char *name);

/* Zero for what is not a list. */
size_t wisp__json_item_count(wisp_thread *t, const wisp__json_node *json);

/* Gives the job's fault the path of `culprit`, which is a value at or below `top`. */
void wisp__json_blame(struct wisp__json_job *job, const wisp__json_node *top,
                      const wisp__json_node *culprit);

#endif
