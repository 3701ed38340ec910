/* Byte buffers on one thread: views, accounting, failure, and a seeded model. */
#include "../support.h"
#include "base/testing.h"

static wisp_thread *t;
static char filler[MIB];

static bool holds(wisp_buffer *buffer, const char *text)
{
    size_t length;
    const char *bytes = wisp_buffer_peek(t, buffer, &length);
    return length == strlen(text) && memcmp(bytes, text, length) == 0;
}

static void reads_a_pipe_outside_a_scope(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    wisp_enter(t);
    wisp_buffer *buffer = wisp_buffer_new(t);
    wisp_root *root = wisp_root_new(t, buffer);
    wisp_leave(t);

    size_t room = 0;
    CHECK_EQ(write(ends[1], "hello world", 11), 11);
    char *space = wisp_buffer_reserve(t, buffer, 4096, &room);
    REQUIRE(space && room >= 4096);
    CHECK_EQ(wisp_buffer_append(t, buffer, "x", 1), EBUSY);
    CHECK_EQ(read(ends[0], space, room), 11);
    CHECK_EQ(wisp_buffer_commit(t, buffer, room + 1), ERANGE);
    CHECK_EQ(wisp_buffer_commit(t, buffer, 11), 0);
    CHECK_EQ(wisp_buffer_commit(t, buffer, 1), ERANGE);
    CHECK_EQ(wisp_buffer_consume(t, buffer, 12), ERANGE);
    CHECK_EQ(wisp_buffer_consume(t, buffer, 6), 0);
    CHECK(holds(buffer, "world"));
    wisp_root_free(root);
    close(ends[0]);
    close(ends[1]);
}

static void views_outlast_growth_and_kill(void)
{
    collect_fully(t);
    CHECK_EQ(wisp_await_finalizers(t), 0);
    wisp_enter(t);
    wisp_buffer *buffer = wisp_buffer_new(t);
    CHECK_EQ(wisp_buffer_append(t, buffer, "first", 5), 0);
    const char *view = wisp_buffer_peek(t, buffer, NULL);
    CHECK_EQ(wisp_buffer_append(t, buffer, filler, sizeof filler), 0);
    char *space = wisp_buffer_reserve(t, buffer, 2 * MIB, NULL);
    CHECK(wisp_kill(t, buffer));
    memset(space, 1, 2 * MIB);
    CHECK(memcmp(view, "first", 5) == 0);
    CHECK_EQ(wisp_buffer_commit(t, buffer, 1), EPIPE);
    CHECK_EQ(wisp_buffer_append(t, buffer, "x", 1), EPIPE);
    CHECK(!wisp_buffer_reserve(t, buffer, 1, NULL) && errno == EPIPE);
    CHECK(holds(buffer, ""));
    CHECK_EQ(stats_of(t).external_bytes, 0);
    wisp_leave(t);
}

static void memory_is_counted_and_freed(void)
{
    wisp_enter(t);
    wisp_buffer *buffer = wisp_buffer_new(t);
    CHECK_EQ(wisp_buffer_append(t, buffer, filler, sizeof filler), 0);
    CHECK(stats_of(t).external_bytes >= sizeof filler);
    CHECK_EQ(wisp_buffer_consume(t, buffer, sizeof filler), 0);
    CHECK_EQ(stats_of(t).external_bytes, 0);
    CHECK_EQ(wisp_buffer_append(t, buffer, "x", 1), 0);
    wisp_buffer_clear(t, buffer);
    CHECK_EQ(stats_of(t).external_bytes, 0);

    /* Dropped with a view and a reservation open, on different blocks. */
    CHECK_EQ(wisp_buffer_append(t, buffer, "x", 1), 0);
    CHECK(holds(buffer, "x"));
    CHECK(wisp_buffer_reserve(t, buffer, MIB, NULL));
    wisp_leave(t);
    collect_fully(t);
    CHECK_EQ(wisp_await_finalizers(t), 0);
    CHECK_EQ(stats_of(t).external_bytes, 0);
}

typedef struct {
    wisp_buffer *out;
} Owner;

static wisp_root *rescued;

static void rescue_buffer(wisp_thread *finalizer, void *self)
{
    rescued = wisp_root_new(finalizer, ((Owner *)self)->out);
}

WISP_STATIC_TYPE(Owner, WISP_FIELDS(WISP_REF(Owner, out, wisp_buffer)), .finalize = rescue_buffer);

static void a_view_outlasts_the_finalizer_of_a_rescued_buffer(void)
{
    wisp_enter(t);
    Owner *owner = WISP_NEW(t, Owner);
    owner->out = wisp_buffer_new(t);
    CHECK_EQ(wisp_buffer_append(t, owner->out, "farewell", 8), 0);
    const char *view = wisp_buffer_peek(t, owner->out, NULL);
    wisp_leave(t);
    collect_fully(t);
    CHECK_EQ(wisp_await_finalizers(t), 0);
    CHECK(stats_of(t).external_bytes > 0 && memcmp(view, "farewell", 8) == 0);
    wisp_root_free(rescued);
    collect_fully(t);
    CHECK_EQ(stats_of(t).external_bytes, 0);
}

