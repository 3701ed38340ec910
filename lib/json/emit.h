/* JSON text, piece by piece. yajl's generator cannot report a lack of memory, or put a short list
 * on one line. A failure is recorded in the job, after which nothing is added. */
#ifndef WISP_JSON_EMIT_H
#define WISP_JSON_EMIT_H

#include "json/job.h"

struct wisp__json_output {
    struct wisp__json_job *job;
    struct wisp__json_bytes text;
    bool muted; /* the survey goes through the motions, and writes nothing */
    bool is_first;
    int depth;
    int one_line_from; /* the depth from which members share a line; zero for none */
};

void wisp__json_emit(struct wisp__json_output *out, const char *text);

/* `bracket` is "{" or "[", and then "}" or "]". */
void wisp__json_open(struct wisp__json_output *out, const char *bracket, bool one_line);
void wisp__json_close(struct wisp__json_output *out, const char *bracket);

/* Start an element of a list, and a member of an object. */
void wisp__json_item(struct wisp__json_output *out);
void wisp__json_key(struct wisp__json_output *out, const char *key);

/* The bytes must be followed by a zero. */
bool wisp__json_is_text(wisp_thread *t, const char *bytes, size_t length);

/* The inside of a string: text that is UTF-8, or any bytes as digits. */
void wisp__json_escaped(struct wisp__json_output *out, const char *text, size_t length);
void wisp__json_hex(struct wisp__json_output *out, const void *bytes, size_t length);

/* {"$hex": ...} */
void wisp__json_opaque(struct wisp__json_output *out, const void *bytes, size_t length);

/* A string if the bytes are text, or else opaque. They must be followed by a zero. */
void wisp__json_string(struct wisp__json_output *out, const char *bytes, size_t length);

void wisp__json_integer(struct wisp__json_output *out, uint64_t bits, bool is_signed);

/* In few digits that read back as the same double, or the same float. */
void wisp__json_real(struct wisp__json_output *out, double real, bool is_float);

#endif
