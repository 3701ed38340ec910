/* All memory that is not a slot: a private copy of jemalloc, or else the C library.
 * Never mix these with malloc and free. Allocation gives NULL on failure. */
#ifndef WISP_BASE_OFFHEAP_H
#define WISP_BASE_OFFHEAP_H

#include <stddef.h>

void *wisp__malloc(size_t size);
void *wisp__calloc(size_t count, size_t size);
/* Zeroed. `align` is a power of two. */
void *wisp__calloc_aligned(size_t align, size_t size);
/* Keeps `memory` on failure. */
void *wisp__realloc(void *memory, size_t size);
char *wisp__strdup(const char *text);
void wisp__free(void *memory);

/* For blocks that a heap counts as its external bytes, and so wisp__offheap_bytes leaves out. */
void *wisp__malloc_external(size_t size);
void wisp__free_external(void *memory);

/* The bytes in the blocks that have not been freed, of every heap in the process, as the allocator
 * rounded them up. Freed memory that awaits a purge is not counted. One relaxed load. */
size_t wisp__offheap_bytes(void);

/* Gives freed memory back to the system. */
void wisp__offheap_purge(void);

#endif
