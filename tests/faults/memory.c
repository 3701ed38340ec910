/* Memory comes back. With --full, the bursts are 600 MiB, every setting has its default, and the
 * time until nine tenths are back is printed. */
#include "workloads.h"

static bool full_size;

static size_t resident_bytes(void)
{
    return process_bytes("VmRSS:");
}

static size_t burst_bytes(void)
{
    return (full_size ? 600 : 64) * MIB;
}

static Vector *plain_part(wisp_thread *t)
{
    Vector *part = new_vector(t, 2);
    part->items[1] = new_list(t, 2000);
    return part;
}

/* Weak pointers fill the serial table. A buffer's bytes go only when its finalizer has run, and
 * what that object refers to only a collection later. */
static Vector *mixed_part(wisp_thread *t)
{
    static const char bytes[1000];
    Vector *part = new_vector(t, 32);
    Mortal *mortal = WISP_NEW(t, Mortal);
    REQUIRE(mortal);
    mortal->child = new_node(t, 1);
    mortal->child->right = new_list(t, 1000);
    for (Node *node = mortal->child->right; node; node = node->left)
        node->weak = wisp_weak_of(t, node);
    part->items[1] = mortal;
    for (size_t i = 2; i < part->length; i++) {
        part->items[i] = wisp_buffer_new(t);
        REQUIRE(wisp_buffer_append(t, part->items[i], bytes, sizeof bytes) == 0);
    }
    return part;
}

/* Builds a chain of parts until the process has grown by the burst. */
static wisp_root *build_burst(wisp_thread *t, Vector *(*new_part)(wisp_thread *t))
{
    size_t goal = resident_bytes() + burst_bytes();
    wisp_root *root = new_root(t, NULL);
    while (resident_bytes() < goal) {
        wisp_enter(t);
        for (int i = 0; i < 32; i++) {
            Vector *part = new_part(t);
            part->items[0] = wisp_root_get(root);
            wisp_root_set(t, root, part);
        }
        wisp_leave(t);
    }
    return root;
}

static void drop_and_wait(const char *kind, Vector *(*new_part)(wisp_thread *t))
{
    wisp_config config = WISP_CONFIG_INIT;
    config.idle_collect_ms = full_size ? 0 : 50;
    size_t before = resident_bytes();
    wisp_thread *t = open_heap(&config);
    wisp_root *root = build_burst(t, new_part);
    /* The worst case: the idle time starts afresh, after a pause that found all of it alive. */
    CHECK_EQ(wisp_collect(t), 0);
    size_t peak = resident_bytes();
    wisp_root_free(root);
    uint64_t start = wisp__now();
    while (resident_bytes() > before + burst_bytes() / 10)
        sleep_us(50000);
    printf("# %s: from %zu MiB to %zu MiB in %.1f s\n", kind, peak / MIB, resident_bytes() / MIB,
           (double)(wisp__now() - start) / 1e9);
    if (full_size) {
        sleep_us(3000000);
        printf("# %s: %zu MiB three seconds later\n", kind, resident_bytes() / MIB);
    }
    run_every_workload(t);
    close_heap(t);
}

static void destroy_a_burst(void)
{
    size_t before = resident_bytes();
    wisp_thread *t = open_heap(NULL);
    build_burst(t, mixed_part);
    close_heap(t);
    CHECK(resident_bytes() < before + burst_bytes() / 10);
}

static void a_dropped_burst_goes_back_with_no_further_call(void)
{
    if (!runs_natively()) {
        tap_skip("the tool keeps shadow memory and freed blocks resident");
        return;
    }
    pid_t plain = start_child();
    if (plain == 0) {
        drop_and_wait("plain objects", plain_part);
        end_child();
    }
#ifdef WISP_HAVE_JEMALLOC /* the C library's heap is the application's to trim */
    pid_t mixed = start_child();
    if (mixed == 0) {
        drop_and_wait("weak pointers, finalizers and buffers", mixed_part);
        end_child();
    }
    CHECK(child_passed(mixed));
#endif
    CHECK(child_passed(plain));
}

