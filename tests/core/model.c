/* Random operations on a heap, checked against plain reachability in a graph of integers. */
#include "fixture.h"

enum {
    OBJECTS = 6000,
    ROOTS = 24,
    EDGES = 4,
    NONE = 0 /* objects count from 1 */
};

typedef struct Cell {
    size_t id;
    size_t length;
    struct Cell *edges[];
} Cell;
WISP_TYPE(Cell, WISP_FIELDS(WISP_FLEX_REFS_ANY(Cell, edges)));

typedef struct Entry {
    size_t edges[EDGES];
    wisp_weak weak;
    Cell *address;
    bool has_hooks;
    bool killed;
    bool reachable;
    Fate fate;
} Entry;

static struct {
    uint64_t seed;
    size_t count;
    Entry entries[OBJECTS + 1];
    size_t rooted[ROOTS];
    wisp_root *roots[ROOTS];
} model;

static void cell_dispose(wisp_thread *t, void *self)
{
    (void)t;
    atomic_fetch_add(&model.entries[((Cell *)self)->id].fate.disposed, 1);
}

static void cell_finalize(wisp_thread *t, void *self)
{
    const Cell *cell = self;
    for (size_t i = 0; i < cell->length; i++)
        CHECK(!cell->edges[i] || wisp_type_of(t, cell->edges[i]));
    atomic_fetch_add(&model.entries[cell->id].fate.finalized, 1);
}

typedef Cell HookedCell;
WISP_TYPE(HookedCell, WISP_FIELDS(WISP_FLEX_REFS_ANY(HookedCell, edges)), .dispose = cell_dispose,
          .finalize = cell_finalize);

static size_t below(size_t bound)
{
    return tap_random(&model.seed) % bound;
}

/* The model's edges are spread over the cell, from its first element to its last. */
static Cell **edge_of(Cell *cell, size_t edge)
{
    return &cell->edges[edge * (cell->length - 1) / (EDGES - 1)];
}

static size_t pick_reachable(void)
{
    size_t id = model.rooted[below(ROOTS)];
    for (size_t steps = below(30); id != NONE && steps > 0; steps--) {
        size_t next = model.entries[id].edges[below(EDGES)];
        id = next == NONE ? id : next;
    }
    return id;
}

static size_t create(wisp_thread *t)
{
    size_t id = ++model.count;
    Entry *entry = &model.entries[id];
    size_t length = EDGES + (below(50) ? below(12) : below(9000));
    entry->has_hooks = below(4) == 0;
    Cell *cell =
        entry->has_hooks ? WISP_NEW_FLEX(t, HookedCell, length) : WISP_NEW_FLEX(t, Cell, length);
    REQUIRE(cell);
    cell->id = id;
    cell->length = length;
    entry->address = cell;
    if (below(2))
        entry->weak = wisp_weak_of(t, cell);
    return id;
}

static void set_root(wisp_thread *t, size_t id)
{
    size_t root = below(ROOTS);
    model.rooted[root] = id;
    wisp_root_set(t, model.roots[root], model.entries[id].address);
}

static void set_edge(size_t from, size_t to)
{
    if (from == NONE)
        return;
    size_t edge = below(EDGES);
    model.entries[from].edges[edge] = to;
    *edge_of(model.entries[from].address, edge) = model.entries[to].address;
}

static void mutate(wisp_thread *t)
{
    size_t id = pick_reachable();
    Entry *entry = &model.entries[id];
    size_t choice = below(100);
    if (id == NONE || choice < 1) {
        set_root(t, create(t));
    } else if (choice < 55) {
        set_edge(id, create(t));
    } else if (choice < 80) {
        set_edge(id, pick_reachable());
    } else if (choice < 88) {
        set_edge(id, NONE);
    } else if (choice < 90) {
        set_root(t, pick_reachable());
    } else if (choice < 94) {
        CHECK_EQ(wisp_kill(t, entry->address), !entry->killed);
        entry->killed = true;
    } else if (!entry->killed) {
        wisp_weak weak = wisp_weak_of(t, entry->address);
        CHECK(weak.bits && (!entry->weak.bits || entry->weak.bits == weak.bits));
        entry->weak = weak;
    }
}

static size_t find_reachable(void)
{
    static size_t pending[ROOTS + OBJECTS * EDGES];
    size_t found = 0;
    for (size_t id = 1; id <= model.count; id++)
        model.entries[id].reachable = false;
    memcpy(pending, model.rooted, sizeof model.rooted);
    for (size_t left = ROOTS; left > 0;) {
        size_t id = pending[--left];
        if (id == NONE || model.entries[id].reachable)
            continue;
        model.entries[id].reachable = true;
        found++;
        for (size_t edge = 0; edge < EDGES; edge++)
            pending[left++] = model.entries[id].edges[edge];
    }
    return found;
}

static void compare(wisp_thread *t)
{
    /* A finalizer that is still queued is a root, and may hold what has since been dropped. */
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(wisp_await_finalizers(t), 0);
    collect_fully(t);
    CHECK_EQ(stats_of(t).live_objects, find_reachable());
    wisp_enter(t);
    for (size_t id = 1; id <= model.count; id++) {
        Entry *entry = &model.entries[id];
        bool alive = entry->reachable && !entry->killed;
        CHECK(wisp_weak_get(t, entry->weak) == (alive && entry->weak.bits ? entry->address : NULL));
        CHECK_EQ(atomic_load(&entry->fate.disposed), entry->has_hooks && !alive);
        CHECK_EQ(atomic_load(&entry->fate.finalized), entry->has_hooks && !entry->reachable);
        if (!entry->reachable)
            continue;
        CHECK_EQ(entry->address->id, id);
        CHECK_EQ(wisp_is_killed(t, entry->address), entry->killed);
        for (size_t edge = 0; edge < EDGES; edge++)
            CHECK(*edge_of(entry->address, edge) == model.entries[entry->edges[edge]].address);
    }
    wisp_leave(t);
}

static void matches_the_model(uint32_t markers)
{
    memset(&model, 0, sizeof model);
    model.seed = tap_seed();
    wisp_config config = WISP_CONFIG_INIT;
    config.markers = markers;
    wisp_thread *t = open_heap(&config);
    for (size_t i = 0; i < ROOTS; i++)
        model.roots[i] = new_root(t, NULL);
    while (model.count < OBJECTS) {
        wisp_enter(t);
        for (size_t steps = below(600); steps > 0 && model.count < OBJECTS; steps--) {
            mutate(t);
            if (below(200) == 0)
                wisp_request_collect(wisp_thread_heap(t));
            wisp_poll(t);
        }
        wisp_leave(t);
        compare(t);
    }
    close_heap(t);
    for (size_t id = 1; id <= model.count; id++)
        CHECK_EQ(atomic_load(&model.entries[id].fate.finalized), model.entries[id].has_hooks);
}

static void one_marker_matches_the_model(void)
{
    matches_the_model(1);
}

static void three_markers_match_the_model(void)
{
    matches_the_model(3);
}

int main(void)
{
    TAP_RUN(one_marker_matches_the_model);
    TAP_RUN(three_markers_match_the_model);
    return tap_done();
}
