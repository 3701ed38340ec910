/* Reading and walking an array. */
#include <string.h>

#include <wisp/atomic.h>
#include <wisp/object.h>

#include "base/shared_bytes.h"
#include "containers/array_checks.h"

enum {
    UNLOCKED_READ_BYTES = 64
};

/* The caller's `item` may be a struct with guarded members, inside an object. Its address is not
 * const, so no compiler has refused it. */
static inline bool output_needs_barrier(wisp_thread *t, const wisp_array *array, const void *item)
{
    return wisp__array_needs_barrier(t, array->class) &&
           wisp__granule_of(t->space, item) < wisp__granule_count(t->space);
}

void wisp__array_load(wisp_thread *t, const wisp_array *array, void *items, const void *elements,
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
    wisp__array_load(t, array, item, element, 1);
    wisp__object_lock_release(&array->lock);
    return 0;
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
        wisp__array_load(t, array, items, item_at(array, index), *count);
    wisp__object_lock_release(&array->lock);
    return 0;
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
