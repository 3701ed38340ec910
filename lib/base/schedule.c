#include "base/schedule.h"

#ifdef WISP_TESTING

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os.h"

#define SHORT_HOLD_NS (200 * WISP__US)
/* Past a stop's first patience, so that some stops are postponed. */
#define LONG_HOLD_NS (4 * WISP__MS)
enum {
    COUNTERS = 256
};

/* Set before main. */
static bool enabled;
static uint64_t seed;

static _Atomic uint64_t threads_seen;
static _Thread_local uint64_t thread_seed;
static _Thread_local uint32_t visits[COUNTERS];

__attribute__((constructor)) static void read_environment(void)
{
    const char *given = getenv("WISP_TEST_SCHEDULE"); /* NOLINT(concurrency-mt-unsafe) */
    if (!given || !*given)
        return;
    char *end;
    errno = 0;
    seed = strtoull(given, &end, 10);
    if (strcmp(given, "random") == 0) {
        seed = wisp__random_seed() >> 32;
    } else if (*given < '0' || *given > '9' || *end || errno) {
        (void)fprintf(stderr, "WISP_TEST_SCHEDULE takes 'random' or a number, not '%s'\n", given);
        _Exit(2);
    }
    enabled = true;
    (void)fprintf(stderr, "# WISP_TEST_SCHEDULE=%" PRIu64 "\n", seed);
}

static uint64_t hash_of(const char *step)
{
    uint64_t hash = seed;
    for (; *step; step++)
        hash = hash * 131 + (unsigned char)*step;
    return wisp__mix(hash);
}

/* A thread's nth visit to a step is disturbed about once in sqrt(n): a rare step nearly always,
 * and a hot one too seldom to stall the run. Each seed favours a quarter of the steps. */
static bool is_disturbed(uint64_t step_hash, uint32_t visit, uint64_t draw)
{
    unsigned rarity = (unsigned)(31 - __builtin_clz(visit | 1)) / 2;
    if (step_hash >> 62 != 0)
        rarity += 2;
    return draw % ((uint64_t)1 << rarity) == 0;
}

void wisp__schedule_step(const char *step)
{
    if (!enabled)
        return;
    /* Relaxed: threads only need different numbers. */
    if (thread_seed == 0)
        thread_seed =
            wisp__mix(seed + atomic_fetch_add_explicit(&threads_seen, 1, memory_order_relaxed)) | 1;
    uint64_t step_hash = hash_of(step);
    uint32_t visit = ++visits[step_hash % COUNTERS];
    uint64_t draw = wisp__mix((thread_seed ^ step_hash) + visit);
    if (!is_disturbed(step_hash, visit, draw))
        return;
    draw = wisp__mix(draw);
    if (draw % 2 == 0)
        sched_yield();
    else
        wisp__sleep((draw >> 8) % (draw % 32 == 1 ? LONG_HOLD_NS : SHORT_HOLD_NS));
}

#endif
