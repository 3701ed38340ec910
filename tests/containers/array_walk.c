/* Walking an array and reading it inline: the cases that the fast paths hand to the library, and
 * changes in the middle of a walk. */
#include "../support.h"

typedef struct {
    int64_t id;
} Item;
WISP_STATIC_TYPE(Item);

typedef struct {
    Item item;
} Special;
WISP_STATIC_TYPE(Special, WISP_BASE(Special, item, Item));

static wisp_thread *t;

static Item *new_item(wisp_thread *self, int64_t id)
{
    Item *item = WISP_NEW(self, Item);
    REQUIRE(item);
    item->id = id;
    return item;
}

/* Items 1 to `count`, in storage with no place to spare. */
static NOINLINE wisp_array *new_items(size_t count)
{
    wisp_array *array = wisp_array_new(t, WISP_OF_REFS(Item));
    REQUIRE(array && wisp_array_reserve(t, array, count) == 0);
    for (size_t id = 1; id <= count; id++)
        REQUIRE(wisp_array_push_ref(t, array, new_item(t, (int64_t)id)) == 0);
    return array;
}

static void a_walk_gives_each_pointer_in_order(void)
{
    wisp_enter(t);
    for (size_t count = 0; count < 70; count++) {
        wisp_array *array = new_items(count);
        wisp_array *neighbour = new_items(count);
        int64_t seen = 0;
        WISP_ARRAY_EACH (t, Item, item, array)
            CHECK_EQ(item->id, ++seen);
        CHECK_EQ(seen, count);
        WISP_KEEP(neighbour);
    }
    WISP_ARRAY_EACH (t, Item, item, NULL)
        CHECK(!item);
    wisp_leave(t);
}

static void a_walk_passes_over_nulls(void)
{
    enum {
        COUNT = 6
    };
    wisp_enter(t);
    for (unsigned nulls = 0; nulls < 1U << COUNT; nulls++) {
        wisp_array *array = new_items(COUNT);
        for (size_t i = 0; i < COUNT; i++)
            if (nulls >> i & 1)
                CHECK_EQ(wisp_array_set(t, array, i, WISP_OF_REFS(Item), &(Item *){NULL}), 0);
        unsigned seen = 0;
        WISP_ARRAY_EACH_ANY (t, obj, array)
            seen |= 1U << (((Item *)obj)->id - 1);
        CHECK_EQ(seen, ~nulls & ((1U << COUNT) - 1));
    }
    wisp_leave(t);
}

static void walks_nest_break_and_continue(void)
{
    wisp_enter(t);
    wisp_array *array = new_items(5);
    int64_t sum = 0;
    WISP_ARRAY_EACH (t, Item, outer, array) {
        if (outer->id == 2)
            continue;
        WISP_ARRAY_EACH (t, Item, inner, array) {
            if (inner->id > outer->id)
                break;
            sum++;
        }
    }
    CHECK_EQ(sum, 1 + 3 + 4 + 5);
    wisp_leave(t);
}

static void a_walk_outlives_its_arrays_storage(void)
{
    wisp_enter(t);
    wisp_array *array = new_items(300);
    int64_t seen = 0;
    WISP_ARRAY_EACH (t, Item, item, array) {
        CHECK_EQ(item->id, ++seen);
        if (seen % 100 == 1) {
            wisp_array_clear(t, array);
            CHECK_EQ(wisp_collect(t), 0);
            new_items(300);
        }
    }
    CHECK_EQ(seen, 300);
    wisp_leave(t);
}

static void a_walk_that_pushes_comes_to_an_end(void)
{
    wisp_enter(t);
    wisp_array *array = new_items(10);
    CHECK_EQ(wisp_array_reserve(t, array, 64), 0);
    WISP_ARRAY_EACH (t, Item, item, array)
        REQUIRE(wisp_array_push_ref(t, array, item) == 0 && wisp_array_length(array) < 1000);
    wisp_leave(t);
}

static void walk_as_a_subtype(void)
{
    t = open_heap(NULL);
    wisp_enter(t);
    WISP_ARRAY_EACH (t, Special, special, new_items(1))
        CHECK(!special);
}

static void walk_values(void)
{
    t = open_heap(NULL);
    wisp_enter(t);
    WISP_ARRAY_EACH_ANY (t, obj, wisp_array_new(t, WISP_OF_VALUES(long)))
        CHECK(!obj);
}

static void a_walk_of_the_wrong_type_is_misuse(void)
{
    CHECK(aborts_saying(walk_as_a_subtype, "point to Item, not to Special"));
    CHECK(aborts_saying(walk_values, "does not hold strong pointers"));
}

