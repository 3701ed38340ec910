/* The encodings that editors and shells save text in. */
#ifndef WISP_JSON_ENCODING_H
#define WISP_JSON_ENCODING_H

#include "json/job.h"

struct wisp__json_source {
    const char *text;
    size_t length;
    struct wisp__json_bytes copy; /* holds the text, unless that is the caller's */
};

/* Converts UTF-16 to UTF-8, and steps past a byte order mark. */
bool wisp__json_to_utf8(struct wisp__json_job *job, struct wisp__json_source *source);

#endif
