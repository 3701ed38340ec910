/* The library's own objects under a concurrent mark. Every heap here verifies, so a store that
 * misses the barrier aborts at the next collection, whether or not a mark was running. */
#include "../assets/fixture.h"
#include "containers/map_layout.h"
#include "own_pages.h"

typedef struct Leaf {
    long number;
} Leaf;
WISP_STATIC_TYPE(Leaf);

/* Not guarded itself. */
typedef struct Row {
    long number;
    Leaf *leaf;
    Leaf *mortal;
} Row;
WISP_STATIC_TYPE(Row,
                 WISP_FIELDS(WISP_REF(Row, leaf, Leaf), WISP_REF_UNTIL_KILLED(Row, mortal, Leaf)));

/* One guarded member for each field macro of the containers and soft pointers. */
typedef struct Holder {
    WISP_GUARDED(Leaf *) leaf;
    WISP_GUARDED(Row) row;
    WISP_GUARDED(wisp_array *) array;
    WISP_GUARDED(wisp_array *) rows;
    WISP_GUARDED(wisp_map *) map;
    WISP_GUARDED(wisp_map *) weak_map;
    WISP_GUARDED(wisp_map *) set;
    WISP_GUARDED(wisp_ephemeron_map *) notes;
    WISP_GUARDED(wisp_event *) event;
    WISP_GUARDED(wisp_soft) soft;
    WISP_GUARDED(wisp_soft) pair[2];
    WISP_GUARDED(wisp_soft_class) kind;
    WISP_GUARDED(wisp_soft) softs[];
} Holder;
WISP_STATIC_TYPE(Holder,
                 WISP_FIELDS(WISP_REF(Holder, leaf, Leaf), WISP_STRUCT(Holder, row, Row),
                             WISP_ARRAY(Holder, array, WISP_OF_REFS_ANY),
                             WISP_ARRAY(Holder, rows, WISP_OF_STRUCTS(Row)),
                             WISP_MAP(Holder, map, WISP_MAP_BYTE_KEYS, WISP_MAP_STRONG, Leaf),
                             WISP_MAP_ANY(Holder, weak_map, WISP_MAP_INT_KEYS, WISP_MAP_WEAK),
                             WISP_SET(Holder, set, WISP_MAP_INT_KEYS),
                             WISP_REF(Holder, notes, wisp_ephemeron_map),
                             WISP_REF(Holder, event, wisp_event), WISP_SOFT(Holder, soft, Leaf),
                             WISP_SOFT_ANY(Holder, pair), WISP_SOFT_CLASS(Holder, kind, Leaf),
                             WISP_FLEX_SOFTS(Holder, softs, Leaf)),
                 .guarded = true);

static Leaf *new_leaf(wisp_thread *t, long number)
{
    Leaf *leaf = WISP_NEW(t, Leaf);
    REQUIRE(leaf);
    leaf->number = number;
    return leaf;
}

static wisp_map *new_map(wisp_thread *t, wisp_map_keys keys, wisp_map_values values)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.keys = keys;
    options.values = values;
    wisp_map *map = wisp_map_new(t, &options);
    REQUIRE(map);
    return map;
}

/* It stays rooted until the heap is closed. */
static Holder *new_holder(wisp_thread *t)
{
    wisp_enter(t);
    Holder *holder = WISP_NEW_FLEX(t, Holder, 1);
    REQUIRE(holder && wisp_root_new(t, holder));
    WISP_STORE(t, holder->array, wisp_array_new(t, WISP_OF_REFS_ANY));
    WISP_STORE(t, holder->rows, wisp_array_new(t, WISP_OF_STRUCTS(Row)));
    WISP_STORE(t, holder->map, new_map(t, WISP_MAP_BYTE_KEYS, WISP_MAP_STRONG));
    WISP_STORE(t, holder->weak_map, new_map(t, WISP_MAP_INT_KEYS, WISP_MAP_WEAK));
    WISP_STORE(t, holder->set, new_map(t, WISP_MAP_INT_KEYS, WISP_MAP_NO_VALUES));
    WISP_STORE(t, holder->notes, wisp_ephemeron_map_new(t, NULL));
    WISP_STORE(t, holder->event, wisp_event_new(t));
    wisp_leave(t);
    return holder;
}

static void ignore_event(wisp_thread *t, void *target, void *payload)
{
    (void)t, (void)target, (void)payload;
}

/* ---- Holding a collection, which another thread runs */

static struct {
    const char *after; /* the first `step` that follows this one is held */
    const char *step;
    atomic_bool is_armed;
    atomic_bool is_held;
    atomic_bool may_go;
    pthread_t collector;
} hold;

