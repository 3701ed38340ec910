/* Results as one JSON document. */
#include "bench/driver/driver.h"

#include <inttypes.h>

#ifndef BENCH_COMPILER
#define BENCH_COMPILER __VERSION__
#endif

static const char *const status_names[] = {"measured", "not built", "failed"};
static size_t rows_printed;

/* Prints `before`, then a key and its string. */
static void print_text(const char *before, const char *key, const char *text)
{
    printf("%s\"%s\": \"", before, key);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
            printf("\\u%04x", *c);
        else
            putchar(*c);
    }
    putchar('"');
}

static void begin(const Machine *machine, unsigned scale)
{
    print_text("{", "date", machine->date);
    print_text(", ", "scale", scale_names[scale]);
    print_text(",\n \"machine\": {", "cpu", machine->cpu);
    printf(", \"cpus\": %u, \"memory_mib\": %.0f", machine->cpus, machine->memory_mib);
    print_text(", ", "kernel", machine->kernel);
    print_text(", ", "huge_pages", machine->huge_pages);
    print_text(", ", "compiler", BENCH_COMPILER);
    printf("},\n \"rows\": [");
}

static void print_metric(const Metric *metric)
{
    print_text("\n    {", "name", metric->name);
    print_text(", ", "unit", metric->unit);
    printf(", \"median\": %.6g, \"min\": %.6g, \"max\": %.6g, \"samples\": [", metric->median,
           metric->least, metric->most);
    for (size_t i = 0; i < metric->count; i++)
        printf("%s%.6g", i ? ", " : "", metric->samples[i]);
    printf("]");
    if (metric->subject) {
        print_text(", ", "subject", metric->subject);
        printf(", \"ratio\": %.6g", metric->ratio);
    }
    if (metric->target)
        printf(", \"target\": %g, \"met\": %s", metric->target->limit,
               metric->met ? "true" : "false");
    printf("}");
}

static void print_entrant(const Entrant *entrant)
{
    print_text("\n   {", "name", entrant->label);
    print_text(", ", "version", entrant->version);
    print_text(", ", "status", status_names[entrant->status]);
    printf(", \"metrics\": [");
    for (size_t i = 0; i < entrant->metric_count; i++) {
        printf("%s", i ? "," : "");
        print_metric(&entrant->metrics[i]);
    }
    printf("]}");
}

static void row(const Result *result)
{
    print_text(rows_printed++ ? ",\n  {" : "\n  {", "name", result->row->name);
    print_text(", ", "title", result->row->title);
    printf(", \"size\": %" PRIu64 ", \"threads\": %u, \"rounds\": %u, \"checksum\": \"%" PRIu64
           "\", \"peers\": [",
           result->row->size[result->scale], result->threads, result->rounds, result->checksum);
    for (size_t i = 0; i < result->entrant_count; i++) {
        printf("%s", i ? "," : "");
        print_entrant(&result->entrants[i]);
    }
    printf("]}");
}

static void end(void)
{
    printf("\n ]}\n");
}

const Format json_format = {begin, row, end};
