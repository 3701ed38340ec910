#include "base/offheap.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/os.h"
#include "base/sanitizer.h"
#include "base/testing.h"

enum {
    NATURAL_ALIGN = 16
};

struct allocator {
    void *(*allocate)(size_t align, size_t size, bool zeroed);
    void *(*reallocate)(void *memory, size_t size);
    void (*release)(void *memory);
    size_t (*size_of)(void *memory);
    void (*purge)(void);
};

static void *libc_allocate(size_t align, size_t size, bool zeroed)
{
    if (align <= NATURAL_ALIGN)
        return zeroed ? calloc(1, size) : malloc(size);
    void *memory = aligned_alloc(align, wisp__round_up(size, align));
    return memory && zeroed ? memset(memory, 0, size) : memory;
}

/* The C library's heap is the application's to trim. */
static void libc_purge(void)
{
}

static const struct allocator libc = {libc_allocate, realloc, free, malloc_usable_size, libc_purge};

#ifdef WISP_HAVE_JEMALLOC

#include <jemalloc/jemalloc.h>
#include <unistd.h>

/* The copy that scripts/private-jemalloc makes. Hidden here, these are not exported. */
#pragma GCC visibility push(hidden)
extern __typeof__(mallocx) wisp__je_mallocx;
extern __typeof__(rallocx) wisp__je_rallocx;
extern __typeof__(dallocx) wisp__je_dallocx;
extern __typeof__(sallocx) wisp__je_sallocx;
extern __typeof__(mallctl) wisp__je_mallctl;

/* The copy calls these for MALLOC_CONF and /etc/malloc.conf, which are meant for the program's
 * jemalloc: a second one that obeyed them would start threads and overwrite its profiles. */
const char *wisp__je_getenv(const char *name);
const char *wisp__je_secure_getenv(const char *name);
ssize_t wisp__je_readlink(const char *path, const char *target, size_t capacity);
#pragma GCC visibility pop

/* Few arenas and no thread caches, so that a purge reaches all that is free. The program break is
 * the C library's. By default a small block is not cut from a large free range, so each mark would
 * touch new memory for its batches, which the footprint does not count once they are freed. */
const char *wisp__je_getenv(const char *name)
{
    static const char options[] = "narenas:1,tcache:false,dss:disabled,lg_extent_max_active_fit:64";
    return strcmp(name, "MALLOC_CONF") == 0 ? options : NULL;
}

const char *wisp__je_secure_getenv(const char *name)
{
    return wisp__je_getenv(name);
}

ssize_t wisp__je_readlink(const char *path, const char *target, size_t capacity)
{
    (void)path, (void)target, (void)capacity;
    errno = ENOENT;
    return -1;
}

static void *jemalloc_allocate(size_t align, size_t size, bool zeroed)
{
    return wisp__je_mallocx(size, MALLOCX_ALIGN(align) | (zeroed ? MALLOCX_ZERO : 0));
}

static void *jemalloc_reallocate(void *memory, size_t size)
{
    return wisp__je_rallocx(memory, size, 0);
}

static void jemalloc_release(void *memory)
{
    wisp__je_dallocx(memory, 0);
}

static size_t jemalloc_size_of(void *memory)
{
    return wisp__je_sallocx(memory, 0);
}

static void jemalloc_purge(void)
{
    _Static_assert(MALLCTL_ARENAS_ALL == 4096, "the name below means every arena");
    wisp__je_mallctl("arena.4096.purge", NULL, NULL, NULL, 0);
}

static const struct allocator jemalloc = {jemalloc_allocate, jemalloc_reallocate, jemalloc_release,
                                          jemalloc_size_of, jemalloc_purge};

/* LeakSanitizer follows pointers only through memory that its own malloc gave. */
static const struct allocator *allocator(void)
{
    return __lsan_register_root_region ? &libc : &jemalloc;
}

#else

static const struct allocator *allocator(void)
{
    return &libc;
}

#endif

/* Relaxed: it orders nothing. It fills its cache line, since every block writes it. */
static struct {
    _Alignas(WISP__CACHE_LINE) _Atomic size_t bytes;
} held;

static void count_bytes(size_t gained, size_t lost)
{
    atomic_fetch_add_explicit(&held.bytes, gained - lost, memory_order_relaxed);
}

size_t wisp__offheap_bytes(void)
{
    return atomic_load_explicit(&held.bytes, memory_order_relaxed);
}

void wisp__offheap_purge(void)
{
    allocator()->purge();
}

static bool refused(size_t size)
{
    return size > PTRDIFF_MAX || wisp__injected_failure("malloc");
}

static void *allocate_uncounted(size_t align, size_t size, bool zeroed)
{
    void *memory = refused(size) ? NULL : allocator()->allocate(align, wisp__max(size, 1), zeroed);
    wisp__count_blocks(memory != NULL);
    return memory;
}

void *wisp__malloc_external(size_t size)
{
    return allocate_uncounted(NATURAL_ALIGN, size, false);
}

void wisp__free_external(void *memory)
{
    wisp__count_blocks(-1);
    allocator()->release(memory);
}

static void *allocate(size_t align, size_t size, bool zeroed)
{
    void *memory = allocate_uncounted(align, size, zeroed);
    if (memory)
        count_bytes(allocator()->size_of(memory), 0);
    return memory;
}

void wisp__free(void *memory)
{
    if (memory) {
        count_bytes(0, allocator()->size_of(memory));
        wisp__free_external(memory);
    }
}

void *wisp__malloc(size_t size)
{
    return allocate(NATURAL_ALIGN, size, false);
}

void *wisp__calloc_aligned(size_t align, size_t size)
{
    return allocate(align, size, true);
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
    size_t before = allocator()->size_of(memory);
    void *moved = refused(size) ? NULL : allocator()->reallocate(memory, wisp__max(size, 1));
    if (moved)
        count_bytes(allocator()->size_of(moved), before);
    return moved;
}

char *wisp__strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = wisp__malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}
