/* The footprint against what the kernel charges: side tables, free pages, holes and huge pages. */
#include "../core/gates.h"
#include "../core/reuse.h"
#include "../faults/process.h"
#include "base/offheap.h"
#include "heap/holes.h"
#include "heap/scavenge.h"
#include "load.h"

/* A huge page that has only just been begun, and the threads' stacks. */
#define SLACK_BYTES (3 * MIB)

static size_t resident_before;

static bool begin_measuring(void)
{
    if (!runs_natively())
        tap_skip("a tool adds memory of its own");
    resident_before = process_bytes("RssAnon:");
    return runs_natively();
}

static size_t resident_bytes(void)
{
    return wisp__less(process_bytes("RssAnon:"), resident_before);
}

static void check_footprint_is_resident(wisp_thread *t)
{
    /* The role keeps the background thread from giving memory back between the two readings. */
    wisp__role_take(&t->heap->collector.cycle.role);
    CHECK_AT_MOST(resident_bytes(), stats_of(t).footprint_bytes + SLACK_BYTES);
    CHECK_AT_MOST(stats_of(t).footprint_bytes, resident_bytes() + SLACK_BYTES);
    wisp__role_release(&t->heap->collector.cycle.role);
}

/* What the background thread does once pages have been unused for some seconds. */
static void *give_back_now(void *arg)
{
    wisp_heap *heap = arg;
    wisp__role_take(&heap->collector.cycle.role);
    for (size_t chunk = 0; chunk < wisp__page_count(&heap->space) / WISP__CHUNK_PAGES; chunk++) {
        wisp__scavenge_chunk(&heap->space, chunk, 0);
        wisp__punch_holes(&heap->space, chunk, 0);
    }
    wisp__role_release(&heap->collector.cycle.role);
    return NULL;
}

static void take_weak_pointers(wisp_thread *t, wisp_root *list, size_t stride)
{
    wisp_enter(t);
    size_t index = 0;
    for (Block *block = wisp_root_get(list); block; block = block->next)
        if (index++ % stride == 0)
            wisp_weak_of(t, block);
    wisp_leave(t);
}

static void the_footprint_follows_the_resident_size(void)
{
    if (!begin_measuring())
        return;
    wisp_thread *t = open_manual_heap();
    wisp_root *list = keep_blocks(t, 60 * MIB);
    check_footprint_is_resident(t);
    take_weak_pointers(t, list, 1);
    CHECK(stats_of(t).footprint_bytes >= 75 * MIB);
    check_footprint_is_resident(t);

    thin_out(t, list, BLOCKS_PER_PAGE);
    CHECK_EQ(wisp_collect(t), 0);
    give_back_now(t->heap);
    check_footprint_is_resident(t);
    keep_blocks(t, 56 * MIB);
    check_footprint_is_resident(t);
    close_heap(t);
}

/* As the batches of mark after mark. The footprint does not count what has been freed. */
static void freed_off_heap_memory_is_used_again(void)
{
    enum {
        BATCH_BYTES = 16 * KIB + 16
    };
    static void *batches[400];
    if (!begin_measuring())
        return;
    for (int mark = 0; mark < 20; mark++) {
        for (size_t i = 0; i < COUNT_OF(batches); i++) {
            batches[i] = wisp__malloc(BATCH_BYTES);
            REQUIRE(batches[i]);
            memset(batches[i], 1, BATCH_BYTES);
        }
        CHECK_AT_MOST(resident_bytes(), 2 * COUNT_OF(batches) * BATCH_BYTES);
        for (size_t i = 0; i < COUNT_OF(batches); i++)
            wisp__free(batches[i]);
    }
    wisp__offheap_purge();
}

