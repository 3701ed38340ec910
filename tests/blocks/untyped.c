/* Pointer-free bytes, conservative blocks, and resizing both. */
#include "../core/fixture.h"

static const size_t sizes[] = {0,   1,    8,        16,           17,         504,
                               505, 4097, 16 * KIB, 16 * KIB + 1, 3 * MIB + 8};

static void *need(void *result)
{
    REQUIRE(result);
    return result;
}

static void a_block_is_zeroed_and_has_its_size(void)
{
    wisp_thread *t = open_manual_heap();
    for (int round = 0; round < 3; round++) {
        wisp_enter(t);
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            void *block = need(wisp_new_block(t, sizes[i]));
            void *bytes = need(wisp_new_bytes(t, sizes[i]));
            CHECK(is_filled(block, 0, sizes[i]));
            CHECK(wisp_size_of(t, block) >= sizes[i] && wisp_size_of(t, bytes) >= sizes[i]);
            CHECK(((uintptr_t)block | (uintptr_t)bytes) % 16 == 0);
            memset(block, 0x5a, sizes[i]);
            memset(bytes, 0x5a, sizes[i]);
        }
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK_EQ(stats_of(t).live_objects, 0);
    }
    close_heap(t);
}

static void only_a_block_keeps_what_its_words_point_into(void)
{
    wisp_thread *t = open_manual_heap();
    for (size_t i = 2; i < COUNT_OF(sizes); i++) {
        size_t last = sizes[i] / sizeof(void *) - 1;
        wisp_enter(t);
        char **block = need(wisp_new_block(t, sizes[i]));
        char **bytes = need(wisp_new_bytes(t, sizes[i]));
        wisp_root *roots[] = {new_root(t, block), new_root(t, bytes)};
        char *kept = need(wisp_new_bytes(t, sizes[i]));
        block[last] = kept + sizes[i] - 1;
        bytes[last] = (char *)new_node(t, 1);
        wisp_weak weak = wisp_weak_of(t, kept), lost = wisp_weak_of(t, bytes[last]);
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK(is_alive(t, weak) && !is_alive(t, lost));
        wisp_root_free(roots[0]);
        wisp_root_free(roots[1]);
    }
    close_heap(t);
}

/* Some point at free slots, at the gap at a page's end, or at pages that are not in use. */
static void any_bits_may_be_in_a_block(void)
{
    enum {
        WORDS = 20000
    };
    wisp_config config = WISP_CONFIG_INIT;
    config.verify = 1;
    wisp_thread *t = open_heap(&config);
    uint64_t random = tap_seed();
    wisp_enter(t);
    uintptr_t *block = need(wisp_new_block(t, WORDS * sizeof *block));
    wisp_root *root = new_root(t, block);
    for (int round = 0; round < 8; round++) {
        for (size_t i = 0; i < WORDS; i++) {
            uint64_t bits = tap_random(&random);
            block[i] = i % 8 ? (uintptr_t)block + bits % (8 * MIB) : bits;
            if (i % 64 == 0)
                new_vector(t, bits % 700 + 1)->items[0] = new_node(t, i);
        }
        wisp_leave(t);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK(stats_of(t).live_objects > 1);
        wisp_enter(t);
    }
    wisp_leave(t);
    wisp_root_free(root);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 0);
    close_heap(t);
}

