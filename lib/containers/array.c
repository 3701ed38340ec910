/* Making an array, and the calls that give it new storage: growing, copying and sorting. */
#include <string.h>

#include <wisp/atomic.h>
#include <wisp/object.h>

#include "base/shared_bytes.h"
#include "containers/array_checks.h"
#include "containers/array_sort.h"

_Static_assert(offsetof(wisp_array, storage) == offsetof(struct wisp__array, storage) &&
                   offsetof(wisp_array, version) == offsetof(struct wisp__array, version) &&
                   offsetof(wisp_array, holds_refs) == offsetof(struct wisp__array, holds_refs) &&
                   offsetof(wisp_array_storage, length) ==
                       offsetof(struct wisp__array_storage, length) &&
                   sizeof(wisp_array_storage) == sizeof(struct wisp__array_storage),
               "the inline paths read these");

WISP_EXPORT_TYPE(wisp_array, WISP_FIELDS(WISP_REF_ANY(wisp_array, storage)), .guarded = true);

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

int wisp__array_grow(wisp_thread *t, wisp_array *array, size_t capacity)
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
        if (wisp__array_grow(t, copy, capacity))
            break;
    }
    return NULL;
}

int wisp_array_reserve(wisp_thread *t, wisp_array *array, size_t capacity)
{
    int error = check_array(t, __func__, array);
    if (error || capacity <= capacity_of(WISP_LOAD(array->storage)))
        return error;
    return wisp__array_grow(t, array, capacity);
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

const wisp_field *wisp_array_element(const wisp_array *array)
{
    return array && array->class ? &array->class->element : NULL;
}

size_t(wisp_array_length)(const wisp_array *array)
{
    return wisp_array_length(array);
}