static void hold_at_step(const char *step)
{
    if (strcmp(step, hold.after) == 0)
        atomic_store(&hold.is_armed, true);
    if (strcmp(step, hold.step) == 0 && atomic_load(&hold.is_armed) &&
        !atomic_exchange(&hold.is_held, true))
        WAIT_UNTIL(atomic_load(&hold.may_go));
}

static void *collect_once(void *heap)
{
    wisp_thread *t = wisp_attach(heap, "collector");
    REQUIRE(t);
    CHECK_EQ(wisp_collect(t), 0);
    wisp_detach(t);
    return NULL;
}

static void hold_collection(wisp_thread *t, const char *after, const char *step)
{
    hold.after = after;
    hold.step = step;
    hold.is_armed = hold.is_held = hold.may_go = false;
    atomic_store(&wisp__test_on_step, hold_at_step);
    hold.collector = start_thread(collect_once, wisp_thread_heap(t));
    WAIT_UNTIL(atomic_load(&hold.is_held));
}

static void finish_collection(void)
{
    atomic_store(&hold.may_go, true);
    join_thread(hold.collector);
    atomic_store(&wisp__test_on_step, (void (*)(const char *))0);
}

/* ---- Cases */

static void use_containers(wisp_thread *t, Holder *holder)
{
    Leaf *leaf = new_leaf(t, 1);
    wisp_map *weak_names = new_map(t, WISP_MAP_BYTE_KEYS, WISP_MAP_WEAK);
    wisp_array *numbers = wisp_array_new(t, WISP_OF_VALUES(long));
    wisp_binding binding;
    WISP_STORE(t, holder->leaf, leaf);
    CHECK_EQ(wisp_array_push(t, numbers, WISP_OF_VALUES(long), &leaf->number), 0);
    CHECK_EQ(wisp_array_push(t, holder->rows, WISP_OF_STRUCTS(Row), &(Row){1, leaf, leaf}), 0);
    CHECK_EQ(wisp_map_put(t, holder->map, wisp_key_text("leaf"), leaf, NULL), 0);
    CHECK_EQ(wisp_map_put(t, weak_names, wisp_key_text("leaf"), leaf, NULL), 0);
    CHECK_EQ(wisp_map_put(t, holder->weak_map, wisp_key_int(1), leaf, NULL), 0);
    CHECK_EQ(wisp_map_add(t, holder->set, wisp_key_int(1)), 0);
    CHECK_EQ(wisp_ephemeron_map_put(t, holder->notes, leaf, new_leaf(t, 2)), 0);
    CHECK_EQ(wisp_event_bind(t, holder->event, leaf, ignore_event, NULL), 0);
    CHECK_EQ(wisp_event_bind(t, holder->event, leaf, ignore_event, &binding), 0);
    void *others[] = {weak_names, numbers, wisp_string_from(t, "text"), wisp_buffer_new(t)};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        CHECK(others[i] && wisp_array_push_ref(t, holder->array, others[i]) == 0);

    /* A buffer that dies with a reserve open leaves an heir. */
    size_t room;
    CHECK(wisp_buffer_reserve(t, wisp_buffer_new(t), 1, &room));
}

static void use_paths(wisp_thread *t, Holder *holder)
{
    wisp_soft_class kind;
    CHECK_EQ(wisp_soft_class_from_path(t, "Leaf", &kind), 0);
    WISP_STORE(t, holder->kind, kind);
    WISP_STORE(t, holder->soft, soft(t, "leaf"));
    WISP_STORE(t, holder->softs[0], soft(t, "alias"));
    wisp_soft both[] = {soft(t, "one"), soft(t, "two")};
    WISP_COPY(t, holder->pair, both, 2);
    CHECK_EQ(wisp_path_publish(t, "leaf", holder->leaf, 0), 0);
    CHECK_EQ(wisp_path_alias(t, "alias", "leaf"), 0);
    CHECK(WISP_SOFT_GET(t, Leaf, holder->softs[0]) == holder->leaf);
}

