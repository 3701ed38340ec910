/* Whom why-alive and the census blame. */
#include <stdlib.h>

#include "text.h"

typedef struct Item {
    void *owner;
} Item;
WISP_STATIC_TYPE(Item, WISP_FIELDS(WISP_REF_ANY(Item, owner)));

typedef struct Cell {
    struct Cell *next;
    Item *item;
} Cell;
WISP_STATIC_TYPE(Cell, WISP_FIELDS(WISP_REF(Cell, next, Cell), WISP_REF(Cell, item, Item)));

/* Every way to hold items, each in a field of its own. */
typedef struct Audit {
    wisp_array *history;
    wisp_map *seen;
    wisp_event *on_tick;
    Cell *outbox;
    wisp_array *samples;
    wisp_ephemeron_map *notes;
    void **block;
    wisp_map *rooms;
} Audit;
#define WAYS_TO_HOLD(T)                                                                            \
    WISP_FIELDS(WISP_REF(T, history, wisp_array), WISP_REF(T, seen, wisp_map),                     \
                WISP_REF(T, on_tick, wisp_event), WISP_REF(T, outbox, Cell),                       \
                WISP_REF(T, samples, wisp_array), WISP_REF(T, notes, wisp_ephemeron_map),          \
                WISP_REF_ANY(T, block), WISP_REF(T, rooms, wisp_map))
WISP_STATIC_TYPE(Audit, WAYS_TO_HOLD(Audit));
typedef Audit World;
WISP_STATIC_TYPE(World, WAYS_TO_HOLD(World));

typedef struct Server {
    wisp_array *hotbar;
    Audit *audit;
} Server;
WISP_STATIC_TYPE(Server,
                 WISP_FIELDS(WISP_REF(Server, hotbar, wisp_array), WISP_REF(Server, audit, Audit)));

static wisp_array *new_array(wisp_thread *t)
{
    return need(wisp_array_new(t, WISP_OF_REFS_ANY));
}

static wisp_map *new_map(wisp_thread *t)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.keys = WISP_MAP_INT_KEYS;
    return need(wisp_map_new(t, &options));
}

static Item *new_item(wisp_thread *t, void *owner)
{
    Item *item = need(WISP_NEW(t, Item));
    item->owner = owner;
    return item;
}

static Audit *new_holder(wisp_thread *t, const wisp_type *type)
{
    Audit *holder = need(wisp_new(t, type, 0));
    holder->history = new_array(t);
    holder->seen = new_map(t);
    holder->on_tick = need(wisp_event_new(t));
    holder->samples = need(wisp_array_new(t, WISP_OF_VALUES(uint64_t)));
    holder->notes = need(wisp_ephemeron_map_new(t, NULL));
    holder->rooms = new_map(t);
    return holder;
}

static Server *new_server(wisp_thread *t)
{
    Server *server = need(WISP_NEW(t, Server));
    named_root(t, server, "server");
    server->hotbar = new_array(t);
    server->audit = new_holder(t, WISP_TYPEOF(Audit));
    return server;
}

static void on_tick(wisp_thread *t, void *target, void *payload)
{
    (void)t;
    (void)target;
    (void)payload;
}

static void fill_array(wisp_thread *t, Audit *holder, size_t count)
{
    for (size_t i = 0; i < count; i++)
        REQUIRE(wisp_array_push_ref(t, holder->history, new_item(t, holder)) == 0);
}

static void fill_map(wisp_thread *t, Audit *holder, size_t count)
{
    for (size_t i = 0; i < count; i++)
        REQUIRE(wisp_map_put(t, holder->seen, wisp_key_int(i), new_item(t, holder), NULL) == 0);
}

static void fill_event(wisp_thread *t, Audit *holder, size_t count)
{
    for (size_t i = 0; i < count; i++)
        REQUIRE(wisp_event_bind(t, holder->on_tick, holder, on_tick, NULL) == 0);
}

static void fill_queue(wisp_thread *t, Audit *holder, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Cell *cell = need(WISP_NEW(t, Cell));
        *cell = (Cell){holder->outbox, new_item(t, holder)};
        holder->outbox = cell;
    }
}

