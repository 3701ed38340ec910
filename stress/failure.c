/* Ending a run that has gone wrong, with its seed. */
#include "stress/runner.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <unistd.h>

enum {
    HANG_SECONDS = 120
};

static char command[256];

/* Safe in a signal handler. */
static void put(const char *text)
{
    if (write(STDERR_FILENO, text, strlen(text)) < 0)
        _Exit(1);
}

static void put_verdict(const char *why)
{
    put("wisp-stress: FAILED: ");
    put(why);
    put("\nwisp-stress: to repeat: ");
    put(command);
}

void stress_fail(const char *file, int line, const char *format, ...)
{
    static atomic_flag failed = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&failed))
        pause();
    char what[512], why[640];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    const char *slash = strrchr(file, '/');
    snprintf(why, sizeof why, "%s (%s:%d)", what, slash ? slash + 1 : file, line);
    put_verdict(why);
    _Exit(1);
}

static void on_signal(int number)
{
    put_verdict(number == SIGALRM ? "a thread or the collector has made no progress for two minutes"
                                  : "the process crashed");
    /* The default action, now restored, leaves a core dump. */
    raise(number == SIGALRM ? SIGQUIT : number);
    if (number == SIGALRM)
        _Exit(1);
}

void stress_watch(const stress_plan *plan)
{
    snprintf(command, sizeof command,
             "wisp-stress %s --threads %u --seconds %g --seed %" PRIu64 "\n", plan->scenario->name,
             plan->threads, plan->seconds, plan->seed);
    fputs(command, stdout);

    static const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGALRM};
    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        struct sigaction old, action = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND};
        /* A sanitizer's own handler says more. */
        if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
    }
    stress_note_progress();
}

void stress_note_progress(void)
{
    alarm(HANG_SECONDS);
}
