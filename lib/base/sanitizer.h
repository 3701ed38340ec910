/* Telling sanitizers and Valgrind what they cannot see for themselves. */
#ifndef WISP_BASE_SANITIZER_H
#define WISP_BASE_SANITIZER_H

#include <stdatomic.h>
#include <stddef.h>

#if defined(__SANITIZE_THREAD__)
#define WISP__TSAN 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define WISP__TSAN 1
#endif
#endif

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#define WISP__VALGRIND(request) request
#else
#define WISP__VALGRIND(request) (void)0
#endif

/* For code that reads whole stacks, red zones and other threads' frames included. */
#define WISP__READS_STACKS __attribute__((no_sanitize_address, no_sanitize_thread))

/* Reads a word of a C++ class or a block, where a thread outside its scope may be writing a plain
 * value. The load is sequentially consistent, except under TSan, which checks atomic loads. */
WISP__READS_STACKS static inline const void *wisp__read_any_bits(const void *word)
{
#ifdef WISP__TSAN
    return *(const void *const volatile *)word;
#else
    return __atomic_load_n((const void *const *)word, __ATOMIC_SEQ_CST);
#endif
}

/* For orderings whose accesses on both sides are atomic, or annotated: TSan ignores fences. */
static inline __attribute__((always_inline)) void wisp__fence(memory_order order)
{
#ifdef WISP__TSAN
    (void)order;
    __asm__ volatile("" ::: "memory");
#else
    atomic_thread_fence(order);
#endif
}

#ifdef WISP__TSAN
void __tsan_acquire(void *address); /* NOLINT(bugprone-reserved-identifier) */
#define wisp__tell_tsan_acquired(address) __tsan_acquire(address)
#else
#define wisp__tell_tsan_acquired(address) (void)(address)
#endif

/* Weak, so that a plain build of wisp serves a program built with ASan.
 * NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak)) void *__asan_get_current_fake_stack(void);
__attribute__((weak)) void *__asan_addr_is_in_fake_stack(void *fake_stack, void *address,
                                                         void **begin, void **end);
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *start, size_t bytes);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *start, size_t bytes);
__attribute__((weak)) void __lsan_register_root_region(const void *start, size_t bytes);
__attribute__((weak)) void __lsan_unregister_root_region(const void *start, size_t bytes);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#endif
