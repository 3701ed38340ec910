/* Text on its way to a file, or gathered in memory. It takes no lock and no stdio stream, so it can
 * be used in a pause. The first error sticks, and later writes do nothing. */
#ifndef WISP_BASE_OUTPUT_H
#define WISP_BASE_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/report.h"

struct wisp__output {
    int fd; /* -1 gathers the text */
    int error;
    bool has_begun;
    char *text;
    size_t length;
    size_t capacity;
};

#define WISP__OUTPUT_IN_MEMORY ((struct wisp__output){.fd = -1})

/* Opens a file as it is, or creates it for its owner alone. Gives 0 or an errno value, like the
 * others. */
int wisp__output_open(struct wisp__output *out, const char *path);
/* The same, but EBUSY if the file is open through this call, in any process. */
int wisp__output_open_unshared(struct wisp__output *out, const char *path);
/* Empties the file. Until then text is only gathered, and closing leaves the file as it was. */
void wisp__output_begin(struct wisp__output *out);
/* Ends the claim of wisp__output_open_unshared. Closing does not, while a forked child has the
 * descriptor. */
void wisp__output_share(struct wisp__output *out);
/* A closed pipe is EPIPE, not a signal. */
int wisp__output_flush(struct wisp__output *out);
/* Flushes, closes and frees. */
int wisp__output_close(struct wisp__output *out);
/* Sends gathered text to a stream and frees it. A failure names `call` in wisp_last_error. */
int wisp__output_deliver(struct wisp__output *out, FILE *stream, const char *call);

void wisp__put_bytes(struct wisp__output *out, const char *bytes, size_t length);
/* The decimal number, then one character. */
void wisp__put_number(struct wisp__output *out, uint64_t number, char after);
/* At most WISP__LINE_BYTES. Users' text goes through one of the next two instead. */
WISP__PRINTF(2) void wisp__put_format(struct wisp__output *out, const char *format, ...);
/* Control characters and invalid UTF-8 become \xNN. */
void wisp__put_name(struct wisp__output *out, const char *name);
/* The same in quotes, with quotes and backslashes escaped: for JSON and for Prometheus. */
void wisp__put_quoted(struct wisp__output *out, const char *name);

static inline void wisp__put(struct wisp__output *out, const char *text)
{
    wisp__put_bytes(out, text, strlen(text));
}

#endif
