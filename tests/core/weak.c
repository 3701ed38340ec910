/* Weak pointers (rule 3). */
#include "fixture.h"
#include "reuse.h"

typedef struct Twin {
    uint64_t words[sizeof(Node) / sizeof(uint64_t)];
} Twin;
WISP_TYPE(Twin);
WISP_DECLARE_WEAK_PTR(Node);

static void a_weak_pointer_gives_its_object(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Node *node = new_node(t, 1);
    Bytes *large = new_bytes(t, MIB);
    wisp_weak weak = wisp_weak_of(t, node);
    CHECK(weak.bits != 0);
    CHECK(wisp_weak_get(t, wisp_weak_of(t, large)) == large);
    for (int round = 0; round < 2; round++) {
        CHECK(wisp_weak_of(t, node).bits == weak.bits);
        CHECK(wisp_weak_get(t, weak) == node);
        CHECK(WISP_WEAK_GET(t, Node, weak) == node);
        CHECK(WISP_WEAK_GET(t, Twin, weak) == NULL);
        CHECK(WISP_WEAK_PTR_GET(t, Node, WISP_WEAK_PTR_OF(t, Node, node)) == node);
        CHECK_EQ(wisp_collect(t), 0);
    }
    CHECK(wisp_weak_of(t, NULL).bits == 0);
    CHECK(wisp_weak_get(t, (wisp_weak){0}) == NULL);
    wisp_leave(t);
    close_heap(t);
}

static void any_bits_are_safe(void)
{
    uint64_t seed = tap_seed();
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Node *without_serial = new_list(t, 100);
    Node *killed = new_node(t, 1);
    wisp_weak_of(t, killed);
    wisp_kill(t, killed);
    uint64_t valid = wisp_weak_of(t, new_node(t, 2)).bits;

    for (int bit = 0; bit < 64; bit++)
        CHECK(!wisp_weak_get(t, (wisp_weak){valid ^ (uint64_t)1 << bit}));
    for (int i = 0; i < 100000; i++) {
        wisp_weak random = {tap_random(&seed)};
        CHECK(!wisp_weak_get(t, random) && !WISP_WEAK_GET(t, Node, random));
    }
    /* The values that could stand for "no serial" or "killed", at every nearby index. */
    static const uint64_t reserved[] = {0, 0x80000000, 0x80000001, 0xfffffffe, 0xffffffff};
    for (uint32_t index = (uint32_t)valid - 4096; index != (uint32_t)valid + 4096; index++)
        for (size_t i = 0; i < COUNT_OF(reserved); i++)
            CHECK(!wisp_weak_get(t, (wisp_weak){reserved[i] << 32 | index}));
    WISP_KEEP(without_serial);
    wisp_leave(t);
    close_heap(t);
}

static void stays_null_when_its_slot_is_reused_by(const wisp_type *type)
{
    enum {
        COUNT = 4000
    };
    static wisp_weak old[COUNT];
    wisp_thread *t = open_manual_heap();
    skip_quarantine(t);
    wisp_enter(t);
    Node *watched = NULL;
    for (size_t i = 0; i < COUNT; i++) {
        Node *node = new_node(t, i);
        old[i] = wisp_weak_of(t, node);
        if (i == COUNT / 2)
            watched = node;
    }
    wisp_leave(t);

    int reuses = 0;
    for (int round = 0; round < 5; round++) {
        collect_fully(t);
        wisp_enter(t);
        for (int i = 0; i < 4 * COUNT; i++) {
            void *fresh = wisp_new(t, type, 0);
            CHECK(wisp_weak_get(t, wisp_weak_of(t, fresh)) == fresh);
            reuses += fresh == watched;
        }
        for (size_t i = 0; i < COUNT; i++)
            CHECK(!wisp_weak_get(t, old[i]));
        wisp_leave(t);
    }
    CHECK(reuses > 0);
    close_heap(t);
}

static void stays_null_when_the_same_type_reuses_its_slot(void)
{
    stays_null_when_its_slot_is_reused_by(WISP_TYPEOF(Node));
}

static void stays_null_when_another_type_reuses_its_slot(void)
{
    stays_null_when_its_slot_is_reused_by(WISP_TYPEOF(Twin));
}

static int compare_bits(const void *left, const void *right)
{
    uint64_t a = ((const wisp_weak *)left)->bits;
    uint64_t b = ((const wisp_weak *)right)->bits;
    return (a > b) - (a < b);
}

static void dead_keys_stay_distinct_and_unchanged(void)
{
    enum {
        COUNT = 1000
    };
    static wisp_weak copies[COUNT];
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Vector *table = new_vector(t, COUNT);
    wisp_root *root = new_root(t, table);
    wisp_leave(t);
    for (size_t i = 0; i < COUNT; i++) {
        wisp_enter(t);
        Node *entry = table->items[i] = new_node(t, i);
        copies[i] = entry->weak = wisp_weak_of(t, new_bytes(t, 8));
        wisp_leave(t);
        /* Keys then share slots. */
        if (i % 50 == 49)
            CHECK_EQ(wisp_collect(t), 0);
    }
    wisp_enter(t);
    for (size_t i = 0; i < COUNT; i++) {
        const Node *entry = table->items[i];
        CHECK(entry->weak.bits == copies[i].bits && !wisp_weak_get(t, entry->weak));
    }
    wisp_leave(t);
    qsort(copies, COUNT, sizeof copies[0], compare_bits);
    for (size_t i = 1; i < COUNT; i++)
        CHECK(copies[i - 1].bits != copies[i].bits);
    wisp_root_free(root);
    close_heap(t);
}

