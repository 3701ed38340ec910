/* Looking at this process from outside the library, and running checks in a child. */
#ifndef WISP_TESTS_FAULTS_PROCESS_H
#define WISP_TESTS_FAULTS_PROCESS_H

#include <dirent.h>

#include "../core/fixture.h"
#include "base/os.h"
#include "base/sanitizer.h"
#include "base/testing.h"

/* The number after `key` in a status file, or zero if the thread has gone. */
static inline size_t status_number(const char *path, const char *key)
{
    char line[256];
    size_t number = 0;
    FILE *file = fopen(path, "re");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0)
            number = strtoull(line + strlen(key), NULL, 10);
    if (file)
        fclose(file);
    return number;
}

static inline size_t process_bytes(const char *key)
{
    return status_number("/proc/self/status", key) * KIB;
}

static inline size_t count_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

typedef struct Threads {
    size_t count;
    size_t awake;
    size_t sleeps; /* how often they have gone to sleep */
    pid_t last;
} Threads;

/* The other threads whose names start with `prefix`. */
static inline Threads threads_named(const char *prefix)
{
    Threads threads = {0};
    DIR *folder = opendir("/proc/self/task");
    REQUIRE(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        char path[64];
        char name[32];
        char state;
        snprintf(path, sizeof path, "/proc/self/task/%d/stat", id);
        FILE *file = id && id != gettid() ? fopen(path, "re") : NULL;
        if (!file)
            continue;
        if (fscanf(file, "%*s (%31[^)]) %c", name, &state) == 2 &&
            strncmp(name, prefix, strlen(prefix)) == 0) {
            snprintf(path, sizeof path, "/proc/self/task/%d/status", id);
            threads.count++;
            threads.awake += state != 'S';
            threads.sleeps += status_number(path, "voluntary_ctxt_switches:");
            threads.last = id;
        }
        fclose(file);
    }
    closedir(folder);
    return threads;
}

/* Whether the program runs on the kernel itself, with no tool that adds memory and threads. */
static inline bool runs_natively(void)
{
#ifdef SANITIZED
    return false;
#else
    return !getenv("WISP_TEST_RUNNER");
#endif
}

/* As fork. The child ends itself if it hangs. */
static inline pid_t start_child(void)
{
    fflush(stdout);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        sigset_t none;
        sigemptyset(&none);
        pthread_sigmask(SIG_SETMASK, &none, NULL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        alarm(90);
        atomic_store(&tap.failed_checks, 0);
    }
    return child;
}

static inline _Noreturn void end_child(void)
{
    fflush(stdout);
    _exit(atomic_load(&tap.failed_checks) != 0);
}

static inline bool child_passed(pid_t child)
{
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status))
        printf("# the child ended with signal %d\n", WTERMSIG(status));
    return status == 0;
}

/* Call it while no heap or other thread exists. */
static inline bool passes_in_child(void (*body)(void))
{
    pid_t child = start_child();
    if (child == 0) {
        body();
        end_child();
    }
    return child_passed(child);
}

#endif