static void every_type_of_the_library_is_guarded(void)
{
    wisp_thread *t = open_verifying_heap();
    Holder *holder = new_holder(t);
    REQUIRE(mount_items(t) == 0);
    wisp_completions *queue = wisp_completions_new(t);
    wisp_enter(t);
    use_containers(t, holder);
    use_paths(t, holder);
    wisp_leave(t);
    wisp_request *loaded = ask(t, "a/chain/2#part", NULL);
    CHECK_EQ(wait_for(t, loaded), WISP_REQUEST_LOADED);
    CHECK_EQ(unguarded_own_pages(t), 0);

    wisp_request *running = ask(t, "a/slow", NULL);
    WAIT_UNTIL(atomic_load(&assets.at_gate));
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(wisp_await_finalizers(t), 0);
    CHECK_EQ(unguarded_own_pages(t), 0);
    /* The loader's are the only ones: an Item and its part, for each link of the chain. */
    CHECK_EQ(stats_of(t).concurrent_collections, 1);
    CHECK_EQ(stats_of(t).unguarded_objects, 3 * 2);

    atomic_store(&assets.gate_is_open, true);
    CHECK_EQ(wait_for(t, running), WISP_REQUEST_LOADED);
    wisp_request_release(running);
    wisp_request_release(loaded);
    wisp_completions_free(t, queue);
    close_heap(t);
}

enum way_to_keep {
    BY_PUSH,
    BY_SET,
    BY_INSERT,
    BY_STRUCT_ELEMENT,
    BY_NEW_KEY,
    BY_OLD_KEY,
    BY_EPHEMERON,
    BY_FIELD_SET,
    BY_STRUCT_SET,
    WAYS_TO_KEEP
};

static int keep(wisp_thread *t, Holder *holder, enum way_to_keep way, Leaf *leaf)
{
    Row row = {.leaf = leaf};
    switch (way) {
    case BY_PUSH:
        return wisp_array_push_ref(t, holder->array, leaf);
    case BY_SET:
        return wisp_array_set(t, holder->array, 0, WISP_OF_REFS_ANY, (void *)&leaf);
    case BY_INSERT:
        return wisp_array_insert(t, holder->array, 0, WISP_OF_REFS_ANY, (void *)&leaf);
    case BY_STRUCT_ELEMENT:
        return wisp_array_push(t, holder->rows, WISP_OF_STRUCTS(Row), &row);
    case BY_NEW_KEY:
        return wisp_map_put(t, holder->map, wisp_key_text("new"), leaf, NULL);
    case BY_OLD_KEY:
        return wisp_map_put(t, holder->map, wisp_key_text("old"), leaf, NULL);
    case BY_EPHEMERON:
        return wisp_ephemeron_map_put(t, holder->notes, holder, leaf);
    case BY_FIELD_SET:
        return wisp_field_set(t, holder, "leaf", wisp_value_ref(leaf));
    default:
        return wisp_field_set(t, holder, "row", wisp_value_struct(WISP_TYPEOF(Row), &row));
    }
}

/* Each leaf hangs only from a weak pointer until the marker has run out of work. */
static void what_is_stored_behind_the_marker_survives(void)
{
    wisp_thread *t = open_verifying_heap();
    Holder *holder = new_holder(t);
    wisp_weak leaves[WAYS_TO_KEEP + 1];
    wisp_enter(t);
    CHECK_EQ(wisp_array_push_ref(t, holder->array, NULL), 0);
    CHECK_EQ(wisp_array_reserve(t, holder->rows, 1), 0);
    CHECK_EQ(wisp_map_put(t, holder->map, wisp_key_text("old"), new_leaf(t, 0), NULL), 0);
    CHECK_EQ(wisp_ephemeron_map_put(t, holder->notes, holder, new_leaf(t, 0)), 0);
    for (int way = 0; way <= WAYS_TO_KEEP; way++)
        leaves[way] = wisp_weak_of(t, new_leaf(t, way));
    wisp_leave(t);

    hold_collection(t, "mark.handles_read", "mark.ran_out");
    wisp_enter(t);
    for (int way = 0; way < WAYS_TO_KEEP; way++)
        CHECK_EQ(keep(t, holder, (enum way_to_keep)way, wisp_weak_get(t, leaves[way])), 0);
    wisp_leave(t);
    finish_collection();

    for (int way = 0; way <= WAYS_TO_KEEP; way++)
        CHECK_EQ(is_alive(t, leaves[way]), way < WAYS_TO_KEEP);
    close_heap(t);
}

