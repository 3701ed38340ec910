/* Calls that copy, move or hash much do not postpone a stop. */
#include "long_calls.h"

static char *text;

static void check_string(const wisp_string *string, size_t length, int regions)
{
    CHECK_EQ(stop_watching(), regions);
    CHECK(wisp_string_length(string) == length && !memcmp(wisp_string_data(string), text, length));
}

static void strings(void)
{
    wisp_enter(t);
    watch("bulk.done");
    check_string(wisp_string_new(t, text, 1000), 1000, 0);
    watch("bulk.done");
    check_string(wisp_string_new(t, text, MIB), MIB, 1);
    watch("bulk.done");
    check_string(wisp_string_format(t, "%s", text), MIB, 1);
    /* Only the pointer to its bytes keeps the source alive. */
    const char *source = wisp_string_data(wisp_string_from(t, text));
    watch("bulk.done");
    check_string(wisp_string_from(t, source), MIB, 2);
    wisp_leave(t);
}

static void map_keys(void)
{
    wisp_enter(t);
    wisp_map *map = wisp_map_new(t, NULL);
    wisp_key key = wisp_key_text(text);
    watch("bulk.done");
    CHECK_EQ(wisp_map_put(t, map, key, wisp_string_from(t, "value"), NULL), 0);
    CHECK_EQ(stop_watching(), 2); /* the hash and the copy */

    wisp_map_cursor cursor = WISP_MAP_CURSOR_INIT;
    wisp_map_entry entry;
    watch("bulk.done");
    REQUIRE(wisp_map_next(t, map, &cursor, &entry));
    CHECK_EQ(stop_watching(), 1);
    CHECK(strcmp(entry.key.bytes, text) == 0);

    watch("bulk.done");
    CHECK(wisp_map_get(t, map, key) == entry.value && wisp_map_remove(t, map, key) == entry.value);
    CHECK_EQ(stop_watching(), 0); /* these two never park */
    wisp_leave(t);
}

static void buffers(void)
{
    wisp_enter(t);
    wisp_buffer *buffer = wisp_buffer_new(t);
    watch("buffer.appended");
    CHECK_EQ(wisp_buffer_append(t, buffer, text, MIB), 0);
    CHECK_EQ(stop_watching(), 1);

    size_t room;
    CHECK(wisp_buffer_reserve(t, buffer, 1, &room) && wisp_buffer_commit(t, buffer, room) == 0);
    watch("buffer.copied");
    CHECK_EQ(wisp_buffer_append(t, buffer, "!", 1), 0);
    CHECK(wisp_buffer_reserve(t, buffer, 8 * MIB, NULL));
    CHECK_EQ(stop_watching(), 2);
    CHECK(memcmp(wisp_buffer_peek(t, buffer, NULL), text, MIB) == 0);

    CHECK_EQ(wisp_buffer_append(t, buffer, text, MIB), EBUSY);
    CHECK_EQ(wisp_nesting_save(t).regions, 0);
    wisp_leave(t);
}

static wisp_buffer *contended;
static pthread_t waiter;
static atomic_bool waiter_entered;

static void *append_one_byte(void *heap)
{
    wisp_thread *other = wisp_attach(heap, "waiter");
    wisp_enter(other);
    waiter_entered = true;
    CHECK_EQ(wisp_buffer_append(other, contended, "!", 1), 0);
    wisp_leave(other);
    wisp_detach(other);
    return NULL;
}

static void start_a_waiter_and_collect(const char *step)
{
    if (watched_step && strcmp(step, watched_step) == 0) {
        waiter = start_thread(append_one_byte, wisp_thread_heap(t));
        WAIT_UNTIL(waiter_entered);
    }
    collect_at_step(step);
}

static void a_short_append_waits_for_a_long_one_outside_its_scope(void)
{
    wisp_enter(t);
    wisp_root *root = wisp_root_new(t, contended = wisp_buffer_new(t));
    watch("buffer.appended");
    wisp__test_on_step = start_a_waiter_and_collect;
    CHECK_EQ(wisp_buffer_append(t, contended, text, MIB), 0);
    CHECK_EQ(stop_watching(), 1);
    wisp_leave(t);
    join_thread(waiter);
    CHECK_EQ(wisp_buffer_length(contended), MIB + 1);
    wisp_root_free(root);
}

typedef struct {
    size_t id;
} Item;
WISP_STATIC_TYPE(Item);

enum {
    STRETCHES = 4,
    LENGTH = STRETCHES * (WISP__BULK_BYTES / sizeof(void *)) + 100,
    PLACE = 5
};

static wisp_array *array;
static int polls_passed;
static void (*meddle)(void);

