#include "base/report.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/text.h"

static _Thread_local char last_error[WISP__LINE_BYTES];
static _Thread_local const char *running_hook;

__attribute__((format(printf, 2, 0))) static void format_line(char line[WISP__LINE_BYTES],
                                                              const char *format, va_list args)
{
    char raw[WISP__LINE_BYTES];
    (void)vsnprintf(raw, sizeof raw, format, args);
    wisp__escape_line(line, WISP__LINE_BYTES, raw);
}

int wisp__fail(int error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    format_line(last_error, format, args);
    va_end(args);
    errno = error;
    return error;
}

int wisp_set_error(int error, const char *format, ...) __attribute__((alias("wisp__fail")));

const char *wisp_last_error(void)
{
    return last_error;
}

/* One write, and no stdio: a stopped thread may hold the lock of stderr. */
static void write_to_stderr(const char *line)
{
    char text[WISP__LINE_BYTES + 8];
    int length = snprintf(text, sizeof text, "wisp: %s\n", line);
    while (write(STDERR_FILENO, text, (size_t)length) < 0 && errno == EINTR)
        continue;
}

void wisp__log(const struct wisp__log *log, const char *format, ...)
{
    int saved = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    char line[WISP__LINE_BYTES];
    va_list args;
    va_start(args, format);
    format_line(line, format, args);
    va_end(args);
    if (log && log->write) {
        const char *outer = wisp__hook_begin("the log callback");
        log->write(line, log->arg);
        wisp__hook_end(outer);
    } else {
        write_to_stderr(line);
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved;
}

void wisp__misuse(const char *call, const char *thread_name, const char *format, ...)
{
    char system_name[16] = "";
    if (!thread_name)
        prctl(PR_GET_NAME, system_name);
    char what[WISP__LINE_BYTES];
    va_list args;
    va_start(args, format);
    format_line(what, format, args);
    va_end(args);
    wisp__log(NULL, "misuse of %s on thread \"%s\": %s", call,
              thread_name ? thread_name : system_name, what);
    abort();
}

const char *wisp__hook_begin(const char *what)
{
    const char *outer = running_hook;
    running_hook = what;
    return outer;
}

void wisp__hook_end(const char *outer)
{
    running_hook = outer;
}

void wisp__refuse_in_hook(const char *call)
{
    if (running_hook)
        wisp__misuse(call, NULL, "called from %s", running_hook);
}