static void no_weak_read_finds_the_dead_before_the_sweep(void)
{
    wisp_thread *t = open_verifying_heap();
    Holder *holder = new_holder(t);
    wisp_enter(t);
    use_containers(t, holder);
    use_paths(t, holder);
    wisp_map_clear(t, holder->map);
    wisp_array_clear(t, holder->rows);
    wisp_array_clear(t, holder->array);
    WISP_STORE(t, holder->leaf, NULL);
    CHECK_EQ(wisp_ephemeron_map_put(t, holder->notes, holder, new_leaf(t, 7)), 0);
    CHECK_EQ(wisp_event_count(t, holder->event), 2);
    wisp_leave(t);

    hold_collection(t, "mark.traced", "cycle.released");
    wisp_enter(t);
    CHECK_EQ(stats_of(t).freed_objects, 0);
    CHECK(!wisp_map_get(t, holder->weak_map, wisp_key_int(1)));
    wisp_map_entry entry;
    CHECK(!wisp_map_next(t, holder->weak_map, &(wisp_map_cursor){{0}}, &entry));
    CHECK_EQ(wisp_map_sample(t, holder->weak_map, &entry, 1), 0);
    CHECK_EQ(wisp_event_emit(t, holder->event, NULL), 0);
    CHECK(!wisp_soft_get(t, holder->soft, NULL) && !wisp_soft_get(t, holder->softs[0], NULL));
    CHECK(!wisp_path_find(t, "leaf", NULL) && !wisp_path_withdraw(t, "leaf"));
    wisp_map_cursor cursor = {{0}};
    void *key = NULL;
    void *value = NULL;
    REQUIRE(wisp_ephemeron_map_next(t, holder->notes, &cursor, &key, &value));
    CHECK(key == holder && ((Leaf *)value)->number == 7);
    CHECK(!wisp_ephemeron_map_next(t, holder->notes, &cursor, &key, &value));
    wisp_leave(t);
    finish_collection();
    close_heap(t);
}

/* Collects, so that verify sees the step before, and compares the rows with a run of numbers. */
static void check_rows(wisp_thread *t, wisp_array *rows, long first, long last)
{
    CHECK_EQ(wisp_collect(t), 0);
    REQUIRE(wisp_array_length(rows) == (size_t)(last - first + 1));
    for (long number = first; number <= last; number++) {
        Row row;
        REQUIRE(wisp_array_get(t, rows, (size_t)(number - first), WISP_OF_STRUCTS(Row), &row) == 0);
        CHECK_EQ(row.leaf->number, number);
    }
}

static int by_number(wisp_thread *t, const void *a, const void *b, void *arg)
{
    (void)t, (void)arg;
    return ((const Row *)a)->leaf->number > ((const Row *)b)->leaf->number;
}

static void array_elements_take_the_barrier_when_they_move(void)
{
    enum {
        ROWS = 30000 /* so that a copy or a shift takes several stretches */
    };
    const wisp_field *as = WISP_OF_STRUCTS(Row);
    wisp_thread *t = open_verifying_heap();
    wisp_enter(t);
    wisp_array *rows = wisp_array_new(t, as);
    for (long number = 1; number <= ROWS; number++)
        REQUIRE(wisp_array_push(t, rows, as, &(Row){.leaf = new_leaf(t, number)}) == 0);
    check_rows(t, rows, 1, ROWS);
    CHECK_EQ(wisp_array_insert(t, rows, 0, as, &(Row){.leaf = new_leaf(t, 0)}), 0);
    check_rows(t, rows, 0, ROWS);
    Row first;
    CHECK_EQ(wisp_array_get(t, rows, 0, as, &first), 0);
    CHECK_EQ(wisp_array_remove_equal(t, rows, as, &(Row){.leaf = first.leaf, .mortal = first.leaf}),
             ENOENT);
    CHECK_EQ(wisp_array_remove_equal(t, rows, as, &first), 0);
    check_rows(t, rows, 1, ROWS);
    check_rows(t, wisp_array_copy(t, rows), 1, ROWS);
    CHECK_EQ(wisp_array_swap_remove(t, rows, 0, NULL, NULL), 0);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(wisp_array_sort(t, rows, as, by_number, NULL), 0);
    check_rows(t, rows, 2, ROWS);
    wisp_leave(t);
    close_heap(t);
}

typedef struct Slot {
    WISP_GUARDED(Leaf *) leaf;
} Slot;
WISP_STATIC_TYPE(Slot, WISP_FIELDS(WISP_REF(Slot, leaf, Leaf)), .guarded = true);

