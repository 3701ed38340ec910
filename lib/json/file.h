/* Reading and replacing files. These block, and touch no managed object. */
#ifndef WISP_JSON_FILE_H
#define WISP_JSON_FILE_H

#include "json/job.h"

/* Fails with the system's text for errno. */
bool wisp__json_system_fault(struct wisp__json_job *job, const char *action);

bool wisp__json_check_size(struct wisp__json_job *job, size_t size);

/* Reads the regular file `name`. With a directory, `name` is relative to it and cannot leave it. */
bool wisp__json_read_file(struct wisp__json_job *job, const char *directory_or_null,
                          const char *name, struct wisp__json_bytes *text);

bool wisp__json_replace_file(struct wisp__json_job *job, const char *name,
                             const struct wisp__json_bytes *text);

#endif
