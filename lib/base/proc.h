/* What /proc says of this process and its threads. Each call takes some microseconds, keeps errno,
 * and is no cancellation point. */
#ifndef WISP_BASE_PROC_H
#define WISP_BASE_PROC_H

#include "base/os.h"

struct wisp__activity {
    bool runnable; /* running, or waiting only for a processor */
    uint64_t cpu_ns;
};

/* All zero if /proc cannot tell. */
struct wisp__activity wisp__thread_activity(pid_t thread);

/* How many threads live on after the process's first. Zero while that one lives, or if /proc
 * cannot tell. */
size_t wisp__threads_outliving_first(void);

#endif
