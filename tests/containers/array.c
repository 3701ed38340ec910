/* Arrays on one thread: what they keep alive, bad input, and a seeded model. */
#include <stdalign.h>

#include "../support.h"
#include "base/testing.h"

typedef struct {
    int64_t id;
} Item;
WISP_STATIC_TYPE(Item);

typedef struct {
    Item item;
} Special;
WISP_STATIC_TYPE(Special, WISP_BASE(Special, item, Item));

typedef struct {
    int64_t id;
} Stranger;
WISP_STATIC_TYPE(Stranger);

static int entry_inits;

static int init_entry(wisp_thread *t, void *self)
{
    (void)t;
    (void)self;
    entry_inits++;
    return 0;
}

typedef struct {
    alignas(64) int64_t id;
    Item *item;
    char padding[112];
} Entry;
WISP_STATIC_TYPE(Entry, WISP_FIELDS(WISP_REF(Entry, item, Item)), .init = init_entry);

typedef struct {
    wisp_array *grid;
} Holder;
WISP_STATIC_TYPE(Holder,
                 WISP_FIELDS(WISP_ARRAY(Holder, grid, WISP_OF_ARRAYS(WISP_OF_VALUES(int16_t)))));

static wisp_thread *t;

static Item *new_item(int64_t id)
{
    Item *item = WISP_NEW(t, Item);
    REQUIRE(item);
    item->id = id;
    return item;
}

/* Fills `bytes` with an element for `item`, of any kind that can point to it. */
static void wrap(const wisp_field *as, Item *item, Entry *bytes)
{
    wisp_weak weak = wisp_weak_of(t, item);
    *bytes = (Entry){.item = item};
    if (as->kind == WISP_KIND_WEAK)
        memcpy(bytes, &weak, sizeof weak);
    else if (as->kind != WISP_KIND_STRUCT)
        memcpy(bytes, (void *)&item, sizeof(void *));
}

/* Whether the targets that are alive after a collection are those marked '+'. */
static bool survivors_are(const wisp_weak *targets, const char *expected)
{
    CHECK_EQ(wisp_collect(t), 0);
    bool same = true;
    for (size_t i = 0; expected[i]; i++)
        same &= is_alive(t, targets[i]) == (expected[i] == '+');
    return same;
}

static void check_lifetimes(const wisp_field *as)
{
    bool strong = as->kind != WISP_KIND_WEAK;
    wisp_weak targets[7];
    Entry element;
    wisp_enter(t);
    wisp_array *array = wisp_array_new(t, as);
    wisp_root *root = wisp_root_new(t, array);
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        Item *item = new_item(0);
        targets[i] = wisp_weak_of(t, item);
        wrap(as, item, &element);
        CHECK_EQ(wisp_array_push(t, array, as, &element), 0);
    }
    wisp_leave(t);
    CHECK(survivors_are(targets, strong ? "+++++++" : "-------"));

    wisp_enter(t);
    CHECK_EQ(wisp_array_get(t, array, 3, as, &element), 0);
    CHECK_EQ(wisp_array_remove_equal(t, array, as, &element), 0);
    CHECK_EQ(wisp_array_remove(t, array, 0, NULL, NULL), 0);
    CHECK_EQ(wisp_array_pop(t, array, NULL, NULL), 0);
    wrap(as, NULL, &element);
    CHECK_EQ(wisp_array_set(t, array, 0, as, &element), 0);
    CHECK_EQ(wisp_array_length(array), 4);
    wisp_leave(t);
    CHECK(survivors_are(targets, strong ? "--+-++-" : "-------"));

    wisp_enter(t);
    wisp_array_clear(t, array);
    wisp_leave(t);
    CHECK(survivors_are(targets, "-------"));
    wisp_root_free(root);
}

static void only_present_strong_elements_keep_targets(void)
{
    check_lifetimes(WISP_OF_REFS(Item));
    check_lifetimes(WISP_OF_REFS_ANY);
    check_lifetimes(WISP_OF_WEAKS);
    check_lifetimes(WISP_OF_WEAKS_TO(Item));
    check_lifetimes(WISP_OF_STRUCTS(Entry));
    CHECK_EQ(entry_inits, 0); /* spare capacity holds no defaults */
}

static void large_arrays_are_traced_whole(void)
{
    enum {
        COUNT = 20000
    };
    wisp_enter(t);
    wisp_array *refs = wisp_array_new(t, WISP_OF_REFS(Item));
    wisp_array *entries = wisp_array_new(t, WISP_OF_STRUCTS(Entry));
    for (int i = 0; i < COUNT; i++) {
        CHECK_EQ(wisp_array_push_ref(t, refs, new_item(i)), 0);
        Entry entry = {.item = new_item(-i)};
        CHECK_EQ(wisp_array_push(t, entries, WISP_OF_STRUCTS(Entry), &entry), 0);
    }
    CHECK_EQ(wisp_collect(t), 0);
    for (int i = 0; i < 2 * COUNT; i++)
        new_item(1);
    for (size_t i = 0; i < COUNT; i++) {
        Entry entry;
        CHECK_EQ(((Item *)wisp_array_get_ref(t, refs, i))->id, i);
        CHECK_EQ(wisp_array_get(t, entries, i, WISP_OF_STRUCTS(Entry), &entry), 0);
        CHECK_EQ(-entry.item->id, i);
    }
    wisp_leave(t);
}

