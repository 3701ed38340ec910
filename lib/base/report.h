/* Errors, log lines and misuse. Every line has its control characters and invalid UTF-8 escaped,
 * so callers may format users' text straight into it. */
#ifndef WISP_BASE_REPORT_H
#define WISP_BASE_REPORT_H

#include <wisp/config.h>

#include "base/error_text.h"

#define WISP__PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum {
    WISP__LINE_BYTES = 512
};

struct wisp__log {
    wisp_log_fn *write; /* NULL for standard error */
    void *arg;
};

/* Sets wisp_last_error and errno, and returns `error`. */
WISP__PRINTF(2) int wisp__fail(int error, const char *format, ...);

/* Keeps errno, and is no cancellation point. */
WISP__PRINTF(2) void wisp__log(const struct wisp__log *log, const char *format, ...);

/* `thread_name` may be NULL, for the name that the system has. */
WISP__PRINTF(3)
_Noreturn void wisp__misuse(const char *call, const char *thread_name, const char *format, ...);

/* Brackets users' code that runs inside the collector, where it may not call the API. `what` names
 * that code; begin returns what end needs. */
const char *wisp__hook_begin(const char *what);
void wisp__hook_end(const char *outer);

/* For each call that may lock, park or allocate: aborts if a hook made it. */
void wisp__refuse_in_hook(const char *call);

#endif
