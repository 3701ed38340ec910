/* The check before a pointer is stored by a description instead of by the compiler. */
#ifndef WISP_CONTAINERS_TARGET_H
#define WISP_CONTAINERS_TARGET_H

#include <wisp/weak.h>

/* Zero if the element at `item` may be stored where `field` describes; otherwise fails with EINVAL.
 * Only strong, weak and soft pointers can fail. Needs a scope. */
int wisp__check_target(wisp_thread *t, const wisp_field *field, const void *item);

/* The base type of a path entry, which is what a soft pointer points to. The layer of assets, which
 * is built on this one, defines the rest. */
typedef struct wisp__path_entry_base {
    wisp_weak target;
} wisp__path_entry_base;
WISP_DECLARE(wisp__path_entry_base);

static inline bool wisp__is_path_entry(const wisp_type *type)
{
    return type->base == WISP_TYPEOF(wisp__path_entry_base);
}

#endif