static void wrong_elements_are_refused(void)
{
    wisp_enter(t);
    wisp_array *refs = wisp_array_new(t, WISP_OF_REFS(Item));
    Stranger *stranger = WISP_NEW(t, Stranger);
    wisp_weak weak = wisp_weak_of(t, stranger);
    CHECK_EQ(wisp_array_push_ref(t, refs, WISP_NEW(t, Special)), 0);
    CHECK_EQ(wisp_array_push_ref(t, refs, NULL), 0);
    CHECK_EQ(wisp_array_push_ref(t, refs, stranger), EINVAL);
    CHECK(strstr(wisp_last_error(), "Stranger"));
    CHECK_EQ(wisp_array_push_ref(t, refs, &weak), EINVAL);
    CHECK_EQ(wisp_array_push(t, refs, WISP_OF_WEAKS, &weak), EINVAL);
    CHECK_EQ(wisp_array_push(t, refs, NULL, &weak), EINVAL);
    CHECK_EQ(wisp_array_push(t, refs, WISP_OF_REFS_ANY, NULL), EINVAL);
    CHECK_EQ(wisp_array_get(t, refs, 0, WISP_OF_REFS(Stranger), (void *)&stranger), EINVAL);
    CHECK_EQ(wisp_array_pop(t, refs, WISP_OF_VALUES(uint64_t), &weak), EINVAL);
    CHECK(!wisp_array_get_ref(t, refs, 2) && errno == ERANGE);
    CHECK(!wisp_array_get_ref(t, refs, 1) && errno == 0);
    CHECK_EQ(wisp_array_length(refs), 2);

    wisp_array *weaks = wisp_array_new(t, WISP_OF_WEAKS_TO(Item));
    CHECK_EQ(wisp_array_push(t, weaks, WISP_OF_WEAKS, &weak), EINVAL);
    wisp_array *structs = wisp_array_new(t, WISP_OF_STRUCTS(Item));
    CHECK_EQ(wisp_array_push(t, structs, WISP_OF_STRUCTS(Stranger), stranger), EINVAL);
    CHECK_EQ(wisp_array_push_ref(t, NULL, NULL), EINVAL);
    CHECK_EQ(wisp_array_push_ref(t, wisp_new(t, WISP_TYPEOF(wisp_array), 0), NULL), EINVAL);
    wisp_leave(t);
}

static void bad_descriptions_are_refused(void)
{
    wisp_field loop = *WISP_OF_ARRAYS(NULL);
    loop.element = &loop;
    const wisp_field *bad[] = {
        NULL,
        &loop,
        &(wisp_field){.kind = WISP_KIND_BYTES},
        &(wisp_field){.kind = WISP_KIND_REF, .size = 4},
        &(wisp_field){.kind = WISP_KIND_ENUM, .size = 4},
        &(wisp_field){.kind = WISP_KIND_STRUCT, .size = 8},
        &(wisp_field){.kind = WISP_KIND_INT, .size = 4, .flags = WISP_FIELD_ARRAY, .count = 2},
        &(wisp_field){.kind = WISP_KIND_STRUCT,
                      .size = WISP_TYPEOF(wisp_string)->size,
                      .target = WISP_TYPEOF(wisp_string)},
    };
    wisp_enter(t);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK(!wisp_array_new(t, bad[i]) && errno == EINVAL);
    wisp_leave(t);
}

static void a_field_describes_its_array(void)
{
    wisp_enter(t);
    Holder *holder = WISP_NEW(t, Holder);
    wisp_array *grid = wisp_array_new(t, wisp_type_field(WISP_TYPEOF(Holder), "grid")->element);
    wisp_array *row = wisp_array_new(t, wisp_array_element(grid)->element);
    CHECK(wisp_array_element(row)->kind == WISP_KIND_INT && wisp_array_element(row)->size == 2);
    CHECK_EQ(wisp_array_push_ref(t, grid, row), 0);
    CHECK_EQ(wisp_array_push_ref(t, grid, grid), EINVAL);
    CHECK_EQ(wisp_field_set(t, holder, "grid", wisp_value_ref(row)), EINVAL);
    CHECK_EQ(wisp_field_set(t, holder, "grid", wisp_value_ref(grid)), 0);
    CHECK(holder->grid == grid);
    wisp_leave(t);
}