static void an_array_read_into_an_object_takes_the_barrier(void)
{
    const wisp_field *as = WISP_OF_STRUCTS(Slot);
    wisp_thread *t = open_verifying_heap();
    wisp_enter(t);
    wisp_array *array = wisp_array_new(t, as);
    for (long number = 0; number < 3; number++)
        REQUIRE(wisp_array_push(t, array, as, &(Slot){new_leaf(t, number)}) == 0);
    Slot *slot = WISP_NEW(t, Slot);
    REQUIRE(slot && wisp_root_new(t, slot));
    CHECK(wisp_array_get(t, array, 1, as, slot) == 0 && wisp_collect(t) == 0);
    CHECK_EQ(WISP_LOAD(slot->leaf)->number, 1);
    CHECK(wisp_array_pop(t, array, as, slot) == 0 && wisp_collect(t) == 0);
    CHECK_EQ(WISP_LOAD(slot->leaf)->number, 2);
    CHECK(wisp_array_remove(t, array, 0, as, slot) == 0 && wisp_collect(t) == 0);
    CHECK_EQ(WISP_LOAD(slot->leaf)->number, 0);
    wisp_leave(t);
    close_heap(t);
}

/* Removals leave segments of every size, and a deep directory. */
static void a_directory_keeps_segments_of_every_size(void)
{
    enum {
        KEYS = 20000
    };
    wisp_thread *t = open_verifying_heap();
    wisp_enter(t);
    wisp_map *map = new_map(t, WISP_MAP_INT_KEYS, WISP_MAP_STRONG);
    for (uint64_t keys = KEYS; keys; keys /= 4) {
        for (uint64_t key = 0; key < keys; key++) {
            REQUIRE(wisp_map_put(t, map, wisp_key_int(keys + key), new_leaf(t, (long)key), NULL) ==
                    0);
            /* Often, since later splits soon overwrite all that a doubling has copied. */
            if (key % 256 == 0)
                CHECK_EQ(wisp_collect(t), 0);
        }
        CHECK_EQ(wisp_collect(t), 0);
        for (uint64_t key = 0; key < keys; key++) {
            const Leaf *leaf = wisp_map_remove(t, map, wisp_key_int(keys + key));
            CHECK(leaf && leaf->number == (long)key);
        }
    }
    CHECK_EQ(stats_of(t).unguarded_objects, 0);
    wisp_leave(t);
    close_heap(t);
}

static void a_directory_entry_gives_back_every_geometry(void)
{
    enum {
        DEEPEST = 5
    };
    static _Alignas(16) wisp__map_segment segment;
    for (size_t bytes = WISP__MAP_MIN_SEGMENT_BYTES; bytes <= WISP__MAP_MAX_SEGMENT_BYTES;
         bytes *= 2) {
        segment.capacity = (uint16_t)wisp__map_capacity_of(bytes);
        for (segment.depth = 0; segment.depth <= DEEPEST; segment.depth++) {
            void *entry = wisp__map_pack(wisp__map_view_from_header(&segment), DEEPEST);
            wisp__map_view view = wisp__map_unpack(entry, DEEPEST);
            CHECK(view.segment == &segment);
            CHECK_EQ(view.capacity, segment.capacity);
            CHECK_EQ(view.depth, segment.depth);
        }
    }
}

static void a_described_type_can_be_guarded(void)
{
    wisp_field next = {.name = "next", .kind = WISP_KIND_REF, .size = sizeof(void *), .count = 1};
    wisp_type description = {.name = "Link",
                             .size = sizeof(void *),
                             .align = sizeof(void *),
                             .fields = &next,
                             .field_count = 1,
                             .guarded = true};
    CHECK(!wisp_type_define(&description) && errno == EINVAL &&
          strstr(wisp_last_error(), "Link.next"));
    next.guarded = true;
    const wisp_type *type = wisp_type_define(&description);
    REQUIRE(type);

    wisp_thread *t = open_verifying_heap();
    wisp_enter(t);
    void *link = wisp_new(t, type, 0);
    Leaf *leaf = new_leaf(t, 1);
    wisp_weak weak = wisp_weak_of(t, leaf);
    REQUIRE(link && wisp_root_new(t, link));
    CHECK_EQ(wisp_field_set(t, link, "next", wisp_value_ref(leaf)), 0);
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(is_alive(t, weak));
    CHECK_EQ(stats_of(t).concurrent_collections, 1);
    CHECK_EQ(stats_of(t).unguarded_objects, 0);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(every_type_of_the_library_is_guarded);
    TAP_RUN(what_is_stored_behind_the_marker_survives);
    TAP_RUN(no_weak_read_finds_the_dead_before_the_sweep);
    TAP_RUN(array_elements_take_the_barrier_when_they_move);
    TAP_RUN(an_array_read_into_an_object_takes_the_barrier);
    TAP_RUN(a_directory_keeps_segments_of_every_size);
    TAP_RUN(a_directory_entry_gives_back_every_geometry);
    TAP_RUN(a_described_type_can_be_guarded);
    return tap_done();
}