static void dropped_buffers_bring_collections_forward(void)
{
    uint64_t collections = stats_of(t).collections;
    for (int i = 0; i < 64; i++) {
        wisp_enter(t);
        CHECK(wisp_buffer_reserve(t, wisp_buffer_new(t), MIB / 2, NULL));
        wisp_leave(t);
    }
    WAIT_UNTIL(stats_of(t).collections > collections && stats_of(t).external_bytes < 64 * MIB);
}

static bool fail_malloc(const char *resource)
{
    return strcmp(resource, "malloc") == 0;
}

static void failure_changes_nothing(void)
{
    wisp_enter(t);
    wisp_buffer *buffer = wisp_buffer_new(t);
    CHECK_EQ(wisp_buffer_append(t, buffer, "kept", 4), 0);
    wisp__test_should_fail = fail_malloc;
    CHECK_EQ(wisp_buffer_append(t, buffer, filler, sizeof filler), ENOMEM);
    wisp__test_should_fail = (bool (*)(const char *))0;
    CHECK(!wisp_buffer_reserve(t, buffer, SIZE_MAX, NULL) && errno == ENOMEM);
    CHECK_EQ(wisp_buffer_append(t, buffer, NULL, 1), EINVAL);
    CHECK_EQ(wisp_buffer_append(t, NULL, "x", 1), EINVAL);
    CHECK(holds(buffer, "kept"));
    CHECK(holds(NULL, ""));
    wisp_leave(t);
}

/* The model is two positions in a known stream. */
static void matches_a_model(void)
{
    static char stream[4 * MIB];
    uint64_t seed = tap_seed();
    for (size_t i = 0; i < sizeof stream; i++)
        stream[i] = (char)tap_random(&seed);
    size_t written = 0;
    size_t taken = 0;
    wisp_enter(t);
    wisp_buffer *buffer = wisp_buffer_new(t);
    while (written < sizeof stream - 8192) {
        size_t length = tap_random(&seed) % ((size_t)8 << tap_random(&seed) % 10);
        size_t waiting = written - taken;
        size_t available = length < waiting ? length : waiting;
        char copy[4096];
        const char *view;
        char *space;
        switch (tap_random(&seed) % 4) {
        case 0:
            CHECK_EQ(wisp_buffer_append(t, buffer, stream + written, length), 0);
            written += length;
            break;
        case 1: /* a read in the middle of a write */
            space = wisp_buffer_reserve(t, buffer, length, NULL);
            memcpy(space, stream + written, length);
            CHECK_EQ(wisp_buffer_consume(t, buffer, available), 0);
            CHECK_EQ(wisp_buffer_commit(t, buffer, length), 0);
            written += length;
            taken += available;
            break;
        case 2: /* a write in the middle of a read */
            view = wisp_buffer_peek(t, buffer, NULL);
            CHECK_EQ(wisp_buffer_append(t, buffer, stream + written, length), 0);
            CHECK(memcmp(view, stream + taken, waiting) == 0);
            CHECK_EQ(wisp_buffer_consume(t, buffer, available), 0);
            written += length;
            taken += available;
            break;
        default:
            available = wisp_buffer_read(t, buffer, copy, length * 2 % sizeof copy);
            CHECK(memcmp(copy, stream + taken, available) == 0);
            taken += available;
        }
        REQUIRE(wisp_buffer_length(buffer) == written - taken);
    }
    wisp_leave(t);
}

/* While a stop is postponed, a copy of this size gets no blocking region. */
static void a_long_copy_goes_on_while_a_stop_is_postponed(void)
{
    static char bytes[MIB];
    t = open_heap(NULL);
    wisp_enter(t);
    wisp_buffer *buffer = wisp_buffer_new(t);
    REQUIRE(buffer);
    __atomic_store_n(&wisp__fast_of(t)->stop_is_postponed, 1, __ATOMIC_RELAXED);
    CHECK_EQ(wisp_buffer_append(t, buffer, bytes, sizeof bytes), 0);
    __atomic_store_n(&wisp__fast_of(t)->stop_is_postponed, 1, __ATOMIC_RELAXED);
    CHECK(wisp_buffer_reserve(t, buffer, 2 * sizeof bytes, NULL));
    CHECK_EQ(wisp_buffer_commit(t, buffer, 0), 0);
    CHECK_EQ(wisp_buffer_length(buffer), sizeof bytes);
    wisp_leave(t);
    close_heap(t);
}

int main(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.idle_collect_ms = WISP_OFF;
    t = open_heap(&config);
    TAP_RUN(reads_a_pipe_outside_a_scope);
    TAP_RUN(views_outlast_growth_and_kill);
    TAP_RUN(memory_is_counted_and_freed);
    TAP_RUN(a_view_outlasts_the_finalizer_of_a_rescued_buffer);
    TAP_RUN(dropped_buffers_bring_collections_forward);
    TAP_RUN(failure_changes_nothing);
    TAP_RUN(matches_a_model);
    close_heap(t);
    TAP_RUN(a_long_copy_goes_on_while_a_stop_is_postponed);
    return tap_done();
}
