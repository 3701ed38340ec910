/* Public structs that start with their own size, so that later versions can add fields. A program
 * built against earlier headers passes a smaller one, and the fields that it lacks count as zero.
 * One built against later headers works as long as it leaves the later fields zero. */
#ifndef WISP_BASE_SIZED_H
#define WISP_BASE_SIZED_H

#include <stddef.h>

struct wisp__sized_struct {
    const char *name;        /* for messages */
    const char *initializer; /* the macro that sets the size */
    size_t bytes;            /* in this version */
    size_t least_bytes;      /* in any version */
};

#define WISP__SIZED_STRUCT(T, macro)                                                               \
    {                                                                                              \
#T, #macro, sizeof(T), sizeof(size_t)                                                      \
    }

/* Copies the program's struct to this version's. Fails with EINVAL, and then leaves `ours` with
 * only its size set. */
int wisp__sized_read(const struct wisp__sized_struct *kind, void *ours, const void *theirs);

/* Copies the fields that both versions have to the program's struct, which keeps its size.
 * Fails with EINVAL. */
int wisp__sized_write(const struct wisp__sized_struct *kind, void *theirs, const void *ours);

#endif
