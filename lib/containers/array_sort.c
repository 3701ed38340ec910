/* A merge sort between two storages. qsort would not do: it moves elements without the barrier, and
 * through memory that no collection sees.
 *
 * Invariants:
 * - At each safepoint every element is whole in at least one of the two, and locals hold both.
 * - Each move takes the barrier, since a mark may start at any comparison.
 * - A comparison only chooses which run gives the next element, so no answer can lose one. */
#include "containers/array_sort.h"

#include <string.h>

#include <wisp/object.h>

#include "world/require.h"
#include "world/suspend.h"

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

void wisp__array_sort(wisp_thread *t, const struct wisp__array_class *class,
                      wisp_array_storage *source, wisp_array_storage *sorted, size_t count,
                      wisp_array_compare_fn *compare, void *arg)
{
    struct sort sort = {t, class, compare, arg, t->fast.depth, t->regions.count};
    sort_into(&sort, wisp__array_item(class, sorted, 0), wisp__array_item(class, source, 0), count,
              true);
    WISP_KEEP(source);
}