static Item *new_item(size_t id)
{
    Item *item = WISP_NEW(t, Item);
    REQUIRE(item);
    item->id = id;
    return item;
}

static void insert_item(size_t index)
{
    Item *item = new_item(index);
    CHECK_EQ(wisp_array_insert(t, array, index, WISP_OF_REFS(Item), (void *)&item), 0);
}

static void check_ids(size_t length)
{
    REQUIRE(wisp_array_length(array) == length);
    for (size_t i = 0; i < length; i++)
        CHECK_EQ(((Item *)wisp_array_get_ref(t, array, i))->id, i);
}

static void meddle_at_poll(const char *step)
{
    if (strcmp(step, "array.insertion_polls") == 0 && ++polls_passed == 2) {
        CHECK_EQ(wisp_collect(t), 0);
        meddle();
    }
}

/* The insertion fills the one gap in the ids. */
static void check_long_insertion(void (*meddler)(void), size_t length, int polls_expected)
{
    wisp_enter(t);
    array = wisp_array_new(t, WISP_OF_REFS(Item));
    wisp_root *root = wisp_root_new(t, array);
    for (size_t id = 0; id < LENGTH; id++)
        if (id != PLACE)
            CHECK_EQ(wisp_array_push_ref(t, array, new_item(id)), 0);
    polls_passed = 0;
    meddle = meddler;
    wisp__test_on_step = meddle_at_poll;
    insert_item(PLACE);
    CHECK_EQ(polls_passed, polls_expected);
    CHECK_EQ(wisp_collect(t), 0);
    check_ids(length);
    wisp_leave(t);
    wisp_root_free(root);
}

static void read_all(void)
{
    check_ids(LENGTH);
}

static void push_one(void)
{
    insert_item(LENGTH);
}

static void pop_one(void)
{
    CHECK_EQ(wisp_array_pop(t, array, NULL, NULL), 0);
}

static void clear_all(void)
{
    wisp_array_clear(t, array);
}

static void a_long_insertion_polls_and_is_still_atomic(void)
{
    check_long_insertion(read_all, LENGTH, STRETCHES);
    check_long_insertion(push_one, LENGTH + 1, STRETCHES);
    check_long_insertion(pop_one, LENGTH - 1, 2);
    check_long_insertion(clear_all, 0, 2);
}

enum {
    THREADS = 3,
    INSERTS = 12
};

static void *insert_in_front(void *heap)
{
    wisp_thread *other = wisp_attach(heap, "inserter");
    for (uint64_t i = 0, value; i < INSERTS; i++) {
        wisp_enter(other);
        CHECK_EQ(wisp_array_insert(other, array, 0, WISP_OF_VALUES(uint64_t), &(uint64_t){0}), 0);
        CHECK(!wisp_array_get(other, array, 0, WISP_OF_VALUES(uint64_t), &value) && value == 0);
        if (i % 2)
            CHECK_EQ(wisp_array_remove(other, array, 0, NULL, NULL), 0);
        wisp_leave(other);
        wisp_request_collect(heap);
    }
    wisp_detach(other);
    return NULL;
}

static void yield_at_poll(const char *step)
{
    if (strcmp(step, "array.insertion_polls") == 0)
        sleep_us(1);
}

static void threads_finish_each_others_insertions(void)
{
    const wisp_field *as = WISP_OF_VALUES(uint64_t);
    wisp_enter(t);
    wisp_root *root = wisp_root_new(t, array = wisp_array_new(t, as));
    for (uint64_t value = 1; value <= LENGTH; value++)
        CHECK_EQ(wisp_array_push(t, array, as, &value), 0);
    wisp_leave(t);
    wisp__test_on_step = yield_at_poll;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(insert_in_front, wisp_thread_heap(t));
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    wisp_enter(t);
    size_t zeros = THREADS * INSERTS / 2;
    CHECK_EQ(wisp_array_length(array), zeros + LENGTH);
    for (uint64_t i = 0, value; wisp_array_get(t, array, i, as, &value) == 0; i++)
        CHECK_EQ(value, i < zeros ? 0 : i - zeros + 1);
    wisp_leave(t);
    wisp_root_free(root);
}

int main(void)
{
    ignore_verify_and_torture();
    t = open_manual_heap();
    text = long_text(MIB);
    TAP_RUN(strings);
    TAP_RUN(map_keys);
    TAP_RUN(buffers);
    TAP_RUN(a_short_append_waits_for_a_long_one_outside_its_scope);
    TAP_RUN(a_long_insertion_polls_and_is_still_atomic);
    TAP_RUN(threads_finish_each_others_insertions);
    free(text);
    close_heap(t);
    return tap_done();
}
