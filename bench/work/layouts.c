/* A full collection of the structures that servers keep, each laid out as its own updates left it.
 */
#include "bench/work/collect_loop.h"

/* clang-format off */
#define LAYOUT_ROW(layout, title) \
    {"layout/" layout, "Full collection, " title, "layout", layout, PEERS, \
     .size = {1000000, 300000, 2000}, .slow = true, .targets = {AGAINST_BDWGC(1)}}
/* clang-format on */

static const bench_row layout_rows[] = {
    LAYOUT_ROW("b-tree", "a B-tree of 1M records"),
    LAYOUT_ROW("trie", "a trie of 1M keys"),
    LAYOUT_ROW("chains", "1M entries in hash chains"),
    LAYOUT_ROW("updated", "a search tree of 1M keys after random updates"),
    LAYOUT_ROW("records", "an array of 1M records, each with a name"),
    LAYOUT_ROW("orders", "1M order lines, their orders, customers and products"),
};
BENCH_ROWS(layout_rows);

enum {
    B_TREE_WIDTH = 32,
    TRIE_BITS = 4
};

typedef struct Text {
    size_t length;
    char bytes[];
} Text;
MM_TYPE(Text, WISP_FIELDS(WISP_FLEX_VALUES(Text, bytes)));

typedef struct Table {
    size_t count;
    void *items[];
} Table;
MM_TYPE(Table, WISP_FIELDS(WISP_FLEX_REFS_ANY(Table, items)));

/* The bytes asked for that are still alive. It is also the checksum. */
static size_t live_bytes;

#define NEW_ZEROED(t, T) ((T *)memset(MM_NEW(t, T), 0, (live_bytes += sizeof(T), sizeof(T))))

static Text *new_text(mm_thread *t, size_t length)
{
    Text *text = MM_NEW_VALUES(t, Text, bytes, length);
    text->length = length;
    live_bytes += sizeof *text + length;
    return text;
}

static Table *new_table(mm_thread *t, size_t count)
{
    Table *table = MM_NEW_REFS(t, Table, items, count);
    table->count = count;
    live_bytes += count * sizeof(void *);
    return table;
}

/* A key is the least in its child, which in a leaf is a record. */
typedef struct BNode {
    uint32_t count, height;
    uint64_t keys[B_TREE_WIDTH];
    void *children[B_TREE_WIDTH];
} BNode;
MM_TYPE(BNode, WISP_FIELDS(WISP_REFS_ANY(BNode, children)));

static void b_place(BNode *node, size_t at, uint64_t key, void *child)
{
    for (size_t i = node->count++; i > at; i--) {
        node->keys[i] = node->keys[i - 1];
        node->children[i] = node->children[i - 1];
    }
    node->keys[at] = key;
    node->children[at] = child;
}

/* Gives the new right half if the node has filled up. */
static BNode *b_insert(mm_thread *t, BNode *node, uint64_t key)
{
    size_t at = node->height != 0;
    while (at < node->count && node->keys[at] <= key)
        at++;
    BNode *half = node->height ? b_insert(t, node->children[at - 1], key) : NULL;
    if (half)
        b_place(node, at, half->keys[0], half);
    else if (node->height == 0)
        b_place(node, at, key, new_text(t, 24));
    if (node->count < B_TREE_WIDTH)
        return NULL;
    half = NEW_ZEROED(t, BNode);
    half->height = node->height;
    node->count /= 2;
    for (size_t i = node->count; i < B_TREE_WIDTH; i++) {
        b_place(half, half->count, node->keys[i], node->children[i]);
        node->children[i] = NULL;
    }
    return half;
}

static void *make_b_tree(mm_thread *t, size_t count, uint64_t random)
{
    BNode *root = NEW_ZEROED(t, BNode);
    for (size_t i = 0; i < count; i++) {
        BNode *half = b_insert(t, root, random_next(&random) >> 32);
        if (half) {
            BNode *above = NEW_ZEROED(t, BNode);
            above->height = root->height + 1;
            b_place(above, 0, 0, root);
            b_place(above, 1, half->keys[0], half);
            root = above;
        }
    }
    return root;
}

typedef struct TrieNode {
    Text *value;
    struct TrieNode *children[1 << TRIE_BITS];
} TrieNode;
MM_TYPE(TrieNode,
        WISP_FIELDS(WISP_REF(TrieNode, value, Text), WISP_REFS(TrieNode, children, TrieNode)));

static void *make_trie(mm_thread *t, size_t count, uint64_t random)
{
    TrieNode *root = NEW_ZEROED(t, TrieNode);
    for (size_t i = 0; i < count; i++) {
        TrieNode *node = root;
        for (uint64_t key = random_below(&random, 16 * count); key != 0; key >>= TRIE_BITS) {
            TrieNode **child = &node->children[key % (1 << TRIE_BITS)];
            node = *child ? *child : (*child = NEW_ZEROED(t, TrieNode));
        }
        if (!node->value)
            node->value = new_text(t, 8);
    }
    return root;
}