static void the_inline_read_fails_as_the_function_does(void)
{
    wisp_enter(t);
    wisp_array *array = new_items(2);
    wisp_array *numbers = wisp_array_new(t, WISP_OF_VALUES(long));
    CHECK_EQ(wisp_array_push(t, numbers, WISP_OF_VALUES(long), &(long){4096}), 0);
    CHECK_EQ(wisp_array_push_ref(t, array, NULL), 0);
    const struct {
        wisp_array *array;
        size_t index;
        int error;
    } cases[] = {{array, 2, 0},
                 {array, 3, ERANGE},
                 {array, SIZE_MAX, ERANGE},
                 {wisp_array_new(t, WISP_OF_REFS_ANY), 0, ERANGE},
                 {numbers, 0, EINVAL},
                 {NULL, 0, EINVAL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        errno = EIO;
        CHECK(!wisp_array_get_ref(t, cases[i].array, cases[i].index) && errno == cases[i].error);
        errno = EIO;
        CHECK(!(wisp_array_get_ref)(t, cases[i].array, cases[i].index) && errno == cases[i].error);
    }
    CHECK_EQ(((Item *)wisp_array_get_ref(t, array, 1))->id, 2);
    CHECK_EQ((wisp_array_length)(array), 3);
    wisp_leave(t);
}

static void values_are_read_in_stretches(void)
{
    enum {
        COUNT = 100000
    };
    static long read[COUNT + 1];
    const wisp_field *as = WISP_OF_VALUES(long);
    wisp_enter(t);
    wisp_array *array = wisp_array_new(t, as);
    for (long i = 0; i < COUNT; i++)
        REQUIRE(wisp_array_push(t, array, as, &i) == 0);
    size_t done = 0, calls = 0;
    for (size_t count = 1; count != 0; done += count, calls++) {
        count = COUNT_OF(read) - done;
        REQUIRE(wisp_array_get_many(t, array, done, as, read + done, &count) == 0);
    }
    CHECK(done == COUNT && calls > 2);
    for (long i = 0; i < COUNT; i++)
        REQUIRE(read[i] == i);
    size_t count = 5;
    CHECK(wisp_array_get_many(t, array, SIZE_MAX, as, read, &count) == 0 && count == 0);
    CHECK_EQ(wisp_array_get_many(t, array, 0, as, read, NULL), EINVAL);
    CHECK_EQ(wisp_array_get_many(t, array, 0, WISP_OF_VALUES(int), read, &count), EINVAL);
    wisp_leave(t);
}

enum {
    MAGIC = 0x5eed0000
};

static struct {
    wisp_heap *heap;
    wisp_array *array;
    atomic_bool is_over;
    atomic_long walks;
} shared;

static void *read_until_over(void *arg)
{
    wisp_thread *self = wisp_attach(shared.heap, "reader");
    REQUIRE(self);
    while (!atomic_load(&shared.is_over)) {
        wisp_enter(self);
        WISP_ARRAY_EACH (self, Item, item, shared.array) {
            wisp_poll(self);
            REQUIRE(item->id >> 16 == MAGIC >> 16);
        }
        for (size_t i = 0; i < wisp_array_length(shared.array); i++) {
            Item *item = wisp_array_get_ref(self, shared.array, i);
            REQUIRE(item ? item->id >> 16 == MAGIC >> 16 : errno == ERANGE);
        }
        wisp_leave(self);
        atomic_fetch_add(&shared.walks, 1);
    }
    wisp_detach(self);
    return arg;
}

static int by_id(wisp_thread *self, const void *a, const void *b, void *arg)
{
    (void)self, (void)arg;
    return (*(Item *const *)a)->id > (*(Item *const *)b)->id;
}

static void change_at_random(wisp_array *array, uint64_t *seed)
{
    const wisp_field *as = WISP_OF_REFS(Item);
    size_t length = wisp_array_length(array);
    size_t index = tap_random(seed) % (length + 1);
    Item *item = new_item(t, MAGIC + (int64_t)(tap_random(seed) % 1000));
    uint64_t choice = tap_random(seed) % 200;
    if (choice == 0)
        wisp_array_clear(t, array);
    else if (choice < 4)
        CHECK_EQ(wisp_array_sort(t, array, as, by_id, NULL), 0);
    else if (choice < 130 || index == length)
        CHECK_EQ(wisp_array_insert(t, array, index, as, &item), 0);
    else if (choice < 170)
        CHECK_EQ(wisp_array_swap_remove(t, array, index, NULL, NULL), 0);
    else
        CHECK_EQ(wisp_array_remove(t, array, index, NULL, NULL), 0);
}

static void readers_get_only_live_objects_beside_a_writer(void)
{
    uint64_t seed = tap_seed();
    wisp_enter(t);
    shared.heap = wisp_thread_heap(t);
    shared.array = wisp_array_new(t, WISP_OF_REFS(Item));
    wisp_root *root = wisp_root_new(t, shared.array);
    wisp_leave(t);
    pthread_t readers[] = {start_thread(read_until_over, NULL),
                           start_thread(read_until_over, NULL)};
    for (int round = 0; round < 40 || atomic_load(&shared.walks) < 1000; round++) {
        wisp_enter(t);
        for (int i = 0; i < 100; i++)
            change_at_random(shared.array, &seed);
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);
    }
    atomic_store(&shared.is_over, true);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        join_thread(readers[i]);
    wisp_root_free(root);
}

int main(void)
{
    TAP_RUN(a_walk_of_the_wrong_type_is_misuse);
    t = open_heap(NULL);
    TAP_RUN(a_walk_gives_each_pointer_in_order);
    TAP_RUN(a_walk_passes_over_nulls);
    TAP_RUN(walks_nest_break_and_continue);
    TAP_RUN(a_walk_outlives_its_arrays_storage);
    TAP_RUN(a_walk_that_pushes_comes_to_an_end);
    TAP_RUN(the_inline_read_fails_as_the_function_does);
    TAP_RUN(values_are_read_in_stretches);
    TAP_RUN(readers_get_only_live_objects_beside_a_writer);
    close_heap(t);
    return tap_done();
}
