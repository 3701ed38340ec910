/* Sorting an array: the order, and comparisons that collect, lie, or change the array. */
#include "../support.h"

typedef struct {
    int64_t place;
} Item;
WISP_STATIC_TYPE(Item);

typedef struct {
    uint64_t key;
    Item *item; /* knows the place that the row started in */
    int64_t place;
} Row;
WISP_STATIC_TYPE(Row, WISP_FIELDS(WISP_REF(Row, item, Item)));

#define ROWS WISP_OF_STRUCTS(Row)

static wisp_thread *t;
static uint64_t seed;

static NOINLINE wisp_array *new_rows(size_t count)
{
    wisp_array *array = wisp_array_new(t, ROWS);
    for (int64_t place = 0; place < (int64_t)count; place++) {
        Row row = {tap_random(&seed) % (count / 3 + 1), WISP_NEW(t, Item), place};
        REQUIRE(row.item);
        row.item->place = place;
        REQUIRE(wisp_array_push(t, array, ROWS, &row) == 0);
    }
    return array;
}

static Row row_at(wisp_array *array, size_t index)
{
    Row row;
    REQUIRE(wisp_array_get(t, array, index, ROWS, &row) == 0);
    return row;
}

static void check_each_is_there_once(wisp_array *array, size_t count)
{
    char *seen = calloc(count + 1, 1);
    REQUIRE(seen && wisp_array_length(array) == count);
    for (size_t i = 0; i < count; i++) {
        Row row = row_at(array, i);
        REQUIRE(row.item->place == row.place && !seen[row.place]++);
    }
    free(seen);
}

static void check_sorted(wisp_array *array, size_t count)
{
    check_each_is_there_once(array, count);
    for (size_t i = 1; i < count; i++) {
        Row a = row_at(array, i - 1), b = row_at(array, i);
        REQUIRE(a.key < b.key || (a.key == b.key && a.place < b.place));
    }
}

static int by_key(wisp_thread *self, const void *a, const void *b, void *arg)
{
    (void)self, (void)arg;
    return ((const Row *)a)->key > ((const Row *)b)->key;
}

static void equal_elements_keep_their_order(void)
{
    for (size_t count = 0; count < (runs_under_torture() ? 100 : 50000); count += 1 + count / 2) {
        wisp_enter(t);
        wisp_array *array = new_rows(count);
        CHECK_EQ(wisp_array_sort(t, array, ROWS, by_key, NULL), 0);
        check_sorted(array, count);
        wisp_leave(t);
    }
}

static int by_key_after_collecting(wisp_thread *self, const void *a, const void *b, void *arg)
{
    if (tap_random(&seed) % 16 == 0)
        CHECK_EQ(wisp_collect(self), 0);
    WISP_NEW(self, Item)->place = -1;
    CHECK_EQ(((const Row *)a)->item->place, ((const Row *)a)->place);
    return by_key(self, a, b, arg);
}

static void a_comparison_may_collect(void)
{
    wisp_enter(t);
    wisp_array *array = new_rows(100);
    CHECK_EQ(wisp_array_sort(t, array, ROWS, by_key_after_collecting, NULL), 0);
    CHECK_EQ(wisp_collect(t), 0);
    check_sorted(array, 100);
    wisp_leave(t);
}

static int at_random(wisp_thread *self, const void *a, const void *b, void *arg)
{
    (void)self, (void)a, (void)b, (void)arg;
    return (int)(tap_random(&seed) % 3) - 1;
}

static void an_inconsistent_comparison_loses_nothing(void)
{
    wisp_enter(t);
    wisp_array *array = new_rows(333);
    CHECK_EQ(wisp_array_sort(t, array, ROWS, at_random, NULL), 0);
    check_each_is_there_once(array, 333);
    wisp_leave(t);
}

enum change {
    SET,
    PUSH,
    POP,
    POP_AND_PUSH,
    SWAP_REMOVE,
    CLEAR,
    CHANGE_COUNT
};

struct meddling {
    wisp_array *array;
    enum change change;
    wisp_array *result; /* a copy, from right after the change */
};

static int by_key_after_a_change(wisp_thread *self, const void *a, const void *b, void *arg)
{
    struct meddling *meddling = arg;
    wisp_array *array = meddling->array;
    enum change change = meddling->result ? CHANGE_COUNT : meddling->change;
    Row row = {.key = 777};
    if (change == SET)
        CHECK_EQ(wisp_array_set(self, array, 1, ROWS, &row), 0);
    if (change == POP || change == POP_AND_PUSH)
        CHECK_EQ(wisp_array_pop(self, array, NULL, NULL), 0);
    if (change == PUSH || change == POP_AND_PUSH)
        CHECK_EQ(wisp_array_push(self, array, ROWS, &row), 0);
    if (change == SWAP_REMOVE)
        CHECK_EQ(wisp_array_swap_remove(self, array, 0, NULL, NULL), 0);
    if (change == CLEAR)
        wisp_array_clear(self, array);
    if (!meddling->result)
        meddling->result = wisp_array_copy(self, array);
    return by_key(self, a, b, NULL);
}

static void a_change_during_a_sort_is_kept(void)
{
    wisp_enter(t);
    for (enum change change = 0; change < CHANGE_COUNT; change++) {
        struct meddling meddling = {new_rows(20), change, NULL};
        CHECK_EQ(wisp_array_sort(t, meddling.array, ROWS, by_key_after_a_change, &meddling),
                 EAGAIN);
        REQUIRE(wisp_array_length(meddling.array) == wisp_array_length(meddling.result));
        for (size_t i = 0; i < wisp_array_length(meddling.result); i++) {
            Row got = row_at(meddling.array, i), want = row_at(meddling.result, i);
            CHECK(got.key == want.key && got.item == want.item);
        }
    }
    wisp_leave(t);
}

static void bad_arguments_are_refused(void)
{
    wisp_enter(t);
    wisp_array *array = new_rows(3);
    CHECK_EQ(wisp_array_sort(t, array, ROWS, NULL, NULL), EINVAL);
    CHECK_EQ(wisp_array_sort(t, array, WISP_OF_REFS(Item), by_key, NULL), EINVAL);
    CHECK_EQ(wisp_array_sort(t, NULL, ROWS, by_key, NULL), EINVAL);
    wisp_leave(t);
}

int main(void)
{
    seed = tap_seed();
    t = open_heap(NULL);
    TAP_RUN(equal_elements_keep_their_order);
    TAP_RUN(a_comparison_may_collect);
    TAP_RUN(an_inconsistent_comparison_loses_nothing);
    TAP_RUN(a_change_during_a_sort_is_kept);
    TAP_RUN(bad_arguments_are_refused);
    close_heap(t);
    return tap_done();
}
