/* Allocation, and what keeps an object alive (rule 1). */
#include "fixture.h"
#include "runtime/heap.h"

typedef struct Tiny {
    char byte;
} Tiny;
WISP_TYPE(Tiny);

typedef struct Aligned {
    _Alignas(256) char line[300];
} Aligned;
WISP_TYPE(Aligned);

typedef struct Huge {
    char front[100000];
    Node *last;
} Huge;
WISP_TYPE(Huge, WISP_FIELDS(WISP_REF(Huge, last, Node)));

typedef struct Loose {
    Node *raw;
    Node *unlisted;
    wisp_weak weak;
    Node *strong;
} Loose;
WISP_TYPE(Loose,
          WISP_FIELDS(WISP_RAW(Loose, raw), WISP_WEAK(Loose, weak), WISP_REF(Loose, strong, Node)));

static void objects_are_zeroed_and_aligned_on_reused_memory(void)
{
    wisp_thread *t = open_heap(NULL);
    for (int round = 0; round < 3; round++) {
        wisp_enter(t);
        for (size_t length = 0; length < 300000; length += 1 + length / 8) {
            for (int copy = 0; copy < 3; copy++) {
                Bytes *bytes = WISP_NEW_FLEX(t, Bytes, length);
                REQUIRE(bytes);
                size_t size = wisp_size_of(t, bytes);
                CHECK(size >= sizeof(Bytes) + length);
                CHECK_EQ((uintptr_t)bytes % 16, 0);
                CHECK(is_filled(bytes, 0, size));
                memset(bytes, 0xff, size);
            }
        }
        wisp_leave(t);
        collect_fully(t);
    }
    close_heap(t);
}

static void neighbours_do_not_overlap(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Vector *all = new_vector(t, 3000);
    for (size_t i = 0; i < all->length; i++) {
        Bytes *bytes = new_bytes(t, i * 37 % 5000);
        memset(bytes->data, (int)(i & 0xff), bytes->length);
        all->items[i] = bytes;
    }
    for (size_t i = 0; i < all->length; i++) {
        const Bytes *bytes = all->items[i];
        CHECK_EQ(bytes->length, i * 37 % 5000);
        CHECK(is_filled(bytes->data, (unsigned char)i, bytes->length));
    }
    wisp_leave(t);
    close_heap(t);
}

static void a_type_gets_the_alignment_it_asks_for(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    for (int i = 0; i < 1000; i++) {
        Aligned *volatile aligned = WISP_NEW(t, Aligned);
        Tiny *volatile tiny = WISP_NEW(t, Tiny);
        CHECK(aligned && (uintptr_t)aligned % 256 == 0);
        CHECK(tiny && (uintptr_t)tiny % 16 == 0);
    }
    wisp_leave(t);
    close_heap(t);
}

static void objects_know_their_type(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Node *node = new_node(t, 1);
    CHECK(wisp_type_of(t, node) == WISP_TYPEOF(Node));
    CHECK(wisp_type_of(t, WISP_NEW(t, Huge)) == WISP_TYPEOF(Huge));
    CHECK(wisp_type_of(t, wisp_new(t, WISP_TYPEOF(Vector), 9)) == WISP_TYPEOF(Vector));
    CHECK(WISP_CAST(t, Node, node) == node);
    CHECK(WISP_CAST(t, Tiny, node) == NULL);
    CHECK(strcmp(WISP_TYPEOF(Node)->name, "Node") == 0);
    wisp_leave(t);
    close_heap(t);
}

static void only_declared_strong_fields_keep_objects(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Loose *loose = WISP_NEW(t, Loose);
    REQUIRE(loose);
    wisp_root *root = new_root(t, loose);
    wisp_weak raw = wisp_weak_of(t, loose->raw = new_node(t, 1));
    wisp_weak unlisted = wisp_weak_of(t, loose->unlisted = new_node(t, 2));
    /* This is the very mistake that WISP_OPTIONS=verify=1 aborts at. */
    if (wisp_thread_heap(t)->config.verify)
        loose->unlisted = NULL;
    wisp_weak weak = loose->weak = wisp_weak_of(t, new_node(t, 3));
    wisp_weak strong = wisp_weak_of(t, loose->strong = new_node(t, 4));
    wisp_leave(t);

    CHECK_EQ(wisp_collect(t), 0);
    CHECK(!is_alive(t, raw));
    CHECK(!is_alive(t, unlisted));
    CHECK(!is_alive(t, weak));
    CHECK(is_alive(t, strong));
    CHECK_EQ(stats_of(t).live_objects, 2);
    wisp_root_free(root);
    close_heap(t);
}

static void locals_count_only_inside_a_scope(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Node *volatile local = new_list(t, 100);
    wisp_weak weak = wisp_weak_of(t, local);
    CHECK_EQ(wisp_collect(t), 0);
    churn(t, 10000);
    CHECK(is_list(local, 100));
    wisp_leave(t);

    CHECK_EQ(wisp_collect(t), 0);
    CHECK(!is_alive(t, weak));
    CHECK_EQ(stats_of(t).live_objects, 0);
    WISP_KEEP(local);
    close_heap(t);
}

