/* Telling a forked child from its parent. */
#ifndef WISP_BASE_FORK_H
#define WISP_BASE_FORK_H

#include <stdint.h>

/* How many forks lie between the process that made the first heap and this one. A lock or a thread
 * that was recorded under another generation belongs to a process that this one is a copy of. */
uint32_t wisp__fork_generation(void);

/* For the child's fork handler. */
void wisp__fork_generation_advance(void);

#endif
