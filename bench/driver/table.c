/* Results as a table for the terminal. */
#include "bench/driver/driver.h"

#include <inttypes.h>

static unsigned targets, targets_met;

/* Enough decimals for three significant digits. */
static int decimals(double value)
{
    int count = 0;
    for (; count < 5 && value > 0 && value < 99.95; count++)
        value *= 10;
    return count;
}

static void begin(const Machine *machine, unsigned scale)
{
    printf("%s, %u CPUs, %.0f GiB, %s, huge pages: %s\n", machine->cpu, machine->cpus,
           machine->memory_mib / 1024, machine->kernel, machine->huge_pages);
    printf("Lower is better. Spread is (most - least) / median. Ratio is wisp / that peer.\n");
    if (scale != BENCH_FULL)
        printf("These are the %s sizes; the targets are set for the full ones.\n",
               scale_names[scale]);
    printf("\n  %-12s %-18s %10s %8s %6s %8s  %s\n", "metric", "peer", "median", "rounds", "spread",
           "ratio", "target");
}

static void print_metric(const Entrant *entrant, const Metric *metric)
{
    double spread = metric->median > 0 ? (metric->most - metric->least) / metric->median : 0;
    printf("  %-12s %-18s %10.*f %-5s %2zu", metric->name, entrant->label, decimals(metric->median),
           metric->median, metric->unit, metric->count);
    if (metric->count > 1)
        printf(" %5.0f%%", 100 * spread);
    else
        printf(" %6s", "-");
    if (metric->subject)
        printf(" %8.*f", decimals(metric->ratio), metric->ratio);
    else if (metric->target)
        printf(" %8s", "");
    if (metric->target) {
        printf("  <= %g %s: %s", metric->target->limit, metric->subject ? "x" : metric->unit,
               metric->met ? "met" : "MISSED");
        targets++;
        targets_met += metric->met;
    }
    printf("\n");
}

static void row(const Result *result)
{
    printf("\n%s: %s (size %" PRIu64 ")\n", result->row->name, result->row->title,
           result->row->size[result->scale]);
    const Entrant *end = result->entrants + result->entrant_count;
    for (size_t i = 0; i < MAX_METRICS; i++)
        for (const Entrant *entrant = result->entrants; entrant < end; entrant++)
            if (i < entrant->metric_count)
                print_metric(entrant, &entrant->metrics[i]);
    for (const Entrant *entrant = result->entrants; entrant < end; entrant++)
        if (entrant->status != MEASURED)
            printf("  %-12s %-18s %10s\n", "", entrant->label,
                   entrant->status == FAILED ? "FAILED" : "not built");
}

static void end(void)
{
    printf("\n%u of %u targets met\n", targets_met, targets);
}

const Format table_format = {begin, row, end};
