/* Sorting an array's storage. */
#ifndef WISP_CONTAINERS_ARRAY_SORT_H
#define WISP_CONTAINERS_ARRAY_SORT_H

#include <wisp/array.h>

#include "containers/array_storage.h"

/* Writes the first `count` elements of `source` to `sorted`, in order, and overwrites `source` as
 * it goes. `count` is not zero, and no other thread has either storage. May park. */
void wisp__array_sort(wisp_thread *t, const struct wisp__array_class *class,
                      wisp_array_storage *source, wisp_array_storage *sorted, size_t count,
                      wisp_array_compare_fn *compare, void *arg);

#endif
