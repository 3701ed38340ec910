/* Seams for tests. They exist only in builds with WISP_TESTING, and cost nothing in others. */
#ifndef WISP_BASE_TESTING_H
#define WISP_BASE_TESTING_H

#include <stdbool.h>

#ifdef WISP_TESTING

/* Called at each protocol step, on the thread that takes it: a test can yield or hold there. */
extern void (*_Atomic wisp__test_on_step)(const char *step);

/* Called before each use of a resource ("mmap", "commit", "malloc", "thread", "membarrier",
 * "eventfd"): true makes that use fail. */
extern bool (*_Atomic wisp__test_should_fail)(const char *resource);

/* Off-heap blocks that have not been freed. */
extern _Atomic long wisp__test_offheap_blocks;

void wisp__count_blocks(long change);
void wisp__step(const char *step);
bool wisp__injected_failure(const char *resource);

#else

static inline void wisp__count_blocks(long change)
{
    (void)change;
}

static inline void wisp__step(const char *step)
{
    (void)step;
}

static inline bool wisp__injected_failure(const char *resource)
{
    (void)resource;
    return false;
}

#endif
#endif
