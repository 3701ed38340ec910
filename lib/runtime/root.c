/* The root calls that need more than the world: see world/roots.h and world/sources.h. */
#include <errno.h>

#include "collect/pace.h"
#include "heap/marks.h"
#include "runtime/heap.h"

static bool is_null_or_in_heap(const wisp_thread *t, const void *obj)
{
    return !obj || wisp__granule_of_object(t->space, obj) != WISP__NO_GRANULE;
}

/* Whether a store to the cell needs the barrier. Marking an unguarded object would put it in every
 * later pause of this mark, even after its root is freed. With a root for each request, those would
 * pile up. So the next pause reads the cell again, unless it has enough cells to read already. */
static bool note_store(wisp_thread *t, const wisp_root *root, const void *obj)
{
    if (WISP__LIKELY(!wisp__is_tracing(t->space)) || !obj)
        return false;
    size_t granule = wisp__granule_of(t->space, obj);
    if (wisp__mark(t->space, granule) & t->space->marked_colour)
        return false;
    return wisp__page_of(t->space, granule)->pool->layout->is_guarded ||
           !wisp__root_note_change(root);
}

/* Freed cells are found again only by a collection, so blocks count toward the next one. */
static __attribute__((noinline)) wisp_root *root_in_new_block(wisp_thread *t, void *obj)
{
    if (!wisp__roots_add_block(t->world, &t->root_cursor)) {
        wisp__fail(ENOMEM, "no memory for a root");
        return NULL;
    }
    t->cursors.uncounted_bytes += WISP__ROOT_BLOCK_BYTES;
    wisp__pace_without_parking(&t->heap->collector, t);
    return wisp__root_take(&t->world->roots, &t->root_cursor, obj);
}

wisp_root *wisp_root_new(wisp_thread *t, void *obj)
{
    if (WISP__UNLIKELY(!is_null_or_in_heap(t, obj))) {
        wisp__fail(EINVAL, "wisp_root_new: %p is not an object of this heap", obj);
        return NULL;
    }
    bool borrowed = wisp__scope_borrow(t);
    wisp_root *root = wisp__root_take(&t->world->roots, &t->root_cursor, obj);
    if (WISP__UNLIKELY(!root))
        root = root_in_new_block(t, obj);
    if (root && note_store(t, root, obj))
        wisp__barrier(t, root, &obj);
    wisp__scope_return(t, borrowed);
    return root;
}

void wisp_root_set(wisp_thread *t, wisp_root *root, void *obj)
{
    if (!is_null_or_in_heap(t, obj) || !root || wisp__root_world(root) != t->world)
        wisp__misuse("wisp_root_set", t->name, "the root or the object is not of this heap");
    bool borrowed = wisp__scope_borrow(t);
    /* First, since a thread that sees the new value may free the root. No pause comes between. */
    bool needs_barrier = note_store(t, root, obj);
    /* Release pairs with the acquire in wisp_root_get. */
    atomic_store_explicit(&root->obj, obj, memory_order_release);
    if (needs_barrier)
        wisp__barrier(t, root, &obj);
    wisp__scope_return(t, borrowed);
}

wisp_root_source *wisp_root_source_callback(wisp_heap *heap, const char *name,
                                            wisp_root_fn *callback, void *arg)
{
    wisp__refuse_in_hook("wisp_root_source_callback");
    if (!heap || !callback) {
        wisp__fail(EINVAL, "wisp_root_source_callback: the heap or the callback is NULL");
        return NULL;
    }
    return wisp__source_add(&heap->world, name,
                            &(wisp_root_source){.callback = callback, .arg = arg});
}

wisp_root_source *wisp_root_source_range(wisp_heap *heap, const char *name, const void *pointers,
                                         size_t count)
{
    wisp__refuse_in_hook("wisp_root_source_range");
    uintptr_t start = (uintptr_t)pointers;
    if (!heap || (!pointers && count) || start % sizeof(void *) != 0 ||
        count > (UINTPTR_MAX - start) / sizeof(void *)) {
        wisp__fail(EINVAL,
                   "wisp_root_source_range: no heap, or a NULL, misaligned or overflowing range");
        return NULL;
    }
    return wisp__source_add(&heap->world, name,
                            &(wisp_root_source){.pointers = pointers, .count = count});
}
