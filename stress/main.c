/* wisp-stress: the command line, and the list of scenarios. */
#include "stress/runner.h"

#include <getopt.h>
#include <unistd.h>

enum {
    MAX_SCENARIOS = 128,
    DEFAULT_THREADS = 8,
    DEFAULT_SECONDS = 10,
    EXIT_USAGE = 2
};
#define MAX_SECONDS 1e7

static const char usage[] =
    "Usage: wisp-stress SCENARIO [--threads N] [--seconds S] [--seed N]\n"
    "Runs threads against the collector, and checks everything that they read.\n"
    "\n"
    "  --threads N   workers, 1 to 1024 (default: 8, unless the scenario names a number)\n"
    "  --seconds S   the least time to run, such as 0.5 (default: 10)\n"
    "  --seed N      repeats each thread's choices, though not their timing (default: a new one)\n"
    "  --list        list the scenarios\n"
    "  --help        print this text\n"
    "\n"
    "Exits with 0 if all holds and 2 for bad usage. After a violation, a crash or a hang it\n"
    "prints the seed, and exits with another status.\n";

static const stress_scenario *scenarios[MAX_SCENARIOS];
static size_t scenario_count;

void stress_add_scenario(const stress_scenario *scenario)
{
    STRESS_CHECK(scenario_count < MAX_SCENARIOS, "too many scenarios");
    scenarios[scenario_count++] = scenario;
}

__attribute__((noreturn)) static void refuse(const char *why, const char *given)
{
    fprintf(stderr, "wisp-stress: %s '%s'; see --list and --help\n", why, given);
    exit(EXIT_USAGE);
}

static const stress_scenario *find_scenario(const char *name)
{
    for (size_t i = 0; i < scenario_count; i++)
        if (strcmp(scenarios[i]->name, name) == 0)
            return scenarios[i];
    refuse("there is no scenario", name);
}

static double parse_seconds(const char *text)
{
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || *end || !(seconds >= 0 && seconds <= MAX_SECONDS))
        refuse("--seconds takes a number from 0 to 10000000, not", text);
    return seconds;
}

int main(int argc, char **argv)
{
    static const struct option known[] = {
        {"threads", required_argument, NULL, 't'}, {"seconds", required_argument, NULL, 's'},
        {"seed", required_argument, NULL, 'r'},    {"list", no_argument, NULL, 'l'},
        {"help", no_argument, NULL, 'h'},          {NULL, 0, NULL, 0}};
    stress_plan plan = {.seconds = DEFAULT_SECONDS,
                        .seed = mix64(now_ns() ^ (uint64_t)getpid()) >> 32};
    uint64_t threads = 0;
    for (int letter; (letter = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (letter) {
        case 't':
            if (!parse_number(optarg, 1, STRESS_MAX_THREADS, &threads))
                refuse("--threads takes a number from 1 to 1024, not", optarg);
            break;
        case 's':
            plan.seconds = parse_seconds(optarg);
            break;
        case 'r':
            if (!parse_number(optarg, 0, UINT64_MAX, &plan.seed))
                refuse("--seed takes a whole number below 2^64, not", optarg);
            break;
        case 'l':
            for (size_t i = 0; i < scenario_count; i++)
                printf("%-12s %s\n", scenarios[i]->name, scenarios[i]->summary);
            return 0;
        case 'h':
            fputs(usage, stdout);
            return 0;
        default:
            fputs(usage, stderr);
            return EXIT_USAGE;
        }
    }
    if (optind == argc) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    if (optind + 1 < argc)
        refuse("give one scenario, and not also", argv[optind + 1]);
    plan.scenario = find_scenario(argv[optind]);
    plan.threads = threads ? (unsigned)threads : plan.scenario->default_threads;
    if (!plan.threads)
        plan.threads = DEFAULT_THREADS;

    setvbuf(stdout, NULL, _IOLBF, 0);
    stress_watch(&plan);
    stress_run(&plan);
    return 0;
}
