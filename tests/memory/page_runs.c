/* The search for runs of free pages, against a model that always looks from the start. */
#include "../core/fixture.h"

#include "base/testing.h"
#include "heap/pages.h"
#include "world/world.h"

enum {
    CHUNKS = 48,
    PAGES = CHUNKS * WISP__CHUNK_PAGES
};

static struct wisp__space *space;

/* The heap cannot grow, and the test holds every page. None is ever touched. */
static wisp_thread *open_full_heap(void)
{
    unsetenv("WISP_OPTIONS"); /* some modes set reserve_bytes */
    wisp_config config = WISP_CONFIG_INIT;
    config.reserve_bytes = PAGES * WISP__PAGE_BYTES;
    config.idle_collect_ms = WISP_OFF;
    wisp_thread *t = open_heap(&config);
    space = t->space;
    REQUIRE(wisp__pages_take(space, PAGES) == 0);
    return t;
}

static void give_back(size_t first, size_t count)
{
    wisp__pages_offer(space, first, count);
    atomic_fetch_sub(&space->used_pages, count);
}

static size_t first_fit(const bool is_free[PAGES], size_t count)
{
    for (size_t page = 0, length = 0; page < PAGES; page++) {
        length = is_free[page] ? length + 1 : 0;
        if (length == count)
            return page + 1 - count;
    }
    return WISP__NO_PAGE;
}

static size_t draw_length(uint64_t *seed)
{
    return 1 + tap_random(seed) % ((size_t)2 << tap_random(seed) % 8);
}

static void the_lowest_run_that_fits_is_taken(void)
{
    static bool is_free[PAGES];
    uint64_t seed = tap_seed();
    size_t taken = 0, refused = 0;
    wisp_thread *t = open_full_heap();
    for (int step = 0; step < 20000; step++) {
        size_t count = draw_length(&seed);
        if (tap_random(&seed) % 2 == 0) {
            size_t first = tap_random(&seed) % PAGES, end = first;
            while (end < PAGES && end < first + count && !is_free[end])
                is_free[end++] = true;
            give_back(first, end - first);
            continue;
        }
        size_t expected = first_fit(is_free, count);
        REQUIRE(wisp__pages_take(space, count) == expected);
        refused += expected == WISP__NO_PAGE;
        if (expected != WISP__NO_PAGE) {
            memset(&is_free[expected], false, count);
            taken++;
        }
    }
    CHECK(taken > 1000 && refused > 100);
    close_heap(t);
}

static size_t chunks_searched;

static void count_searches(const char *step)
{
    if (strcmp(step, "pages.searching") == 0)
        chunks_searched++;
}

static void short_gaps_are_passed_once(void)
{
    enum {
        RUNS = 100
    };
    for (size_t gap = 1; gap < 5; gap++) {
        wisp_thread *t = open_full_heap();
        size_t room = PAGES - RUNS * (gap + 1);
        for (size_t page = 0; page + gap < room; page += gap + 1)
            give_back(page, gap);
        give_back(room, PAGES - room);
        chunks_searched = 0;
        wisp__test_on_step = count_searches;
        for (size_t run = 0; run < RUNS; run++)
            CHECK_EQ(wisp__pages_take(space, gap + 1), room + run * (gap + 1));
        wisp__test_on_step = (void (*)(const char *))0;
        CHECK(chunks_searched <= CHUNKS + 2 * RUNS);
        close_heap(t);
    }
}

/* Plays a sweeper that frees a run behind the search, and a rival search that learns of it. */
static void overtake_the_search(const char *step)
{
    if (strcmp(step, "pages.hinting") != 0)
        return;
    wisp__test_on_step = (void (*)(const char *))0;
    give_back(WISP__CHUNK_PAGES, 5);
    CHECK_EQ(wisp__pages_take(space, 3), WISP__CHUNK_PAGES);
}

static void a_run_that_a_race_hid_is_still_room(void)
{
    wisp_thread *t = open_full_heap();
    give_back(PAGES - 2, 2);
    wisp__test_on_step = overtake_the_search;
    CHECK_EQ(wisp__pages_take(space, 2), PAGES - 2);
    CHECK_EQ(wisp__pages_take(space, 2), WISP__CHUNK_PAGES + 3);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(the_lowest_run_that_fits_is_taken);
    TAP_RUN(short_gaps_are_passed_once);
    TAP_RUN(a_run_that_a_race_hid_is_still_room);
    return tap_done();
}
