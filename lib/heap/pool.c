/* Entries of the pool table are set once, by a sequentially consistent CAS that publishes them. */
#include "heap/pool.h"

#include "base/check.h"
#include "base/offheap.h"
#include "reflect/hooks.h"

/* The sizes over `before`, and up to `bytes`. */
#define CLASS(index, before, bytes)                                                                \
    [(before) / WISP__GRANULE_BYTES + 1 ...(bytes) /                                               \
        WISP__GRANULE_BYTES] = {(index)*WISP__CURSOR_BYTES, (bytes)}

/* Above 1 KiB, each is the largest size that fits as many slots in a page. */
__extension__ const struct wisp__size_class wisp__size_classes[] = {
    [0] = {0, 16},          CLASS(0, 0, 16),        CLASS(1, 16, 32),      CLASS(2, 32, 48),
    CLASS(3, 48, 64),       CLASS(4, 64, 80),       CLASS(5, 80, 96),      CLASS(6, 96, 112),
    CLASS(7, 112, 128),     CLASS(8, 128, 160),     CLASS(9, 160, 192),    CLASS(10, 192, 224),
    CLASS(11, 224, 256),    CLASS(12, 256, 320),    CLASS(13, 320, 384),   CLASS(14, 384, 448),
    CLASS(15, 448, 512),    CLASS(16, 512, 640),    CLASS(17, 640, 768),   CLASS(18, 768, 896),
    CLASS(19, 896, 1024),   CLASS(20, 1024, 1296),  CLASS(21, 1296, 1552), CLASS(22, 1552, 1808),
    CLASS(23, 1808, 2048),  CLASS(24, 2048, 2720),  CLASS(25, 2720, 3264), CLASS(26, 3264, 3632),
    CLASS(27, 3632, 4096),  CLASS(28, 4096, 5456),  CLASS(29, 5456, 6544), CLASS(30, 6544, 8192),
    CLASS(31, 8192, 10912), CLASS(32, 10912, 16384)};

static uint64_t scan_of(const struct wisp__layout *layout, size_t slot_bytes)
{
    if (layout->traces_flex && slot_bytes == 0)
        return WISP__SCAN_BY_OPS;
    uint64_t words = 0;
    for (size_t i = 0; i < layout->op_count; i++) {
        const struct wisp__op *op = &layout->ops[i];
        if (op->kind != WISP__OP_REFS)
            return WISP__SCAN_BY_OPS;
        size_t first = op->offset / sizeof(void *);
        size_t count = wisp__op_count(op, slot_bytes);
        if (first + count > 63)
            return WISP__SCAN_BY_OPS;
        words |= (((uint64_t)1 << count) - 1) << first;
    }
    return words;
}

static struct wisp__pool *_Atomic *table_entry(struct wisp__space *space, uint32_t number)
{
    struct wisp__pool *_Atomic *_Atomic *slot = &space->pool_table[number / WISP__POOL_TABLE_WIDTH];
    struct wisp__pool *_Atomic *row = atomic_load(slot);
    if (!row) {
        struct wisp__pool *_Atomic *fresh = wisp__calloc(WISP__POOL_TABLE_WIDTH, sizeof *fresh);
        if (!fresh)
            return NULL;
        if (atomic_compare_exchange_strong(slot, &row, fresh))
            row = fresh;
        else
            wisp__free(fresh);
    }
    return &row[number % WISP__POOL_TABLE_WIDTH];
}

struct wisp__pool *wisp__pool_for(struct wisp__space *space, const struct wisp__layout *layout,
                                  struct wisp__placement placement)
{
    struct wisp__pool *_Atomic *entry = table_entry(space, placement.pool_number);
    struct wisp__pool *found = entry ? atomic_load(entry) : NULL;
    if (found || !entry)
        return found;
    struct wisp__pool *pool = wisp__calloc_aligned(_Alignof(struct wisp__pool), sizeof *pool);
    if (!pool)
        return NULL;
    bool large = placement.slot_bytes > WISP__LARGEST_SLOT;
    wisp__stack_init(&pool->pages);
    pool->layout = layout;
    pool->slot_bytes = large ? 0 : placement.slot_bytes;
    pool->slots_per_page = (uint16_t)(large ? 1 : WISP__PAGE_BYTES / placement.slot_bytes);
    pool->slots_per_run = (uint16_t)wisp__max(WISP__RUN_BYTES / placement.slot_bytes, 1);
    pool->is_unzeroed = layout->type->init == wisp__init_by_zeroing;
    pool->scan = scan_of(layout, pool->slot_bytes);
    pool->finalizable = layout->has_dispose || layout->has_finalize;
    /* Listed before it can be found, so that no pause misses a pool in use, even after fork. The
     * loser of a race stays listed and unused. */
    pool->next = atomic_load(&space->all_pools);
    while (!atomic_compare_exchange_weak(&space->all_pools, &pool->next, pool))
        continue;
    return atomic_compare_exchange_strong(entry, &found, pool) ? pool : found;
}

void wisp__pools_empty(struct wisp__space *space)
{
    WISP__CHECK(wisp__is_stopped(space));
    for (struct wisp__pool *pool = atomic_load(&space->all_pools); pool; pool = pool->next)
        wisp__stack_init(&pool->pages);
}

void wisp__pools_destroy(struct wisp__space *space)
{
    for (struct wisp__pool *pool = atomic_load(&space->all_pools), *next; pool; pool = next) {
        next = pool->next;
        wisp__free(pool);
    }
    for (size_t i = 0; i < sizeof space->pool_table / sizeof *space->pool_table; i++)
        wisp__free(atomic_load(&space->pool_table[i]));
}
