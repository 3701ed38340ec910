/* Memory that piles up behind slow finalizers is bounded, and only those who add to it pay. */
#include "load.h"

#define SOFT_LIMIT (24 * MIB)

/* Owns external bytes that are only counted, so that a large backlog costs the test nothing. */
typedef struct Owner {
    size_t bytes;
} Owner;

static void owner_dispose(wisp_thread *t, void *self)
{
    wisp_external_remove(t, ((Owner *)self)->bytes);
}

WISP_STATIC_TYPE(Owner, .dispose = owner_dispose);

static atomic_bool is_blocked, is_released;
static Fate fate;

static void drop_owner(wisp_thread *t, size_t bytes)
{
    wisp_enter(t);
    Owner *owner = WISP_NEW(t, Owner);
    REQUIRE(owner);
    owner->bytes = bytes;
    wisp_external_add(t, bytes);
    wisp_leave(t);
}

static wisp_buffer *new_filled_buffer(wisp_thread *t, size_t bytes)
{
    static char text[64 * KIB];
    wisp_buffer *buffer = wisp_buffer_new(t);
    REQUIRE(buffer && bytes <= sizeof text);
    CHECK_EQ(wisp_buffer_append(t, buffer, text, bytes), 0);
    return buffer;
}

static void drop_buffer(wisp_thread *t, size_t bytes)
{
    wisp_enter(t);
    new_filled_buffer(t, bytes);
    wisp_leave(t);
}

static void drop_resources(wisp_thread *t, int count, resource_hook *on_finalize)
{
    wisp_enter(t);
    for (int i = 0; i < count; i++)
        new_resource(t, &fate, on_finalize);
    wisp_leave(t);
}

static void block_until_released(wisp_thread *t, Resource *self)
{
    (void)self;
    wisp_blocking_begin(t);
    atomic_store(&is_blocked, true);
    WAIT_UNTIL(atomic_load(&is_released));
    wisp_blocking_end(t);
}

static void block_the_finalizers(wisp_thread *t)
{
    is_blocked = is_released = false;
    drop_resources(t, 1, block_until_released);
    CHECK_EQ(wisp_collect(t), 0);
    WAIT_UNTIL(atomic_load(&is_blocked));
}

static void release_the_finalizers(wisp_thread *t)
{
    is_released = true;
    collect_fully(t);
}

/* A thread sleeps at least what it owes, so a slow machine only gets there with fewer bytes. */
static void drop_until_slowed(wisp_thread *t, void (*drop)(wisp_thread *, size_t), size_t each,
                              size_t most_bytes)
{
    uint64_t enough = stats_of(t).slowed_by_finalizers_ns + 300 * WISP__MS;
    while (stats_of(t).slowed_by_finalizers_ns < enough &&
           CHECK_AT_MOST(stats_of(t).footprint_bytes, most_bytes))
        drop(t, each);
}

static void a_blocked_finalizer_bounds_the_backlog_and_that_is_told(void)
{
    const struct {
        void (*drop)(wisp_thread *, size_t);
        size_t each, soft_limit, most_bytes;
    } rows[] = {{drop_buffer, 16 * KIB, SOFT_LIMIT, SOFT_LIMIT * 4 / 3},
                {drop_owner, MIB, SOFT_LIMIT, SOFT_LIMIT * 4 / 3},
                {drop_owner, 16 * KIB, SIZE_MAX, 256 * MIB},
                {drop_owner, 16 * MIB, SIZE_MAX, 256 * MIB}};
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        wisp_thread *t = open_with_soft_limit(rows[row].soft_limit);
        block_the_finalizers(t);
        drop_until_slowed(t, rows[row].drop, rows[row].each, rows[row].most_bytes);
        check_slowing_is_told(t, "finalizers", stats_of(t).slowed_by_finalizers_ns,
                              "the finalizers are behind");
        release_the_finalizers(t);
        CHECK_EQ(stats_of(t).external_bytes, 0);
        close_heap(t);
    }
}

/* What was waiting at one stall must not count as live at the next. */
static void a_finalizer_that_blocks_now_and_then_causes_no_ratchet(void)
{
    wisp_thread *t = open_with_soft_limit(SIZE_MAX);
    for (int stall = 0; stall < 4; stall++) {
        block_the_finalizers(t);
        drop_until_slowed(t, drop_owner, 256 * KIB, 256 * MIB);
        is_released = true;
        CHECK_EQ(wisp_await_finalizers(t), 0);
    }
    close_heap(t);
}

static void plain_garbage_pays_nothing_for_the_backlog(void)
{
    wisp_thread *t = open_with_soft_limit(SIZE_MAX);
    block_the_finalizers(t);
    drop_until_slowed(t, drop_owner, MIB, 256 * MIB);
    wisp_stats before = stats_of(t);
    make_garbage(t, 32 * MIB);
    CHECK(stats_of(t).collections > before.collections);
    CHECK_EQ(stats_of(t).slowed_by_finalizers_ns, before.slowed_by_finalizers_ns);
    release_the_finalizers(t);
    close_heap(t);
}

static void a_burst_of_slow_finalizers_slows_no_other_request(void)
{
    wisp_thread *t = open_with_soft_limit(SIZE_MAX);
    is_released = false;
    drop_resources(t, 30000, block_until_released);
    while (stats_of(t).collections < 4) {
        wisp_enter(t);
        wisp_kill(t, new_filled_buffer(t, 100));
        make_garbage(t, 4 * KIB);
        wisp_leave(t);
    }
    CHECK(stats_of(t).pending_finalizers >= 29000);
    CHECK_EQ(stats_of(t).slowed_by_finalizers_ns, 0);
    release_the_finalizers(t);
    close_heap(t);
}

static void dawdle(wisp_thread *t, Resource *self)
{
    (void)self;
    wisp_blocking_begin(t);
    if (!atomic_load(&is_released))
        sleep_us(2000);
    wisp_blocking_end(t);
}

/* The slow ones lie on both sides of the quick ones, so no order of pages favours those. */
static void quick_finalizers_overtake_slow_ones_of_another_type(void)
{
    enum {
        SLOW = 1500
    };
    wisp_thread *t = open_manual_heap();
    is_released = false;
    fate = (Fate){0};
    drop_resources(t, SLOW, dawdle);
    for (int i = 0; i < 100; i++)
        drop_owner(t, 1);
    drop_resources(t, SLOW, dawdle);
    CHECK_EQ(wisp_collect(t), 0);
    WAIT_UNTIL(stats_of(t).external_bytes == 0);
    CHECK(atomic_load(&fate.finalized) < SLOW / 2);
    release_the_finalizers(t);
    close_heap(t);
}

int main(void)
{
    ignore_verify_and_torture();
    TAP_RUN(a_blocked_finalizer_bounds_the_backlog_and_that_is_told);
    TAP_RUN(a_finalizer_that_blocks_now_and_then_causes_no_ratchet);
    TAP_RUN(plain_garbage_pays_nothing_for_the_backlog);
    TAP_RUN(a_burst_of_slow_finalizers_slows_no_other_request);
    TAP_RUN(quick_finalizers_overtake_slow_ones_of_another_type);
    return tap_done();
}