static void failed_growth_changes_nothing(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.max_bytes = 2 * MIB;
    config.alloc_wait_ms = 20;
    wisp_thread *small = open_heap(&config);
    wisp_enter(small);
    const wisp_field *as = WISP_OF_VALUES(size_t);
    wisp_array *array = wisp_array_new(small, as);
    size_t pushed = 0;
    while (wisp_array_push(small, array, as, &pushed) == 0)
        pushed++;
    CHECK(errno == ENOMEM && pushed > 1000);
    CHECK_EQ(wisp_array_insert(small, array, 0, as, &pushed), ENOMEM);
    CHECK_EQ(wisp_array_reserve(small, array, SIZE_MAX), ENOMEM);
    CHECK_EQ(wisp_array_length(array), pushed);
    for (size_t i = 0, value; i < pushed; i++)
        CHECK(wisp_array_get(small, array, i, as, &value) == 0 && value == i);
    wisp_leave(small);
    close_heap(small);
}

static wisp_array *contested;

static void pop_at_read(const char *step)
{
    if (strcmp(step, "array.read") == 0) {
        wisp__test_on_step = (void (*)(const char *))0;
        CHECK_EQ(wisp_array_pop(t, contested, NULL, NULL), 0);
    }
}

static void a_read_never_gives_a_vacated_element(void)
{
    wisp_enter(t);
    wisp_array *array = contested = wisp_array_new(t, WISP_OF_REFS(Item));
    CHECK_EQ(wisp_array_push_ref(t, array, new_item(1)), 0);
    wisp__test_on_step = pop_at_read;
    CHECK_EQ(wisp_array_get(t, array, 0, WISP_OF_REFS(Item), &(Item *){NULL}), ERANGE);
    wisp_leave(t);
}

enum {
    MOST_ITEMS = 120,
    MOST_BYTES = 72
};

struct model {
    const wisp_field *as;
    size_t length;
    unsigned char items[MOST_ITEMS + 1][MOST_BYTES];
};

static void model_insert(struct model *model, size_t index, const unsigned char *item)
{
    memmove(model->items[index + 1], model->items[index], (model->length++ - index) * MOST_BYTES);
    memcpy(model->items[index], item, MOST_BYTES);
}

static void model_remove(struct model *model, size_t index, const unsigned char *removed)
{
    CHECK(memcmp(model->items[index], removed, model->as->size) == 0);
    memmove(model->items[index], model->items[index + 1], (--model->length - index) * MOST_BYTES);
}

static void take_step(wisp_array *array, struct model *model, uint64_t *seed)
{
    const wisp_field *as = model->as;
    size_t length = model->length;
    size_t index = tap_random(seed) % (length + 2);
    unsigned char item[MOST_BYTES];
    for (size_t i = 0, pattern = tap_random(seed) % 50; i < sizeof item; i++)
        item[i] = (unsigned char)(pattern * (i + 1));
    int in_range = index < length ? 0 : ERANGE;

    switch (tap_random(seed) % 7 + (length == MOST_ITEMS ? 3 : 0)) {
    case 0:
        CHECK_EQ(wisp_array_push(t, array, as, item), 0);
        model_insert(model, length, item);
        break;
    case 1:
    case 2:
        CHECK_EQ(wisp_array_insert(t, array, index, as, item), index <= length ? 0 : ERANGE);
        if (index <= length)
            model_insert(model, index, item);
        break;
    case 3:
        CHECK_EQ(wisp_array_remove(t, array, index, as, item), in_range);
        if (index < length)
            model_remove(model, index, item);
        break;
    case 4:
        CHECK_EQ(wisp_array_set(t, array, index, as, item), in_range);
        memcpy(model->items[index < length ? index : length], item, sizeof item);
        break;
    case 5:
        for (index = 0; index < length && memcmp(model->items[index], item, as->size) != 0;)
            index++;
        CHECK_EQ(wisp_array_remove_equal(t, array, as, item), index < length ? 0 : ENOENT);
        if (index < length)
            model_remove(model, index, item);
        break;
    case 6:
        CHECK_EQ(wisp_array_swap_remove(t, array, index, as, item), in_range);
        if (index < length) {
            CHECK(memcmp(model->items[index], item, as->size) == 0);
            memmove(model->items[index], model->items[--model->length], MOST_BYTES);
        }
        break;
    default:
        CHECK_EQ(wisp_array_pop(t, array, as, item), 0);
        model_remove(model, length - 1, item);
    }
}