typedef struct Entry {
    struct Entry *next;
    uint64_t hash;
    Text *key, *value;
} Entry;
MM_TYPE(Entry, WISP_FIELDS(WISP_REF(Entry, next, Entry), WISP_REF(Entry, key, Text),
                           WISP_REF(Entry, value, Text)));

static void *make_chains(mm_thread *t, size_t count, uint64_t random)
{
    Table *buckets = new_table(t, count / 2);
    for (size_t i = 0; i < count; i++) {
        Entry *entry = NEW_ZEROED(t, Entry);
        void **bucket = &buckets->items[random_below(&random, buckets->count)];
        entry->next = *bucket;
        *bucket = entry;
        entry->key = new_text(t, 16);
        entry->value = new_text(t, 8 + random_below(&random, 100));
    }
    return buckets;
}

typedef struct TreeNode {
    struct TreeNode *children[2];
    uint64_t key, value;
} TreeNode;
MM_TYPE(TreeNode, WISP_FIELDS(WISP_REFS(TreeNode, children, TreeNode)));

static TreeNode *make_balanced(mm_thread *t, uint64_t first, uint64_t end)
{
    if (first == end)
        return NULL;
    TreeNode *node = NEW_ZEROED(t, TreeNode);
    node->key = (first + end) / 2;
    node->children[0] = make_balanced(t, first, node->key);
    node->children[1] = make_balanced(t, node->key + 1, end);
    return node;
}

/* An update replaces a node, so in the end about half of them lie where they were first built. */
static void *make_updated(mm_thread *t, size_t count, uint64_t random)
{
    TreeNode *root = make_balanced(t, 0, count);
    for (size_t i = 0; i < count * 2 / 3; i++) {
        uint64_t key = random_below(&random, count);
        TreeNode **link = &root;
        while ((*link)->key != key)
            link = &(*link)->children[key > (*link)->key];
        TreeNode *copy = MM_NEW(t, TreeNode);
        *copy = **link;
        *link = copy;
    }
    return root;
}

typedef struct Product {
    Text *name;
    uint64_t price;
} Product;
MM_TYPE(Product, WISP_FIELDS(WISP_REF(Product, name, Text)));

static void *make_records(mm_thread *t, size_t count, uint64_t random)
{
    Table *table = new_table(t, count);
    for (size_t i = 0; i < count; i++) {
        Product *product = table->items[i] = NEW_ZEROED(t, Product);
        product->name = new_text(t, 10 + random_below(&random, 30));
    }
    return table;
}

typedef struct Customer {
    Text *name;
    struct Order *last_order;
    uint64_t balance[4];
} Customer;
MM_TYPE(Customer, WISP_FIELDS(WISP_REF(Customer, name, Text), WISP_REF_ANY(Customer, last_order)));

typedef struct Order {
    Customer *customer;
    struct Order *earlier;
    struct Line *lines;
    uint64_t placed_at;
} Order;
MM_TYPE(Order, WISP_FIELDS(WISP_REF(Order, customer, Customer), WISP_REF_ANY(Order, earlier),
                           WISP_REF_ANY(Order, lines)));

typedef struct Line {
    Order *order;
    Product *product;
    struct Line *next;
    uint64_t quantity;
} Line;
MM_TYPE(Line, WISP_FIELDS(WISP_REF(Line, order, Order), WISP_REF(Line, product, Product),
                          WISP_REF_ANY(Line, next)));

static void *make_orders(mm_thread *t, size_t count, uint64_t random)
{
    size_t each = count / 20;
    Table *table = new_table(t, 2 * each);
    for (size_t i = 0; i < each; i++) {
        Customer *customer = table->items[i] = NEW_ZEROED(t, Customer);
        Product *product = table->items[each + i] = NEW_ZEROED(t, Product);
        customer->name = new_text(t, 20);
        product->name = new_text(t, 40);
    }
    Order *order = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!order || random_below(&random, 3) == 0) {
            Customer *customer = table->items[random_below(&random, each)];
            order = NEW_ZEROED(t, Order);
            *order = (Order){.customer = customer, .earlier = customer->last_order};
            customer->last_order = order;
        }
        Line *line = NEW_ZEROED(t, Line);
        *line = (Line){order, table->items[each + random_below(&random, each)], order->lines, 1};
        order->lines = line;
    }
    return table;
}

static void run_layout(const bench_job *job)
{
    static const struct {
        const char *name;
        void *(*make)(mm_thread *t, size_t count, uint64_t random);
    } layouts[] = {{"b-tree", make_b_tree},   {"trie", make_trie},       {"chains", make_chains},
                   {"updated", make_updated}, {"records", make_records}, {"orders", make_orders}};
    mm_start(job);
    mm_thread *t = mm_attach();
    mm_expect_garbage(false);
    mm_enter(t);
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (strcmp(job->variant, layouts[i].name) == 0)
            mm_keep(t, layouts[i].make(t, job->size, 1));
    mm_leave(t);
    mm_expect_garbage(true);
    time_collections(t, job, live_bytes);
    bench_checksum(live_bytes);
    mm_detach(t);
}
BENCH_WORK("layout", MM_PEER, run_layout);
