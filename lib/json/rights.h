/* Making a file that replaces another open to the same people, and to no others. */
#ifndef WISP_JSON_RIGHTS_H
#define WISP_JSON_RIGHTS_H

#include <sys/stat.h>

#include "json/job.h"

/* Gives `fd`, a new file of mode 0600, the owner, group, mode, ACL, security labels and user
 * attributes of the file at `path`. At no step can more people open it than could open that one. */
bool wisp__json_copy_rights(struct wisp__json_job *job, int fd, const char *path,
                            const struct stat *old);

#endif