static void matches_a_model(void)
{
    static const size_t sizes[] = {1, 2, 3, 8, 12, 24, MOST_BYTES};
    uint64_t seed = tap_seed();
    wisp_enter(t);
    for (size_t s = 0; s < COUNT_OF(sizes); s++) {
        struct model model = {.as = &(wisp_field){.kind = WISP_KIND_BYTES, .size = sizes[s]}};
        wisp_array *array = wisp_array_new(t, model.as);
        for (int step = 1; step <= 1500; step++) {
            take_step(array, &model, &seed);
            if (step % 100 == 0)
                array = wisp_array_copy(t, array);
            if (step % 170 == 0)
                CHECK_EQ(wisp_array_reserve(t, array, tap_random(&seed) % 300), 0);
            REQUIRE(wisp_array_length(array) == model.length);
            for (size_t i = 0; i < model.length; i++) {
                unsigned char item[MOST_BYTES];
                CHECK_EQ(wisp_array_get(t, array, i, model.as, item), 0);
                CHECK(memcmp(item, model.items[i], sizes[s]) == 0);
            }
        }
    }
    wisp_leave(t);
}

static void soft_elements_are_path_entries(void)
{
    wisp_soft soft;
    wisp_enter(t);
    wisp_array *array = wisp_array_new(t, WISP_OF_SOFTS(Item));
    wisp_root *root = wisp_root_new(t, array);
    CHECK_EQ(wisp_soft_from_path(t, "a/path", &soft), 0);
    CHECK_EQ(wisp_array_push(t, array, WISP_OF_SOFTS(Item), &soft), 0);
    wisp_weak entry = wisp_weak_of(t, soft.entry);

    wisp_value forged = {.kind = WISP_KIND_SOFT, .as.pointer = new_item(0)};
    CHECK_EQ(wisp_array_push(t, array, WISP_OF_SOFTS(Item), &forged.as), EINVAL);
    CHECK_EQ(wisp_field_write(t, wisp_array_element(array), &soft, forged), EINVAL);
    wisp_leave(t);
    CHECK(survivors_are(&entry, "+"));
    wisp_root_free(root);
    CHECK(survivors_are(&entry, "-"));
}

enum {
    LONG_LENGTH = 100000
};
static wisp_array *long_array;
static int copy_polls;
static size_t pops_at_poll;

static void meddle_at_copy_poll(const char *step)
{
    if (strcmp(step, "array.copy_polls") != 0 || copy_polls++ != 1)
        return;
    CHECK_EQ(wisp_collect(t), 0);
    for (size_t i = 0; i < pops_at_poll; i++)
        CHECK_EQ(wisp_array_pop(t, long_array, NULL, NULL), 0);
    Item *item = new_item((int64_t)wisp_array_length(long_array) + 1);
    CHECK_EQ(wisp_array_push_ref(t, long_array, item), 0);
}

/* Element i has the id i, but for the last, which the meddler pushed. */
static void check_long_copy(bool growing, size_t pops)
{
    wisp_enter(t);
    long_array = wisp_array_new(t, WISP_OF_REFS(Item));
    wisp_root *root = wisp_root_new(t, long_array);
    for (int64_t i = 0; i < LONG_LENGTH; i++)
        CHECK_EQ(wisp_array_push_ref(t, long_array, new_item(i)), 0);
    wisp_weak early = wisp_weak_of(t, wisp_array_get_ref(t, long_array, 100));
    copy_polls = 0;
    pops_at_poll = pops;
    wisp__test_on_step = meddle_at_copy_poll;
    wisp_array *result = growing ? long_array : wisp_array_copy(t, long_array);
    CHECK_EQ(wisp_array_reserve(t, result, growing ? 3 * LONG_LENGTH : 0), 0);
    wisp__test_on_step = (void (*)(const char *))0;
    wisp_root_set(t, root, result);

    size_t last = LONG_LENGTH - pops;
    REQUIRE(wisp_array_length(result) == last + 1);
    for (size_t i = 0; i <= last; i++)
        CHECK_EQ(((Item *)wisp_array_get_ref(t, result, i))->id, i + (i == last));
    wisp_leave(t);
    CHECK(survivors_are(&early, last > 100 ? "+" : "-"));
    wisp_root_free(root);
}

static void long_copies_poll_and_miss_no_change(void)
{
    for (int growing = 0; growing < 2; growing++) {
        check_long_copy(growing, 0);
        check_long_copy(growing, LONG_LENGTH - 10);
    }
}

int main(void)
{
    t = open_heap(NULL);
    TAP_RUN(only_present_strong_elements_keep_targets);
    TAP_RUN(large_arrays_are_traced_whole);
    TAP_RUN(wrong_elements_are_refused);
    TAP_RUN(bad_descriptions_are_refused);
    TAP_RUN(a_field_describes_its_array);
    TAP_RUN(failed_growth_changes_nothing);
    TAP_RUN(a_read_never_gives_a_vacated_element);
    TAP_RUN(soft_elements_are_path_entries);
    TAP_RUN(long_copies_poll_and_miss_no_change);
    TAP_RUN(matches_a_model);
    close_heap(t);
    return tap_done();
}
