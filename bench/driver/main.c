/* wisp-bench: the command line, and the order in which things run. */
#include "bench/driver/driver.h"

#include <fnmatch.h>
#include <getopt.h>
#include <unistd.h>

enum {
    DEFAULT_ROUNDS = 5,
    FEW_ROUNDS = 3,
    PEER_SECONDS = 5,
    EXIT_USAGE = 2
};

const char *const scale_names[BENCH_SCALES] = {"full", "quick", "tiny"};

static const char usage[] =
    "Usage: wisp-bench [OPTION]... [ROW]...\n"
    "Measures wisp beside its peers, each in its own process, in interleaved rounds.\n"
    "A ROW is a name from --list, its start up to a slash (collect), or a glob ('*/tree/*').\n"
    "\n"
    "  --peer A,B   run only these peers beside wisp; --peer wisp runs wisp alone\n"
    "  --rounds N   rounds of each row, 1 to 99 (default: 5, or fewer for slow rows and --quick;\n"
    "               in most rows a peer that has taken 5 s sits out the later rounds)\n"
    "  --skip ROW   leave out these rows, to run them at another time\n"
    "  --quick      smaller sizes: seconds for a row\n"
    "  --tiny       the smallest sizes: checks that the rows run, and measures nothing useful\n"
    "  --json       print JSON instead of a table\n"
    "  --list       list the rows and their peers\n"
    "  --help       print this text\n"
    "\n"
    "Exits with 1 if a peer fails or checksums differ, and with 2 for bad usage.\n"
    "A missed target is reported, and is not a failure.\n";

typedef struct Options {
    const Format *format;
    const char *peers;   /* NULL for all */
    const char *skipped; /* a pattern, or NULL */
    char **patterns;
    size_t pattern_count;
    unsigned scale, rounds;
    bool list;
} Options;

__attribute__((noreturn)) static void refuse(const char *why, const char *given)
{
    fprintf(stderr, "wisp-bench: %s '%s'; see --list and --help\n", why, given);
    exit(EXIT_USAGE);
}

/* Copies the next word of a list split by spaces or commas, and steps past it. */
static bool next_word(const char **list, char word[NAME_SIZE])
{
    *list += strspn(*list, " ,");
    size_t length = strcspn(*list, " ,");
    snprintf(word, NAME_SIZE, "%.*s", (int)length, *list);
    *list += length;
    return length > 0;
}

static bool has_word(const char *list, const char *wanted)
{
    char word[NAME_SIZE];
    while (next_word(&list, word))
        if (strcmp(word, wanted) == 0)
            return true;
    return false;
}

static bool matches(const char *pattern, const bench_row *row)
{
    return fnmatch(pattern, row->name, FNM_LEADING_DIR) == 0;
}

static bool is_chosen(const Options *options, const bench_row *row)
{
    if (options->skipped && matches(options->skipped, row))
        return false;
    for (size_t i = 0; i < options->pattern_count; i++)
        if (matches(options->patterns[i], row))
            return true;
    return options->pattern_count == 0;
}

static bool has_peer(const char *peer, const bench_row *row)
{
    return has_word(row->peers, peer);
}

static bool any_row(bool (*test)(const char *, const bench_row *), const char *name)
{
    for (size_t i = 0; bench_row_at(i); i++)
        if (test(name, bench_row_at(i)))
            return true;
    return false;
}

static void check_names(const Options *options)
{
    for (size_t i = 0; i < options->pattern_count; i++)
        if (!any_row(matches, options->patterns[i]))
            refuse("no row matches", options->patterns[i]);
    if (options->skipped && !any_row(matches, options->skipped))
        refuse("no row matches", options->skipped);
    char peer[NAME_SIZE];
    for (const char *list = options->peers; list && next_word(&list, peer);)
        if (!any_row(has_peer, peer))
            refuse("no row has the peer", peer);
}

