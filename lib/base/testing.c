#include "base/testing.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/check.h"
#include "base/report.h"
#include "base/schedule.h"

#ifdef WISP_TESTING

void (*_Atomic wisp__test_on_step)(const char *step);
bool (*_Atomic wisp__test_should_fail)(const char *resource);
_Atomic long wisp__test_offheap_blocks;

/* Relaxed, so that counting gives TSan no ordering that the real build lacks. */
void wisp__count_blocks(long change)
{
    atomic_fetch_add_explicit(&wisp__test_offheap_blocks, change, memory_order_relaxed);
}

/* The acquire loads pair with the test's store, so that the callback sees the test's set-up. */
void wisp__step(const char *step)
{
    void (*on_step)(const char *) = atomic_load_explicit(&wisp__test_on_step, memory_order_acquire);
    if (on_step)
        on_step(step);
    wisp__schedule_step(step);
}

bool wisp__injected_failure(const char *resource)
{
    bool (*should_fail)(const char *) =
        atomic_load_explicit(&wisp__test_should_fail, memory_order_acquire);
    return should_fail && should_fail(resource);
}

void wisp__check_failed(const char *condition, const char *file, int line)
{
    wisp__log(NULL, "%s:%d: broken invariant: %s", file, line, condition);
    abort();
}

#endif
