/* The demo's command line, progress and report. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "demo.h"

typedef struct Options {
    int threads;
    int seconds;
    bool both_modes;
} Options;

static const char usage[] = "Usage: wisp-demo [--threads N] [--seconds S] [--both-modes]\n";

static int parse_number(const char *option, const char *text, long most)
{
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : 0;
    if (number < 1 || number > most || *end) {
        fprintf(stderr, "wisp-demo: %s needs a number from 1 to %ld\n", option, most);
        exit(2);
    }
    return (int)number;
}

static Options parse_options(char **words)
{
    Options options = {.seconds = 3};
    for (; *words; words++) {
        if (strcmp(*words, "--threads") == 0) {
            options.threads = parse_number(words[0], words[1], MAX_WORKERS);
            words++;
        } else if (strcmp(*words, "--seconds") == 0) {
            options.seconds = parse_number(words[0], words[1], 86400);
            words++;
        } else if (strcmp(*words, "--both-modes") == 0) {
            options.both_modes = true;
        } else {
            bool asked = strcmp(*words, "--help") == 0;
            fputs(usage, asked ? stdout : stderr);
            exit(asked ? 0 : 2);
        }
    }
    /* With more threads than CPUs, a pause is mostly the wait for them to be scheduled. */
    if (options.threads == 0)
        options.threads = options.both_modes ? 1 : 4;
    return options;
}

static wisp_stats read_stats(wisp_heap *heap)
{
    wisp_stats stats = WISP_STATS_INIT;
    wisp_heap_stats(heap, &stats);
    return stats;
}

/* A terminal gets one line, redrawn. Anything else gets a new line twice a second. */
static void show_progress(wisp_heap *heap, double started, int seconds)
{
    bool redraw = isatty(STDOUT_FILENO);
    for (double elapsed = 0; elapsed < seconds;) {
        usleep(redraw ? 100000 : 500000);
        elapsed = seconds_now() - started;
        wisp_stats stats = read_stats(heap);
        Tally tally = market_tally();
        printf("%5.1f s %7.1f M objects %6" PRIu64 " collections %6.1f MiB heap %4" PRIu64
               " wrong%c",
               elapsed, millions(tally.made), stats.collections,
               (double)stats.committed_bytes / (1 << 20), tally.wrong, redraw ? '\r' : '\n');
        fflush(stdout);
    }
    puts(redraw ? "\n" : "");
}

static void report_trading(Tally tally, wisp_stats stats, double elapsed)
{
    printf("Objects         %.1f M, %.1f M per second\n", millions(tally.made),
           millions(tally.made) / elapsed);
    printf("Pauses          %" PRIu64 ", mean %.3f ms, longest %.3f ms\n", stats.collections,
           millions(stats.total_pause_ns) / (double)(stats.collections ? stats.collections : 1),
           millions(stats.max_pause_ns));
    printf("Slots reused    %" PRIu64 "\n", tally.reused);
    printf("Weak pointers   %.1f M gave their object, %.1f M gave NULL; %.1f M objects killed\n",
           millions(tally.found_alive), millions(tally.found_dead), millions(tally.killed));
    printf("Wrong pointers  %" PRIu64 "\n", tally.wrong);
    fflush(stdout);
}

static void report_dereference(wisp_thread *t, const char *label, size_t count)
{
    Cost cost = time_dereference(t, count);
    printf("%-16sweak %.1f ns, raw %.1f ns (%.2f x) along a chain of %zu objects\n", label,
           cost.weak_ns, cost.raw_ns, cost.weak_ns / cost.raw_ns, count);
}

int main(int argc, char **argv)
{
    Options options = parse_options(argv + (argc > 0));
    if (options.both_modes)
        return !compare_modes(options.threads, options.seconds);
    wisp_heap *heap = or_exit(wisp_heap_create(NULL));
    printf("%d threads trade weak pointers for %d s, and check every object that they get.\n\n",
           options.threads, options.seconds);

    double started = seconds_now();
    market_open(heap, options.threads);
    show_progress(heap, started, options.seconds);
    market_close();
    Tally tally = market_tally();
    report_trading(tally, read_stats(heap), seconds_now() - started);

    wisp_thread *t = or_exit(wisp_attach(heap, "main"));
    report_dereference(t, "Dereference", 1024);
    report_dereference(t, "", 1 << 20);
    wisp_detach(t);
    return wisp_heap_destroy(heap) != 0 || tally.wrong != 0;
}
