/* Setting, inserting and removing the elements of an array. */
#include <string.h>

#include <wisp/atomic.h>
#include <wisp/object.h>

#include "base/shared_bytes.h"
#include "containers/array_checks.h"

enum {
    FIRST_CAPACITY = 4,
    SHIFT_BYTES = 256
};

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

bool wisp__array_advance(wisp_thread *t, wisp_array *array, struct insertion *insertion,
                         size_t most)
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

/* Takes the lock, with no insertion in progress. Never parks. */
static void lock(wisp_thread *t, wisp_array *array)
{
    struct insertion *insertion = lock_as_is(array);
    if (WISP__UNLIKELY(insertion))
        wisp__array_advance(t, array, insertion, SIZE_MAX);
}

/* Needs the lock, and has it again at the end. May park in between. */
static void complete(wisp_thread *t, wisp_array *array, struct insertion *insertion)
{
    while (!wisp__array_advance(t, array, insertion, stretch_of(array))) {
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
        int error =
            wisp__array_grow(t, array, length < FIRST_CAPACITY ? FIRST_CAPACITY : 2 * length);
        if (error)
            return error;
    }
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
        wisp__array_load(t, array, item_or_null, item_at(array, index), 1);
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

int wisp_array_push_ref(wisp_thread *t, wisp_array *array, void *obj)
{
    int error = check_incoming(t, __func__, array, &any_ref, (void *)&obj);
    return error ? error : insert(t, array, NULL, (void *)&obj);
}
