/* From the bytes of a file to Jansson's tree. */
#ifndef WISP_JSON_PARSE_H
#define WISP_JSON_PARSE_H

#include <jansson.h>

#include "json/job.h"

/* Gives the object at the top of `text`, which it may change. A number that Jansson cannot hold
 * comes as {"$number": "its text"}. It touches no managed object. */
json_t *wisp__json_parse_text(struct wisp__json_job *job, struct wisp__json_bytes *text);

#endif