static void destroying_a_heap_gives_its_off_heap_memory_back(void)
{
    bool has_own_arena = false;
#ifdef WISP_HAVE_JEMALLOC
    has_own_arena = true;
#endif
    if (has_own_arena && runs_natively())
        CHECK(passes_in_child(destroy_a_burst));
    else
        tap_skip("only wisp's own jemalloc arena is purged");
}

static uint64_t cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * WISP__SECOND + (uint64_t)used.tv_nsec;
}

/* It counts wake-ups and collections, which load does not change, and only prints the time. */
static void an_idle_heap_sleeps(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.markers = 4;
    wisp_thread *t = open_heap(&config);
    wisp_enter(t);
    wisp_root *root = new_root(t, new_list(t, 200000));
    use_finalizers(t);
    wisp_leave(t);
    collect_fully(t);
    WAIT_UNTIL(threads_named("wisp-marker").count == 3 && threads_named("wisp").awake == 0);
    uint64_t start = wisp__now();
    Threads all = threads_named("wisp");
    Threads markers = threads_named("wisp-marker");
    uint64_t collections = stats_of(t).collections;
    uint64_t cpu = cpu_ns();
    sleep_us(full_size ? 9000000 : 1200000);
    cpu = cpu_ns() - cpu;
    size_t wakeups = threads_named("wisp").sleeps - all.sleeps;
    size_t marker_wakeups = threads_named("wisp-marker").sleeps - markers.sleeps;
    uint64_t elapsed = wisp__now() - start;
    printf("# %zu wake-ups and %.2f ms of CPU in %.1f s\n", wakeups, (double)cpu / 1e6,
           (double)elapsed / 1e9);
    if (runs_natively() && stats_of(t).collections == collections) {
        CHECK(wakeups <= 2 * (elapsed / WISP__SECOND + 2));
        CHECK_EQ(marker_wakeups, 0);
    }
    CHECK(stats_of(t).collections <= collections + elapsed / (5 * WISP__SECOND));
    wisp_root_free(root);
    close_heap(t);
}

static size_t count_mappings(void)
{
    size_t count = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    REQUIRE(maps);
    for (int c; (c = fgetc(maps)) != EOF;)
        count += c == '\n';
    fclose(maps);
    return count;
}

/* One heap in a hundred is used in earnest, and starts all its threads. */
static void make_heaps(int count)
{
    for (int i = 0; i < count; i++) {
        wisp_thread *t = open_heap(NULL);
        if (i % 100 == 0)
            run_every_workload(t);
        wisp_enter(t);
        new_root(t, new_node(t, 1));
        wisp_leave(t);
        close_heap(t);
    }
    WAIT_UNTIL(threads_named("wisp").count == 0);
}

static void ten_thousand_heaps_leak_nothing(void)
{
    make_heaps(200);
    long blocks = atomic_load(&wisp__test_offheap_blocks);
    size_t descriptors = count_descriptors();
    size_t mappings = count_mappings();
    size_t resident = resident_bytes();
    size_t address_space = process_bytes("VmSize:");
    make_heaps(runs_natively() ? 10000 : 300);
    CHECK_EQ(atomic_load(&wisp__test_offheap_blocks), blocks);
    CHECK_EQ(count_descriptors(), descriptors);
    printf("# mappings from %zu to %zu, resident KiB from %zu to %zu\n", mappings, count_mappings(),
           resident / KIB, resident_bytes() / KIB);
    if (runs_natively()) {
        /* The C library may yet cache another stack, or open another arena. */
        CHECK(count_mappings() <= mappings + 64);
        CHECK(process_bytes("VmSize:") <= address_space + 2048 * MIB);
        CHECK(resident_bytes() <= resident + 2 * MIB);
    }
}

int main(int argc, char **argv)
{
    full_size = argc > 1 && strcmp(argv[1], "--full") == 0;
    ignore_verify_and_torture();
    TAP_RUN(a_dropped_burst_goes_back_with_no_further_call);
    TAP_RUN(destroying_a_heap_gives_its_off_heap_memory_back);
    TAP_RUN(an_idle_heap_sleeps);
    TAP_RUN(ten_thousand_heaps_leak_nothing);
    return tap_done();
}
