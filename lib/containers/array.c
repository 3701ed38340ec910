/* The growable array.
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
#include <errno.h>
#include <string.h>

#include <wisp/array.h>
#include <wisp/atomic.h>
#include <wisp/object.h>

#include "base/check.h"
#include "base/object_lock.h"
#include "base/os.h"
#include "base/report.h"
#include "base/shared_bytes.h"
#include "base/testing.h"
#include "containers/array_sort.h"
#include "containers/array_storage.h"
#include "containers/bulk.h"
#include "containers/target.h"
#include "reflect/element.h"
#include "world/require.h"
#include "world/suspend.h"

enum {
    FIRST_CAPACITY = 4,
    UNLOCKED_READ_BYTES = 64,
    SHIFT_BYTES = 256
};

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

_Static_assert(offsetof(wisp_array, storage) == offsetof(struct wisp__array, storage) &&
                   offsetof(wisp_array, version) == offsetof(struct wisp__array, version) &&
                   offsetof(wisp_array, holds_refs) == offsetof(struct wisp__array, holds_refs) &&
                   offsetof(wisp_array_storage, length) ==
                       offsetof(struct wisp__array_storage, length) &&
                   sizeof(wisp_array_storage) == sizeof(struct wisp__array_storage),
               "the inline paths read these");

WISP_EXPORT_TYPE(wisp_array, WISP_FIELDS(WISP_REF_ANY(wisp_array, storage)), .guarded = true);

static size_t length_of(const wisp_array_storage *storage)
{
    /* Acquire pairs with set_length: the elements below it are written. */
    return storage ? atomic_load_explicit(&storage->length, memory_order_acquire) : 0;
}

static void set_length(wisp_array_storage *storage, size_t length)
{
    atomic_store_explicit(&storage->length, length, memory_order_release);
}

static size_t capacity_of(const wisp_array_storage *storage)
{
    return storage ? storage->capacity : 0;
}

static char *item_at(const wisp_array *array, size_t index)
{
    return wisp__array_item(array->class, array->storage, index);
}

/* Relaxed: the element stores that follow are releases, so a reader that sees one sees this. After
 * fork the version may be odd already. */
static void begin_change(wisp_array *array)
{
    WISP__CHECK(wisp__object_lock_is_held(&array->lock));
    uint64_t version = atomic_load_explicit(&array->version, memory_order_relaxed);
    atomic_store_explicit(&array->version, version | 1, memory_order_relaxed);
    wisp__step("array.change");
}

/* Release pairs with the first load in read_unlocked. */
static void end_change(wisp_array *array)
{
    wisp__step("array.changed");
    uint64_t version = atomic_load_explicit(&array->version, memory_order_relaxed);
    atomic_store_explicit(&array->version, version + 1, memory_order_release);
}

/* Writes `count` elements, from `index` on. `items` may overlap them from above. */
static inline void store_items(wisp_thread *t, wisp_array *array, size_t index, const void *items,
                               size_t count)
{
    size_t bytes = count * array->class->element.size;
    if (wisp__array_needs_barrier(t, array->class))
        wisp__copy(t, item_at(array, index), items, bytes);
    else
        wisp__shared_store(item_at(array, index), items, bytes);
}

/* Moves `count` elements up by one place, the top ones first. */
static void shift_up(wisp_thread *t, wisp_array *array, size_t index, size_t count)
{
    char *from = item_at(array, index);
    size_t distance = array->class->element.size;
    size_t length = count * distance;
    if (wisp__array_needs_barrier(t, array->class)) {
        wisp__copy(t, from + distance, from, length);
        return;
    }
    while (length) {
        char chunk[SHIFT_BYTES];
        size_t part = length < sizeof chunk ? length : sizeof chunk;
        length -= part;
        memcpy(chunk, from + length, part);
        wisp__shared_store(from + length + distance, chunk, part);
    }
}

/* How many elements to move between two polls. */
static size_t stretch_of(const wisp_array *array)
{
    return WISP__BULK_BYTES / array->class->element.size + 1;
}

/* Moves up to `most` more elements. Gives whether that finished the insertion. */
static bool advance(wisp_thread *t, wisp_array *array, struct insertion *insertion, size_t most)
{
    WISP__CHECK(wisp__object_lock_is_held(&array->lock));
    size_t count = wisp__min(insertion->hole - insertion->index, most);
    insertion->hole -= count;
    shift_up(t, array, insertion->hole, count);
    if (insertion->hole != insertion->index)
        return false;
    wisp__step("array.shifted");
    store_items(t, array, insertion->index, insertion->item, 1);
    array->insertion = NULL;
    end_change(array);
    return true;
}

