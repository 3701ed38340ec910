/* For tests that the library's own types are guarded. */
#ifndef WISP_TESTS_CONCURRENT_OWN_PAGES_H
#define WISP_TESTS_CONCURRENT_OWN_PAGES_H

#include "../support.h"
#include "heap/pool.h"
#include "reflect/own_types.h"
#include "world/world.h"

/* A heap that marks concurrently, verifies, and collects only when it is asked to. */
static inline wisp_thread *open_verifying_heap(void)
{
    unsetenv("WISP_OPTIONS");
    wisp_config config = WISP_CONFIG_INIT;
    config.concurrent = 1;
    config.verify = 1;
    config.min_growth_bytes = 256 * MIB;
    config.idle_collect_ms = WISP_OFF;
    return open_heap(&config);
}

/* Unlike the statistics, this also sees the types whose objects live only during a call. No other
 * thread may be allocating. */
static inline size_t unguarded_own_pages(const wisp_thread *t)
{
    size_t count = 0;
    for (size_t i = 0; i < wisp__page_count(t->space); i++) {
        const struct wisp__pool *pool = t->space->pages[i].pool;
        if (pool && wisp__is_own_type(pool->layout->type) && !pool->layout->is_guarded) {
            printf("# %s is not guarded\n", pool->layout->type->name);
            count++;
        }
    }
    return count;
}

#endif
