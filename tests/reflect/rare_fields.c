/* The less common ways to describe a field: each must hold what it says, and nothing else. */
#include "../support.h"

typedef struct Leaf {
    int id;
} Leaf;
WISP_STATIC_DECLARE(Leaf);

typedef struct Holder {
    wisp_soft any;
    wisp_array *softs;
    wisp_array *classes;
    wisp_map *map;
    Leaf *leaf;
    wisp_weak weaks[];
} Holder;
WISP_STATIC_TYPE(Holder, WISP_FIELDS(WISP_SOFT_ANY(Holder, any),
                                     WISP_ARRAY(Holder, softs, WISP_OF_SOFTS_ANY),
                                     WISP_ARRAY(Holder, classes, WISP_OF_SOFT_CLASSES(Leaf)),
                                     WISP_MAP_ANY(Holder, map, WISP_MAP_INT_KEYS, WISP_MAP_STRONG),
                                     WISP_REF(Holder, leaf, Leaf), WISP_FLEX_WEAKS(Holder, weaks)));
WISP_STATIC_TYPE(Leaf, WISP_FIELDS(WISP_VALUE(Leaf, id)));

typedef struct Softs {
    size_t count;
    wisp_soft items[];
} Softs;
WISP_STATIC_TYPE(Softs, WISP_FIELDS(WISP_FLEX_SOFTS(Softs, items, Leaf)));

typedef struct Pair {
    void *key;
    void *value;
} Pair;

static void trace_pair(wisp_tracer *tracer, void *self)
{
    Pair *pair = self;
    wisp_trace_ephemeron(tracer, &pair->key, &pair->value);
}
WISP_STATIC_TYPE(Pair, .trace = trace_pair);

static wisp_weak make_soft(wisp_thread *t, const char *path, wisp_soft *soft)
{
    CHECK_EQ(wisp_soft_from_path(t, path, soft), 0);
    return wisp_weak_of(t, soft->entry);
}

static void soft_fields_keep_their_paths_and_weak_ones_nothing(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Holder *holder = WISP_NEW_FLEX(t, Holder, 2);
    Softs *softs = WISP_NEW_FLEX(t, Softs, 3);
    REQUIRE(holder && softs && wisp_root_new(t, holder) && wisp_root_new(t, softs));
    wisp_weak paths[] = {make_soft(t, "a", &holder->any), make_soft(t, "b", &softs->items[2])};
    wisp_weak unheld = holder->weaks[1] = wisp_weak_of(t, WISP_NEW(t, Leaf));
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(is_alive(t, paths[0]) && is_alive(t, paths[1]) && !is_alive(t, unheld));
    close_heap(t);
}

static void container_fields_describe_their_elements(void)
{
    const wisp_type *type = WISP_TYPEOF(Holder);
    const wisp_field *softs = wisp_type_field(type, "softs")->element;
    const wisp_field *classes = wisp_type_field(type, "classes")->element;
    CHECK(softs->kind == WISP_KIND_SOFT && !softs->target);
    CHECK(classes->kind == WISP_KIND_SOFT_CLASS && classes->target == WISP_TYPEOF(Leaf));
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    CHECK_EQ(wisp_map_describe_field(wisp_type_field(type, "map"), &options), 0);
    CHECK(options.keys == WISP_MAP_INT_KEYS && !options.value_type);
}

static void a_field_is_read_from_unmanaged_memory(void)
{
    wisp_thread *t = open_heap(NULL);
    Leaf leaf = {-7};
    wisp_value value;
    wisp_enter(t);
    CHECK_EQ(wisp_field_read(t, wisp_type_field(WISP_TYPEOF(Leaf), "id"), &leaf.id, &value), 0);
    CHECK(value.kind == WISP_KIND_INT && value.as.integer == -7);
    wisp_leave(t);
    close_heap(t);
}

static void a_hooks_ephemeron_holds_its_value_while_its_key_lives(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Pair *pair = WISP_NEW(t, Pair);
    REQUIRE(pair && wisp_root_new(t, pair));
    wisp_root *key = wisp_root_new(t, WISP_NEW(t, Leaf));
    pair->key = wisp_root_get(key);
    pair->value = WISP_NEW(t, Leaf);
    wisp_weak value = wisp_weak_of(t, pair->value);
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(is_alive(t, value));
    wisp_root_free(key);
    CHECK_EQ(wisp_collect(t), 0);
    wisp_enter(t);
    CHECK(!wisp_weak_get(t, value) && !pair->key && !pair->value);
    wisp_leave(t);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(soft_fields_keep_their_paths_and_weak_ones_nothing);
    TAP_RUN(container_fields_describe_their_elements);
    TAP_RUN(a_field_is_read_from_unmanaged_memory);
    TAP_RUN(a_hooks_ephemeron_holds_its_value_while_its_key_lives);
    return tap_done();
}
