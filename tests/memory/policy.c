/* The policy's functions, driven by seeded loads on a model of a heap. */
#include "load.h"

enum {
    LOADS = 300,
    CYCLES = 60,
    /* What a thread allocates in a second at the top level of debt, rounded up. */
    TRICKLE_BYTES = 320 * KIB
};

static uint64_t seed;

/* Each power of two in the range is about as likely as the next. */
static uint64_t any_size(uint64_t least, uint64_t most)
{
    for (;;) {
        uint64_t bits = tap_random(&seed);
        uint64_t size = bits >> tap_random(&seed) % 64;
        if (size >= least && size <= most)
            return size;
    }
}

static bool one_in(uint64_t chances)
{
    return tap_random(&seed) % chances == 0;
}

typedef struct Model {
    uint64_t growth_percent;
    uint64_t soft_limit;
    uint64_t live;
    uint64_t free_slots; /* that the last collection left */
    uint64_t grown;
    uint64_t window;   /* what a thread takes at a time */
    bool is_scattered; /* every page keeps a survivor, so none is ever freed */
} Model;

static uint64_t footprint(const Model *heap)
{
    return heap->live + wisp__max(heap->free_slots, heap->grown);
}

static struct wisp__load load_of(const Model *heap)
{
    return (struct wisp__load){.growth_percent = heap->growth_percent,
                               .floor_bytes = wisp__policy_floor(0, 1, 0),
                               .soft_limit_bytes = heap->soft_limit,
                               .cost_bytes = heap->live,
                               .fragmented_bytes = heap->free_slots,
                               .grown_bytes = heap->grown,
                               .busy_bytes = footprint(heap),
                               .reusable_bytes = heap->free_slots,
                               .taken_bytes = heap->grown,
                               .busy_grown_bytes = wisp__less(heap->grown, heap->free_slots)};
}

static struct wisp__verdict judge(const Model *heap)
{
    struct wisp__load load = load_of(heap);
    return wisp__policy_judge(&load, 0);
}

static uint64_t documented_distance(const Model *heap)
{
    return wisp__max(4 * MIB, heap->live * heap->growth_percent / 100);
}

static Model any_heap(void)
{
    Model heap = {.growth_percent = one_in(2) ? 100 : any_size(1, 10000),
                  .live = any_size(MIB, 32 * WISP__GIB),
                  .soft_limit = UINT64_MAX,
                  .is_scattered = one_in(2)};
    if (!one_in(3))
        heap.soft_limit = heap.live / 100 * (50 + tap_random(&seed) % 300);
    heap.window =
        wisp__max(wisp__min(documented_distance(&heap), heap.soft_limit / 8) / 64, 32 * KIB);
    return heap;
}

/* Gives how much was allocated. */
static uint64_t run_until_due(Model *heap)
{
    unsigned percent = 0;
    for (struct wisp__verdict verdict; !(verdict = judge(heap)).is_due;) {
        CHECK(verdict.percent >= percent && verdict.percent < 100 && verdict.level == 0);
        percent = verdict.percent;
        heap->grown += heap->window;
    }
    return heap->grown;
}

static void collect(Model *heap)
{
    heap->free_slots = heap->is_scattered ? footprint(heap) - heap->live : 0;
    heap->grown = 0;
}

static void a_steady_load_has_a_steady_footprint(void)
{
    for (int i = 0; i < LOADS; i++) {
        Model heap = any_heap();
        uint64_t bound =
            wisp__min(heap.live + documented_distance(&heap),
                      wisp__max(heap.soft_limit, heap.live + wisp__max(heap.live / 8, 256 * KIB)));
        uint64_t settled = 0;
        for (int cycle = 0; cycle < CYCLES; cycle++) {
            run_until_due(&heap);
            if (!CHECK_AT_MOST(footprint(&heap), bound + heap.window))
                return;
            if (cycle <= CYCLES / 2)
                settled = wisp__max(settled, footprint(&heap));
            CHECK_AT_MOST(footprint(&heap), settled);
            collect(&heap);
        }
    }
}

