/* The demo: workers trade weak pointers while collections run. */
#ifndef WISP_DEMO_H
#define WISP_DEMO_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <wisp.h>

enum {
    MAX_WORKERS = 256
};

typedef struct Tally {
    uint64_t made;
    uint64_t reused; /* tokens made at an address that an earlier one had */
    uint64_t killed;
    uint64_t found_alive;
    uint64_t found_dead;
    uint64_t wrong;
} Tally;

void market_open(wisp_heap *heap, int workers);
Tally market_tally(void);
void market_close(void);

/* Trades in each way to mark, and prints the two side by side. False if a pointer was wrong. */
bool compare_modes(int workers, int seconds);

typedef struct Cost {
    double raw_ns;
    double weak_ns;
} Cost;

/* Times a walk through `count` objects in random order, by raw and by weak pointers. */
Cost time_dereference(wisp_thread *t, size_t count);

static inline double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline double millions(uint64_t count)
{
    return (double)count / 1e6;
}

/* Xorshift: `state` must not be zero. */
static inline size_t random_below(uint64_t *state, size_t bound)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return *state % bound;
}

/* Passes on the result of a wisp call, or exits with the reason that it is NULL. */
static inline void *or_exit(void *result)
{
    if (!result) {
        fprintf(stderr, "wisp-demo: %s\n", wisp_last_error());
        _Exit(1);
    }
    return result;
}

#endif