static void fill_roots(wisp_thread *t, Audit *holder, size_t count)
{
    bool is_audit = wisp_is_a(t, holder, WISP_TYPEOF(Audit));
    for (size_t i = 0; i < count; i++)
        named_root(t, new_item(t, holder), is_audit ? "timer" : "connection");
}

static void fill_numbers(wisp_thread *t, Audit *holder, size_t count)
{
    for (uint64_t i = 0; i < count; i++)
        REQUIRE(wisp_array_push(t, holder->samples, WISP_OF_VALUES(uint64_t), &i) == 0);
}

static void fill_ephemerons(wisp_thread *t, Audit *holder, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        void *key = need(wisp_array_get_ref(t, holder->history, i));
        REQUIRE(wisp_ephemeron_map_put(t, holder->notes, key, new_bytes(t, 200)) == 0);
    }
}

static void fill_block(wisp_thread *t, Audit *holder, size_t count)
{
    holder->block = need(wisp_new_block(t, count * sizeof(void *)));
    for (size_t i = 0; i < count; i++)
        holder->block[i] = new_item(t, holder);
}

/* What grows most is not what leaks, but something that it owns. */
static void fill_with_owners(wisp_thread *t, Audit *holder, size_t count)
{
    for (size_t i = 0; i < count / 10; i++) {
        Vector *room = new_vector(t, 10);
        for (size_t j = 0; j < 10; j++)
            room->items[j] = need(wisp_string_from(t, "a line of chat that somebody has sent"));
        REQUIRE(wisp_map_put(t, holder->rooms, wisp_key_int(i), room, NULL) == 0);
    }
}

static const struct leak {
    void (*fill)(wisp_thread *t, Audit *holder, size_t count);
    const char *culprit;
    const char *link; /* of the chain */
} leaks[] = {
    {fill_array, "held by Audit.history", "    .history -> wisp_array"},
    {fill_map, "held by Audit.seen", "    .seen -> wisp_map"},
    {fill_event, "wisp_event held by Audit.on_tick", "    .on_tick -> wisp_event"},
    {fill_queue, "under Audit.outbox", "    .outbox -> Cell"},
    {fill_roots, "Item held by root \"timer\"", "  root \"timer\" -> Item"},
    {fill_numbers, "wisp_array held by Audit.samples", "    .samples -> wisp_array"},
    {fill_ephemerons, "Bytes held by Audit.notes", "-> Bytes"},
    {fill_block, "Item held by Audit.block", "    .contents[0] -> Item"},
    {fill_with_owners, "under Audit.rooms", "    .rooms -> wisp_map"},
};

/* Cuts `printed` down to the first group whose title has `words`. */
static bool keep_group(const char *words)
{
    char *group = strstr(printed, words);
    if (!group)
        return printed_is(words);
    memmove(printed, group, strlen(group) + 1);
    char *end = printed;
    while ((end = strchr(end, '\n') + 1)[0] == ' ')
        continue;
    *end = '\0';
    return true;
}

static bool names_nothing_private(void)
{
    static const char *const words[] = {"wisp__", "wisp_array_", "wisp_event_", ".storage",
                                        ".table", ".slots",      ".first"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(printed, words[i]))
            return printed_is("");
    return true;
}

/* Beside each leak, the world rightly holds more of the same, in the same way, nearer to a root.
 * WISP_TEST_SCALE=40 makes a heap of millions of objects. */
static void the_recipe_names_each_leak_first(void)
{
    const char *scale = getenv("WISP_TEST_SCALE");
    size_t count = 2000 * (scale ? strtoul(scale, NULL, 10) : 1);
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    World *world = new_holder(t, WISP_TYPEOF(World));
    named_root(t, world, "world");
    Audit *audit = new_server(t)->audit;
    CHECK_EQ(wisp_path_publish(t, "the/world", world, 0), 0);
    for (size_t i = 0; i < COUNT_OF(leaks); i++)
        leaks[i].fill(t, world, 3 * count);
    wisp_leave(t);

    wisp_census *before = need(wisp_census_take_by_holder(t));
    for (size_t i = 0; i < COUNT_OF(leaks); i++) {
        wisp_enter(t);
        leaks[i].fill(t, audit, count);
        fill_queue(t, world, 10);
        wisp_leave(t);
        wisp_census *after = need(wisp_census_take_by_holder(t));
        wisp_census *growth = need(wisp_census_diff(before, after));
        const wisp_census_row *first = need((void *)wisp_census_at(growth, 0));
        printf("# %s\n", first->name);
        CHECK(strstr(first->name, leaks[i].culprit));
        CHECK_EQ(wisp_why_type_alive(t, first->type, capture()), 0);
        CHECK(names_nothing_private());
        CHECK(keep_group(first->name) && strstr(printed, leaks[i].link));
        wisp_census_free(growth);
        wisp_census_free(before);
        before = after;
    }
    CHECK_EQ(wisp_census_print(before, capture()), 0);
    CHECK(names_nothing_private());
    wisp_census_free(before);
    close_heap(t);
}