static void collections_never_come_back_to_back(void)
{
    for (int i = 0; i < LOADS; i++) {
        Model heap = any_heap();
        uint64_t room = wisp__max(wisp__less(heap.soft_limit, heap.live), heap.live / 32);
        uint64_t least = wisp__min(documented_distance(&heap), wisp__max(room, 256 * KIB));
        for (int cycle = 0; cycle < CYCLES / 4; cycle++) {
            CHECK_AT_MOST(least - least / 100, run_until_due(&heap));
            collect(&heap);
        }
    }
}

static void live_data_at_70_percent_stays_inside_its_container(void)
{
    for (int i = 0; i < LOADS; i++) {
        uint64_t container = any_size(64 * MIB, 64 * WISP__GIB);
        Model heap = {.growth_percent = any_size(1, 10000),
                      .soft_limit = container / 4 * 3,
                      .live = container / 100 * (70 + tap_random(&seed) % 26),
                      .window = container / 1024,
                      .is_scattered = one_in(2)};
        for (int cycle = 0; cycle < CYCLES; cycle++) {
            run_until_due(&heap);
            CHECK_AT_MOST(footprint(&heap), container);
            collect(&heap);
        }
    }
}

/* Where the top level of debt must have been reached. */
static uint64_t end_of_runway(const Model *heap)
{
    uint64_t distance = documented_distance(heap);
    uint64_t end = heap->live + distance + wisp__max(distance, 256 * MIB);
    if (heap->soft_limit == UINT64_MAX || heap->live + heap->live / 8 + MIB > heap->soft_limit)
        return end;
    return wisp__min(end, heap->soft_limit + heap->soft_limit / 3);
}

/* Threads that could allocate infinitely fast spend their time only on what they owe. */
static void debt_bounds_a_heap_that_cannot_collect(void)
{
    for (int i = 0; i < LOADS; i++) {
        Model heap = any_heap();
        uint64_t threads = any_size(1, 128);
        uint64_t seconds = any_size(1, 60);
        heap.window = wisp__min(heap.window, 256 * KIB);
        if (end_of_runway(&heap) > 4 * WISP__GIB)
            continue;
        unsigned level = 0;
        for (uint64_t ns = 0; ns < threads * seconds * WISP__SECOND; heap.grown += heap.window) {
            unsigned next = judge(&heap).level;
            CHECK(next >= level && next <= WISP__TOP_DEBT_LEVEL);
            level = next;
            ns += wisp__policy_price(level, heap.window);
            if (!CHECK_AT_MOST(footprint(&heap), end_of_runway(&heap) + 2 * heap.window +
                                                     threads * seconds * TRICKLE_BYTES))
                return;
        }
    }
}

static void a_backlog_costs_more_as_it_grows(void)
{
    for (int i = 0; i < LOADS; i++) {
        Model heap = any_heap();
        uint64_t runway = end_of_runway(&heap) - heap.live;
        unsigned level = 0;
        for (uint64_t part = 0; part <= 101; part++) {
            uint64_t backlog = runway * part / 100;
            struct wisp__load load = load_of(&heap);
            load.busy_bytes += backlog;
            unsigned next = wisp__policy_backlog_level(&load, backlog);
            CHECK(next >= level);
            level = next;
            if (backlog == 0 ||
                (backlog <= documented_distance(&heap) && load.busy_bytes <= heap.soft_limit))
                CHECK_EQ(level, 0);
        }
        CHECK_EQ(level, WISP__TOP_DEBT_LEVEL);
    }
}

/* Two seconds of 16 threads at the top level must fit too. */
static void a_backlog_stays_within_a_third_above_the_soft_limit(void)
{
    for (int i = 0; i < LOADS / 10; i++) {
        Model heap = {.growth_percent = 100, .soft_limit = any_size(64 * MIB, 4 * WISP__GIB)};
        heap.live = tap_random(&seed) % heap.soft_limit;
        struct wisp__load load = load_of(&heap);
        for (uint64_t ns = 0; ns < 16 * (2 * WISP__SECOND); load.busy_bytes += 256 * KIB)
            ns += wisp__policy_price(wisp__policy_backlog_level(&load, load.busy_bytes - heap.live),
                                     256 * KIB);
        CHECK_AT_MOST(load.busy_bytes, heap.soft_limit + heap.soft_limit / 3);
    }
}