/* Takes the lock, and gives the insertion that is in progress, if there is one. */
static struct insertion *lock_as_is(wisp_array *array)
{
    wisp__object_lock_acquire(&array->lock);
    if (WISP__UNLIKELY(array->insertion) && array->insertion_generation != wisp__fork_generation())
        array->insertion = NULL;
    return array->insertion;
}

/* Takes the lock, with no insertion in progress. Never parks. */
static void lock(wisp_thread *t, wisp_array *array)
{
    struct insertion *insertion = lock_as_is(array);
    if (WISP__UNLIKELY(insertion))
        advance(t, array, insertion, SIZE_MAX);
}

static void unlock_and_poll(wisp_thread *t, wisp_array *array, const char *step)
{
    wisp__object_lock_release(&array->lock);
    wisp__step(step);
    wisp__safepoint(t);
}

/* The same as lock, for a call that may park. */
static void lock_or_park(wisp_thread *t, wisp_array *array)
{
    struct insertion *insertion;
    while (WISP__UNLIKELY(insertion = lock_as_is(array)) &&
           !advance(t, array, insertion, stretch_of(array)))
        unlock_and_poll(t, array, "array.insertion_polls");
}

static int check_array(wisp_thread *t, const char *call, const wisp_array *array)
{
    wisp__require_scope(t, call);
    if (array && array->class)
        return wisp__check_own(t, call, array);
    wisp__fail(EINVAL, "%s: the array is NULL, or not from wisp_array_new", call);
    return EINVAL;
}

static int check_item(wisp_thread *t, const char *call, const wisp_array *array,
                      const wisp_field *as, const void *item)
{
    if (check_array(t, call, array))
        return EINVAL;
    if (!as || !item) {
        wisp__fail(EINVAL, "%s: the item or its description is NULL", call);
        return EINVAL;
    }
    const wisp_field *element = &array->class->element;
    if (as->kind != element->kind || as->size != element->size)
        return wisp__fail(EINVAL, "%s: an element is %s of %zu bytes, not %s of %zu", call,
                          wisp__kind_phrase(element->kind), element->size,
                          wisp__kind_phrase(as->kind), as->size);
    if (element->kind == WISP_KIND_STRUCT && as->target != element->target)
        return wisp__fail(EINVAL, "%s: the elements are %s structs, and the item is not", call,
                          element->target->name);
    return 0;
}

static int check_incoming(wisp_thread *t, const char *call, const wisp_array *array,
                          const wisp_field *as, const void *item)
{
    int error = check_item(t, call, array, as, item);
    return error ? error : wisp__check_target(t, &array->class->element, item);
}

static int check_outgoing(wisp_thread *t, const char *call, const wisp_array *array,
                          const wisp_field *as, const void *item)
{
    int error = check_item(t, call, array, as, item);
    if (error)
        return error;
    const wisp_type *held = array->class->element.target;
    if (as->target && as->target != held && !wisp_type_is_a(held, as->target))
        return wisp__fail(EINVAL, "%s: the elements point to %s, not to %s", call,
                          held ? held->name : "any type", as->target->name);
    return 0;
}

static int unlock_out_of_range(wisp_array *array, size_t index)
{
    WISP__CHECK(wisp__object_lock_is_held(&array->lock));
    size_t length = length_of(array->storage);
    wisp__object_lock_release(&array->lock);
    if (!length)
        return wisp__fail(ERANGE, "the array is empty");
    return wisp__fail(ERANGE, "index %zu is past the array's %zu elements", index, length);
}

/* A copy of the elements into empty storage that no other thread has. */
struct transfer {
    wisp_array_storage *to;
    size_t written;
    size_t current; /* how many of those the array still has */
};

static void copy_range(wisp_thread *t, const wisp_array *from, wisp_array_storage *to, size_t start,
                       size_t end)
{
    if (start >= end)
        return;
    char *place = wisp__array_item(from->class, to, start);
    size_t bytes = (end - start) * from->class->element.size;
    if (wisp__array_needs_barrier(t, from->class))
        wisp__copy(t, place, item_at(from, start), bytes);
    else
        memcpy(place, item_at(from, start), bytes);
}

