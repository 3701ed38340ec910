/* Reading and writing fields by name. */
#include <math.h>

#include "../support.h"

typedef enum {
    LOW = -1,
    HIGH = 5
} Level;
static const wisp_enum levels = WISP_ENUM_INIT("Level", {"low", LOW}, {"high", HIGH});

typedef struct {
    uint16_t rates[3];
    char label[4];
} Limits;
WISP_STATIC_TYPE(Limits, WISP_FIELDS(WISP_VALUE(Limits, rates), WISP_VALUE(Limits, label)));

typedef struct {
    int8_t i8;
    uint8_t u8;
    int16_t i16;
    int32_t i32;
    uint32_t u32;
    int64_t i64;
    uint64_t u64;
} Numbers;
WISP_STATIC_TYPE(Numbers, WISP_FIELDS(WISP_VALUE(Numbers, i8), WISP_VALUE(Numbers, u8),
                                      WISP_VALUE(Numbers, i16), WISP_VALUE(Numbers, i32),
                                      WISP_VALUE(Numbers, u32), WISP_VALUE(Numbers, i64),
                                      WISP_VALUE(Numbers, u64)));
WISP_DECLARE_WEAK_PTR(Numbers);

typedef struct {
    Numbers numbers;
    bool on;
    char letter;
    float narrow;
    double wide;
    Level level;
    struct timespec opaque;
    int *raw;
    Numbers *strong;
    WISP_WEAK_PTR(Numbers) weak;
    Limits limits[2];
    Limits more[];
} Settings;
WISP_STATIC_TYPE(Settings, WISP_BASE(Settings, numbers, Numbers),
                 WISP_FIELDS(WISP_VALUE(Settings, on), WISP_VALUE(Settings, letter),
                             WISP_VALUE(Settings, narrow), WISP_VALUE(Settings, wide),
                             WISP_ENUM(Settings, level, &levels), WISP_VALUE(Settings, opaque),
                             WISP_RAW(Settings, raw), WISP_REF(Settings, strong, Numbers),
                             WISP_WEAK_TO(Settings, weak, Numbers),
                             WISP_STRUCTS(Settings, limits, Limits),
                             WISP_FLEX_STRUCTS(Settings, more, Limits)));

static wisp_thread *t;
static Settings *settings;

static wisp_value get(const char *path)
{
    wisp_value value = {0};
    CHECK_EQ(wisp_field_get(t, settings, path, &value), 0);
    return value;
}

static int set(const char *path, wisp_value value)
{
    char before[sizeof(Settings)];
    REQUIRE(settings);
    memcpy(before, settings, sizeof before);
    int error = wisp_field_set(t, settings, path, value);
    CHECK(!error || (errno == error && memcmp(before, (char *)settings, sizeof before) == 0));
    return error;
}

static wisp_value text(const char *string)
{
    return wisp_value_text(string, strlen(string));
}