/* Each cycle's wait for the sweep adds pages that then stay in use, at whatever speed is paid for.
 */
static void withheld_slots_do_not_pile_up_to_the_ceiling(void)
{
    for (int i = 0; i < LOADS; i++) {
        uint64_t container = any_size(512 * MIB, 8 * WISP__GIB);
        Model heap = {.growth_percent = 100, .soft_limit = container / 4 * 3};
        heap.live = container / 100 * (10 + tap_random(&seed) % 80);
        uint64_t wait_ns = any_size(10 * WISP__US, 10 * WISP__MS);
        for (int cycle = 0; cycle < 1000; cycle++) {
            for (uint64_t ns = 0; ns < wait_ns;) {
                struct wisp__load load = load_of(&heap);
                unsigned level = wisp__policy_withheld_level(&load);
                CHECK(level == 0 || (heap.free_slots != 0 && footprint(&heap) > heap.soft_limit));
                ns += 3 * WISP__US + wisp__policy_price(level, WISP__PAGE_BYTES);
                heap.free_slots += ns < wait_ns ? WISP__PAGE_BYTES : 0;
            }
        }
        CHECK_AT_MOST(footprint(&heap), container);
    }
}

static void prices_and_patience_rise_but_never_freeze_a_thread(void)
{
    CHECK_EQ(wisp__policy_price(0, UINT64_MAX), 0);
    CHECK_EQ(wisp__policy_busy_patience(0), 0);
    CHECK_EQ(wisp__policy_busy_patience(WISP__TOP_DEBT_LEVEL), WISP__SECOND);
    for (unsigned level = 1; level <= WISP__TOP_DEBT_LEVEL; level++) {
        CHECK(wisp__policy_busy_patience(level) >= wisp__policy_busy_patience(level - 1));
        CHECK(wisp__policy_price(level, KIB) > 2 * wisp__policy_price(level - 1, KIB));
        CHECK_EQ(wisp__policy_price(level, 32 * KIB), 32 * wisp__policy_price(level, KIB));
        for (int i = 0; i < LOADS; i++) {
            uint64_t bytes = any_size(0, UINT64_MAX);
            CHECK_AT_MOST(wisp__policy_price(level, bytes), WISP__SECOND);
            CHECK_AT_MOST(wisp__policy_price(level, bytes / 2), wisp__policy_price(level, bytes));
        }
    }
}

/* A share of 60% stopped needs a rest of two thirds of the pause. */
static void a_rest_is_no_longer_than_its_pause(void)
{
    for (int i = 0; i < LOADS; i++) {
        uint64_t pause = any_size(0, 3600 * WISP__SECOND);
        CHECK_AT_MOST(wisp__policy_rest(pause, false), pause);
        CHECK_AT_MOST(pause * 2 / 3, wisp__policy_rest(pause, false));
        CHECK_AT_MOST(2 * pause, wisp__policy_rest(pause, true));
    }
}

/* External bytes can be as many as the address space holds. */
static uint64_t any_count(void)
{
    return one_in(4) ? 0 : one_in(4) ? (uint64_t)1 << 48 : any_size(0, (uint64_t)1 << 48);
}

