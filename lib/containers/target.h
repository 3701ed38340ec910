/* The check before a pointer is stored by a description instead of by the compiler. */
#ifndef WISP_CONTAINERS_TARGET_H
#define WISP_CONTAINERS_TARGET_H

#include <wisp/type.h>

/* Zero if the element at `item` may be stored where `field` describes; otherwise fails with EINVAL.
 * Only strong, weak and soft pointers can fail. Needs a scope. */
int wisp__check_target(wisp_thread *t, const wisp_field *field, const void *item);

/* Whether objects of `type` are what soft pointers point to. */
bool wisp__is_path_entry(const wisp_type *type);

#endif
