/* Slots of every size: the inline path for flexible members, reuse among survivors, and objects
 * that are not zeroed. */
#include "../core/fixture.h"

#define FLEX_TYPE(T, members, Element)                                                             \
    typedef struct T {                                                                             \
        members;                                                                                   \
        Element items[];                                                                           \
    } T;                                                                                           \
    WISP_STATIC_TYPE(T, WISP_FIELDS(WISP_FLEX_VALUES(T, items)))

typedef struct Triple {
    uint64_t words[3];
} Triple;

FLEX_TYPE(Short, char head, char);
FLEX_TYPE(Padded, uint64_t words[2]; char tail, uint16_t);
FLEX_TYPE(Wide, uint64_t head, Triple);
FLEX_TYPE(Aligned, _Alignas(64) char head, char);
FLEX_TYPE(Long, char head[16380], uint32_t);
FLEX_TYPE(Longer, char head[70000], char);

#define CHECK_EVERY_COUNT(t, T)                                                                    \
    for (size_t count = 0; count < 17000 / sizeof((T *)0)->items[0];                               \
         count += 1 + count / 300 + sizeof(T) / 100) {                                             \
        wisp_enter(t);                                                                             \
        size_t size = wisp_size_of(t, wisp_new(t, WISP_TYPEOF(T), count));                         \
        T *first = WISP_NEW_FLEX(t, T, count), *second = WISP_NEW_FLEX(t, T, count);               \
        REQUIRE(size >= sizeof(T) && size >= offsetof(T, items) + count * sizeof *first->items);   \
        check_pair(t, first, second, WISP_TYPEOF(T), size);                                        \
        wisp_leave(t);                                                                             \
    }

static void check_pair(wisp_thread *t, void *first, void *second, const wisp_type *type,
                       size_t size)
{
    void *objects[] = {first, second};
    for (size_t i = 0; i < 2; i++) {
        REQUIRE(wisp_type_of(t, objects[i]) == type && wisp_size_of(t, objects[i]) == size);
        REQUIRE((uintptr_t)objects[i] % type->align == 0 && is_filled(objects[i], 0, size));
        memset(objects[i], 0xee, size);
    }
}

static void the_inline_path_agrees_with_the_call(void)
{
    wisp_thread *t = open_heap(NULL);
    CHECK_EVERY_COUNT(t, Short);
    CHECK_EVERY_COUNT(t, Padded);
    CHECK_EVERY_COUNT(t, Wide);
    CHECK_EVERY_COUNT(t, Aligned);
    CHECK_EVERY_COUNT(t, Long);
    CHECK_EVERY_COUNT(t, Longer);
    close_heap(t);
}

typedef struct Numbered {
    int number;
    char items[];
} Numbered;

static int set_number(wisp_thread *t, void *self)
{
    (void)t;
    ((Numbered *)self)->number = 7;
    return 0;
}
WISP_STATIC_TYPE(Numbered, WISP_FIELDS(WISP_FLEX_VALUES(Numbered, items)), .init = set_number);

/* Each call follows one that left its cursor a run to take from. */
static void the_inline_path_skips_no_check_or_hook(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.on_log = keep_log_line;
    wisp_thread *t = open_heap(&config);
    wisp_enter(t);
    for (int round = 0; round < 2; round++) {
        CHECK_EQ(WISP_NEW_FLEX(t, Numbered, 3)->number, 7);
        CHECK(WISP_NEW_FLEX(t, Wide, 0) && WISP_NEW_FLEX(t, Short, 0));
        CHECK(!WISP_NEW_FLEX(t, Wide, (size_t)1 << 61) && errno == ENOMEM);
        CHECK(!WISP_NEW_FLEX(t, Short, SIZE_MAX) && errno == ENOMEM);
        CHECK_EQ(wisp_size_of(t, WISP_NEW(t, Padded)), 32);
        CHECK(WISP_NEW_FLEX(t, Node, 0));
        CHECK(!WISP_NEW_FLEX(t, Node, 1) && errno == EINVAL);
    }
    wisp_leave(t);
    close_heap(t);
}

