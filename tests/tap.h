/* A small TAP producer that any thread may call. A test program runs its cases with TAP_RUN and
 * returns tap_done(); each case is one TAP line, and fails if any CHECK in it fails. */
#ifndef WISP_TESTS_TAP_H
#define WISP_TESTS_TAP_H

#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static struct {
    int cases;
    int failed_cases;
    atomic_int failed_checks;
    const char *skip_reason;
} tap;

static inline bool tap_check(bool ok, const char *what, const char *file, int line)
{
    if (!ok && atomic_fetch_add(&tap.failed_checks, 1) < 20) {
        printf("# %s:%d: failed: %s\n", file, line, what);
        fflush(stdout);
    }
    return ok;
}

static inline bool tap_check_equal(int64_t got, int64_t want, const char *what, const char *file,
                                   int line)
{
    if (got != want && atomic_load(&tap.failed_checks) < 20)
        printf("# got %" PRId64 ", want %" PRId64 "\n", got, want);
    return tap_check(got == want, what, file, line);
}

#define CHECK(condition) tap_check((condition), #condition, __FILE__, __LINE__)
#define CHECK_EQ(got, want)                                                                        \
    tap_check_equal((int64_t)(got), (int64_t)(want), #got " == " #want, __FILE__, __LINE__)

/* For a condition without which the program cannot go on. */
#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            printf("Bail out! %s:%d: %s\n", __FILE__, __LINE__, #condition);                       \
            fflush(stdout);                                                                        \
            _Exit(1);                                                                              \
        }                                                                                          \
    } while (0)

/* Marks the running case as skipped; the case should then return. */
static inline void tap_skip(const char *reason)
{
    tap.skip_reason = reason;
}

/* WISP_TEST_CASE, if set, names the only case to run. */
static inline void tap_run(void (*test)(void), const char *name)
{
    const char *only = getenv("WISP_TEST_CASE");
    if (only && *only && strcmp(only, name) != 0)
        return;
    atomic_store(&tap.failed_checks, 0);
    tap.skip_reason = NULL;
    test();
    bool failed = atomic_load(&tap.failed_checks) != 0;
    tap.failed_cases += failed;
    printf("%s %d - %s", failed ? "not ok" : "ok", ++tap.cases, name);
    if (tap.skip_reason && !failed)
        printf(" # SKIP %s", tap.skip_reason);
    printf("\n");
    fflush(stdout);
}

#define TAP_RUN(test) tap_run(test, #test)

static inline int tap_done(void)
{
    printf("1..%d\n", tap.cases);
    return tap.failed_cases != 0;
}

/* A fresh seed, or WISP_TEST_SEED to repeat a run. It is printed either way. */
static inline uint64_t tap_seed(void)
{
    const char *given = getenv("WISP_TEST_SEED");
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    uint64_t seed = given ? strtoull(given, NULL, 0) : (uint64_t)now.tv_sec ^ (uint64_t)now.tv_nsec;
    printf("# WISP_TEST_SEED=%" PRIu64 "\n", seed);
    fflush(stdout);
    return seed;
}

/* SplitMix64. */
static inline uint64_t tap_random(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

#endif
