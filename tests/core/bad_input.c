/* Bad input gets an error that names the cause, and leaves the heap usable (rule 8). */
#include "fixture.h"

static bool failed_with(int error, const char *words)
{
    bool as_expected = errno == error && strstr(wisp_last_error(), words);
    if (!as_expected)
        printf("# errno %d: %s\n", errno, wisp_last_error());
    errno = 0;
    return as_expected;
}

#define CHECK_REFUSED(setting, value)                                                              \
    do {                                                                                           \
        wisp_config config = WISP_CONFIG_INIT;                                                     \
        config.on_log = keep_log_line;                                                             \
        config.setting = (value);                                                                  \
        CHECK(!wisp_heap_create(&config) && failed_with(EINVAL, #setting) && log_has(#setting));   \
    } while (0)

static void a_setting_out_of_range_is_named(void)
{
    CHECK_REFUSED(max_bytes, 1);
    if (!runs_under("qemu")) { /* there WISP_OPTIONS overrides it */
        CHECK_REFUSED(reserve_bytes, 1);
        CHECK_REFUSED(reserve_bytes, SIZE_MAX);
    }
    CHECK_REFUSED(markers, 1000000);
    CHECK_REFUSED(growth_percent, UINT32_MAX - 1);
    CHECK_REFUSED(max_patience_ms, UINT32_MAX - 1);
}

static void a_config_needs_its_initializer(void)
{
    wisp_config config = {0};
    CHECK(!wisp_heap_create(&config) && failed_with(EINVAL, "WISP_CONFIG_INIT"));
}

static void a_count_that_overflows_is_refused(void)
{
    static const size_t counts[] = {SIZE_MAX, SIZE_MAX / 8, SIZE_MAX / 8 + 2, SIZE_MAX / 8 - 2,
                                    (size_t)1 << 40};
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        CHECK(!WISP_NEW_FLEX(t, Vector, counts[i]) && failed_with(ENOMEM, "Vector"));
        CHECK(!WISP_NEW_FLEX(t, Bytes, counts[i]) && failed_with(ENOMEM, "Bytes"));
    }
    CHECK(!wisp_new(t, WISP_TYPEOF(Node), 1) && failed_with(EINVAL, "Node"));
    CHECK(WISP_NEW_FLEX(t, Vector, 0));
    wisp_leave(t);
    close_heap(t);
}

typedef union Overlap {
    Node *pointer;
    uint64_t number;
} Overlap;
WISP_TYPE(Overlap, WISP_FIELDS(WISP_REF(Overlap, pointer, Node), WISP_VALUE(Overlap, number)));

typedef struct Twice {
    Node *repeated;
} Twice;
WISP_TYPE(Twice, WISP_FIELDS(WISP_REF(Twice, repeated, Node), WISP_REF(Twice, repeated, Node)));

/* Lists a field of the wrong struct. */
typedef struct Short {
    uint64_t only;
} Short;
WISP_TYPE(Short, WISP_FIELDS(WISP_REF(Node, right, Node)));

typedef struct __attribute__((packed)) Packed {
    char tag;
    Node *askew;
} Packed;
WISP_TYPE(Packed, WISP_FIELDS(WISP_REF(Packed, askew, Node)));

typedef struct Spacious {
    _Alignas(65536) char byte;
} Spacious;
WISP_TYPE(Spacious);

static void a_bad_descriptor_is_named_every_time(void)
{
    static const struct {
        const wisp_type *type;
        const char *fault;
    } bad[] = {{WISP_TYPEOF(Overlap), "number"},
               {WISP_TYPEOF(Twice), "repeated"},
               {WISP_TYPEOF(Short), "right"},
               {WISP_TYPEOF(Packed), "askew"},
               {WISP_TYPEOF(Spacious), "align"}};
    wisp_config config = WISP_CONFIG_INIT;
    config.on_log = keep_log_line;
    wisp_thread *t = open_heap(&config);
    wisp_enter(t);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        CHECK(!wisp_new(t, bad[i].type, 0) && failed_with(EINVAL, bad[i].type->name));
        CHECK(!wisp_new(t, bad[i].type, 0) && failed_with(EINVAL, bad[i].fault));
        CHECK_EQ(wisp_type_check(bad[i].type), EINVAL);
    }
    CHECK(!WISP_NEW(t, Overlap) && failed_with(EINVAL, "Overlap"));
    CHECK_EQ(wisp_type_check(NULL), EINVAL);
    CHECK_EQ(wisp_type_check(WISP_TYPEOF(Node)), 0);
    CHECK(WISP_NEW(t, Node));
    wisp_leave(t);
    close_heap(t);
}

static void what_is_not_an_object_is_refused(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_thread *other = open_heap(NULL);
    wisp_enter(t);
    wisp_enter(other);
    Node local = {0};
    Node *node = new_node(t, 1);
    Bytes *large = new_bytes(t, MIB);
    void *strangers[] = {&local, new_node(other, 2), (char *)node + 16, (char *)large + 64 * KIB,
                         (char *)node + 1024 * MIB};
    for (size_t i = 0; i < COUNT_OF(strangers); i++) {
        CHECK(!wisp_type_of(t, strangers[i]) && failed_with(EINVAL, ""));
        CHECK(!wisp_weak_of(t, strangers[i]).bits && failed_with(EINVAL, ""));
        CHECK(!wisp_root_new(t, strangers[i]) && failed_with(EINVAL, ""));
        CHECK(!wisp_size_of(t, strangers[i]) && !WISP_CAST(t, Node, strangers[i]));
        CHECK(!wisp_kill(t, strangers[i]) && !wisp_is_killed(t, strangers[i]));
    }
    CHECK(!wisp_type_of(t, NULL) && !wisp_kill(t, NULL) && !wisp_is_killed(t, NULL));
    CHECK(!wisp_is_killed(t, node) && !wisp_is_killed(t, large));
    wisp_leave(other);
    wisp_leave(t);
    close_heap(other);
    close_heap(t);
}

static void bad_attachments_and_sources_are_refused(void)
{
    static void *table[2];
    CHECK(!wisp_attach(NULL, "nowhere") && failed_with(EINVAL, "heap"));
    wisp_thread *t = open_heap(NULL);
    wisp_heap *heap = wisp_thread_heap(t);
    CHECK(!wisp_root_source_callback(heap, "none", NULL, NULL) && failed_with(EINVAL, ""));
    CHECK(!wisp_root_source_range(heap, "askew", (char *)table + 1, 1) && failed_with(EINVAL, ""));
    CHECK(!wisp_root_source_range(heap, "endless", table, SIZE_MAX) && failed_with(EINVAL, ""));
    CHECK_EQ(wisp_collect(t), 0);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(a_setting_out_of_range_is_named);
    TAP_RUN(a_config_needs_its_initializer);
    TAP_RUN(a_count_that_overflows_is_refused);
    TAP_RUN(a_bad_descriptor_is_named_every_time);
    TAP_RUN(what_is_not_an_object_is_refused);
    TAP_RUN(bad_attachments_and_sources_are_refused);
    return tap_done();
}
