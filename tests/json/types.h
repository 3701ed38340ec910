/* Types with every kind of field, for the JSON tests and fuzzers. */
#ifndef WISP_TESTS_JSON_TYPES_H
#define WISP_TESTS_JSON_TYPES_H

#include <wisp.h>
#include <wisp/json.h>
#include <wisp/soft_class.h>

typedef struct Node {
    int id;
    struct Node *next, *other;
    wisp_weak weak;
} Node;
WISP_STATIC_TYPE(Node, WISP_FIELDS(WISP_VALUE(Node, id), WISP_REF(Node, next, Node),
                                   WISP_REF(Node, other, Node), WISP_WEAK(Node, weak)));

typedef struct {
    Node node;
    int id;
} Special;
WISP_STATIC_TYPE(Special, WISP_BASE(Special, node, Node), WISP_FIELDS(WISP_VALUE(Special, id)));

typedef struct {
    int weight;
    Node *to;
} Edge;

static inline int edge_init(wisp_thread *t, void *self)
{
    (void)t;
    ((Edge *)self)->weight = 7;
    return 0;
}
WISP_STATIC_TYPE(Edge, WISP_FIELDS(WISP_VALUE(Edge, weight), WISP_REF(Edge, to, Node)),
                 .init = edge_init);

typedef struct {
    int count;
    Node *items[];
} Row;
WISP_STATIC_TYPE(Row, WISP_FIELDS(WISP_VALUE(Row, count), WISP_FLEX_REFS(Row, items, Node)));

typedef struct {
    int length;
    char text[];
} Label;
WISP_STATIC_TYPE(Label, WISP_FIELDS(WISP_VALUE(Label, length), WISP_FLEX_VALUES(Label, text)));

static const wisp_enum colors = WISP_ENUM_INIT("Color", {"red", 1}, {"green", 2});

typedef struct {
    bool flag;
    int8_t small;
    uint16_t port;
    int64_t lowest;
    uint64_t highest;
    float ratio;
    double reals[5];
    int color, mixed;
    char letter, name[8];
    struct {
        unsigned char bytes[3];
    } opaque;
    void *raw;
    wisp_event *event;
    wisp_string *text, *binary;
    wisp_buffer *buffer;
    Node *node, *same, *mortal;
    void *any[4];
    wisp_weak weak;
    Edge edge;
    Row *row;
    Label *label;
    wisp_array *numbers, *edges, *watchers, *grid, *softs;
    wisp_map *by_name, *by_number, *tags, *routes;
    wisp_ephemeron_map *notes;
    wisp_soft soft;
    wisp_soft_class kind;
} All;

static inline int all_init(wisp_thread *t, void *self)
{
    (void)t;
    ((All *)self)->port = 80;
    return 0;
}

WISP_STATIC_TYPE(All,
                 WISP_FIELDS(WISP_VALUE(All, flag), WISP_VALUE(All, small), WISP_VALUE(All, port),
                             WISP_VALUE(All, lowest), WISP_VALUE(All, highest),
                             WISP_VALUE(All, ratio), WISP_VALUE(All, reals),
                             WISP_ENUM(All, color, &colors), WISP_ENUM(All, mixed, &colors),
                             WISP_VALUE(All, letter), WISP_VALUE(All, name),
                             WISP_VALUE(All, opaque), WISP_RAW(All, raw),
                             WISP_REF(All, event, wisp_event), WISP_REF(All, text, wisp_string),
                             WISP_REF(All, binary, wisp_string), WISP_REF(All, buffer, wisp_buffer),
                             WISP_REF(All, node, Node), WISP_REF(All, same, Node),
                             WISP_REF_UNTIL_KILLED(All, mortal, Node), WISP_REFS_ANY(All, any),
                             WISP_WEAK(All, weak), WISP_STRUCT(All, edge, Edge),
                             WISP_REF(All, row, Row), WISP_REF(All, label, Label),
                             WISP_ARRAY(All, numbers, WISP_OF_VALUES(int)),
                             WISP_ARRAY(All, edges, WISP_OF_STRUCTS(Edge)),
                             WISP_ARRAY(All, watchers, WISP_OF_WEAKS_TO(Node)),
                             WISP_ARRAY(All, grid, WISP_OF_ARRAYS(WISP_OF_ENUMS(int, &colors))),
                             WISP_ARRAY(All, softs, WISP_OF_SOFTS(Node)),
                             WISP_MAP(All, by_name, WISP_MAP_BYTE_KEYS, WISP_MAP_STRONG, Node),
                             WISP_MAP(All, by_number, WISP_MAP_INT_KEYS, WISP_MAP_WEAK, Node),
                             WISP_SET(All, tags, WISP_MAP_BYTE_KEYS),
                             WISP_MAP(All, routes, WISP_MAP_BYTE_KEYS, WISP_MAP_SOFT, Node),
                             WISP_REF(All, notes, wisp_ephemeron_map), WISP_SOFT(All, soft, Node),
                             WISP_SOFT_CLASS(All, kind, Node)),
                 WISP_RENAMES({"port", "listen"}), .init = all_init);

static inline wisp_json_options options_for(const wisp_type *type)
{
    wisp_json_options options = WISP_JSON_OPTIONS_INIT;
    options.type = type;
    options.strict = true;
    return options;
}

static inline void *parse_as(wisp_thread *t, const wisp_type *type, const char *text)
{
    wisp_json_options options = options_for(type);
    return wisp_json_parse(t, text, strlen(text), &options);
}

/* What a reader makes of the saved `obj`. */
static inline void *saved_and_loaded(wisp_thread *t, const void *obj)
{
    wisp_string *text = wisp_json_format(t, obj, NULL);
    return text ? parse_as(t, wisp_type_of(t, obj), wisp_string_data(text)) : NULL;
}

#endif
