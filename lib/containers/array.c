/* Making an array, and copying its elements to new storage. */
#include <string.h>

#include <wisp/atomic.h>
#include <wisp/object.h>

#include "base/shared_bytes.h"
#include "containers/array_checks.h"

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

const wisp_field *wisp_array_element(const wisp_array *array)
{
    return array && array->class ? &array->class->element : NULL;
}

size_t(wisp_array_length)(const wisp_array *array)
{
    return wisp_array_length(array);
}
