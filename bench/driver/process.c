/* Finding a peer's program, running it, and reading its report. */
#include "bench/driver/driver.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef BENCH_PEER_DIR
#define BENCH_PEER_DIR "/usr/local/libexec/wisp"
#define BENCH_INSTALLED_AS "/usr/local/bin/wisp-bench"
#endif

enum {
    JOB_LIMIT_S = 300
};
static const unsigned budget_ms[BENCH_SCALES] = {100, 50, 0};

/* wisp asks for transparent huge pages, so every peer that has such a setting gets it. */
static const struct {
    const char *peer, *variable, *value;
} settings[] = {
    {"jemalloc", "MALLOC_CONF", "thp:always,metadata_thp:auto"},
    {"mimalloc", "MIMALLOC_LARGE_OS_PAGES", "1"},
    {"weak_ptr", "GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"},
    {"urcu", "GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"},
    {"glib", "GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"},
    {"gweakref", "GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"},
};

static bool find_program(const char *work, const char *peer, char path[PATH_MAX])
{
    char self[PATH_MAX / 2] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) <= 0)
        bench_fail("cannot read /proc/self/exe");
    snprintf(path, PATH_MAX, "%s", self);
    if (bench_find_work(work, peer))
        return true;

    /* In the build tree, without and with libtool's wrapper; then installed, perhaps moved. */
    static const char *const places[] = {"peers", "../peers", "../libexec/wisp"};
    int folder = (int)(strrchr(self, '/') - self);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        snprintf(path, PATH_MAX, "%.*s/%s/wisp-bench-%s", folder, self, places[i], peer);
        if (access(path, X_OK) == 0)
            return true;
    }
    /* A build tree's driver must not pick up an older installation's peers. */
    snprintf(path, PATH_MAX, "%s/wisp-bench-%s", BENCH_PEER_DIR, peer);
    return strcmp(self, BENCH_INSTALLED_AS) == 0 && access(path, X_OK) == 0;
}

__attribute__((noreturn)) static void become_job(const char *path, const Result *result,
                                                 const Entrant *entrant)
{
    const bench_row *row = result->row;
    char size[24], threads[24], budget[24];
    snprintf(size, sizeof size, "%" PRIu64, row->size[result->scale]);
    snprintf(threads, sizeof threads, "%u", result->threads);
    snprintf(budget, sizeof budget, "%u", budget_ms[result->scale]);
    /* A value that the user has set wins, so that other settings can be tried. */
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (strcmp(settings[i].peer, entrant->peer) == 0)
            setenv(settings[i].variable, settings[i].value, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(JOB_LIMIT_S);
    execl(path, path, BENCH_JOB_FLAG, row->work, entrant->peer, entrant->option,
          row->variant ? row->variant : "-", size, threads, budget, (char *)NULL);
    bench_fail("cannot run %s: %s", path, strerror(errno));
}

static bool add_sample(Entrant *entrant, char *fields)
{
    char *rest;
    const char *name = strtok_r(fields, " ", &rest);
    const char *unit = strtok_r(NULL, " ", &rest);
    const char *value = strtok_r(NULL, " ", &rest);
    if (!name || !unit || !value)
        return false;
    Metric *metric = find_metric(entrant, name);
    if (!metric) {
        if (entrant->metric_count == MAX_METRICS)
            return false;
        metric = &entrant->metrics[entrant->metric_count++];
        snprintf(metric->name, sizeof metric->name, "%s", name);
        snprintf(metric->unit, sizeof metric->unit, "%s", unit);
    }
    double sample = strtod(value, NULL);
    if (metric->count == MAX_ROUNDS || !__builtin_isfinite(sample))
        return false;
    metric->samples[metric->count++] = sample;
    return true;
}

static char *after_word(char *line, const char *word)
{
    size_t length = strlen(word);
    return strncmp(line, word, length) == 0 && line[length] == ' ' ? line + length + 1 : NULL;
}

/* Gives what is wrong with the report, or NULL. */
static const char *read_report(FILE *report, Result *result, Entrant *entrant)
{
    const char *fault = NULL;
    bool complete = false;
    char line[256];
    while (fgets(line, sizeof line, report)) {
        line[strcspn(line, "\n")] = '\0';
        char *metric = after_word(line, "metric");
        const char *version = after_word(line, "version");
        const char *checksum = after_word(line, "checksum");
        uint64_t sum;
        if (metric && !add_sample(entrant, metric))
            fault = "it reported a bad metric";
        if (version)
            snprintf(entrant->version, sizeof entrant->version, "%.*s", 2 * NAME_SIZE - 1, version);
        if (checksum && parse_number(checksum, 0, UINT64_MAX, &sum)) {
            complete = entrant->metric_count > 0;
            if (result->has_checksum && sum != result->checksum)
                fault = "its checksum differs, so it did not do the same work";
            else
                result->checksum = sum;
            result->has_checksum = true;
        }
    }
    return complete ? fault : "its report is incomplete";
}

void run_entrant(Result *result, Entrant *entrant)
{
    char path[PATH_MAX];
    if (!find_program(result->row->work, entrant->peer, path)) {
        entrant->status = NOT_BUILT;
        return;
    }
    int ends[2];
    fflush(stdout);
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0)
        bench_fail("cannot start a process: %s", strerror(errno));
    if (child == 0) {
        close(ends[0]);
        dup2(ends[1], STDOUT_FILENO);
        become_job(path, result, entrant);
    }
    close(ends[1]);
    FILE *report = bench_need(fdopen(ends[0], "r"));
    const char *fault = read_report(report, result, entrant);
    fclose(report);

    int status;
    if (waitpid(child, &status, 0) != child)
        fault = strerror(errno);
    else if (WIFSIGNALED(status))
        fault = WTERMSIG(status) == SIGALRM ? "it ran out of time" : strsignal(WTERMSIG(status));
    else if (WEXITSTATUS(status) != 0)
        fault = "it exited with an error";
    if (fault) {
        fprintf(stderr, "wisp-bench: %s failed in %s: %s\n", entrant->label, result->row->name,
                fault);
        entrant->status = FAILED;
    }
}
