/* The results of a run, and the parts of the driver that make and print them. */
#ifndef WISP_BENCH_DRIVER_H
#define WISP_BENCH_DRIVER_H

#include "bench/harness/harness.h"

enum {
    MAX_ROUNDS = 99,
    MAX_METRICS = 8,
    MAX_ENTRANTS = 12,
    NAME_SIZE = 48
};

typedef struct Metric {
    char name[NAME_SIZE];
    char unit[NAME_SIZE];
    double samples[MAX_ROUNDS]; /* one a round */
    size_t count;
    double median, least, most;
    /* The median of `subject`, a form of wisp, over this one's. NULL for wisp itself. */
    const char *subject;
    double ratio;
    const bench_target *target;
    bool met;
} Metric;

typedef enum Status {
    MEASURED,
    NOT_BUILT,
    FAILED
} Status;

/* One peer, with one option, in one row. */
typedef struct Entrant {
    char label[NAME_SIZE]; /* "peer" or "peer:option" */
    char peer[NAME_SIZE];
    const char *option;
    char version[2 * NAME_SIZE];
    Status status;
    uint64_t spent_ns;
    Metric metrics[MAX_METRICS];
    size_t metric_count;
} Entrant;

typedef struct Result {
    const bench_row *row;
    unsigned scale, rounds, threads;
    Entrant entrants[MAX_ENTRANTS];
    size_t entrant_count;
    uint64_t checksum;
    bool has_checksum;
} Result;

typedef struct Machine {
    char cpu[128];
    char kernel[160];
    char huge_pages[NAME_SIZE];
    char date[NAME_SIZE];
    unsigned cpus;
    double memory_mib;
} Machine;

extern const char *const scale_names[BENCH_SCALES];

/* Runs one round of one entrant in a new process, and records its samples or its failure. */
void run_entrant(Result *result, Entrant *entrant);

/* Fills in the medians, ratios and verdicts. */
void summarize(Result *result);

/* The entrant's metric of that name, or NULL. */
Metric *find_metric(Entrant *entrant, const char *name);

void describe_machine(Machine *machine);

/* A form of output. */
typedef struct Format {
    void (*begin)(const Machine *machine, unsigned scale);
    void (*row)(const Result *result);
    void (*end)(void);
} Format;

extern const Format table_format, json_format;

#endif
