/* The growable array's layout and lock, which its readers and writers share.
 *
 * Invariants:
 * - Writers hold the lock. Storage is allocated before it is taken, so no holder ever parks, and
 *   no pause meets a half-written element.
 * - A concurrent marker reads the elements word by word, and may clear an until-killed pointer in
 *   one. Every element that is written meanwhile takes the barrier, even one that only moves: it
 *   may move into a piece that the marker has passed.
 * - `version` is odd while a writer changes elements that a reader may reach. A reader copies
 *   without the lock, and takes it only if the version was odd or has moved.
 * - A long insertion moves the elements a stretch at a time, and unlocks and polls in between. It
 *   counts as done from its start, so a reader looks through it, and a writer first finishes it.
 *   Meanwhile every element is still in the storage, where the marker finds it.
 * - A walk reads pointers straight from the storage, and ignores `version`. It relies on the next
 *   two points, and on the NULL that follows the storage's last place.
 * - Replaced storage is never written again; the collector frees it after its last reader.
 * - After each single store, every word of every element is a whole value that the array was given,
 *   and length <= capacity. That is what a forked child finds. */
#ifndef WISP_CONTAINERS_ARRAY_LAYOUT_H
#define WISP_CONTAINERS_ARRAY_LAYOUT_H

#include <errno.h>

#include <wisp/array.h>

#include "base/check.h"
#include "base/object_lock.h"
#include "base/report.h"
#include "base/testing.h"
#include "containers/array_storage.h"
#include "containers/bulk.h"
#include "world/suspend.h"

/* An insertion in progress. It is on the stack of its caller, who waits until it is finished. */
struct insertion {
    const void *item;
    size_t index;
    size_t hole; /* the elements above this place have moved up, and those below it have not */
};

struct wisp_array {
    WISP_GUARDED(wisp_array_storage *) storage; /* NULL when there is none */
    _Atomic uint64_t version;
    bool holds_refs;
    const struct wisp__array_class *class;
    struct insertion *insertion;
    uint32_t insertion_generation; /* after a fork, its caller is gone */
    wisp__object_lock lock;
};

/* Needs the lock. Moves up to `most` more elements. Gives whether that finished the insertion. */
bool wisp__array_advance(wisp_thread *t, wisp_array *array, struct insertion *insertion,
                         size_t most);

/* Needs the lock. Copies `count` of the array's elements to the caller's `items`. */
void wisp__array_load(wisp_thread *t, const wisp_array *array, void *items, const void *elements,
                      size_t count);

/* Called without the lock. Another thread may change the capacity again before the caller looks. */
int wisp__array_grow(wisp_thread *t, wisp_array *array, size_t capacity);

static inline size_t length_of(const wisp_array_storage *storage)
{
    /* Acquire pairs with set_length: the elements below it are written. */
    return storage ? atomic_load_explicit(&storage->length, memory_order_acquire) : 0;
}

static inline void set_length(wisp_array_storage *storage, size_t length)
{
    atomic_store_explicit(&storage->length, length, memory_order_release);
}

static inline size_t capacity_of(const wisp_array_storage *storage)
{
    return storage ? storage->capacity : 0;
}

static inline char *item_at(const wisp_array *array, size_t index)
{
    return wisp__array_item(array->class, array->storage, index);
}

/* How many elements to move between two polls. */
static inline size_t stretch_of(const wisp_array *array)
{
    return WISP__BULK_BYTES / array->class->element.size + 1;
}

/* The lock keeps out all writers but the marker, which writes only to structs. */
static inline bool marker_may_write(const wisp_array *array)
{
    return array->class->is_traced && array->class->element.kind == WISP_KIND_STRUCT;
}

/* Takes the lock, and gives the insertion that is in progress, if there is one. */
static inline struct insertion *lock_as_is(wisp_array *array)
{
    wisp__object_lock_acquire(&array->lock);
    if (WISP__UNLIKELY(array->insertion) && array->insertion_generation != wisp__fork_generation())
        array->insertion = NULL;
    return array->insertion;
}

static inline void unlock_and_poll(wisp_thread *t, wisp_array *array, const char *step)
{
    wisp__object_lock_release(&array->lock);
    wisp__step(step);
    wisp__safepoint(t);
}

/* The same as lock, for a call that may park. */
static inline void lock_or_park(wisp_thread *t, wisp_array *array)
{
    struct insertion *insertion;
    while (WISP__UNLIKELY(insertion = lock_as_is(array)) &&
           !wisp__array_advance(t, array, insertion, stretch_of(array)))
        unlock_and_poll(t, array, "array.insertion_polls");
}

static inline int unlock_out_of_range(wisp_array *array, size_t index)
{
    WISP__CHECK(wisp__object_lock_is_held(&array->lock));
    size_t length = length_of(array->storage);
    wisp__object_lock_release(&array->lock);
    if (!length)
        return wisp__fail(ERANGE, "the array is empty");
    return wisp__fail(ERANGE, "index %zu is past the array's %zu elements", index, length);
}

#endif