/* A census by type is enough when the leak is the largest of its type. */
static void why_alive_names_a_large_leak_first(void)
{
    for (size_t i = 0; i < COUNT_OF(leaks); i++) {
        wisp_thread *t = open_manual_heap();
        wisp_enter(t);
        World *world = new_holder(t, WISP_TYPEOF(World));
        named_root(t, world, "world");
        Audit *audit = new_server(t)->audit;
        for (size_t j = 0; j < COUNT_OF(leaks); j++)
            leaks[j].fill(t, world, 10);
        fill_array(t, audit, leaks[i].fill == fill_ephemerons ? 1000 : 0);
        wisp_leave(t);
        wisp_census *before = need(wisp_census_take(t));
        wisp_enter(t);
        leaks[i].fill(t, audit, 1000);
        wisp_leave(t);
        wisp_census *after = need(wisp_census_take(t));
        wisp_census *growth = need(wisp_census_diff(before, after));
        CHECK_EQ(wisp_why_type_alive(t, wisp_census_at(growth, 0)->type, capture()), 0);
        CHECK(keep_group("") && strstr(printed, leaks[i].culprit) &&
              strstr(printed, leaks[i].link));
        wisp_census_free(before);
        wisp_census_free(after);
        wisp_census_free(growth);
        close_heap(t);
    }
}

static void a_container_is_one_link(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    Server *server = new_server(t);
    CHECK_EQ(wisp_array_push_ref(t, server->hotbar, new_item(t, server)), 0);
    fill_array(t, server->audit, 1000);
    fill_map(t, server->audit, 500);
    wisp_leave(t);
    CHECK_EQ(wisp_why_type_alive(t, WISP_TYPEOF(Item), capture()), 0);
    CHECK(printed_is("1000 Item held by Audit.history under Server.audit, keeping 16000 bytes\n"
                     "  root \"server\" -> Server 0x*\n    .audit -> Audit 0x*\n"
                     "    .history -> wisp_array 0x*\n    .items[0] -> Item 0x*\n"
                     "500 Item held by Audit.seen under Server.audit, keeping 8000 bytes\n*\n*\n"
                     "    .seen -> wisp_map 0x*\n    (inside it) -> Item 0x*\n"
                     "1 Item held by Server.hotbar under root \"server\", keeping 16 bytes\n"
                     "*\n*\n*\n"));
    close_heap(t);
}

static void holders_rank_by_what_only_they_keep(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    Server *server = new_server(t);
    /* The hotbar's item is the shortest way to two things, and keeps neither. */
    Bytes *shared = new_bytes(t, 100000);
    Bytes *zone = new_bytes(t, 100000);
    Node *far = new_list(t, 20);
    named_root(t, far, "far");
    while (far->left)
        far = far->left;
    Vector *both = new_vector(t, 2);
    both->items[0] = shared;
    both->items[1] = zone;
    CHECK_EQ(wisp_array_push_ref(t, server->hotbar, new_item(t, both)), 0);
    CHECK_EQ(wisp_ephemeron_map_put(t, server->audit->notes, far, zone), 0);
    for (int i = 0; i < 100; i++)
        CHECK_EQ(wisp_array_push_ref(t, server->audit->history, new_item(t, shared)), 0);
    Item *hoarder = new_item(t, new_list(t, 100));
    CHECK_EQ(wisp_map_put(t, server->audit->seen, wisp_key_int(1), hoarder, NULL), 0);
    wisp_leave(t);
    CHECK_EQ(wisp_why_type_alive(t, WISP_TYPEOF(Item), capture()), 0);
    CHECK(printed_is("1 Item held by Audit.seen *, keeping 3216 bytes\n*\n*\n*\n*\n"
                     "100 Item held by Audit.history *, keeping 1600 bytes\n*\n*\n*\n*\n"
                     "1 Item held by Server.hotbar *, keeping 48 bytes\n*\n*\n*\n"));
    close_heap(t);
}

