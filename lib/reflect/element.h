/* A wisp_field taken as the description of one element, wherever that lies. */
#ifndef WISP_REFLECT_ELEMENT_H
#define WISP_REFLECT_ELEMENT_H

#include <wisp/type.h>

/* What to call a kind in a message, as in "a weak pointer". */
const char *wisp__kind_phrase(wisp_kind kind);

/* What to call the element in a message: its name, if it has one. */
const char *wisp__element_name(const wisp_field *element);

/* NULL if the kind, size, target and enum agree, and suit an element at `offset`. Otherwise what is
 * wrong, as in "is misaligned". */
const char *wisp__element_fault(const wisp_field *element, size_t offset);

/* Zero if the kind, size, target and enum agree; otherwise fails with EINVAL. */
int wisp__element_check(const wisp_field *element);

/* Whether both describe the same elements, at every depth. One of them has been checked. */
bool wisp__element_equal(const wisp_field *a, const wisp_field *b);

#endif