enum {
    KEPT = 3000
};

static struct {
    void *objects[KEPT];
    size_t sizes[KEPT];
} model;

static unsigned char byte_of(size_t index)
{
    return (unsigned char)(1 + index % 255);
}

static void replace(wisp_thread *t, size_t index, uint64_t *seed)
{
    size_t size =
        1 + tap_random(seed) % ((size_t)16 << __builtin_ctzll(tap_random(seed) | 1 << 11));
    bool is_zeroed = tap_random(seed) % 2;
    void *obj = is_zeroed ? WISP_NEW_FLEX(t, Short, size - 1) : wisp_new_bytes(t, size);
    REQUIRE(obj && (!is_zeroed || is_filled(obj, 0, wisp_size_of(t, obj))));
    model.sizes[index] = wisp_size_of(t, obj);
    model.objects[index] = memset(obj, byte_of(index), model.sizes[index]);
}

/* A slot that a pause did not take back would be counted as an object that died. */
static void slots_among_survivors_are_given_out_once(void)
{
    uint64_t seed = tap_seed(), made = 0;
    wisp_thread *t = open_manual_heap();
    wisp_root_source *source =
        wisp_root_source_range(wisp_thread_heap(t), "model", model.objects, KEPT);
    for (int round = 0; round < 60; round++) {
        wisp_enter(t);
        for (uint64_t left = 1 + tap_random(&seed) % KEPT; left > 0; left--, made++)
            replace(t, tap_random(&seed) % KEPT, &seed);
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);
        uint64_t live = 0;
        for (size_t i = 0; i < KEPT; i++) {
            live += model.objects[i] != NULL;
            REQUIRE(!model.objects[i] || is_filled(model.objects[i], byte_of(i), model.sizes[i]));
        }
        CHECK_EQ(stats_of(t).live_objects, live);
        CHECK_EQ(stats_of(t).freed_objects, made - live);
    }
    wisp_root_source_free(source);
    close_heap(t);
}

static void strings_in_used_slots_end_where_they_should(void)
{
    static const size_t lengths[] = {0, 1, 7, 8, 23, 300, 16375, 16376, 40000, 300000};
    static char text[300016];
    memset(text, 'x', sizeof text);
    wisp_thread *t = open_manual_heap();
    for (size_t round = 0; round < 6; round++) {
        wisp_enter(t);
        for (size_t i = 0; i < 3 * COUNT_OF(lengths); i++) {
            /* The longer strings of one round leave their slots to the shorter ones of the next. */
            size_t length = lengths[i / 3] + (round % 2 == 0 ? 7 : 0);
            bool is_blank = i % 3 == 2 && round % 2 == 1;
            wisp_string *string = is_blank     ? wisp_new(t, WISP_TYPEOF(wisp_string), length + 1)
                                  : i % 3 == 0 ? wisp_string_format(t, "%.*s", (int)length, text)
                                               : wisp_string_new(t, text, length);
            REQUIRE(string);
            CHECK(!is_blank || is_filled(string, 0, wisp_size_of(t, string)));
            CHECK_EQ(wisp_string_length(string), is_blank ? 0 : length);
            CHECK_EQ(strlen(wisp_string_data(string)), is_blank ? 0 : length);
            CHECK_EQ(strspn(wisp_string_data(string), "x"), is_blank ? 0 : length);
        }
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);
    }
    close_heap(t);
}

int main(void)
{
    TAP_RUN(the_inline_path_agrees_with_the_call);
    TAP_RUN(the_inline_path_skips_no_check_or_hook);
    TAP_RUN(slots_among_survivors_are_given_out_once);
    TAP_RUN(strings_in_used_slots_end_where_they_should);
    return tap_done();
}
