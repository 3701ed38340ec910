/* What a scenario is written against.
 *
 * The runner makes a heap, calls `setup`, has each worker call `step` until the time is up while it
 * asks for collections at random moments, and calls `finish`. It then drops the shared table, and
 * requires that nothing is left alive and that the heap can be destroyed. Every hook is called with
 * no scope open. No check may depend on speed: a run goes on until it has shown enough.
 *
 * To add a scenario, write one file that ends in STRESS_SCENARIO (scenarios/kill.c is a short one),
 * and list it in stress/Makefile.inc. `make check` then runs it on 2, 8 and 64 threads. */
#ifndef WISP_STRESS_H
#define WISP_STRESS_H

#include "bench/support.h"

#include <stdatomic.h>

#include <wisp.h>

enum {
    STRESS_MAX_THREADS = 1024,
    STRESS_SHARED_SLOTS = 1024
};

/* A rooted object with slots that all workers use, through the atomic macros. */
typedef struct StressShared {
    void *strong[STRESS_SHARED_SLOTS];
    wisp_weak weak[STRESS_SHARED_SLOTS];
} StressShared;

/* One thread of a run. The main thread is one too, with `index` equal to `threads`. */
typedef struct stress_worker {
    _Alignas(64) wisp_thread *t;
    wisp_heap *heap;
    StressShared *shared;
    unsigned index, threads;
    double seconds;  /* that the run was asked to last */
    uint64_t random; /* from the seed and the index */
    uint64_t canaries;
    _Atomic uint64_t steps;
    struct stress_sighting *sightings;
} stress_worker;

typedef struct stress_scenario {
    const char *name;
    const char *summary;
    unsigned default_threads; /* default: 8 */
    bool paces_itself;        /* the runner asks for no collections until the time is up */
    bool never_rests;         /* workers do not pause between steps, even well past their time */
    /* All but `step` are optional, and run on the main thread. */
    void (*configure)(wisp_config *config);
    void (*setup)(stress_worker *w);
    void (*step)(stress_worker *w);
    void (*tick)(stress_worker *w);   /* every few milliseconds, beside the workers */
    bool (*has_shown_enough)(void);   /* the run goes on until this holds */
    void (*finish)(stress_worker *w); /* after the workers have exited: free the roots here */
    void (*audit)(void);              /* after the heap is destroyed: check the counts here */
} stress_scenario;

void stress_add_scenario(const stress_scenario *scenario);

/* STRESS_SCENARIO(.name = ..., ...) registers a scenario. */
#define STRESS_SCENARIO(...)                                                                       \
    __attribute__((constructor)) static void WISP__JOIN(add_scenario_, __LINE__)(void)             \
    {                                                                                              \
        static const stress_scenario scenario = {__VA_ARGS__};                                     \
        stress_add_scenario(&scenario);                                                            \
    }                                                                                              \
    struct stress_scenario

/* Reports a violation with the command that repeats the run, and ends the process. */
__attribute__((noreturn, format(printf, 3, 4))) void stress_fail(const char *file, int line,
                                                                 const char *format, ...);

/* STRESS_CHECK(condition, format, ...): the text says what has gone wrong if it is false. */
#define STRESS_CHECK(condition, ...)                                                               \
    (__builtin_expect(!!(condition), 1) ? (void)0 : stress_fail(__FILE__, __LINE__, __VA_ARGS__))

/* Passes on a pointer result that must not be NULL. */
#define STRESS_NEED(...) stress_need((__VA_ARGS__), __FILE__, __LINE__, #__VA_ARGS__)

static inline void *stress_need(void *result, const char *file, int line, const char *call)
{
    if (__builtin_expect(!result, 0))
        stress_fail(file, line, "%s failed: %s", call, wisp_last_error());
    return result;
}

static inline uint32_t stress_below(stress_worker *w, uint64_t bound)
{
    return random_below(&w->random, bound);
}

static inline bool stress_one_in(stress_worker *w, uint64_t chances)
{
    return stress_below(w, chances) == 0;
}

static inline wisp_stats stress_stats(wisp_heap *heap)
{
    wisp_stats stats = WISP_STATS_INIT;
    wisp_heap_stats(heap, &stats);
    return stats;
}

/* Whether the workers have been told to stop: for a step that waits for another worker. */
bool stress_is_stopping(void);

/* wisp_collect, again if late threads have put it off. */
void stress_collect(wisp_thread *t);

/* A canary is the first member of an object. Its number is unique in the run, and is sealed with
 * its address, so memory that was freed, zeroed or given out twice does not pass for it. */
typedef struct stress_canary {
    uint64_t id;
    uint64_t seal;
    wisp_weak self;
} stress_canary;

/* Checks that the canary of a new object is zero, and sets it. Gives `obj`. Needs a scope. */
void *stress_hatch(stress_worker *w, void *obj);

/* Allocates a T, whose first member is a canary. */
#define STRESS_NEW(w, T) ((T *)stress_hatch((w), STRESS_NEED(WISP_NEW((w)->t, T))))

/* Checks an object's canary, and gives its number. */
uint64_t stress_check(const void *obj);

/* As stress_check, for an object that is reachable and has not been finalized: unless it was
 * killed, its weak pointer must also still lead to it. That shows a missed mark at once, where the
 * canary shows it only when the slot is used again. Needs a scope. */
uint64_t stress_check_alive(wisp_thread *t, const void *obj);

/* wisp_weak_get for an object with a canary, checking that it is the right one. Needs a scope. */
void *stress_resolve(wisp_thread *t, wisp_weak weak);

/* Notes an object's weak pointer and number. Some notes are kept for a moment, some for hours. */
void stress_remember(stress_worker *w, const void *obj);

/* Checks one note: the pointer gives the same object or NULL, and stays NULL. Needs a scope. */
void stress_recall(stress_worker *w);

/* Allocates and drops `count` objects of a few sizes, so that freed memory is soon overwritten.
 * Needs a scope. */
void stress_litter(stress_worker *w, unsigned count);

#endif
