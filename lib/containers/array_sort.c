/* A merge sort between two storages. qsort would not do: it moves elements without the barrier, and
 * through memory that no collection sees.
 *
 * Invariants:
 * - At each safepoint every element is whole in at least one of the two, and locals hold both.
 * - Each move takes the barrier, since a mark may start at any comparison.
 * - A comparison only chooses which run gives the next element, so no answer can lose one. */
#include <string.h>

#include <wisp/atomic.h>
#include <wisp/object.h>

#include "containers/array_checks.h"

struct sort {
    wisp_thread *t;
    const struct wisp__array_class *class;
    wisp_array_compare_fn *compare;
    void *arg;
    uint32_t scopes;
    size_t regions;
};

/* May park. Inlined, so that a constant `size` makes it a single load and store. */
static inline __attribute__((always_inline)) void move(const struct sort *sort, char *to,
                                                       const char *from, size_t size)
{
    if (wisp__array_needs_barrier(sort->t, sort->class))
        wisp__copy(sort->t, to, from, size);
    else
        memcpy(to, from, size);
    wisp__safepoint(sort->t);
}

static bool is_after(const struct sort *sort, const char *a, const char *b)
{
    int order = sort->compare(sort->t, a, b, sort->arg);
    wisp__require_balance(sort->t, sort->scopes, sort->regions, "compare", "wisp_array_sort");
    return order > 0;
}

/* Merges the runs [left, middle) and [middle, end). */
static inline __attribute__((always_inline)) void merge(const struct sort *sort, char *to,
                                                        const char *left, const char *middle,
                                                        const char *end, size_t size)
{
    const char *right = middle;
    for (; left != middle && right != end; to += size) {
        /* With no branch on the answer, which a processor cannot predict. */
        size_t takes_right = is_after(sort, left, right);
        move(sort, to, takes_right ? right : left, size);
        right += takes_right * size;
        left += (1 - takes_right) * size;
    }
    for (; left != middle; left += size, to += size)
        move(sort, to, left, size);
    for (; right != end; right += size, to += size)
        move(sort, to, right, size);
}

/* Leaves `count` elements in order at `to`. They start either there or at `other`. */
static void sort_into(const struct sort *sort, char *to, char *other, size_t count,
                      bool start_at_other)
{
    size_t size = sort->class->element.size;
    if (count == 1) {
        if (start_at_other)
            move(sort, to, other, size);
        return;
    }
    size_t half = count / 2;
    char *middle = other + half * size;
    sort_into(sort, other, to, half, !start_at_other);
    sort_into(sort, middle, to + half * size, count - half, !start_at_other);
    if (size == sizeof(void *))
        merge(sort, to, other, middle, other + count * size, sizeof(void *));
    else
        merge(sort, to, other, middle, other + count * size, size);
}

/* Writes the first `count` elements of `source` to `sorted`, in order, and overwrites `source` as
 * it goes. `count` is not zero, and no other thread has either storage. May park. */
static void sort_storage(wisp_thread *t, const struct wisp__array_class *class,
                         wisp_array_storage *source, wisp_array_storage *sorted, size_t count,
                         wisp_array_compare_fn *compare, void *arg)
{
    struct sort sort = {t, class, compare, arg, t->fast.depth, t->regions.count};
    sort_into(&sort, wisp__array_item(class, sorted, 0), wisp__array_item(class, source, 0), count,
              true);
    WISP_KEEP(source);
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
    sort_storage(t, array->class, copy->storage, sorted, before.length, compare, arg);
    set_length(sorted, before.length);

    struct stamp now = lock_and_stamp(t, array);
    bool is_unchanged = now.storage == before.storage && now.version == before.version &&
                        now.length == before.length;
    if (is_unchanged)
        WISP_STORE(t, array->storage, sorted);
    wisp__object_lock_release(&array->lock);
    return is_unchanged ? 0 : changed_in_sort();
}