/* Takes the lock, having copied all but the last stretch with a poll after each, so that a huge
 * array does not hold up a stop. If any change but a push comes in between, the copy so far is
 * out of date, and finish_copy does it all. */
static struct transfer lock_for_copy(wisp_thread *t, wisp_array *array, wisp_array_storage *to)
{
    struct transfer transfer = {.to = to};
    size_t stretch = stretch_of(array);
    lock_or_park(t, array);
    const wisp_array_storage *from = array->storage;
    /* Relaxed, both times: it changes only under the lock. */
    uint64_t version = atomic_load_explicit(&array->version, memory_order_relaxed);
    while (length_of(from) <= capacity_of(to) && length_of(from) - transfer.written > stretch) {
        copy_range(t, array, to, transfer.written, transfer.written + stretch);
        transfer.written += stretch;
        unlock_and_poll(t, array, "array.copy_polls");
        lock_or_park(t, array);
        if (array->storage != from ||
            atomic_load_explicit(&array->version, memory_order_relaxed) != version)
            return transfer;
    }
    transfer.current = transfer.written;
    return transfer;
}

/* Needs the lock, and room for every element. */
static void finish_copy(wisp_thread *t, const wisp_array *array, struct transfer transfer)
{
    WISP__CHECK(wisp__object_lock_is_held(&array->lock));
    size_t length = length_of(array->storage);
    copy_range(t, array, transfer.to, transfer.current, length);
    if (transfer.written > length)
        wisp__shared_zero(wisp__array_item(array->class, transfer.to, length),
                          (transfer.written - length) * array->class->element.size);
    set_length(transfer.to, length);
}

/* Called without the lock. Another thread may change the capacity again before the caller looks. */
static int grow(wisp_thread *t, wisp_array *array, size_t capacity)
{
    wisp_array_storage *larger = wisp__array_storage_new(t, array->class, capacity);
    if (!larger)
        return errno;
    wisp__step("array.allocated");
    struct transfer transfer = lock_for_copy(t, array, larger);
    if (capacity_of(array->storage) < capacity) {
        finish_copy(t, array, transfer);
        wisp__step("array.copied");
        WISP_STORE(t, array->storage, larger);
    }
    wisp__object_lock_release(&array->lock);
    return 0;
}

/* Needs the lock, and has it again at the end. May park in between. */
static void complete(wisp_thread *t, wisp_array *array, struct insertion *insertion)
{
    while (!advance(t, array, insertion, stretch_of(array))) {
        array->insertion_generation = wisp__fork_generation();
        /* Release keeps the two stores in order for a forked child. */
        __atomic_store_n(&array->insertion, insertion, __ATOMIC_RELEASE);
        unlock_and_poll(t, array, "array.insertion_polls");
        if (lock_as_is(array) != insertion)
            return;
    }
}

static void insert_locked(wisp_thread *t, wisp_array *array, size_t index, const void *item)
{
    WISP__CHECK(wisp__object_lock_is_held(&array->lock));
    size_t length = length_of(array->storage);
    if (index == length) {
        store_items(t, array, length, item, 1);
        wisp__step("array.pushed");
        set_length(array->storage, length + 1);
        return;
    }
    begin_change(array);
    /* The last element moves first, so that a forked child misses none. */
    store_items(t, array, length, item_at(array, length - 1), 1);
    set_length(array->storage, length + 1);
    complete(t, array, &(struct insertion){item, index, length - 1});
}

/* A NULL `index` means the end. */
static int insert(wisp_thread *t, wisp_array *array, const size_t *index, const void *item)
{
    for (;;) {
        lock_or_park(t, array);
        size_t length = length_of(array->storage);
        if (index && *index > length)
            return unlock_out_of_range(array, *index);
        bool fits = length < capacity_of(array->storage);
        if (fits)
            insert_locked(t, array, index ? *index : length, item);
        wisp__object_lock_release(&array->lock);
        if (fits)
            return 0;
        int error = grow(t, array, length < FIRST_CAPACITY ? FIRST_CAPACITY : 2 * length);
        if (error)
            return error;
    }
}

/* The lock keeps out all writers but the marker, which writes only to structs. */
static bool marker_may_write(const wisp_array *array)
{
    return array->class->is_traced && array->class->element.kind == WISP_KIND_STRUCT;
}

/* The caller's `item` may be a struct with guarded members, inside an object. Its address is not
 * const, so no compiler has refused it. */
