/* Counting the live objects by type, or by type and holder. */
#ifndef WISP_CENSUS_H
#define WISP_CENSUS_H

#include <stdio.h>

#include <wisp/base.h>

WISP__BEGIN

/* Rows, the most bytes first. It never changes, and may outlive its heap. */
typedef struct wisp_census wisp_census;

/* The objects of exactly one type. The private parts of wisp's containers and events add to their
 * owner's bytes, and not to its objects. In a difference the figures may be negative. */
typedef struct wisp_census_row {
    const wisp_type *type;
    const char *name; /* a copy of the type's, and then of the holder's if there is one */
    int64_t objects;
    int64_t bytes;  /* of their slots */
    int64_t killed; /* how many of them have been killed */
} wisp_census_row;

/* Collects, and counts what is alive in that pause. Works in or out of a scope; may park and block.
 * Fails with ENOMEM, or as wisp_collect. */
WISP__API wisp_census *wisp_census_take(wisp_thread *t);

/* The same, with a row for each type and holder, named as the groups of wisp_why_type_alive are.
 * The difference of two says which field leaks. It makes a much longer pause. */
WISP__API wisp_census *wisp_census_take_by_holder(wisp_thread *t);

/* `after` minus `before`, without the rows that did not change.
 * Needs no scope, never parks or blocks. Fails with ENOMEM, or EINVAL for NULL. */
WISP__API wisp_census *wisp_census_diff(const wisp_census *before, const wisp_census *after);

/* The row at `index`, or NULL past the last. Needs no scope, never parks or blocks. */
WISP__API const wisp_census_row *wisp_census_at(const wisp_census *census, size_t index);

/* The first row of `type`, or NULL if it has none. Needs no scope, never parks or blocks. */
WISP__API const wisp_census_row *wisp_census_find(const wisp_census *census, const wisp_type *type);

/* Prints a table. Needs no scope, never parks, and blocks only on `out`.
 * Fails with ENOMEM, EINVAL for NULL, or the error of the write. */
WISP__API int wisp_census_print(const wisp_census *census, FILE *out);

/* NULL is ignored. Needs no scope, never parks or blocks, cannot fail. */
WISP__API void wisp_census_free(wisp_census *census);

WISP__END

#endif