static void cycles_are_collected(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Node *first = new_node(t, 1);
    first->left = first;
    first->right = new_node(t, 2);
    first->right->right = first;
    wisp_root *root = new_root(t, first);
    wisp_leave(t);

    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 2);
    wisp_root_free(root);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 0);
    close_heap(t);
}

static void marks_deep_and_wide_graphs(uint32_t markers)
{
    enum {
        LENGTH = 150000
    };
    wisp_config config = WISP_CONFIG_INIT;
    config.markers = markers;
    wisp_thread *t = open_heap(&config);
    wisp_enter(t);
    Huge *huge = WISP_NEW(t, Huge);
    REQUIRE(huge);
    huge->last = new_list(t, LENGTH);
    Vector *wide = new_vector(t, LENGTH + 1);
    wide->items[LENGTH] = huge;
    for (size_t i = 0; i < LENGTH; i++)
        wide->items[i] = new_node(t, i);
    wisp_root *root = new_root(t, wide);
    wisp_leave(t);

    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 2 * LENGTH + 2);
    churn(t, LENGTH);
    wisp_enter(t);
    CHECK(is_list(huge->last, LENGTH));
    for (size_t i = 0; i < LENGTH; i++)
        CHECK_EQ(((Node *)wide->items[i])->id, i);
    wisp_leave(t);
    wisp_root_free(root);
    close_heap(t);
}

static void one_marker_marks_deep_and_wide_graphs(void)
{
    marks_deep_and_wide_graphs(1);
}

static void four_markers_mark_deep_and_wide_graphs(void)
{
    marks_deep_and_wide_graphs(4);
}

static void liveness_is_exact_as_the_mark_values_wrap(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Node *kept = new_list(t, 10);
    wisp_root *root = new_root(t, kept);
    wisp_leave(t);
    for (int round = 0; round < 300; round++) {
        churn(t, 10);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK_EQ(stats_of(t).live_objects, 10);
    }
    wisp_enter(t);
    CHECK(is_list(kept, 10));
    wisp_leave(t);
    wisp_root_free(root);
    close_heap(t);
}

static void a_half_built_object_reads_as_zero(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    wisp_root *page_keeper = new_root(t, new_node(t, 1));
    wisp_leave(t);
    for (int round = 0; round < 20; round++) {
        wisp_enter(t);
        for (int i = 0; i < 2000; i++) {
            Node *dirty = new_node(t, UINT64_MAX);
            dirty->left = dirty->right = dirty;
            dirty->weak = wisp_weak_of(t, dirty);
        }
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);

        wisp_enter(t);
        Node *node = WISP_NEW(t, Node);
        REQUIRE(node);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK(is_filled(node, 0, sizeof *node));
        node->left = new_node(t, 7);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK(node->left->id == 7 && !node->left->left && !node->right && !node->weak.bits);
        wisp_leave(t);
    }
    wisp_root_free(page_keeper);
    close_heap(t);
}

static void atomic_macros_work_on_strong_and_weak_fields(void)
{
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Node *holder = new_node(t, 0);
    Node *first = new_node(t, 1);
    Node *second = new_node(t, 2);
    WISP_STORE(t, holder->left, first);
    CHECK(WISP_LOAD(holder->left) == first);
    CHECK(WISP_EXCHANGE(t, holder->left, second) == first);
    Node *expected = first;
    CHECK(!WISP_CAS(t, holder->left, &expected, NULL) && expected == second);
    CHECK(WISP_CAS(t, holder->left, &expected, NULL) && !holder->left);

    wisp_weak weak = wisp_weak_of(t, first);
    wisp_weak old = {0};
    CHECK(WISP_CAS(t, holder->weak, &old, weak));
    CHECK(!WISP_CAS(t, holder->weak, &old, weak) && old.bits == weak.bits);
    CHECK(WISP_EXCHANGE(t, holder->weak, (wisp_weak){0}).bits == weak.bits);
    CHECK(WISP_LOAD(holder->weak).bits == 0);

    int evaluations = 0;
    WISP_STORE(t, (evaluations++, holder)->right, first);
    WISP_STORE(t, holder->right, (evaluations++, second));
    CHECK_EQ(evaluations, 2);
    wisp_leave(t);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(objects_are_zeroed_and_aligned_on_reused_memory);
    TAP_RUN(neighbours_do_not_overlap);
    TAP_RUN(a_type_gets_the_alignment_it_asks_for);
    TAP_RUN(objects_know_their_type);
    TAP_RUN(only_declared_strong_fields_keep_objects);
    TAP_RUN(locals_count_only_inside_a_scope);
    TAP_RUN(cycles_are_collected);
    TAP_RUN(one_marker_marks_deep_and_wide_graphs);
    TAP_RUN(four_markers_mark_deep_and_wide_graphs);
    TAP_RUN(liveness_is_exact_as_the_mark_values_wrap);
    TAP_RUN(a_half_built_object_reads_as_zero);
    TAP_RUN(atomic_macros_work_on_strong_and_weak_fields);
    return tap_done();
}
