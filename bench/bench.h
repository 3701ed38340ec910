/* What a benchmark is written against.
 *
 * A row is one comparison: a piece of work, its size, and the peers that do it. For each round and
 * peer, the driver starts a new process that calls the work's function once. That function reports
 * metrics, for which lower is better, and a checksum, which must be equal for all peers.
 *
 * To add a benchmark, write one file with a BENCH_ROWS and a BENCH_WORK for each peer (work/scope.c
 * is a short one), and list it in bench/Makefile.inc. A peer that needs a library goes in
 * bench/peers/, in a program of its own, so that no other process loads that library. */
#ifndef WISP_BENCH_H
#define WISP_BENCH_H

#include "bench/support.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    BENCH_FULL,
    BENCH_QUICK,
    BENCH_TINY,
    BENCH_SCALES
};
enum {
    BENCH_MAX_TARGETS = 6
};

/* wisp's median of `metric` may be at most `limit` times that of `peer`. If `peer` is the row's
 * first, the limit is on the median itself. */
typedef struct bench_target {
    const char *metric;
    const char *peer;
    double limit;
} bench_target;

typedef struct bench_row {
    const char *name; /* "family/case" */
    const char *title;
    const char *work;
    const char *variant; /* passed to the work; may be NULL */
    /* Separated by spaces, wisp first. "peer:option" runs that peer again with an option, and is
     * compared with "wisp:option" if the row has it. */
    const char *peers;
    uint64_t size[BENCH_SCALES]; /* the tiny one is for `make check`: a few milliseconds */
    unsigned threads;            /* default: 1 */
    bool slow;                   /* takes fewer rounds by default */
    unsigned rounds;             /* if set, the default at the full size, and no peer sits out */
    bench_target targets[BENCH_MAX_TARGETS];
} bench_row;

/* What one process is to do. */
typedef struct bench_job {
    const char *variant; /* "-" if there is none */
    const char *option;  /* likewise */
    uint64_t size;
    unsigned threads;
    uint64_t budget_ns; /* how long to go on repeating a short measurement */
} bench_job;

typedef void bench_work_fn(const bench_job *job);

void bench_add_rows(const bench_row *rows, size_t count);
void bench_add_work(const char *work, const char *peer, bench_work_fn *run);

/* Registers an array of rows. Rows run in the order in which their files are linked. */
#define BENCH_ROWS(rows)                                                                           \
    __attribute__((constructor)) static void add_##rows(void)                                      \
    {                                                                                              \
        bench_add_rows(rows, COUNT_OF(rows));                                                      \
    }                                                                                              \
    struct bench_job

/* Registers `run` as the way in which `peer` does `work`. */
#define BENCH_WORK(work, peer, run)                                                                \
    __attribute__((constructor)) static void add_##run(void)                                       \
    {                                                                                              \
        bench_add_work(work, peer, run);                                                           \
    }                                                                                              \
    struct bench_job

/* Reports a metric. Neither `name` nor `unit` may hold a space. */
void bench_metric(const char *name, const char *unit, double value);
/* Reports the most memory that this process has had resident, as the metric "memory". */
void bench_peak_memory(void);
/* Adds to the checksum, from any thread. It should depend on all the work that was timed. */
void bench_checksum(uint64_t value);
/* Reports the peer's version. */
__attribute__((format(printf, 1, 2))) void bench_version(const char *format, ...);
/* Ends the process, and fails the row. */
__attribute__((noreturn, format(printf, 1, 2))) void bench_fail(const char *format, ...);

/* One of the threads of bench_parallel; it gives its part of the checksum. */
typedef uint64_t bench_thread_fn(const bench_job *job, unsigned index, void *arg);

/* What a timed stretch took, and the checksum of what it did. */
typedef struct bench_timing {
    double ns;
    uint64_t sum;
} bench_timing;

/* Runs `body` on job->threads threads, of which the caller is number 0. The time runs from when
 * the first starts until the last is done. */
bench_timing bench_parallel(const bench_job *job, bench_thread_fn *body, void *arg);

/* Repeats bench_parallel for the job's budget, adds the checksum, which must not vary, and gives
 * the time of a pass in nanoseconds. For one thread that is the fastest, since other load can only
 * add to it. For more it is the median: the fastest may be one in which they did not contend. The
 * first pass is a warm-up unless it uses up the budget. */
double bench_repeat(const bench_job *job, bench_thread_fn *body, void *arg);

/* Zeroed memory for the benchmark's own tables, on huge pages if the system has them. */
void *bench_table(size_t count, size_t size);

/* The numbers below `count` in a random order, the same in every process. */
uint32_t *bench_shuffled(size_t count);

/* Thread `index`'s part of `total`. */
static inline uint64_t bench_share(const bench_job *job, unsigned index, uint64_t total)
{
    return total / job->threads + (index < total % job->threads);
}

static inline bool bench_has_option(const bench_job *job, const char *option)
{
    return strcmp(job->option, option) == 0;
}

/* Passes on the result of an allocation, or fails if there is none. */
static inline void *bench_need(void *allocated)
{
    if (__builtin_expect(!allocated, 0))
        bench_fail("out of memory");
    return allocated;
}

/* Makes the compiler assume that all memory is read and written here. */
#define BENCH_BARRIER() __asm__ volatile("" : : : "memory")

/* For a function that holds a timed loop: its speed should not depend on where it is linked. */
#define BENCH_LOOP __attribute__((noinline, aligned(64)))

#ifdef __cplusplus
}
#endif

#endif