typedef struct Player {
    Audit audit;
} Player;
WISP_STATIC_TYPE(Player, WISP_BASE(Player, audit, Audit));

static void the_chain_leads_to_the_owner_that_has_most(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    Vector *players = new_vector(t, 50);
    named_root(t, players, "players");
    for (size_t i = 0; i < 50; i++) {
        players->items[i] = new_holder(t, i % 2 ? WISP_TYPEOF(Player) : WISP_TYPEOF(Audit));
        fill_array(t, players->items[i], i == 37 ? 10 : 2);
    }
    wisp_leave(t);
    CHECK_EQ(wisp_why_type_alive(t, WISP_TYPEOF(Item), capture()), 0);
    CHECK(printed_is("108 Item held by Audit.history under Vector.items[], *\n*\n"
                     "    .items[37] -> Player 0x*\n*\n*\n"));
    close_heap(t);
}

static struct {
    wisp_heap *heap;
    wisp_weak target;
    atomic_bool holds;
} worker;

static void *hold_in_a_local(void *arg)
{
    wisp_thread *t = need(wisp_attach(worker.heap, "worker"));
    wisp_enter(t);
    void *held = need(wisp_weak_get(t, worker.target));
    wisp_blocking_begin(t);
    atomic_store(&worker.holds, true);
    WAIT_UNTIL(!atomic_load(&worker.holds));
    wisp_blocking_end(t);
    WISP_KEEP(held);
    wisp_leave(t);
    wisp_detach(t);
    return arg;
}

static void a_shortcut_to_an_old_object_moves_no_row(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    Server *server = new_server(t);
    Vector *zone = new_vector(t, 10);
    CHECK_EQ(wisp_map_put(t, server->audit->rooms, wisp_key_int(1), zone, NULL), 0);
    for (size_t i = 0; i < 10; i++)
        fill_array(t, zone->items[i] = new_holder(t, WISP_TYPEOF(Player)), 100);
    worker.heap = wisp_thread_heap(t);
    worker.target = wisp_weak_of(t, zone);
    /* In a scope, a stale word on this stack could hold storage that an array has outgrown. */
    wisp_leave(t);
    wisp_census *before = need(wisp_census_take_by_holder(t));
    wisp_enter(t);
    for (size_t i = 0; i < 10; i++) {
        CHECK_EQ(wisp_array_push_ref(t, server->hotbar, new_item(t, zone->items[i])), 0);
        named_root(t, zone->items[i], "timer");
    }
    wisp_leave(t);
    pthread_t thread = start_thread(hold_in_a_local, NULL);
    WAIT_UNTIL(atomic_load(&worker.holds));
    wisp_census *after = need(wisp_census_take_by_holder(t));
    atomic_store(&worker.holds, false);
    join_thread(thread);
    wisp_census *growth = need(wisp_census_diff(before, after));
    CHECK_EQ(wisp_census_print(growth, capture()), 0);
    CHECK(printed_is("*\n* held by Server.hotbar *\n* held by Server.hotbar *\n* 10 *(total)\n"));
    wisp_census_free(before);
    wisp_census_free(after);
    wisp_census_free(growth);
    close_heap(t);
}

static void only_the_largest_groups_are_printed(void)
{
    static char names[300][8];
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        snprintf(names[i], sizeof names[i], "%zu", i);
        named_root(t, new_item(t, new_list(t, i)), names[i]);
    }
    wisp_leave(t);
    CHECK_EQ(wisp_why_type_alive(t, WISP_TYPEOF(Item), capture()), 0);
    CHECK(strstr(printed, "1 Item held by root \"299\"") == printed);
    CHECK(keep_group("root \"280\", ") && !strstr(printed, "\"279\""));
    CHECK_EQ(wisp_why_type_alive(t, WISP_TYPEOF(Item), capture()), 0);
    CHECK(strstr(printed, "\n... and 280 smaller groups\n"));
    close_heap(t);
}

