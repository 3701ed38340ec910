/* The share of the machine that this process may use: affinity, and cgroups v1 and v2. */
#ifndef WISP_BASE_LIMITS_H
#define WISP_BASE_LIMITS_H

#include <stdint.h>

struct wisp__limits {
    uint64_t memory_bytes; /* UINT64_MAX if unlimited */
    uint32_t cpus;         /* at least 1 */
};

/* `root` is put before /proc and the cgroup mounts: "" except in tests. */
struct wisp__limits wisp__limits_read(const char *root);

#endif
