/* Doing one job, and reporting it to the driver. */
#include "bench/harness/harness.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>

static _Atomic uint64_t checksum;

void bench_metric(const char *name, const char *unit, double value)
{
    printf("metric %s %s %.9g\n", name, unit, value);
}

void bench_peak_memory(void)
{
    bench_metric("memory", "MiB", read_proc_mib("/proc/self/status", "VmHWM"));
}

void bench_checksum(uint64_t value)
{
    atomic_fetch_add(&checksum, value);
}

void bench_version(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    printf("version ");
    vprintf(format, args);
    printf("\n");
    va_end(args);
}

void bench_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fprintf(stderr, "wisp-bench: ");
    vfprintf(stderr, format, args);
    fprintf(stderr, "\n");
    va_end(args);
    _Exit(1);
}

int bench_do_job(int argc, char **argv)
{
    uint64_t size, threads, budget_ms;
    if (argc != 9 || strcmp(argv[1], BENCH_JOB_FLAG) != 0 ||
        !parse_number(argv[6], 1, UINT32_MAX, &size) ||
        !parse_number(argv[7], 1, BENCH_MAX_THREADS, &threads) ||
        !parse_number(argv[8], 0, UINT32_MAX, &budget_ms))
        bench_fail("a job is " BENCH_JOB_FLAG " WORK PEER OPTION VARIANT SIZE THREADS BUDGET_MS");
    bench_work_fn *run = bench_find_work(argv[2], argv[3]);
    if (!run)
        bench_fail("%s cannot do %s for %s", argv[0], argv[2], argv[3]);
    bench_job job = {.option = argv[4],
                     .variant = argv[5],
                     .size = size,
                     .threads = (unsigned)threads,
                     .budget_ns = budget_ms * NS_PER_MS};
    run(&job);
    printf("checksum %" PRIu64 "\n", atomic_load(&checksum));
    return fflush(stdout) != 0;
}