static Options parse_options(int argc, char **argv)
{
    static const struct option known[] = {{"peer", required_argument, NULL, 'p'},
                                          {"rounds", required_argument, NULL, 'r'},
                                          {"quick", no_argument, NULL, 'q'},
                                          {"tiny", no_argument, NULL, 't'},
                                          {"json", no_argument, NULL, 'j'},
                                          {"list", no_argument, NULL, 'l'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"skip", required_argument, NULL, 's'},
                                          {NULL, 0, NULL, 0}};
    Options options = {.format = &table_format};
    uint64_t rounds = 0;
    for (int letter; (letter = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (letter) {
        case 'p':
            options.peers = optarg;
            break;
        case 'r':
            if (!parse_number(optarg, 1, MAX_ROUNDS, &rounds))
                refuse("--rounds takes a number from 1 to 99, not", optarg);
            break;
        case 's':
            if (options.skipped)
                refuse("--skip takes one name or glob, so it cannot add", optarg);
            options.skipped = optarg;
            break;
        case 'q':
            options.scale = BENCH_QUICK;
            break;
        case 't':
            options.scale = BENCH_TINY;
            break;
        case 'j':
            options.format = &json_format;
            break;
        case 'l':
            options.list = true;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(0);
        default:
            fputs(usage, stderr);
            exit(EXIT_USAGE);
        }
    }
    options.rounds = (unsigned)rounds;
    options.patterns = argv + optind;
    options.pattern_count = (size_t)(argc - optind);
    check_names(&options);
    return options;
}

static void choose_entrants(const Options *options, Result *result)
{
    char label[NAME_SIZE];
    for (const char *list = result->row->peers; next_word(&list, label);) {
        if (result->entrant_count == MAX_ENTRANTS)
            bench_fail("%s has too many peers", result->row->name);
        Entrant *entrant = &result->entrants[result->entrant_count];
        size_t colon = strcspn(label, ":");
        memcpy(entrant->label, label, sizeof label);
        snprintf(entrant->peer, sizeof entrant->peer, "%.*s", (int)colon, label);
        entrant->option = label[colon] ? entrant->label + colon + 1 : "-";
        if (!options->peers || strcmp(entrant->peer, "wisp") == 0 ||
            has_word(options->peers, entrant->peer) || has_word(options->peers, label))
            result->entrant_count++;
    }
}

/* Keeps the slowest peers from doubling the length of a default run. */
static bool sits_out(const Options *options, const bench_row *row, const Entrant *entrant)
{
    return !options->rounds && !row->rounds && strcmp(entrant->peer, "wisp") != 0 &&
           entrant->spent_ns >= PEER_SECONDS * NS_PER_S;
}

/* Gives false if an entrant failed. */
static bool run_row(const Options *options, const bench_row *row)
{
    Result *result = bench_need(calloc(1, sizeof *result));
    result->row = row;
    result->scale = options->scale;
    result->threads = row->threads ? row->threads : 1;
    result->rounds = row->slow || options->scale != BENCH_FULL ? FEW_ROUNDS : DEFAULT_ROUNDS;
    if (row->rounds && options->scale == BENCH_FULL)
        result->rounds = row->rounds;
    if (options->rounds)
        result->rounds = options->rounds;
    choose_entrants(options, result);
    if (!isatty(STDOUT_FILENO) && isatty(STDERR_FILENO))
        fprintf(stderr, "%s\n", row->name);

    bool passed = true;
    for (unsigned round = 0; round < result->rounds; round++) {
        /* Each round starts with another entrant, so that none always runs first. */
        for (size_t i = 0; i < result->entrant_count; i++) {
            Entrant *entrant = &result->entrants[(i + round) % result->entrant_count];
            if (entrant->status != MEASURED || sits_out(options, row, entrant))
                continue;
            uint64_t start = now_ns();
            run_entrant(result, entrant);
            entrant->spent_ns += now_ns() - start;
            passed &= entrant->status != FAILED;
        }
    }
    summarize(result);
    options->format->row(result);
    free(result);
    return passed;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], BENCH_JOB_FLAG) == 0)
        return bench_do_job(argc, argv);

    Options options = parse_options(argc, argv);
    if (!options.list) {
        Machine machine;
        describe_machine(&machine);
        options.format->begin(&machine, options.scale);
    }
    bool passed = true;
    for (size_t i = 0; bench_row_at(i); i++) {
        const bench_row *row = bench_row_at(i);
        if (!is_chosen(&options, row))
            continue;
        if (options.list)
            printf("%-28s %s [%s]\n", row->name, row->title, row->peers);
        else
            passed &= run_row(&options, row);
    }
    if (!options.list)
        options.format->end();
    if (fflush(stdout) != 0 || ferror(stdout))
        bench_fail("cannot write the results");
    return !passed;
}
