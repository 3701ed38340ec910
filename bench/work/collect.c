/* A full collection of live 48-byte objects, in several shapes. */
#include "bench/work/collect_loop.h"

/* clang-format off */
#define SECOND_MARKER {"pause", "wisp:1-marker", 0.6}

#define SHAPE_ROW(shape, title, millions, ...) \
    {"collect/" shape "/" #millions "M", "Full collection, " #millions "M objects " title, \
     "collect", shape, PEERS, .size = {millions * 1000000, millions * 300000, 2000}, \
     .slow = true, .targets = {__VA_ARGS__}}
#define SHAPE_ROWS(shape, title, ...) \
    SHAPE_ROW(shape, title, 1, __VA_ARGS__), SHAPE_ROW(shape, title, 10, __VA_ARGS__)

#define GROWTH_ROW(name, count) \
    {"growth/" name, "Full collection, " name " objects as a tree", "collect", "tree", \
     "wisp bdwgc", .size = {count, count / 10, 2000}, .slow = true}
/* clang-format on */

static const bench_row collect_rows[] = {
    SHAPE_ROWS("tree", "as a tree", AGAINST_BDWGC(0.35), SECOND_MARKER),
    SHAPE_ROWS("graph", "as a random graph", AGAINST_BDWGC(0.1), SECOND_MARKER),
    SHAPE_ROWS("list", "as a list", AGAINST_BDWGC(0.5)),
    SHAPE_ROWS("array", "in one array", AGAINST_BDWGC(0.45)),
    SHAPE_ROW("levels", "as a tree that was allocated level by level", 2, AGAINST_BDWGC(0.35)),
    SHAPE_ROW("levels", "as a tree that was allocated level by level", 10, AGAINST_BDWGC(0.35)),
    {"collect/scattered/1M", "Full collection, 1M objects as a scattered list", "collect",
     "scattered", PEERS, .size = {1000000, 300000, 2000}, .slow = true},
    GROWTH_ROW("100k", 100000),
    GROWTH_ROW("1M", 1000000),
    GROWTH_ROW("10M", 10000000),
    GROWTH_ROW("50M", 50000000),
};
BENCH_ROWS(collect_rows);

typedef struct Node {
    struct Node *left, *right;
    uint64_t values[4];
} Node;
MM_TYPE(Node, WISP_FIELDS(WISP_REF(Node, left, Node), WISP_REF(Node, right, Node)));

typedef struct Nodes {
    size_t count;
    Node *items[];
} Nodes;
MM_TYPE(Nodes, WISP_FIELDS(WISP_FLEX_REFS(Nodes, items, Node)));

/* Allocates a list, and notes its nodes in a table that no collector scans. */
static Node **make_list(mm_thread *t, size_t count)
{
    Node **nodes = bench_table(count, sizeof(Node *));
    for (size_t i = 0; i < count; i++) {
        Node *node = MM_NEW(t, Node);
        *node = (Node){.values = {i % 1000}};
        if (i == 0)
            mm_keep(t, node);
        else
            nodes[i - 1]->left = node;
        nodes[i] = node;
    }
    return nodes;
}

/* In preorder, as a recursive builder would have allocated it. */
static Node *link_tree(Node **nodes, size_t count)
{
    if (count == 0)
        return NULL;
    size_t half = count / 2;
    nodes[0]->left = link_tree(nodes + 1, half);
    nodes[0]->right = link_tree(nodes + 1 + half, count - 1 - half);
    return nodes[0];
}

static void link_levels(Node **nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        nodes[i]->left = 2 * i + 1 < count ? nodes[2 * i + 1] : NULL;
        nodes[i]->right = 2 * i + 2 < count ? nodes[2 * i + 2] : NULL;
    }
}

/* One edge follows a random cycle, which keeps all alive. In a graph, the other goes anywhere. */
static void link_randomly(Node **nodes, size_t count, bool graph)
{
    const uint32_t *order = bench_shuffled(count);
    uint64_t random = 2;
    for (size_t i = 0; i < count; i++) {
        Node *node = nodes[order[i]];
        node->left = nodes[order[i + 1 < count ? i + 1 : 0]];
        node->right = graph ? nodes[random_below(&random, count)] : NULL;
    }
}

static void link_array(mm_thread *t, Node **nodes, size_t count)
{
    Nodes *array = MM_NEW_REFS(t, Nodes, items, count);
    array->count = count;
    for (size_t i = 0; i < count; i++) {
        array->items[i] = nodes[i];
        nodes[i]->left = NULL;
    }
    mm_keep(t, array);
}

static Node **make_shape(mm_thread *t, const bench_job *job)
{
    mm_expect_garbage(false);
    mm_enter(t);
    Node **nodes = make_list(t, job->size);
    if (strcmp(job->variant, "tree") == 0)
        link_tree(nodes, job->size);
    else if (strcmp(job->variant, "levels") == 0)
        link_levels(nodes, job->size);
    else if (strcmp(job->variant, "graph") == 0)
        link_randomly(nodes, job->size, true);
    else if (strcmp(job->variant, "scattered") == 0)
        link_randomly(nodes, job->size, false);
    else if (strcmp(job->variant, "array") == 0)
        link_array(t, nodes, job->size);
    mm_leave(t);
    mm_expect_garbage(true);
    return nodes;
}

static void run_collect(const bench_job *job)
{
    mm_start(job);
    mm_thread *t = mm_attach();
    Node **nodes = make_shape(t, job);
    time_collections(t, job, job->size * sizeof(Node));
    uint64_t sum = 0;
    mm_enter(t);
    for (size_t i = 0; i < job->size; i++)
        sum += nodes[i]->values[0] + (nodes[i]->left != NULL) + (nodes[i]->right != NULL);
    mm_leave(t);
    bench_checksum(sum);
    mm_detach(t);
}
BENCH_WORK("collect", MM_PEER, run_collect);
