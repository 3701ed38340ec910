/* The count of off-heap bytes. */
#include "base/offheap.h"

#include "../support.h"
#include "base/testing.h"

static bool counts_about(size_t before, size_t size)
{
    size_t counted = wisp__offheap_bytes() - before;
    return counted >= size && counted <= size + size / 4 + 8 * KIB;
}

static void each_kind_of_block_counts_until_it_is_freed(void)
{
    size_t before = wisp__offheap_bytes();
    for (size_t size = 1; size <= 64 * MIB; size = 3 * size + 1) {
        void *blocks[] = {wisp__malloc(size), wisp__calloc(size, 1), wisp__calloc_aligned(64, size),
                          wisp__realloc(NULL, size)};
        for (size_t left = COUNT_OF(blocks); left != 0; left--) {
            CHECK(counts_about(before, left * size));
            wisp__free(blocks[left - 1]);
        }
        CHECK_EQ(wisp__offheap_bytes(), before);
    }
}

static bool always(const char *resource)
{
    return resource != NULL;
}

static void a_block_counts_at_its_new_size_unless_resizing_fails(void)
{
    size_t before = wisp__offheap_bytes();
    void *block = wisp__realloc(wisp__malloc(100), 8 * MIB);
    CHECK(counts_about(before, 8 * MIB));
    block = wisp__realloc(block, MIB);
    CHECK(counts_about(before, MIB));
    wisp__test_should_fail = always;
    CHECK(!wisp__realloc(block, 8 * MIB) && !wisp__malloc(MIB));
    atomic_store(&wisp__test_should_fail, (bool (*)(const char *))0);
    CHECK(counts_about(before, MIB));
    wisp__free(block);
    CHECK_EQ(wisp__offheap_bytes(), before);
}

static void *swap_blocks(void *arg)
{
    void *_Atomic *shared = arg;
    for (size_t size = 1; size < 20000; size++)
        wisp__free(atomic_exchange(shared, wisp__malloc(size)));
    return NULL;
}

static void blocks_may_be_freed_by_other_threads(void)
{
    size_t before = wisp__offheap_bytes();
    void *_Atomic shared = NULL;
    pthread_t other = start_thread(swap_blocks, (void *)&shared);
    swap_blocks((void *)&shared);
    join_thread(other);
    wisp__free(shared);
    CHECK_EQ(wisp__offheap_bytes(), before);
}

int main(void)
{
    TAP_RUN(each_kind_of_block_counts_until_it_is_freed);
    TAP_RUN(a_block_counts_at_its_new_size_unless_resizing_fails);
    TAP_RUN(blocks_may_be_freed_by_other_threads);
    return tap_done();
}
