/* What the driver and the peers' programs need of the harness. */
#ifndef WISP_BENCH_HARNESS_H
#define WISP_BENCH_HARNESS_H

#include "bench/bench.h"

/* The first argument of a process that is to do one job. The others are WORK PEER OPTION VARIANT
 * SIZE THREADS BUDGET_MS. It prints "metric NAME UNIT VALUE", "version TEXT" and "checksum N"
 * lines. */
#define BENCH_JOB_FLAG "--job"

enum {
    BENCH_MAX_ROWS = 256,
    BENCH_MAX_THREADS = 256
};

/* Row number `index`, or NULL past the last. */
const bench_row *bench_row_at(size_t index);

/* NULL unless this program holds that peer's form of the work. */
bench_work_fn *bench_find_work(const char *work, const char *peer);

/* Does the job that the arguments describe, and gives the exit status. */
int bench_do_job(int argc, char **argv);

#endif
