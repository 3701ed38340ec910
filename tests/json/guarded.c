/* Reading and writing guarded types, in a heap that aborts at a store without the barrier. */
#include <wisp/json.h>

#include "../concurrent/own_pages.h"

typedef struct Node Node;
WISP_STATIC_DECLARE(Node);

typedef struct Edge {
    Node *to;
} Edge;
WISP_STATIC_TYPE(Edge, WISP_FIELDS(WISP_REF(Edge, to, Node)));

struct Node {
    WISP_GUARDED(Node *) next;
    WISP_GUARDED(Node *) slots[3];
    WISP_GUARDED(Edge) edge;
    WISP_GUARDED(wisp_array *) edges;
    WISP_GUARDED(wisp_soft) soft;
};

static int fill_slots(wisp_thread *t, void *self)
{
    Node *node = self;
    for (size_t i = 0; i < COUNT_OF(node->slots); i++)
        WISP_STORE(t, node->slots[i], node);
    return 0;
}

WISP_STATIC_TYPE(Node,
                 WISP_FIELDS(WISP_REF(Node, next, Node), WISP_REFS(Node, slots, Node),
                             WISP_STRUCT(Node, edge, Edge),
                             WISP_ARRAY(Node, edges, WISP_OF_STRUCTS(Edge)),
                             WISP_SOFT_ANY(Node, soft)),
                 .init = fill_slots, .guarded = true);

static void guarded_fields_are_read_and_written(void)
{
    static const char text[] =
        "{\"next\": {\"$id\": \"n\"}, \"slots\": [{\"$ref\": \"n\"}], \"soft\": \"a/b\","
        " \"edge\": {\"to\": {\"$ref\": \"n\"}}, \"edges\": [{\"to\": {\"$ref\": \"n\"}}]}";
    wisp_json_options options = WISP_JSON_OPTIONS_INIT;
    options.type = WISP_TYPEOF(Node);
    wisp_thread *t = open_verifying_heap();
    wisp_enter(t);
    Node *top = wisp_json_parse(t, text, strlen(text), &options);
    REQUIRE(top && wisp_json_format(t, top, &options));
    CHECK_EQ(unguarded_own_pages(t), 0);
    CHECK_EQ(wisp_collect(t), 0);

    Edge edge = {0};
    CHECK_EQ(wisp_array_get(t, top->edges, 0, WISP_OF_STRUCTS(Edge), &edge), 0);
    CHECK(top->next && edge.to == top->next && top->edge.to == top->next);
    CHECK(top->slots[0] == top->next && !top->slots[1] && !top->slots[2]);
    CHECK(strcmp(wisp_soft_path(top->soft), "a/b") == 0);
    wisp_leave(t);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(guarded_fields_are_read_and_written);
    return tap_done();
}