/* The model is a plain buffer. Bytes below 0x40 never add up to an address in the heap. */
static void resizing_agrees_with_a_model(void)
{
    enum {
        MOST = 200 * KIB
    };
    static unsigned char model[MOST];
    wisp_thread *t = open_heap(NULL);
    uint64_t random = tap_seed();
    wisp_enter(t);
    for (int is_scanned = 0; is_scanned < 2; is_scanned++) {
        unsigned char *block = need(is_scanned ? wisp_resize(t, NULL, 0) : wisp_new_bytes(t, 0));
        const wisp_type *type = wisp_type_of(t, block);
        for (size_t step = 0, size = 0; step < 600; step++) {
            size_t next = step % 3 ? size + tap_random(&random) % 65 - 32
                                   : tap_random(&random) % MOST >> tap_random(&random) % 14;
            next = next < MOST ? next : 0;
            block = need(wisp_resize(t, block, next));
            size_t kept = size < next ? size : next;
            REQUIRE(wisp_type_of(t, block) == type && wisp_size_of(t, block) >= next);
            REQUIRE(memcmp(block, model, kept) == 0);
            REQUIRE(!is_scanned || is_filled(block + kept, 0, next - kept));
            CHECK(wisp_size_of(t, block) <= 3 * next + 64);
            memset(model + kept, (int)(1 + step % 0x3f), next - kept);
            memcpy(block + kept, model + kept, next - kept);
            size = next;
        }
    }
    wisp_leave(t);
    close_heap(t);
}

static void a_growing_block_keeps_its_objects_and_moves_seldom(void)
{
    enum {
        COUNT = 100000
    };
    wisp_thread *t = open_heap(NULL);
    Node **nodes = NULL;
    int moves = 0;
    wisp_enter(t);
    for (size_t i = 0; i < COUNT; i++) {
        Node **grown = need(wisp_resize(t, nodes, (i + 1) * sizeof(void *)));
        moves += grown != nodes;
        nodes = grown;
        nodes[i] = new_node(t, i);
    }
    CHECK(moves < 100);
    wisp_root *root = new_root(t, need(wisp_resize(t, nodes, (COUNT - 10) * sizeof(void *))));
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 1 + COUNT - 10);
    nodes = wisp_root_get(root);
    for (size_t i = 0; i < COUNT - 10; i++)
        REQUIRE(nodes[i]->id == i);
    wisp_root_free(root);
    close_heap(t);
}

static void a_failed_resize_loses_nothing(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.max_bytes = 16 * MIB;
    wisp_thread *t = open_heap(&config);
    wisp_enter(t);
    char *bytes = memset(need(wisp_new_bytes(t, 7 * MIB)), 7, 7 * MIB);
    void *strangers[] = {&config, bytes + 1, bytes + 16, new_node(t, 1)};
    for (size_t i = 0; i < COUNT_OF(strangers); i++)
        CHECK(!wisp_resize(t, strangers[i], 8) && errno == EINVAL &&
              strstr(wisp_last_error(), "not the start of an untyped block"));
    CHECK(!wisp_resize(t, bytes, 10 * MIB) && errno == ENOMEM);
    CHECK(!wisp_resize(t, bytes, SIZE_MAX) && errno == ENOMEM);
    CHECK(!wisp_new_block(t, SIZE_MAX) && errno == ENOMEM);
    CHECK(!wisp_new_bytes(t, SIZE_MAX) && errno == ENOMEM);
    CHECK(is_filled(bytes, 7, 7 * MIB));
    wisp_leave(t);
    close_heap(t);
}

static void spare_room_is_given_up_at_the_limit(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.max_bytes = 16 * MIB;
    wisp_thread *t = open_heap(&config);
    wisp_enter(t);
    char *bytes = memset(need(wisp_new_bytes(t, 7500 * KIB)), 7, 7500 * KIB);
    bytes = wisp_resize(t, bytes, 8 * MIB);
    CHECK(bytes && is_filled(bytes, 7, 7500 * KIB));
    wisp_leave(t);
    close_heap(t);
}

int main(void)
{
    verify_without_torture();
    TAP_RUN(a_block_is_zeroed_and_has_its_size);
    TAP_RUN(only_a_block_keeps_what_its_words_point_into);
    TAP_RUN(any_bits_may_be_in_a_block);
    TAP_RUN(resizing_agrees_with_a_model);
    TAP_RUN(a_growing_block_keeps_its_objects_and_moves_seldom);
    TAP_RUN(a_failed_resize_loses_nothing);
    TAP_RUN(spare_room_is_given_up_at_the_limit);
    return tap_done();
}
