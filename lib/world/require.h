/* The checks at the start of a call: for a scope, and for a container of the caller's heap. */
#ifndef WISP_WORLD_REQUIRE_H
#define WISP_WORLD_REQUIRE_H

#include <errno.h>

#include "world/world.h"

static inline void wisp__require_scope(const wisp_thread *t, const char *call)
{
    if (WISP__UNLIKELY(!wisp__in_scope(t))) {
        wisp__refuse_in_hook(call);
        wisp__misuse(call, t->name, "called outside a scope, or in a blocking region");
    }
}

/* After a hook of the program has returned: it must have closed what it opened, and no more. */
static inline void wisp__require_balance(const wisp_thread *t, uint32_t scopes, size_t regions,
                                         const char *hook, const char *owner)
{
    if (WISP__UNLIKELY(__atomic_load_n(&t->fast.depth, __ATOMIC_RELAXED) != scopes ||
                       t->regions.count != regions))
        wisp__misuse(hook, t->name, "the hook of %s left its scopes or regions unbalanced", owner);
}

static inline bool wisp__is_foreign(const wisp_thread *t, const void *obj_or_null)
{
    return obj_or_null && wisp__granule_of(t->space, obj_or_null) >= wisp__granule_count(t->space);
}

/* Storing into another heap's container would make a strong pointer that no collection follows. */
static inline int wisp__check_own(const wisp_thread *t, const char *call, const void *container)
{
    if (WISP__LIKELY(!wisp__is_foreign(t, container)))
        return 0;
    wisp__fail(EINVAL, "%s: the container is not of this thread handle's heap", call);
    return EINVAL;
}

/* For a call that cannot fail. It needs a scope too. */
static inline void wisp__require_own(const wisp_thread *t, const char *call, const void *container)
{
    wisp__require_scope(t, call);
    if (WISP__UNLIKELY(wisp__is_foreign(t, container)))
        wisp__misuse(call, t->name, "the container is of another heap");
}

#endif
