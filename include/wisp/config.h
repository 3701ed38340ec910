/* The settings of a heap. */
#ifndef WISP_CONFIG_H
#define WISP_CONFIG_H

#include <wisp/phase.h>

WISP__BEGIN

/* For a setting that is on by default and whose comment allows it: turns it off. */
#define WISP_OFF 0xffffffffU

/* Asks the program to drop about `bytes` of data. It runs after a collection, on a thread of the
 * heap's own, in a scope, while other threads run. It may call the API. */
typedef void wisp_pressure_fn(wisp_thread *t, size_t bytes, void *arg);

/* Receives one line, without a newline. It may run on any thread, and may not call the API. */
typedef void wisp_log_fn(const char *line, void *arg);

/* Start from WISP_CONFIG_INIT. A zero field takes its default. The environment variable
 * WISP_OPTIONS=name=value,... overrides any field but the callbacks, except in setuid programs. */
typedef struct wisp_config {
    size_t size; /* set by WISP_CONFIG_INIT, so that later versions can add fields */

    /* The most bytes of pages in use; past it allocation fails. Default: reserve_bytes. */
    size_t max_bytes;
    /* The footprint (see wisp_stats) that pacing and on_pressure aim to stay under. Default:
     * three quarters of the cgroup's memory limit. WISP_OFF ignores the cgroup. Any value is
     * lowered to max_bytes if that is set. */
    size_t soft_limit_bytes;
    /* Address space to reserve. Default: 64 GiB, or less if the system refuses that. */
    size_t reserve_bytes;
    /* The least allocation between two collections. Default: 4 MiB, and more with many threads. */
    size_t min_growth_bytes;
    /* Ask for transparent huge pages beyond this size. Default: 4 MiB. May be WISP_OFF. */
    size_t huge_pages_after_bytes;

    /* Threads that mark. Default: the CPUs that affinity and the cgroup allow, at most 16. */
    uint32_t markers;
    /* Collect when this share of the live bytes has been allocated again. Default: 100. */
    uint32_t growth_percent;
    /* How long an allocation at max_bytes waits for a collection. Default: 1000. */
    uint32_t alloc_wait_ms;
    /* How long wisp_collect lets itself be postponed. Default: 3000. */
    uint32_t collect_wait_ms;
    /* The longest that stopped threads wait for the next late one. Default: 32, and longer for
     * threads that are computing while garbage piles up. */
    uint32_t max_patience_ms;
    /* Collect a heap that was used but not collected for this long, so that dropped memory goes
     * back to the system. Default: 10000 once no scope is being opened, and otherwise 180000. May
     * be WISP_OFF. */
    uint32_t idle_collect_ms;

    wisp_pressure_fn *on_pressure; /* called near the soft limit */
    void *pressure_arg;
    wisp_log_fn *on_log; /* default: standard error */
    void *log_arg;

    /* 1 logs one line per collection. */
    uint32_t log;
    /* 1 checks the heap at each collection, and aborts with a line that names the fault. */
    uint32_t verify;
    /* Collect at every so many allocations, and fill freed slots with 0xdb. Default: never. */
    uint32_t torture;
    /* 1 logs the roots that wisp_heap_destroy finds open, after the last finalizer. */
    uint32_t log_open_roots;
    /* A file for a timeline in Chrome's trace format. %p stands for the process id, and %h counts
     * the heaps that have one. It is read only during wisp_heap_create. */
    const char *timeline;
    wisp_phase_fn *on_phase; /* called at each phase of each collection */
    void *phase_arg;

    /* 1 marks beside the program, so that pauses do not grow with the objects of guarded types. */
    uint32_t concurrent;
    uint32_t wisp__padding; /* zero, so that a later setting can take its place */
} wisp_config;

#ifdef __cplusplus
#define WISP__SIZED_INIT(T)                                                                        \
    ([] {                                                                                          \
        T sized{};                                                                                 \
        sized.size = sizeof(T);                                                                    \
        return sized;                                                                              \
    }())
#else
#define WISP__SIZED_INIT(T)                                                                        \
    {                                                                                              \
        .size = sizeof(T)                                                                          \
    }
#endif

/* Initializes a wisp_config with every default. */
#define WISP_CONFIG_INIT WISP__SIZED_INIT(wisp_config)

WISP__END

#endif
