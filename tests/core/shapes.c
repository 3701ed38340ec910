/* Large graphs of mixed types, near, in rows and scattered, so that the marker uses each of its
 * gears and changes between them. What survives is checked against a search of a table of integers.
 */
#include "../support.h"

enum {
    OBJECTS = 40000,
    MOST_EDGES = 40,
    ROOTS = 8,
    NONE = 0 /* objects count from 1 */
};

typedef struct Leaf {
    uint64_t value;
} Leaf;
WISP_TYPE(Leaf);

typedef struct Link {
    uint64_t padding[9];
    void *edges[1];
} Link;
WISP_TYPE(Link, WISP_FIELDS(WISP_REFS_ANY(Link, edges)));

typedef struct Pair {
    void *edges[2];
} Pair;
WISP_TYPE(Pair, WISP_FIELDS(WISP_REFS_ANY(Pair, edges)));

typedef struct Wide {
    void *edges[MOST_EDGES];
} Wide;
WISP_TYPE(Wide, WISP_FIELDS(WISP_REFS_ANY(Wide, edges)));

typedef struct Flex {
    size_t count;
    void *edges[];
} Flex;
WISP_TYPE(Flex, WISP_FIELDS(WISP_FLEX_REFS_ANY(Flex, edges)));

typedef struct Shape {
    uint32_t null_percent;
    uint32_t near_percent;
    uint32_t level_percent; /* pairs, and edges from object i to about 2i */
} Shape;

typedef struct Entry {
    void *object;
    void **fields;
    wisp_weak weak;
    uint32_t edges[MOST_EDGES];
    uint32_t edge_count;
    bool reachable;
} Entry;

static Entry entries[OBJECTS + 1];
static void *held[OBJECTS + 1];
static uint64_t seed;

static uint32_t below(uint32_t bound)
{
    return (uint32_t)(tap_random(&seed) % bound);
}

static Entry new_entry(wisp_thread *t, const wisp_type *type, size_t offset, uint32_t edge_count)
{
    char *object = wisp_new(t, type, type == WISP_TYPEOF(Flex) ? edge_count : 0);
    REQUIRE(object);
    return (Entry){.object = object,
                   .fields = (void **)(void *)(object + offset),
                   .weak = wisp_weak_of(t, object),
                   .edge_count = edge_count};
}

static Entry new_random_entry(wisp_thread *t, Shape shape)
{
    if (below(100) < shape.level_percent)
        return new_entry(t, WISP_TYPEOF(Pair), 0, 2);
    uint32_t draw = below(100);
    if (draw < 15)
        return new_entry(t, WISP_TYPEOF(Leaf), 0, 0);
    if (draw < 40)
        return new_entry(t, WISP_TYPEOF(Link), offsetof(Link, edges), 1);
    if (draw < 94)
        return new_entry(t, WISP_TYPEOF(Pair), 0, 2);
    if (draw < 95)
        return new_entry(t, WISP_TYPEOF(Wide), 0, MOST_EDGES);
    return new_entry(t, WISP_TYPEOF(Flex), offsetof(Flex, edges), 1 + below(8));
}

static void link_entry(uint32_t id, Shape shape)
{
    Entry *entry = &entries[id];
    for (uint32_t i = 0; i < entry->edge_count; i++) {
        uint32_t target = below(100) < shape.near_percent ? id + below(6) : below(OBJECTS);
        if (below(100) < shape.level_percent)
            target = 2 * id + i - 1;
        bool is_null =
            below(100) < shape.null_percent || (shape.level_percent && target >= OBJECTS);
        entry->edges[i] = is_null ? NONE : target % OBJECTS + 1;
        entry->fields[i] = entries[entry->edges[i]].object;
    }
}

static size_t search_from(uint32_t root)
{
    static uint32_t queue[OBJECTS];
    size_t count = 0;
    if (!entries[root].reachable)
        queue[count++] = root;
    entries[root].reachable = true;
    for (size_t next = 0; next < count; next++) {
        const Entry *entry = &entries[queue[next]];
        for (uint32_t i = 0; i < entry->edge_count; i++) {
            uint32_t target = entry->edges[i];
            if (target != NONE && !entries[target].reachable) {
                entries[target].reachable = true;
                queue[count++] = target;
            }
        }
    }
    return count;
}

static void check_one_graph(wisp_thread *t, Shape shape)
{
    wisp_enter(t);
    for (uint32_t id = 1; id <= OBJECTS; id++) {
        entries[id] = new_random_entry(t, shape);
        held[id] = entries[id].object;
    }
    for (uint32_t id = 1; id <= OBJECTS; id++)
        link_entry(id, shape);
    memset(held, 0, sizeof held);
    size_t reachable = 0;
    for (int i = 0; i < ROOTS; i++) {
        uint32_t id = 1 + below(shape.level_percent ? ROOTS : OBJECTS);
        held[id] = entries[id].object;
        reachable += search_from(id);
    }
    wisp_leave(t);

    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, reachable);
    size_t wrong = 0;
    for (uint32_t id = 1; id <= OBJECTS; id++)
        wrong += is_alive(t, entries[id].weak) != entries[id].reachable;
    CHECK_EQ(wrong, 0);
}

static void survivors_match_the_search(uint32_t markers)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.markers = markers;
    wisp_thread *t = open_heap(&config);
    memset(held, 0, sizeof held);
    REQUIRE(wisp_root_source_range(wisp_thread_heap(t), "held", held, OBJECTS + 1));
    seed = tap_seed();
    static const uint32_t near_percents[] = {0, 50, 97};
    for (size_t i = 0; i < COUNT_OF(near_percents); i++)
        for (uint32_t null_percent = 0; null_percent <= 40; null_percent += 20)
            check_one_graph(t, (Shape){null_percent, near_percents[i], 0});
    for (uint32_t level_percent = 94; level_percent <= 100; level_percent += 3)
        check_one_graph(t, (Shape){level_percent % 2, 90, level_percent});
    close_heap(t);
}

static void one_marker_matches_the_search(void)
{
    survivors_match_the_search(1);
}

static void three_markers_match_the_search(void)
{
    survivors_match_the_search(3);
}

int main(void)
{
    TAP_RUN(one_marker_matches_the_search);
    TAP_RUN(three_markers_match_the_search);
    return tap_done();
}
