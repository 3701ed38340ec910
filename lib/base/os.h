/* What wisp needs from Linux. Each call keeps errno, and none is a cancellation point. */
#ifndef WISP_BASE_OS_H
#define WISP_BASE_OS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define WISP__US ((uint64_t)1000)
#define WISP__MS (1000 * WISP__US)
#define WISP__SECOND (1000 * WISP__MS)
#define WISP__FOREVER UINT64_MAX
#define WISP__KIB ((size_t)1024)
#define WISP__MIB (1024 * WISP__KIB)
#define WISP__GIB (1024 * WISP__MIB)
#define WISP__CACHE_LINE 64

static inline uint64_t wisp__min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t wisp__max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* a - b, or zero if b is greater. */
static inline uint64_t wisp__less(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* `unit` is a power of two. */
static inline size_t wisp__round_up(size_t size, size_t unit)
{
    return (size + unit - 1) & ~(unit - 1);
}

/* Spreads the bits of `x`: the last steps of SplitMix64. */
static inline uint64_t wisp__mix(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

static inline void wisp__cpu_relax(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}

/* Monotonic nanoseconds. */
uint64_t wisp__now(void);
void wisp__sleep(uint64_t ns);
uint64_t wisp__random_seed(void);
/* The kernel's number for the calling thread. */
pid_t wisp__thread_id(void);

/* Sleeps while *word == expected, for at most timeout_ns; may return early. */
void wisp__futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns);
/* Wakes every thread that sleeps on `word`. */
void wisp__futex_wake(_Atomic uint32_t *word);

/* Whether wisp__membarrier can be used. */
bool wisp__membarrier_register(void);
/* Runs a full fence on each running thread of the process; false if the kernel refuses. */
bool wisp__membarrier(void);

/* Inaccessible address space, or NULL. */
void *wisp__reserve(size_t bytes);
void wisp__unreserve(void *start, size_t bytes);
/* Makes every system page that the range touches readable and writable. */
bool wisp__commit(void *start, size_t bytes);
/* Gives back the system pages that lie wholly in the range; they read as zero afterwards. */
bool wisp__discard(void *start, size_t bytes);
void wisp__advise_huge(void *start, size_t bytes, bool huge);
/* Gathers the range into huge pages at once. Before Linux 6.1 it does nothing. */
void wisp__make_huge_now(void *start, size_t bytes);
size_t wisp__system_page_bytes(void);

/* The range that the calling thread's stack can grow to. Gives 0 or an errno value. */
int wisp__find_own_stack(char **low, size_t *size);

#endif
