/* Immutable strings. */
#include "../support.h"

static wisp_thread *t;

static void holds_any_bytes_at_any_length(void)
{
    static char bytes[70000];
    uint64_t seed = tap_seed();
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)tap_random(&seed);
    wisp_enter(t);
    for (size_t length = 0; length < sizeof bytes; length += 1 + length / 64) {
        wisp_string *string = wisp_string_new(t, bytes, length);
        wisp_string *neighbour = wisp_string_new(t, bytes, length);
        CHECK_EQ(wisp_string_length(string), length);
        CHECK(memcmp(wisp_string_data(string), bytes, length) == 0);
        CHECK_EQ(wisp_string_data(string)[length], 0);
        CHECK(wisp_string_equal(string, neighbour));
    }
    wisp_leave(t);
}

static void orders_by_unsigned_bytes(void)
{
    wisp_enter(t);
    wisp_string *sorted[] = {NULL,
                             wisp_string_new(t, "\0", 1),
                             wisp_string_from(t, "a"),
                             wisp_string_new(t, "a\0a", 3),
                             wisp_string_new(t, "a\0b", 3),
                             wisp_string_from(t, "\xff")};
    for (size_t i = 0; i < COUNT_OF(sorted); i++) {
        for (size_t j = 0; j < COUNT_OF(sorted); j++) {
            CHECK_EQ(wisp_string_compare(sorted[i], sorted[j]) < 0, i < j);
            CHECK_EQ(wisp_string_equal(sorted[i], sorted[j]), i == j);
        }
    }
    CHECK(wisp_string_equal(NULL, wisp_string_new(t, NULL, 0)));
    wisp_leave(t);
}

static void formats_short_and_long_text(void)
{
    wisp_enter(t);
    for (int width = 250; width < 260; width++) {
        wisp_string *string = wisp_string_format(t, "%*d", width, 7);
        CHECK_EQ(wisp_string_length(string), width);
        CHECK(strcmp(wisp_string_data(string) + width - 2, " 7") == 0);
    }
    wisp_leave(t);
}

static void bad_input_is_refused(void)
{
    wisp_enter(t);
    CHECK(!wisp_string_new(t, NULL, 1) && errno == EINVAL);
    CHECK(!wisp_string_from(t, NULL) && errno == EINVAL);
    CHECK(!wisp_string_new(t, "", SIZE_MAX) && errno == ENOMEM);
    CHECK(!wisp_string_new(t, "", SIZE_MAX - 8) && errno == ENOMEM);
    CHECK_EQ(wisp_field_set(t, wisp_string_from(t, "a"), "length", wisp_value_int(99)), EPERM);
    wisp_leave(t);
}

int main(void)
{
    t = open_heap(NULL);
    TAP_RUN(holds_any_bytes_at_any_length);
    TAP_RUN(orders_by_unsigned_bytes);
    TAP_RUN(formats_short_and_long_text);
    TAP_RUN(bad_input_is_refused);
    close_heap(t);
    return tap_done();
}
