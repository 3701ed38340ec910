/* The check at the start of a call that needs a scope. */
#ifndef WISP_WORLD_REQUIRE_H
#define WISP_WORLD_REQUIRE_H

#include "world/world.h"

static inline void wisp__require_scope(const wisp_thread *t, const char *call)
{
    if (WISP__UNLIKELY(!wisp__in_scope(t))) {
        wisp__refuse_in_hook(call);
        wisp__misuse(call, t->name, "called outside a scope, or in a blocking region");
    }
}

#endif