static void extreme_settings_neither_trap_nor_wrap(void)
{
    const uint64_t limits[] = {4 * WISP__PAGE_BYTES, UINT64_MAX / 2 - 1, UINT64_MAX / 2,
                               UINT64_MAX - 1, UINT64_MAX};
    for (int i = 0; i < 100 * LOADS; i++) {
        struct wisp__load load = {.growth_percent = one_in(2) ? 1 : 10000};
        load.floor_bytes = one_in(2) ? KIB : WISP__MAX_SPACE_BYTES;
        load.soft_limit_bytes = limits[tap_random(&seed) % COUNT_OF(limits)];
        uint64_t *counts[] = {&load.cost_bytes,      &load.fragmented_bytes, &load.grown_bytes,
                              &load.busy_bytes,      &load.reusable_bytes,   &load.taken_bytes,
                              &load.busy_grown_bytes};
        for (size_t count = 0; count < COUNT_OF(counts); count++)
            *counts[count] = any_count();
        struct wisp__verdict verdict = wisp__policy_judge(&load, 0);
        CHECK_AT_MOST(verdict.level, verdict.is_due ? WISP__TOP_DEBT_LEVEL : 0);
        CHECK(verdict.is_due ? verdict.percent == 100 : verdict.percent < 100);
        CHECK(!verdict.is_due || wisp__policy_judge(&load, any_count()).is_due);
        CHECK_AT_MOST(wisp__policy_backlog_level(&load, any_count()), WISP__TOP_DEBT_LEVEL);
        CHECK_AT_MOST(wisp__policy_withheld_level(&load), WISP__TOP_DEBT_LEVEL);
        uint64_t drop = wisp__policy_bytes_to_drop(load.soft_limit_bytes, load.cost_bytes,
                                                   load.fragmented_bytes);
        CHECK_AT_MOST(drop, load.cost_bytes);
        if (load.soft_limit_bytes > WISP__GIB) {
            CHECK(!verdict.by_limit && drop == 0);
            CHECK(wisp__policy_free_allowance(&load) > WISP__MAX_SPACE_BYTES);
            CHECK(verdict.is_due || load.grown_bytes < load.floor_bytes ||
                  load.grown_bytes < 100 * load.cost_bytes ||
                  load.grown_bytes < load.fragmented_bytes);
        }
    }
}

static bool is_idle_after(uint64_t seconds, struct wisp__idleness idleness)
{
    idleness.since_pause_ns = seconds * WISP__SECOND;
    return wisp__policy_is_idle(idleness);
}

static bool becomes_idle_at(uint64_t seconds, struct wisp__idleness idleness)
{
    return !is_idle_after(seconds - 1, idleness) && is_idle_after(seconds, idleness);
}

static void only_a_quiet_heap_is_collected_soon(void)
{
    typedef struct wisp__idleness Idleness;
    uint64_t long_ago = 60 * WISP__SECOND;
    CHECK(becomes_idle_at(10, (Idleness){.since_scope_ns = long_ago}));
    CHECK(becomes_idle_at(180, (Idleness){.since_scope_ns = WISP__SECOND}));
    CHECK(becomes_idle_at(180, (Idleness){.doomed_bytes = WISP__GIB}));
    CHECK(becomes_idle_at(3, (Idleness){.since_scope_ns = long_ago, .doomed_bytes = WISP__GIB}));
    CHECK(becomes_idle_at(20, (Idleness){.since_scope_ns = long_ago, .pause_ns = 2000 * WISP__MS}));
    /* A program that names a time gets it, busy or not. */
    CHECK(becomes_idle_at(5, (Idleness){.setting_ms = 5000}));
}

/* The tests' own objects are compiled without the checks, so this breaks one of the library's. */
static void release_a_role_that_is_not_held(void)
{
    struct wisp__role role = {0};
    wisp__role_release(&role);
}

static void a_broken_invariant_aborts_a_test_build(void)
{
    CHECK(aborts_saying(release_a_role_that_is_not_held, "broken invariant: wisp__role_is_mine"));
}

int main(void)
{
    seed = tap_seed();
    TAP_RUN(a_steady_load_has_a_steady_footprint);
    TAP_RUN(collections_never_come_back_to_back);
    TAP_RUN(live_data_at_70_percent_stays_inside_its_container);
    TAP_RUN(debt_bounds_a_heap_that_cannot_collect);
    TAP_RUN(a_backlog_costs_more_as_it_grows);
    TAP_RUN(a_backlog_stays_within_a_third_above_the_soft_limit);
    TAP_RUN(withheld_slots_do_not_pile_up_to_the_ceiling);
    TAP_RUN(prices_and_patience_rise_but_never_freeze_a_thread);
    TAP_RUN(a_rest_is_no_longer_than_its_pause);
    TAP_RUN(extreme_settings_neither_trap_nor_wrap);
    TAP_RUN(only_a_quiet_heap_is_collected_soon);
    TAP_RUN(a_broken_invariant_aborts_a_test_build);
    return tap_done();
}