/* As an array that grows: it seldom fits where it was before, so those pages must go back. */
static void large_objects_of_growing_size_stay_inside_the_container(void)
{
    const size_t container = 64 * MIB;
    if (!begin_measuring())
        return;
    wisp_thread *t = open_with_soft_limit(container / 4 * 3);
    keep_blocks(t, container / 5);
    wisp_root *array = keep_blocks(t, 0);
    for (size_t bytes = MIB; bytes < container / 4; bytes += bytes / 16) {
        wisp_enter(t);
        Bytes *grown = new_bytes(t, bytes);
        memset(grown->data, 1, bytes);
        wisp_root_set(t, array, grown);
        wisp_leave(t);
        CHECK_AT_MOST(resident_bytes(), container);
    }
    make_garbage(t, 4 * MIB);
    CHECK_AT_MOST(resident_bytes(), container / 4 * 3 + SLACK_BYTES);
    close_heap(t);
}

static void free_pages_past_the_soft_limit_go_back_at_once(void)
{
    wisp_thread *t = open_with_soft_limit(16 * MIB);
    wisp_enter(t);
    new_bytes(t, 32 * MIB);
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    /* A thread that finds the collector's role taken leaves it to its next allocation. */
    make_garbage(t, 8 * MIB);
    CHECK_AT_MOST(stats_of(t).footprint_bytes, 18 * MIB);
    close_heap(t);
}

static bool system_pages_are_too_large(void)
{
    if (wisp__system_page_bytes() > 4 * KIB)
        tap_skip("the figures are for system pages of 4 KiB");
    return wisp__system_page_bytes() > 4 * KIB;
}

static void fill(wisp_thread *t, wisp_root *list, unsigned char byte)
{
    wisp_enter(t);
    for (Block *block = wisp_root_get(list); block; block = block->next) {
        CHECK(is_filled(block->data, 0, sizeof block->data));
        memset(block->data, byte, sizeof block->data);
    }
    wisp_leave(t);
}

static size_t bytes_filled_with(wisp_thread *t, wisp_root *list, unsigned char byte)
{
    size_t bytes = 0;
    wisp_enter(t);
    for (const Block *block = wisp_root_get(list); block; block = block->next)
        bytes += is_filled(block->data, byte, sizeof block->data) * sizeof *block;
    wisp_leave(t);
    return bytes;
}

/* One block survives in each page. */
static wisp_root *make_sparse_pages(wisp_thread *t, size_t bytes)
{
    skip_quarantine(t);
    wisp_root *list = keep_blocks(t, bytes);
    fill(t, list, 1);
    thin_out(t, list, BLOCKS_PER_PAGE);
    CHECK_EQ(wisp_collect(t), 0);
    return list;
}

static void sparse_pages_get_holes_with_no_call(void)
{
    const size_t bytes = 16 * MIB;
    if (system_pages_are_too_large())
        return;
    wisp_thread *t = open_manual_heap();
    wisp_root *list = make_sparse_pages(t, bytes);
    uint64_t whole = stats_of(t).footprint_bytes;
    WAIT_UNTIL(atomic_load(&t->space->hole_bytes) == bytes / 8 * 7);
    CHECK_AT_MOST(stats_of(t).footprint_bytes, whole / 4);
    CHECK_EQ(bytes_filled_with(t, list, 1), bytes / BLOCKS_PER_PAGE);

    wisp_root_free(list);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(atomic_load(&t->space->hole_bytes), 0);
    close_heap(t);
}

static void an_allocator_overtakes_the_punching_of_holes(void)
{
    const size_t bytes = MIB;
    if (system_pages_are_too_large())
        return;
    wisp_thread *t = open_manual_heap();
    close_gate(&gates[0], "holes.punching");
    wisp_root *old = make_sparse_pages(t, bytes);
    pthread_t puncher = start_thread(give_back_now, t->heap);
    await_arrival(&gates[0]);
    wisp_root *overtaking = keep_blocks(t, bytes);
    fill(t, overtaking, 2);
    open_gate(&gates[0]);
    join_thread(puncher);
    CHECK_EQ(bytes_filled_with(t, overtaking, 2), bytes);
    CHECK_EQ(bytes_filled_with(t, old, 1), bytes / BLOCKS_PER_PAGE);
    CHECK_EQ(atomic_load(&t->space->hole_bytes), bytes / 8 * 7);

    /* The pages that it had to leave alone are back in their pool. */
    uint64_t used = stats_of(t).used_bytes;
    fill(t, keep_blocks(t, bytes - bytes / BLOCKS_PER_PAGE), 3);
    CHECK_EQ(stats_of(t).used_bytes, used);
    CHECK_EQ(atomic_load(&t->space->hole_bytes), 0);
    close_heap(t);
}

