/* The encodings that editors and shells save text in. */
#ifndef WISP_JSON_ENCODING_H
#define WISP_JSON_ENCODING_H

#include "json/job.h"

/* Converts UTF-16 to UTF-8, and sets `start` past a byte order mark. */
bool wisp__json_to_utf8(struct wisp__json_job *job, struct wisp__json_bytes *text, size_t *start);

#endif
