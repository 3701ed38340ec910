/* For verify=1: a record of what the barrier saw stored in each word of the heap.
 *
 * The barrier is then always on. A guarded field that differs from its record was written some
 * other way, which verify can tell whether or not a mark was running. A record is 16 bits of a
 * hash. */
#ifndef WISP_HEAP_SHADOW_H
#define WISP_HEAP_SHADOW_H

#include "heap/space.h"

#define WISP__SHADOW_BYTES_PER_PAGE (WISP__PAGE_BYTES / sizeof(void *) * sizeof(uint16_t))

/* After a store to `field`, which need not be in the heap. */
void wisp__shadow_note(const struct wisp__space *space, const void *field);

/* Whether a field of the heap holds what was last noted. With the world stopped. */
bool wisp__shadow_matches(const struct wisp__space *space, const void *field);

#endif