/* Whether the kernel may use a huge page at the address. */
static bool is_advised_huge(const void *address)
{
    char line[512];
    bool inside = false;
    bool huge = false;
    FILE *file = fopen("/proc/self/smaps", "re");
    REQUIRE(file);
    while (fgets(line, sizeof line, file)) {
        char *rest;
        uintptr_t start = strtoull(line, &rest, 16);
        if (*rest == '-') {
            inside =
                start <= (uintptr_t)address && (uintptr_t)address < strtoull(rest + 1, NULL, 16);
        } else if (inside && strncmp(line, "VmFlags:", 8) == 0) {
            huge = strstr(line, " hg") != NULL;
            CHECK(huge || strstr(line, " nh"));
        }
    }
    fclose(file);
    return huge;
}

static void only_dense_regions_may_be_huge(void)
{
    if (getenv("WISP_TEST_RUNNER") || system_pages_are_too_large() ||
        access("/sys/kernel/mm/transparent_hugepage", F_OK) != 0) {
        tap_skip("needs the kernel's huge pages of 2 MiB");
        return;
    }
    wisp_config config = quiet_config();
    config.min_growth_bytes = 1024 * MIB;
    config.huge_pages_after_bytes = MIB;
    wisp_thread *t = open_heap(&config);
    /* The side tables' huge pages begin at 32 MiB of objects. */
    size_t granule = 36 * MIB / WISP__GRANULE_BYTES;
    const void *objects = wisp__address_of(t->space, granule);
    const void *marks = (const void *)&t->space->marks[granule];
    const void *serials = (const void *)&t->space->serials[granule];
    wisp_root *list = keep_blocks(t, 48 * MIB);
    CHECK(is_advised_huge(objects) && is_advised_huge(marks));

    uint64_t before = stats_of(t).footprint_bytes;
    take_weak_pointers(t, list, KIB);
    CHECK_EQ(stats_of(t).footprint_bytes - before, 48 * WISP__PAGE_BYTES / 4);
    CHECK(!is_advised_huge(serials));
    take_weak_pointers(t, list, BLOCKS_PER_PAGE);
    WAIT_UNTIL(is_advised_huge(serials));

    /* The kernel would fill in what is given back from a region that stayed huge. */
    thin_out(t, list, BLOCKS_PER_PAGE);
    CHECK_EQ(wisp_collect(t), 0);
    give_back_now(t->heap);
    CHECK(!is_advised_huge(objects) && is_advised_huge(marks));
    thin_out(t, list, 16);
    CHECK_EQ(wisp_collect(t), 0);
    give_back_now(t->heap);
    CHECK(!is_advised_huge(objects) && !is_advised_huge(marks) && !is_advised_huge(serials));

    keep_blocks(t, 48 * MIB);
    WAIT_UNTIL(is_advised_huge(objects));
    close_heap(t);
}

int main(void)
{
    ignore_verify_and_torture();
    install_gates();
    TAP_RUN(the_footprint_follows_the_resident_size);
    TAP_RUN(freed_off_heap_memory_is_used_again);
    TAP_RUN(large_objects_of_growing_size_stay_inside_the_container);
    TAP_RUN(free_pages_past_the_soft_limit_go_back_at_once);
    TAP_RUN(sparse_pages_get_holes_with_no_call);
    TAP_RUN(an_allocator_overtakes_the_punching_of_holes);
    TAP_RUN(only_dense_regions_may_be_huge);
    return tap_done();
}