static inline bool output_needs_barrier(wisp_thread *t, const wisp_array *array, const void *item)
{
    return wisp__array_needs_barrier(t, array->class) &&
           wisp__granule_of(t->space, item) < wisp__granule_count(t->space);
}

/* Needs the lock. */
static void load_items(wisp_thread *t, const wisp_array *array, void *items, const void *elements,
                       size_t count)
{
    size_t bytes = count * array->class->element.size;
    if (output_needs_barrier(t, array, items))
        wisp__copy(t, items, elements, bytes);
    else if (marker_may_write(array))
        wisp__shared_load(items, elements, bytes);
    else
        memcpy(items, elements, bytes);
}

/* Needs the lock. */
static bool holds_at(const wisp_array *array, size_t index, const char *item)
{
    size_t size = array->class->element.size;
    const char *element = item_at(array, index);
    if (!marker_may_write(array))
        return memcmp(element, item, size) == 0;
    for (size_t at = 0; at < size; at += sizeof(void *)) {
        char word[sizeof(void *)];
        size_t part = wisp__min(size - at, sizeof word);
        wisp__shared_load(word, element + at, part);
        if (memcmp(word, item + at, part) != 0)
            return false;
    }
    return true;
}

/* What fills the place of a removed element. */
enum filling {
    THE_REST,
    THE_LAST
};

static int remove_and_unlock(wisp_thread *t, wisp_array *array, size_t index, enum filling filling,
                             void *item_or_null)
{
    WISP__CHECK(wisp__object_lock_is_held(&array->lock));
    size_t size = array->class->element.size;
    size_t length = length_of(array->storage);
    if (index >= length)
        return unlock_out_of_range(array, index);
    if (item_or_null)
        load_items(t, array, item_or_null, item_at(array, index), 1);
    begin_change(array);
    if (filling == THE_LAST)
        store_items(t, array, index, item_at(array, length - 1), 1);
    else
        store_items(t, array, index, item_at(array, index + 1), length - 1 - index);
    wisp__step("array.shifted");
    set_length(array->storage, length - 1);
    wisp__shared_zero(item_at(array, length - 1), size);
    end_change(array);
    wisp__object_lock_release(&array->lock);
    return 0;
}

static inline bool read_unlocked(wisp_array *array, size_t index, void *item, size_t size)
{
    char copy[UNLOCKED_READ_BYTES];
    uint64_t version = atomic_load_explicit(&array->version, memory_order_acquire);
    wisp_array_storage *storage = WISP_LOAD(array->storage);
    if ((version & 1) || index >= length_of(storage))
        return false;
    wisp__step("array.read");
    wisp__shared_load(copy, wisp__array_item(array->class, storage, index), size);
    /* Relaxed: the acquire loads of the element keep this one after them. */
    if (atomic_load_explicit(&array->version, memory_order_relaxed) != version)
        return false;
    memcpy(item, copy, size);
    return true;
}

static int read_item(wisp_thread *t, wisp_array *array, size_t index, void *item)
{
    size_t size = array->class->element.size;
    /* A constant size turns the usual case into single loads. */
    if (!output_needs_barrier(t, array, item) &&
        (size == sizeof(void *)
             ? read_unlocked(array, index, item, sizeof(void *))
             : size <= UNLOCKED_READ_BYTES && read_unlocked(array, index, item, size)))
        return 0;
    const struct insertion *insertion = lock_as_is(array);
    if (index >= length_of(array->storage))
        return unlock_out_of_range(array, index);
    const void *element = item_at(array, index);
    if (insertion && index >= insertion->index && index <= insertion->hole)
        element = index == insertion->index ? insertion->item : item_at(array, index - 1);
    load_items(t, array, item, element, 1);
    wisp__object_lock_release(&array->lock);
    return 0;
}

static wisp_array *new_array(wisp_thread *t, const struct wisp__array_class *class)
{
    wisp_array *array = class ? WISP_NEW(t, wisp_array) : NULL;
    if (array) {
        array->class = class;
        array->holds_refs = class->element.kind == WISP_KIND_REF;
    }
    return array;
}

wisp_array *wisp_array_new(wisp_thread *t, const wisp_field *element)
{
    wisp__require_scope(t, __func__);
    return new_array(t, wisp__array_class_of(element));
}

