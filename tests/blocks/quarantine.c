/* Under torture and ASan, a freed slot stays poisoned for a while before it is used again. */
#include "base/sanitizer.h"
#include "heap/poison.h"
#include "world/world.h"

#include "../core/fixture.h"

static wisp_config manual_config(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.min_growth_bytes = 1024 * MIB;
    config.idle_collect_ms = WISP_OFF;
    return config;
}

static wisp_thread *open_tortured_heap(void)
{
    wisp_config config = manual_config();
    config.torture = 1000000000;
    return open_heap(&config);
}

/* For a test that counts on each sweep. Torture would start concurrent marks of its own. */
static wisp_thread *open_poisoning_heap(size_t max_bytes)
{
    wisp_config config = manual_config();
    config.max_bytes = max_bytes;
    wisp_thread *t = open_heap(&config);
    t->space->poisons = true;
    return t;
}

static const char *new_garbage(wisp_thread *t, size_t length)
{
    wisp_enter(t);
    const char *garbage = (const char *)new_bytes(t, length);
    wisp_leave(t);
    return garbage;
}

/* After how many collections an allocation of its size first overlaps it. */
static int collections_until_reuse(wisp_thread *t, const char *freed, size_t length)
{
    for (int count = 1; count < 200; count++) {
        CHECK_EQ(wisp_collect(t), 0);
        const char *next = new_garbage(t, length);
        if (next < freed + length && freed < next + length)
            return count;
    }
    return 0;
}

static void a_freed_slot_rests_and_then_returns(void)
{
    for (size_t length = 8; length < MIB; length *= 32) {
        for (int has_neighbour = 0; has_neighbour < 2; has_neighbour++) {
            wisp_thread *t = open_tortured_heap();
            wisp_enter(t);
            wisp_root *root = new_root(t, has_neighbour ? new_bytes(t, length) : NULL);
            wisp_leave(t);
            CHECK(collections_until_reuse(t, new_garbage(t, length), length) > 16);
            wisp_root_free(root);
            close_heap(t);
        }
    }
}

static void use_a_forgotten_global(void)
{
    wisp_thread *t = open_tortured_heap();
    const volatile char *global = new_garbage(t, 8);
    for (int i = 0; i < 8; i++) {
        wisp_collect(t);
        new_garbage(t, 8);
    }
    _exit((unsigned char)global[8] == WISP__POISON_BYTE ? 0 : 42);
}

static void a_forgotten_global_reads_poison(void)
{
    char errors[4096];
    if (runs_under("valgrind")) {
        tap_skip("memcheck reports the read");
        return;
    }
    int status = run_in_child(use_a_forgotten_global, errors, sizeof errors);
    CHECK(__asan_poison_memory_region ? strstr(errors, "use-after-poison") != NULL : status == 0);
}

static void the_quarantine_is_bounded_and_yields_at_the_limit(void)
{
    wisp_thread *t = open_poisoning_heap(64 * MIB);
    for (int round = 0; round < 6; round++) {
        for (size_t i = 0; i < 40; i++)
            new_garbage(t, 500 * KIB);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK(stats_of(t).used_bytes > 0 && stats_of(t).used_bytes <= 8 * MIB);
        CHECK_EQ(stats_of(t).collections, round + 1);
    }
    /* A quarantine with room to spare would keep these for many more collections. */
    CHECK_EQ(wisp_collect(t), 0);
    for (size_t i = 0; i < 4; i++)
        new_garbage(t, 500 * KIB);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(stats_of(t).used_bytes > MIB);
    new_garbage(t, 63 * MIB);
    close_heap(t);
}

int main(void)
{
    ignore_verify_and_torture();
    TAP_RUN(a_freed_slot_rests_and_then_returns);
    TAP_RUN(a_forgotten_global_reads_poison);
    TAP_RUN(the_quarantine_is_bounded_and_yields_at_the_limit);
    return tap_done();
}
