/* tap.h and support.h, which are C alone, for the C++ tests. */
#ifndef WISP_TESTS_CXX_HARNESS_H
#define WISP_TESTS_CXX_HARNESS_H

#include <wisp/base.h>

WISP__BEGIN

/* Every case runs as the mode has it, and then under torture in both marking modes. */
void harness_add(void (*test)(void), const char *name);

bool harness_check(bool ok, const char *what, const char *file, int line);
bool harness_check_equal(int64_t got, int64_t want, const char *what, const char *file, int line);
bool harness_aborts_saying(void (*misuse)(void), const char *words);

/* The next of the run's seeded numbers. For the main thread. */
uint64_t harness_random(void);

/* Overwrites the stack below the caller, so that no stale word there keeps an object. */
void harness_scrub_stack(void);

WISP__END

#endif