static void integers_keep_to_their_width(void)
{
    static const struct {
        const char *name;
        int64_t lowest;
        uint64_t highest;
    } fields[] = {{"i8", INT8_MIN, INT8_MAX},    {"u8", 0, UINT8_MAX},
                  {"i16", INT16_MIN, INT16_MAX}, {"i32", INT32_MIN, INT32_MAX},
                  {"u32", 0, UINT32_MAX},        {"i64", INT64_MIN, INT64_MAX},
                  {"u64", 0, UINT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *name = fields[i].name;
        CHECK_EQ(set(name, wisp_value_int(fields[i].lowest)), 0);
        CHECK_EQ(get(name).as.integer, fields[i].lowest);
        CHECK_EQ(get(name).kind, fields[i].lowest ? WISP_KIND_INT : WISP_KIND_UINT);
        CHECK_EQ(set(name, wisp_value_uint(fields[i].highest)), 0);
        CHECK_EQ(get(name).as.natural, fields[i].highest);
        if (fields[i].lowest != INT64_MIN)
            CHECK_EQ(set(name, wisp_value_int(fields[i].lowest - 1)), ERANGE);
        if (fields[i].highest != UINT64_MAX)
            CHECK_EQ(set(name, wisp_value_uint(fields[i].highest + 1)), ERANGE);
        CHECK_EQ(set(name, wisp_value_float(1)), EINVAL);
        CHECK(strstr(wisp_last_error(), name));
    }
    CHECK(settings->numbers.i8 == INT8_MAX && settings->numbers.u8 == UINT8_MAX);
}

static void floats_and_booleans(void)
{
    CHECK_EQ(set("narrow", wisp_value_float(0.5)), 0);
    CHECK(settings->narrow == 0.5F && get("narrow").as.real == 0.5);
    CHECK_EQ(set("narrow", wisp_value_float(1e300)), ERANGE);
    CHECK_EQ(set("narrow", wisp_value_float(INFINITY)), 0);
    CHECK_EQ(set("narrow", wisp_value_int((1 << 24) + 1)), ERANGE);
    CHECK_EQ(set("wide", wisp_value_int((1 << 24) + 1)), 0);
    CHECK(get("wide").as.real == 16777217.0);
    CHECK_EQ(set("wide", wisp_value_uint(UINT64_MAX)), ERANGE);
    CHECK_EQ(set("on", wisp_value_int(1)), EINVAL);
    CHECK_EQ(set("on", wisp_value_bool(true)), 0);
    CHECK(settings->on && get("on").as.boolean);
}

static void enums_take_their_names_and_values(void)
{
    CHECK_EQ(set("level", text("low")), 0);
    CHECK(get("level").kind == WISP_KIND_ENUM && get("level").as.integer == LOW);
    CHECK_EQ(set("level", wisp_value_int(HIGH)), 0);
    CHECK_EQ(settings->level, HIGH);
    CHECK_EQ(set("level", wisp_value_int(4)), ERANGE);
    CHECK_EQ(set("level", wisp_value_uint(UINT64_MAX)), ERANGE);
    CHECK_EQ(set("level", text("lo")), ERANGE);
    CHECK_EQ(set("level", wisp_value_text("low\0", 4)), ERANGE);
    CHECK_EQ(set("level", wisp_value_bool(true)), EINVAL);
}

static void text_is_terminated_and_bounded(void)
{
    CHECK_EQ(set("limits[0].label", text("abc")), 0);
    CHECK_EQ(set("limits[0].label", text("abcd")), ERANGE);
    CHECK_EQ(set("limits[0].label", wisp_value_text("a\0b", 3)), EINVAL);
    CHECK_EQ(set("limits[0].label", wisp_value_text(NULL, 1)), EINVAL);
    CHECK_EQ(set("limits[0].label", text("x")), 0);
    CHECK(memcmp(settings->limits[0].label, "x\0\0", 4) == 0);
    CHECK_EQ(set("limits[0].label[1]", text("y")), 0);
    CHECK_EQ(get("limits[0].label").as.bytes.length, 2);
    memset(settings->limits, 'z', sizeof settings->limits);
    CHECK_EQ(get("limits[0].label").as.bytes.length, 4);
    CHECK_EQ(set("letter", text("ab")), ERANGE);
}

static void pointers_are_checked(void)
{
    int outside = 0;
    wisp_string *stranger = wisp_string_from(t, "");
    CHECK_EQ(set("strong", wisp_value_ref(settings)), 0);
    CHECK(get("strong").as.pointer == settings);
    CHECK_EQ(set("strong", wisp_value_ref(stranger)), EINVAL);
    CHECK_EQ(set("strong", wisp_value_ref(&outside)), EINVAL);
    CHECK_EQ(set("strong", wisp_value_raw(settings)), EINVAL);
    CHECK_EQ(set("strong", wisp_value_ref(NULL)), 0);
    CHECK_EQ(set("weak", wisp_value_weak(wisp_weak_of(t, stranger))), EINVAL);
    CHECK_EQ(set("weak", wisp_value_weak(wisp_weak_of(t, settings))), 0);
    CHECK(wisp_weak_get(t, get("weak").as.weak) == settings);
    CHECK_EQ(set("raw", wisp_value_ref(settings)), EINVAL);
    CHECK_EQ(set("raw", wisp_value_raw(&outside)), 0);
    CHECK(settings->raw == &outside);
    settings->raw = NULL;
    WISP_KEEP(stranger);
}

static void structs_and_bytes_move_whole(void)
{
    CHECK_EQ(set("more[2].rates[1]", wisp_value_int(77)), 0);
    CHECK_EQ(set("limits[1]", get("more[2]")), 0);
    CHECK_EQ(settings->limits[1].rates[1], 77);
    CHECK_EQ(set("limits[1]", wisp_value_struct(WISP_TYPEOF(Numbers), settings)), EINVAL);
    struct timespec when = {3, 4};
    CHECK_EQ(set("opaque", wisp_value_bytes(&when, sizeof when - 1)), ERANGE);
    CHECK_EQ(set("opaque", wisp_value_bytes(&when, sizeof when)), 0);
    CHECK(settings->opaque.tv_nsec == 4 && get("opaque").as.bytes.data == &settings->opaque);
}

static void bad_paths_are_refused(void)
{
    static const struct {
        const char *path;
        int error;
    } cases[] = {{"nothing", ENOENT},
                 {"limits[0].rate", ENOENT},
                 {"limits[2]", ERANGE},
                 {"limits[0].rates[3]", ERANGE},
                 {"more[1000]", ERANGE},
                 {"more[18446744073709551616]", ERANGE},
                 {"", EINVAL},
                 {NULL, EINVAL},
                 {"limits", EINVAL},
                 {"limits.rates[0]", EINVAL},
                 {"limits[-1]", EINVAL},
                 {"limits[0", EINVAL},
                 {"limits[]", EINVAL},
                 {"limits[0].", EINVAL},
                 {"limits[0][0]", EINVAL},
                 {"on[0]", EINVAL},
                 {"strong.i8", EINVAL},
                 {".on", EINVAL}};
    wisp_value value;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_EQ(wisp_field_get(t, settings, cases[i].path, &value), cases[i].error);
        CHECK_EQ(set(cases[i].path, wisp_value_int(0)), cases[i].error);
    }
    CHECK_EQ(wisp_field_get(t, NULL, "on", &value), EINVAL);
    CHECK_EQ(wisp_field_get(t, settings, "on", NULL), EINVAL);
}

static void a_flexible_index_stays_inside_the_object(void)
{
    size_t fit = (wisp_size_of(t, settings) - offsetof(Settings, more)) / sizeof(Limits);
    char path[64];
    CHECK(fit >= 3);
    snprintf(path, sizeof path, "more[%zu].label", fit - 1);
    CHECK_EQ(set(path, text("end")), 0);
    snprintf(path, sizeof path, "more[%zu].label", fit);
    CHECK_EQ(set(path, text("end")), ERANGE);
}

int main(void)
{
    t = open_heap(NULL);
    wisp_enter(t);
    settings = WISP_NEW_FLEX(t, Settings, 3);
    REQUIRE(settings && wisp_root_new(t, settings));
    TAP_RUN(integers_keep_to_their_width);
    TAP_RUN(floats_and_booleans);
    TAP_RUN(enums_take_their_names_and_values);
    TAP_RUN(text_is_terminated_and_bounded);
    TAP_RUN(pointers_are_checked);
    TAP_RUN(structs_and_bytes_move_whole);
    TAP_RUN(bad_paths_are_refused);
    TAP_RUN(a_flexible_index_stays_inside_the_object);
    wisp_leave(t);
    close_heap(t);
    return tap_done();
}