static void a_census_counts_parts_as_their_owners_bytes(void)
{
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    Audit *audit = new_server(t)->audit;
    for (size_t i = 0; i < COUNT_OF(leaks); i++)
        leaks[i].fill(t, audit, 1000);
    CHECK_EQ(wisp_path_publish(t, "a/path", audit, 0), 0);
    wisp_leave(t);
    for (int by_holder = 0; by_holder < 2; by_holder++) {
        wisp_census *census = need(by_holder ? wisp_census_take_by_holder(t) : wisp_census_take(t));
        wisp_census_row all = {0};
        wisp_census_row arrays = {0};
        const wisp_census_row *row;
        for (size_t i = 0; (row = wisp_census_at(census, i)); i++) {
            all.bytes += row->bytes;
            arrays.objects += row->type == WISP_TYPEOF(wisp_array) ? row->objects : 0;
            arrays.bytes += row->type == WISP_TYPEOF(wisp_array) ? row->bytes : 0;
        }
        CHECK_EQ(all.bytes, stats_of(t).live_bytes);
        CHECK(arrays.objects == 3 && arrays.bytes > 16000);
        row = wisp_census_find(census, WISP_TYPEOF(wisp_event));
        CHECK(row->objects == 1 && row->bytes > 32000);
        CHECK_EQ(wisp_census_print(census, capture()), 0);
        CHECK(names_nothing_private() && strstr(printed, "wisp_bookkeeping"));
        wisp_census_free(census);
    }
    close_heap(t);
}

enum {
    VECTORS = 40,
    EDGES = 2
};

struct model {
    size_t edges[VECTORS][EDGES];
    bool is_alive[VECTORS];
};

/* Gives the number of vectors that it adds, without going through `gone`. */
static size_t reach_in_model(struct model *model, size_t at, size_t gone)
{
    if (at == gone || model->is_alive[at])
        return 0;
    model->is_alive[at] = true;
    size_t count = 1;
    for (size_t i = 0; i < EDGES; i++)
        count += reach_in_model(model, model->edges[at][i], gone);
    return count;
}

static size_t alive_without(struct model model, size_t gone)
{
    size_t count = reach_in_model(&model, 0, gone);
    return count + reach_in_model(&model, 1, gone);
}

static void an_object_keeps_what_a_model_frees_without_it(void)
{
    uint64_t random = tap_seed();
    struct model model = {0};
    wisp_thread *t = open_manual_heap();
    Vector *vectors[VECTORS];
    wisp_weak weaks[VECTORS];
    wisp_enter(t);
    for (size_t i = 0; i < VECTORS; i++)
        weaks[i] = wisp_weak_of(t, vectors[i] = new_vector(t, EDGES));
    for (size_t i = 0; i < VECTORS; i++)
        for (size_t j = 0; j < EDGES; j++)
            vectors[i]->items[j] = vectors[model.edges[i][j] = tap_random(&random) % VECTORS];
    size_t bytes = wisp_size_of(t, vectors[0]);
    new_root(t, vectors[0]);
    new_root(t, vectors[1]);
    wisp_leave(t);
    for (size_t i = 0; i < VECTORS; i++) {
        size_t freed = alive_without(model, VECTORS) - alive_without(model, i);
        char expected[64];
        snprintf(expected, sizeof expected, ", keeping %zu bytes\n", freed * bytes);
        CHECK_EQ(wisp_why_alive(t, weaks[i], capture()), freed ? 0 : ENOENT);
        CHECK(!freed || strstr(printed, expected));
    }
    close_heap(t);
}

int main(void)
{
    TAP_RUN(the_recipe_names_each_leak_first);
    TAP_RUN(why_alive_names_a_large_leak_first);
    TAP_RUN(a_container_is_one_link);
    TAP_RUN(holders_rank_by_what_only_they_keep);
    TAP_RUN(the_chain_leads_to_the_owner_that_has_most);
    TAP_RUN(a_shortcut_to_an_old_object_moves_no_row);
    TAP_RUN(only_the_largest_groups_are_printed);
    TAP_RUN(a_census_counts_parts_as_their_owners_bytes);
    TAP_RUN(an_object_keeps_what_a_model_frees_without_it);
    return tap_done();
}
