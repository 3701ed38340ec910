/* Turning yajl's events into nodes. A callback that fails the job gives zero, which stops yajl. */
#include <stdio.h>

#include "json/parse.h"

enum {
    LONG_HEAD_BYTES = sizeof(wisp__json_node) + sizeof(uint32_t)
};

/* Offsets fit 32 bits: a text has at most 1.5 GiB in UTF-8, and its tape at most 3 GiB. */
struct key {
    uint32_t node;
    uint32_t position; /* in the text */
};

/* Gives the place for the node's `size` bytes, or NULL. */
static inline char *add_node(struct wisp__json_parser *parser, enum wisp__json_kind kind,
                             size_t size, bool is_long)
{
    struct wisp__json_bytes *nodes = &parser->tape->nodes;
    size_t head = is_long ? LONG_HEAD_BYTES : sizeof(wisp__json_node);
    if (!wisp__json_reserve(parser->job, nodes, head + size))
        return NULL;
    wisp__json_node *node = (wisp__json_node *)(nodes->data + nodes->length);
    nodes->length += head + size;
    *node = (wisp__json_node){(uint8_t)kind, is_long ? WISP__JSON_LONG : (uint8_t)size};
    if (is_long)
        memcpy(node + 1, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
    return (char *)node + head;
}

static bool add_text(struct wisp__json_parser *parser, enum wisp__json_kind kind, const void *text,
                     size_t length)
{
    char *copy = add_node(parser, kind, length + 1, length + 1 >= WISP__JSON_LONG);
    if (!copy)
        return false;
    memcpy(copy, text, length);
    copy[length] = '\0';
    return true;
}

static int on_null(void *arg)
{
    struct wisp__json_parser *parser = arg;
    return parser->word ? add_text(parser, WISP__JSON_IS_NUMBER, parser->word, strlen(parser->word))
                        : add_node(parser, WISP__JSON_IS_NULL, 0, false) != NULL;
}

static int on_boolean(void *parser, int value)
{
    return add_node(parser, value ? WISP__JSON_IS_TRUE : WISP__JSON_IS_FALSE, 0, false) != NULL;
}

static int on_number(void *parser, const char *text, size_t length)
{
    return add_text(parser, WISP__JSON_IS_NUMBER, text, length);
}

static int on_string(void *parser, const unsigned char *text, size_t length)
{
    return add_text(parser, WISP__JSON_IS_STRING, text, length);
}

static int on_key(void *arg, const unsigned char *text, size_t length)
{
    struct wisp__json_parser *parser = arg;
    struct wisp__json_tape *tape = parser->tape;
    struct key key = {(uint32_t)tape->nodes.length,
                      (uint32_t)(wisp__json_position(parser) - parser->text)};
    if (!add_text(parser, WISP__JSON_IS_KEY, text, length))
        return false;
    wisp__json_node *node = (wisp__json_node *)(tape->nodes.data + key.node);
    /* Only an escape can give a zero byte, and yajl hands over a key without one where it lies. */
    bool has_escapes = (uintptr_t)text + length != (uintptr_t)parser->text + key.position;
    if (has_escapes && memchr(text, '\0', length))
        return wisp__json_fail_at(parser, parser->text + key.position, EINVAL,
                                  "a key cannot hold a zero byte: spell it as \"$hex:...\"");
    tape->id_count += wisp__json_text_is(node, "$id");
    if (parser->depth == 1 &&
        (wisp__json_text_is(node, "$version") || wisp__json_text_is(node, "$objects") ||
         wisp__json_text_is(node, "$depends")))
        node->kind = WISP__JSON_IS_DOCUMENT_KEY;
    return wisp__json_append(parser->job, &parser->keys, &key, sizeof key);
}

static bool open_node(struct wisp__json_parser *parser, enum wisp__json_kind kind)
{
    if (parser->depth == WISP_JSON_MAX_DEPTH)
        return wisp__json_fail_at(
            parser, wisp__json_position(parser), EFBIG,
            "nested deeper than the limit of " WISP__TEXT_OF(WISP_JSON_MAX_DEPTH) " levels");
    parser->open[parser->depth].node = (uint32_t)parser->tape->nodes.length;
    parser->open[parser->depth++].first_key = (uint32_t)(parser->keys.length / sizeof(struct key));
    return add_node(parser, kind, 0, true);
}

static int on_list(void *parser)
{
    return open_node(parser, WISP__JSON_IS_LIST);
}

static int on_object(void *parser)
{
    return open_node(parser, WISP__JSON_IS_OBJECT);
}

static size_t bytes_inside(const struct wisp__json_parser *parser)
{
    return parser->tape->nodes.length - parser->open[parser->depth - 1].node - LONG_HEAD_BYTES;
}

bool wisp__json_has_items(const struct wisp__json_parser *parser)
{
    return parser->depth && bytes_inside(parser);
}

static int on_end(void *arg)
{
    struct wisp__json_parser *parser = arg;
    uint32_t size = (uint32_t)bytes_inside(parser);
    char *node = parser->tape->nodes.data + parser->open[--parser->depth].node;
    memcpy(node + sizeof(wisp__json_node), &size, sizeof size);
    return true;
}

static bool fail_duplicate(const struct wisp__json_parser *parser, const struct key *key)
{
    char cause[96];
    (void)snprintf(cause, sizeof cause, "duplicate object key \"%.64s\"",
                   wisp__json_text(wisp__json_node_at(parser->tape, key->node)));
    return wisp__json_fail_at(parser, parser->text + key->position, EINVAL, cause);
}

/* The table holds offsets in the tape, where no key is at zero. It is at most half full. */
static bool check_unique(struct wisp__json_parser *parser, const struct key *keys, size_t count)
{
    size_t slots = 2 * count;
    if (!wisp__json_reserve(parser->job, &parser->key_table, slots * sizeof(uint32_t)))
        return false;
    uint32_t *table = memset(parser->key_table.data, 0, slots * sizeof *table);
    for (const struct key *key = keys; key < keys + count; key++) {
        const wisp__json_node *node = wisp__json_node_at(parser->tape, key->node);
        const char *text = wisp__json_text(node);
        size_t size = wisp__json_size(node);
        size_t slot = (wisp__siphash(parser->seed, text, size - 1) >> 32) * slots >> 32;
        for (; table[slot]; slot = slot + 1 < slots ? slot + 1 : 0) {
            const wisp__json_node *other = wisp__json_node_at(parser->tape, table[slot]);
            if (wisp__json_size(other) == size && memcmp(wisp__json_text(other), text, size) == 0)
                return fail_duplicate(parser, key);
        }
        table[slot] = key->node;
    }
    return true;
}

static int on_object_end(void *arg)
{
    struct wisp__json_parser *parser = arg;
    const struct key *keys = (const void *)parser->keys.data;
    size_t first = parser->open[parser->depth - 1].first_key;
    size_t count = parser->keys.length / sizeof *keys - first;
    parser->keys.length = first * sizeof *keys;
    return (count < 2 || check_unique(parser, keys + first, count)) && on_end(parser);
}

/* With yajl_number, yajl converts no number itself, so the locale plays no part. */
const yajl_callbacks wisp__json_events = {.yajl_null = on_null,
                                          .yajl_boolean = on_boolean,
                                          .yajl_number = on_number,
                                          .yajl_string = on_string,
                                          .yajl_start_map = on_object,
                                          .yajl_map_key = on_key,
                                          .yajl_end_map = on_object_end,
                                          .yajl_start_array = on_list,
                                          .yajl_end_array = on_end};