wisp_array *wisp_array_copy(wisp_thread *t, wisp_array *array)
{
    wisp_array *copy = check_array(t, __func__, array) ? NULL : new_array(t, array->class);
    while (copy) {
        struct transfer transfer = lock_for_copy(t, array, copy->storage);
        size_t length = length_of(array->storage);
        /* If the first try was too small, others are pushing: ask for the whole capacity. */
        size_t capacity = copy->storage ? capacity_of(array->storage) : length;
        bool fits = length <= capacity_of(copy->storage);
        if (fits && copy->storage)
            finish_copy(t, array, transfer);
        wisp__object_lock_release(&array->lock);
        if (fits)
            return copy;
        if (grow(t, copy, capacity))
            break;
    }
    return NULL;
}

const wisp_field *wisp_array_element(const wisp_array *array)
{
    return array && array->class ? &array->class->element : NULL;
}

size_t(wisp_array_length)(const wisp_array *array)
{
    return wisp_array_length(array);
}

int wisp_array_get(wisp_thread *t, wisp_array *array, size_t index, const wisp_field *as,
                   void *item)
{
    int error = check_outgoing(t, __func__, array, as, item);
    return error ? error : read_item(t, array, index, item);
}

int wisp_array_get_many(wisp_thread *t, wisp_array *array, size_t index, const wisp_field *as,
                        void *items, size_t *count)
{
    int error = check_outgoing(t, __func__, array, as, items);
    if (error)
        return error;
    if (!count)
        return wisp__fail(EINVAL, "%s: the count's address is NULL", __func__);
    wisp__safepoint(t);
    lock_or_park(t, array);
    size_t left = wisp__less(length_of(array->storage), index);
    *count = wisp__min(wisp__min(*count, left), stretch_of(array));
    if (*count)
        load_items(t, array, items, item_at(array, index), *count);
    wisp__object_lock_release(&array->lock);
    return 0;
}

int wisp_array_set(wisp_thread *t, wisp_array *array, size_t index, const wisp_field *as,
                   const void *item)
{
    int error = check_incoming(t, __func__, array, as, item);
    if (error)
        return error;
    lock(t, array);
    if (index >= length_of(array->storage))
        return unlock_out_of_range(array, index);
    begin_change(array);
    store_items(t, array, index, item, 1);
    end_change(array);
    wisp__object_lock_release(&array->lock);
    return 0;
}

int wisp_array_push(wisp_thread *t, wisp_array *array, const wisp_field *as, const void *item)
{
    int error = check_incoming(t, __func__, array, as, item);
    return error ? error : insert(t, array, NULL, item);
}

int wisp_array_insert(wisp_thread *t, wisp_array *array, size_t index, const wisp_field *as,
                      const void *item)
{
    int error = check_incoming(t, __func__, array, as, item);
    return error ? error : insert(t, array, &index, item);
}

/* A NULL `index` means the last. */
static int remove_item(wisp_thread *t, const char *call, wisp_array *array, const size_t *index,
                       enum filling filling, const wisp_field *as, void *item)
{
    int error = item ? check_outgoing(t, call, array, as, item) : check_array(t, call, array);
    if (error)
        return error;
    lock(t, array);
    return remove_and_unlock(t, array, index ? *index : length_of(array->storage) - 1, filling,
                             item);
}

int wisp_array_pop(wisp_thread *t, wisp_array *array, const wisp_field *as, void *item)
{
    return remove_item(t, __func__, array, NULL, THE_REST, as, item);
}

int wisp_array_remove(wisp_thread *t, wisp_array *array, size_t index, const wisp_field *as,
                      void *item)
{
    return remove_item(t, __func__, array, &index, THE_REST, as, item);
}

int wisp_array_swap_remove(wisp_thread *t, wisp_array *array, size_t index, const wisp_field *as,
                           void *item)
{
    return remove_item(t, __func__, array, &index, THE_LAST, as, item);
}

int wisp_array_remove_equal(wisp_thread *t, wisp_array *array, const wisp_field *as,
                            const void *item)
{
    int error = check_item(t, __func__, array, as, item);
    if (error)
        return error;
    lock(t, array);
    size_t length = length_of(array->storage);
    for (size_t index = 0; index < length; index++)
        if (holds_at(array, index, item))
            return remove_and_unlock(t, array, index, THE_REST, NULL);
    wisp__object_lock_release(&array->lock);
    return wisp__fail(ENOENT, "the array has no such element");
}

int wisp_array_reserve(wisp_thread *t, wisp_array *array, size_t capacity)
{
    int error = check_array(t, __func__, array);
    if (error || capacity <= capacity_of(WISP_LOAD(array->storage)))
        return error;
    return grow(t, array, capacity);
}

