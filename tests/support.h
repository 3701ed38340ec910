/* What most test programs need beside TAP: a heap, threads, waiting, and child processes. */
#ifndef WISP_TESTS_SUPPORT_H
#define WISP_TESTS_SUPPORT_H

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <wisp.h>

#include "../lib/base/sanitizer.h"
#include "tap.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED 1
#endif
#endif

#define NOINLINE __attribute__((noinline))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Whether scripts/test runs this program under the named tool: "qemu" or "valgrind". */
static inline bool runs_under(const char *tool)
{
    const char *runner = getenv("WISP_TEST_RUNNER");
    return runner && strstr(runner, tool);
}

/* Skips the case where the child of a threaded process cannot start threads. */
static inline bool children_cannot_start_threads(void)
{
#ifndef WISP__TSAN
    if (!runs_under("qemu"))
        return false;
#endif
    tap_skip("TSan and qemu let no thread start in the child of a threaded process");
    return true;
}

static inline bool runs_under_torture(void)
{
    const char *options = getenv("WISP_OPTIONS");
    return options && strstr(options, "torture");
}

static inline bool marks_concurrently(void)
{
    const char *options = getenv("WISP_OPTIONS");
    return options && strstr(options, "concurrent=1");
}

/* For tests that script each collection, and would meet unasked ones. */
static inline void verify_without_torture(void)
{
    if (runs_under_torture())
        setenv("WISP_OPTIONS", marks_concurrently() ? "verify=1,concurrent=1" : "verify=1", 1);
}

/* For tests that must decide when collections come, and how long they take. */
static inline void ignore_verify_and_torture(void)
{
    const char *options = getenv("WISP_OPTIONS");
    if (options && (strstr(options, "verify") || runs_under_torture()))
        setenv("WISP_OPTIONS", marks_concurrently() ? "concurrent=1" : "", 1);
}

/* Makes a heap and attaches the caller. Unless the config says otherwise, wisp_collect is patient
 * enough for a loaded machine. */
static inline wisp_thread *open_heap(const wisp_config *config_or_null)
{
    wisp_config config = WISP_CONFIG_INIT;
    if (config_or_null)
        config = *config_or_null;
    if (!config.collect_wait_ms)
        config.collect_wait_ms = 60000;
    wisp_heap *heap = wisp_heap_create(&config);
    REQUIRE(heap);
    wisp_thread *t = wisp_attach(heap, "main");
    REQUIRE(t);
    return t;
}

/* A heap that collects only when the test asks. */
static inline wisp_thread *open_manual_heap(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.min_growth_bytes = 1024 * MIB;
    config.idle_collect_ms = WISP_OFF;
    config.soft_limit_bytes = SIZE_MAX;
    return open_heap(&config);
}

static inline void close_heap(wisp_thread *t)
{
    wisp_heap *heap = wisp_thread_heap(t);
    wisp_detach(t);
    CHECK_EQ(wisp_heap_destroy(heap), 0);
}

static inline wisp_stats stats_of(wisp_thread *t)
{
    wisp_stats stats = WISP_STATS_INIT;
    wisp_heap_stats(wisp_thread_heap(t), &stats);
    return stats;
}

/* Collects, runs the finalizers, and collects what they let go. */
static inline void collect_fully(wisp_thread *t)
{
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(wisp_await_finalizers(t), 0);
    CHECK_EQ(wisp_collect(t), 0);
}

/* Whether `weak` resolves, in a scope of its own. */
static inline bool is_alive(wisp_thread *t, wisp_weak weak)
{
    wisp_enter(t);
    bool alive = wisp_weak_get(t, weak) != NULL;
    wisp_leave(t);
    return alive;
}

static inline pthread_t start_thread(void *(*run)(void *), void *arg)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run, arg) == 0);
    return thread;
}

static inline void join_thread(pthread_t thread)
{
    REQUIRE(pthread_join(thread, NULL) == 0);
}

static inline void sleep_us(long microseconds)
{
    struct timespec span = {microseconds / 1000000, microseconds % 1000000 * 1000};
    nanosleep(&span, NULL);
}

/* Polls until `condition` holds. After a minute or more it is a hang, which ends the program. */
#define WAIT_UNTIL(condition)                                                                      \
    for (int polls = 0; !(condition); polls++) {                                                   \
        REQUIRE(polls < 300000 && #condition[0]);                                                  \
        sleep_us(200);                                                                             \
    }

/* Runs `body` in a child process, and gives its wait status and the start of its standard error.
 * The child exits with 1 if a CHECK failed. Call it while no heap or other thread exists. */
static inline int run_in_child(void (*body)(void), char *errors, size_t capacity)
{
    FILE *log = tmpfile();
    REQUIRE(log);
    fflush(NULL);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(fileno(log), STDERR_FILENO);
        alarm(120);
        atomic_store(&tap.failed_checks, 0);
        body();
        _exit(atomic_load(&tap.failed_checks) != 0);
    }
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child);
    rewind(log);
    errors[fread(errors, 1, capacity - 1, log)] = '\0';
    char *emulator_note = strstr(errors, "qemu: uncaught target signal");
    if (emulator_note)
        *emulator_note = '\0';
    fclose(log);
    return status;
}

/* Whether `misuse`, run in a child process, aborts with one line that contains `words`. */
static inline bool aborts_saying(void (*misuse)(void), const char *words)
{
    char errors[1024];
    int status = run_in_child(misuse, errors, sizeof errors);
    const char *line_end = strchr(errors, '\n');
    bool as_expected = WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT && line_end &&
                       !line_end[1] && strstr(errors, words);
    if (!as_expected)
        printf("# wait status %d, and it said: %.*s\n", status, (int)strcspn(errors, "\n"), errors);
    return as_expected;
}

#endif
