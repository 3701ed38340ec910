/* Stores to a cell release and loads acquire: a reader sees the object as it was built, and the
 * marker, or the cell's next user, sees all that the freeing thread did with it. */
#include "world/roots.h"

#include "base/offheap.h"
#include "base/testing.h"
#include "world/world.h"

enum {
    CELLS = WISP__ROOT_BLOCK_BYTES / sizeof(wisp_root) - 3,
    /* A block with fewer free cells is not worth searching. */
    WORTH_A_LAP = CELLS / 4,
    SPARE_BLOCKS = 16
};

struct wisp__root_block {
    struct wisp__stack_entry link;
    struct wisp__root_block *next;
    struct wisp__world *world;
    size_t open; /* roots, at the last visit */
    struct wisp__root_block *next_changed;
    _Atomic uint64_t listed_at; /* one more than changes_taken, while it is on that list */
    _Alignas(sizeof(wisp_root)) wisp_root cells[CELLS];
};

_Static_assert(sizeof(struct wisp__root_block) == WISP__ROOT_BLOCK_BYTES, "cells find their block");

static struct wisp__root_block *block_of(const wisp_root *root)
{
    return (struct wisp__root_block *)((uintptr_t)root - (uintptr_t)root % WISP__ROOT_BLOCK_BYTES);
}

struct wisp__world *wisp__root_world(const wisp_root *root)
{
    return block_of(root)->world;
}

wisp_root *wisp__root_take(struct wisp__roots *roots, struct wisp__root_cursor *cursor, void *obj)
{
    for (;;) {
        for (uint32_t i = cursor->next_cell; cursor->block && i < CELLS; i++) {
            wisp_root *cell = &cursor->block->cells[i];
            if (atomic_load_explicit(&cell->obj, memory_order_acquire) == cell) {
                cursor->next_cell = i + 1;
                cursor->found_this_lap++;
                atomic_store_explicit(&cell->name, NULL, memory_order_relaxed);
                atomic_store_explicit(&cell->obj, obj, memory_order_release);
                return cell;
            }
        }
        struct wisp__root_block *block = cursor->block;
        if (cursor->found_this_lap < WORTH_A_LAP)
            block = (struct wisp__root_block *)wisp__stack_pop(&roots->with_room);
        *cursor = (struct wisp__root_cursor){.block = block};
        if (!block)
            return NULL;
    }
}

bool wisp__roots_add_block(struct wisp__world *world, struct wisp__root_cursor *cursor)
{
    struct wisp__root_block *block = wisp__calloc_aligned(sizeof *block, sizeof *block);
    if (!block)
        return false;
    block->world = world;
    for (size_t i = 0; i < CELLS; i++)
        atomic_init(&block->cells[i].obj, &block->cells[i]);
    block->next = atomic_load(&world->roots.all);
    while (!atomic_compare_exchange_weak(&world->roots.all, &block->next, block))
        continue;
    *cursor = (struct wisp__root_cursor){.block = block};
    return true;
}

void wisp__root_cursor_return(struct wisp__roots *roots, struct wisp__root_cursor *cursor)
{
    if (cursor->block)
        wisp__stack_push(&roots->with_room, &cursor->block->link);
}

/* Gives the number of open roots. */
static size_t visit_block(struct wisp__root_block *block, wisp__root_visitor *visit, void *arg)
{
    size_t open = 0;
    for (wisp_root *cell = block->cells; cell < block->cells + CELLS; cell++) {
        void *obj = atomic_load_explicit(&cell->obj, memory_order_acquire);
        if (obj != cell) {
            visit(cell, obj, arg);
            open++;
        }
    }
    return open;
}

void wisp__roots_visit(struct wisp__roots *roots, wisp__root_visitor *visit, void *arg)
{
    for (struct wisp__root_block *block = atomic_load(&roots->all); block; block = block->next)
        block->open = visit_block(block, visit, arg);
}

static bool is_listed(const struct wisp__roots *roots, const struct wisp__root_block *block)
{
    return atomic_load(&block->listed_at) == roots->changes_taken + 1;
}

bool wisp__root_note_change(const wisp_root *root)
{
    struct wisp__root_block *block = block_of(root);
    struct wisp__roots *roots = &block->world->roots;
    uint64_t stamp = roots->changes_taken + 1;
    if (is_listed(roots, block))
        return true;
    /* Each racing thread may take the list one past the limit. */
    if (atomic_load(&roots->changed_count) >= WISP__MOST_CHANGED_ROOT_BLOCKS)
        return false;
    if (atomic_exchange(&block->listed_at, stamp) == stamp)
        return true;
    atomic_fetch_add(&roots->changed_count, 1);
    block->next_changed = atomic_load(&roots->changed);
    while (!atomic_compare_exchange_weak(&roots->changed, &block->next_changed, block))
        continue;
    return true;
}

void wisp__roots_visit_changed(struct wisp__roots *roots, wisp__root_visitor *visit, void *arg)
{
    struct wisp__root_block *block = atomic_exchange(&roots->changed, NULL);
    atomic_store(&roots->changed_count, 0);
    for (roots->changes_taken++; block; block = block->next_changed)
        visit_block(block, visit, arg);
}

size_t wisp__roots_tidy(struct wisp__roots *roots)
{
    size_t kept_count = 0;
    size_t empty = 0;
    /* The first is always kept, since a newer block may be linking itself to it. */
    struct wisp__root_block **link = &roots->recalled;
    for (struct wisp__root_block *block; (block = *link);) {
        if (block->open == 0 && !is_listed(roots, block) && ++empty > SPARE_BLOCKS) {
            *link = block->next;
            wisp__free(block);
            continue;
        }
        link = &block->next;
        kept_count++;
        if (CELLS - block->open >= WORTH_A_LAP)
            wisp__stack_push(&roots->with_room, &block->link);
    }
    return kept_count * WISP__ROOT_BLOCK_BYTES;
}

void wisp__roots_destroy(struct wisp__roots *roots)
{
    for (struct wisp__root_block *block = atomic_load(&roots->all), *next; block; block = next) {
        next = block->next;
        wisp__free(block);
    }
}

void *wisp_root_get(const wisp_root *root)
{
    void *obj = root ? atomic_load_explicit(&root->obj, memory_order_acquire) : NULL;
    if (WISP__UNLIKELY(root && obj == root))
        wisp__misuse("wisp_root_get", NULL, "the root has been freed");
    return obj;
}

void wisp_root_set_name(wisp_root *root, const char *name)
{
    if (root)
        atomic_store_explicit(&root->name, name, memory_order_release);
}

void wisp_root_free(wisp_root *root)
{
    if (!root)
        return;
    if (WISP__UNLIKELY(atomic_load_explicit(&root->obj, memory_order_relaxed) == root))
        wisp__misuse("wisp_root_free", NULL, "the root has already been freed");
    wisp__world_note_use(wisp__root_world(root));
    wisp__step("root.freeing");
    atomic_store_explicit(&root->obj, root, memory_order_release);
}