void wisp_array_clear(wisp_thread *t, wisp_array *array)
{
    wisp__require_own(t, __func__, array);
    if (!array)
        return;
    if (lock_as_is(array)) {
        array->insertion = NULL;
        end_change(array);
    }
    WISP_STORE(t, array->storage, NULL);
    wisp__object_lock_release(&array->lock);
}

/* Every change to an array changes one of these, and none is undone without changing another. The
 * storage's address cannot be used again while the stamp holds it. */
struct stamp {
    const wisp_array_storage *storage;
    uint64_t version;
    size_t length;
};

static struct stamp lock_and_stamp(wisp_thread *t, wisp_array *array)
{
    lock_or_park(t, array);
    /* Relaxed: it changes only under the lock. */
    return (struct stamp){array->storage,
                          atomic_load_explicit(&array->version, memory_order_relaxed),
                          length_of(array->storage)};
}

static int changed_in_sort(void)
{
    return wisp__fail(EAGAIN, "wisp_array_sort: the array was changed while it was being sorted");
}

int wisp_array_sort(wisp_thread *t, wisp_array *array, const wisp_field *as,
                    wisp_array_compare_fn *compare, void *arg)
{
    int error = check_outgoing(t, __func__, array, as, array);
    if (error)
        return error;
    if (!compare)
        return wisp__fail(EINVAL, "%s: the comparison is NULL", __func__);
    struct stamp before = lock_and_stamp(t, array);
    wisp__object_lock_release(&array->lock);
    if (before.length < 2)
        return 0;
    wisp__step("array.sort_began");
    wisp_array *copy = wisp_array_copy(t, array);
    wisp_array_storage *sorted =
        copy ? wisp__array_storage_new(t, array->class, capacity_of(before.storage)) : NULL;
    if (!sorted)
        return errno;
    if (length_of(copy->storage) != before.length)
        return changed_in_sort();
    wisp__array_sort(t, array->class, copy->storage, sorted, before.length, compare, arg);
    set_length(sorted, before.length);

    struct stamp now = lock_and_stamp(t, array);
    bool is_unchanged = now.storage == before.storage && now.version == before.version &&
                        now.length == before.length;
    if (is_unchanged)
        WISP_STORE(t, array->storage, sorted);
    wisp__object_lock_release(&array->lock);
    return is_unchanged ? 0 : changed_in_sort();
}

static const wisp_field any_ref = {.kind = WISP_KIND_REF, .size = sizeof(void *), .count = 1};

int wisp_array_push_ref(wisp_thread *t, wisp_array *array, void *obj)
{
    int error = check_incoming(t, __func__, array, &any_ref, (void *)&obj);
    return error ? error : insert(t, array, NULL, (void *)&obj);
}

/* Flattened, since a cold function is otherwise compiled for size. */
__attribute__((flatten)) void *wisp__array_get_ref_slow(wisp_thread *t, wisp_array *array,
                                                        size_t index)
{
    void *obj = NULL;
    t->fast.heap_bound = wisp__granule_count(t->space);
    if (!check_item(t, "wisp_array_get_ref", array, &any_ref, (void *)&obj) &&
        !read_item(t, array, index, (void *)&obj) && !obj)
        errno = 0;
    return obj;
}

void *(wisp_array_get_ref)(wisp_thread *t, wisp_array *array, size_t index)
{
    return wisp_array_get_ref(t, array, index);
}

struct wisp__array_walk wisp__array_walk_begin(wisp_thread *t, const wisp_array *array,
                                               const wisp_type *type_or_null)
{
    static void *const nothing;
    const char *call = "WISP_ARRAY_EACH";
    wisp__require_own(t, call, array);
    if (!array)
        return (struct wisp__array_walk){&nothing, &nothing};
    if (!array->holds_refs)
        wisp__misuse(call, t->name, "the array does not hold strong pointers");
    const wisp_type *held_type = array->class->element.target, *base = type_or_null;
    if (base && base != held_type && !wisp_type_is_a(held_type, base))
        wisp__misuse(call, t->name, "the elements point to %s, not to %s",
                     held_type ? held_type->name : "any type", base->name);
    wisp_array_storage *storage = WISP_LOAD(array->storage);
    if (!storage)
        return (struct wisp__array_walk){&nothing, &nothing};
    void *const *first = (void *const *)wisp__array_item(array->class, storage, 0);
    return (struct wisp__array_walk){first, first + length_of(storage)};
}
