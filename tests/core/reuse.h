/* For tests of what happens to freed memory, which ASan and torture would otherwise hold back. */
#ifndef WISP_TESTS_CORE_REUSE_H
#define WISP_TESTS_CORE_REUSE_H

#include "world/world.h"

static inline void skip_quarantine(wisp_thread *t)
{
    atomic_store(&t->space->quarantine.is_off, true);
}

#endif