static void another_heaps_weak_pointer_misses(void)
{
    wisp_thread *one = open_heap(NULL);
    wisp_thread *two = open_heap(NULL);
    wisp_enter(one);
    wisp_enter(two);
    Node *first = new_node(one, 1);
    Node *second = new_node(two, 2);
    wisp_weak in_one = wisp_weak_of(one, first);
    wisp_weak in_two = wisp_weak_of(two, second);
    CHECK(!wisp_weak_get(two, in_one) && !wisp_weak_get(one, in_two));
    wisp_leave(two);
    wisp_leave(one);
    close_heap(two);
    close_heap(one);
}

static struct {
    wisp_heap *heap;
    wisp_weak weak;
    atomic_bool stop;
    atomic_int reads;
} shared;

static void *poll_until_null(void *unused)
{
    wisp_thread *t = wisp_attach(shared.heap, "poller");
    REQUIRE(t);
    while (is_alive(t, shared.weak)) {
        atomic_fetch_add(&shared.reads, 1);
        sleep_us(20);
    }
    CHECK(!is_alive(t, shared.weak));
    atomic_store(&shared.stop, true);
    wisp_detach(t);
    return unused;
}

static void polling_does_not_keep_the_target_alive(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    wisp_root *root = new_root(t, new_node(t, 1));
    shared.heap = wisp_thread_heap(t);
    shared.weak = wisp_weak_of(t, wisp_root_get(root));
    wisp_leave(t);

    pthread_t poller = start_thread(poll_until_null, NULL);
    WAIT_UNTIL(atomic_load(&shared.reads) > 10);
    wisp_root_free(root);
    WAIT_UNTIL(wisp_collect(t) == 0 && atomic_load(&shared.stop));
    join_thread(poller);
    close_heap(t);
}

static void *resolve_the_latest(void *unused)
{
    wisp_thread *t = wisp_attach(shared.heap, "reader");
    REQUIRE(t);
    while (!atomic_load(&shared.stop)) {
        wisp_enter(t);
        wisp_weak weak = WISP_LOAD(shared.weak);
        const Node *node = WISP_WEAK_GET(t, Node, weak);
        CHECK(node && node->weak.bits == weak.bits);
        wisp_leave(t);
        atomic_fetch_add(&shared.reads, 1);
    }
    wisp_detach(t);
    return unused;
}

static void resolves_while_the_heap_grows(void)
{
    wisp_thread *t = open_heap(NULL);
    shared.heap = wisp_thread_heap(t);
    atomic_store(&shared.stop, false);
    atomic_store(&shared.reads, 0);
    pthread_t reader = 0;
    wisp_root *root = new_root(t, NULL);
    for (uint64_t i = 0; i < 200000; i++) {
        wisp_enter(t);
        Node *node = new_node(t, i);
        node->left = wisp_root_get(root);
        node->weak = wisp_weak_of(t, node);
        wisp_root_set(t, root, node);
        WISP_STORE(t, shared.weak, node->weak);
        wisp_leave(t);
        if (i == 0) {
            reader = start_thread(resolve_the_latest, NULL);
            WAIT_UNTIL(atomic_load(&shared.reads) > 0);
        }
    }
    atomic_store(&shared.stop, true);
    join_thread(reader);
    wisp_root_free(root);
    close_heap(t);
}

enum {
    RACERS = 4,
    CONTESTED = 20000
};
static struct {
    Vector *objects;
    pthread_barrier_t start;
    wisp_weak made[RACERS][CONTESTED];
} race;

static void *make_weak_pointers(void *arg)
{
    wisp_weak *made = arg;
    wisp_thread *t = wisp_attach(shared.heap, "racer");
    REQUIRE(t);
    pthread_barrier_wait(&race.start);
    wisp_enter(t);
    for (size_t i = 0; i < CONTESTED; i++)
        made[i] = wisp_weak_of(t, race.objects->items[i]);
    wisp_leave(t);
    wisp_detach(t);
    return NULL;
}

static void racing_threads_agree_on_the_bits(void)
{
    wisp_thread *t = open_heap(NULL);
    shared.heap = wisp_thread_heap(t);
    wisp_enter(t);
    race.objects = new_vector(t, CONTESTED);
    wisp_root *root = new_root(t, race.objects);
    for (size_t i = 0; i < CONTESTED; i++)
        race.objects->items[i] = new_node(t, i);
    wisp_leave(t);

    pthread_t racers[RACERS];
    pthread_barrier_init(&race.start, NULL, RACERS);
    for (int i = 0; i < RACERS; i++)
        racers[i] = start_thread(make_weak_pointers, race.made[i]);
    for (int i = 0; i < RACERS; i++)
        join_thread(racers[i]);
    pthread_barrier_destroy(&race.start);
    for (int i = 1; i < RACERS; i++)
        CHECK(memcmp(race.made[0], race.made[i], sizeof race.made[0]) == 0);
    wisp_enter(t);
    for (size_t i = 0; i < CONTESTED; i++)
        CHECK(wisp_weak_get(t, race.made[0][i]) == race.objects->items[i]);
    wisp_leave(t);
    wisp_root_free(root);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(a_weak_pointer_gives_its_object);
    TAP_RUN(any_bits_are_safe);
    TAP_RUN(stays_null_when_the_same_type_reuses_its_slot);
    TAP_RUN(stays_null_when_another_type_reuses_its_slot);
    TAP_RUN(dead_keys_stay_distinct_and_unchanged);
    TAP_RUN(another_heaps_weak_pointer_misses);
    TAP_RUN(polling_does_not_keep_the_target_alive);
    TAP_RUN(resolves_while_the_heap_grows);
    TAP_RUN(racing_threads_agree_on_the_bits);
    return tap_done();
}
