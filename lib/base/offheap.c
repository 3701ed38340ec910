#include "base/offheap.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/os.h"
#include "base/testing.h"

enum {
    NATURAL_ALIGN = 16
};

#ifdef WISP_HAVE_JEMALLOC

#include <jemalloc/jemalloc.h>
#include <pthread.h>
#include <stdio.h>

static pthread_once_t arena_once = PTHREAD_ONCE_INIT;
static unsigned arena;

static void create_arena(void)
{
    size_t size = sizeof arena;
    if (mallctl("arenas.create", &arena, &size, NULL, 0) != 0)
        arena = 0;
}

/* A thread cache would mix this arena's memory with the application's. */
static int arena_flags(void)
{
    pthread_once(&arena_once, create_arena);
    return MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE;
}

static void *allocate(size_t align, size_t size, bool zeroed)
{
    return mallocx(size, arena_flags() | MALLOCX_ALIGN(align) | (zeroed ? MALLOCX_ZERO : 0));
}

static void *reallocate(void *memory, size_t size)
{
    return rallocx(memory, size, arena_flags());
}

static void release(void *memory)
{
    dallocx(memory, MALLOCX_TCACHE_NONE);
}

void wisp__offheap_purge(void)
{
    char name[32];
    pthread_once(&arena_once, create_arena);
    (void)snprintf(name, sizeof name, "arena.%u.purge", arena);
    mallctl(name, NULL, NULL, NULL, 0);
}

#else

static void *allocate(size_t align, size_t size, bool zeroed)
{
    if (align <= NATURAL_ALIGN)
        return zeroed ? calloc(1, size) : malloc(size);
    void *memory = aligned_alloc(align, wisp__round_up(size, align));
    return memory && zeroed ? memset(memory, 0, size) : memory;
}

static void *reallocate(void *memory, size_t size)
{
    return realloc(memory, size);
}

static void release(void *memory)
{
    free(memory);
}

/* The C library's heap is the application's to trim. */
void wisp__offheap_purge(void)
{
}

#endif

static bool refused(size_t size)
{
    return size > PTRDIFF_MAX || wisp__injected_failure("malloc");
}

static void *counted(void *memory)
{
    wisp__count_blocks(memory != NULL);
    return memory;
}

void wisp__free(void *memory)
{
    if (memory) {
        wisp__count_blocks(-1);
        release(memory);
    }
}

void *wisp__malloc(size_t size)
{
    return refused(size) ? NULL : counted(allocate(NATURAL_ALIGN, wisp__max(size, 1), false));
}

void *wisp__calloc_aligned(size_t align, size_t size)
{
    return refused(size) ? NULL : counted(allocate(align, wisp__max(size, 1), true));
}

void *wisp__calloc(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? NULL
                                                       : wisp__calloc_aligned(NATURAL_ALIGN, bytes);
}

void *wisp__realloc(void *memory, size_t size)
{
    if (!memory)
        return wisp__malloc(size);
    return refused(size) ? NULL : reallocate(memory, wisp__max(size, 1));
}

char *wisp__strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = wisp__malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}
