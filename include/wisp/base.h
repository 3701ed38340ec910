/* Handles, the version and error text: what every other header needs. */
#ifndef WISP_BASE_H
#define WISP_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <wisp/compiler.h>

#define WISP_VERSION_MAJOR 0
#define WISP_VERSION_MINOR 2
#define WISP_VERSION_PATCH 0
/* The version of these headers as one number, for comparison with wisp_version(). */
#define WISP_VERSION (WISP_VERSION_MAJOR * 10000 + WISP_VERSION_MINOR * 100 + WISP_VERSION_PATCH)

#ifdef __cplusplus
#define WISP__BEGIN extern "C" {
#define WISP__END }
#define WISP__EXTERN extern "C"
#define WISP__ALIGNOF(T) alignof(T)
#else
#define WISP__BEGIN
#define WISP__END
#define WISP__EXTERN extern
#define WISP__ALIGNOF(T) _Alignof(T)
#endif

#define WISP__QUOTE(name) #name
#define WISP__TEXT_OF(macro) WISP__QUOTE(macro)
#define WISP__API __attribute__((visibility("default")))
/* __inline__ is a keyword in C89 too. */
#define WISP__INLINE static __inline__ __attribute__((always_inline, unused))
#define WISP__LIKELY(condition) __builtin_expect(!!(condition), 1)
#define WISP__UNLIKELY(condition) __builtin_expect(!!(condition), 0)

WISP__BEGIN

/* An independent garbage-collected heap. Strong references do not cross heaps. */
typedef struct wisp_heap wisp_heap;

/* One thread's attachment to one heap. Only that thread may use it. */
typedef struct wisp_thread wisp_thread;

/* The descriptor of a struct: its size, fields and hooks. */
typedef struct wisp_type wisp_type;

/* What a trace hook or a root callback reports its references to. */
typedef struct wisp_tracer wisp_tracer;

/* The version of the linked library, in the form of WISP_VERSION.
 * Needs no scope, never parks or blocks, cannot fail. */
WISP__API int wisp_version(void);

/* One line on why this thread's latest failed call failed; empty if none has. The text is valid
 * until the thread's next failed call. Needs no scope, never parks or blocks, cannot fail. */
WISP__API const char *wisp_last_error(void);

/* For libraries built on wisp: sets errno and wisp_last_error, cut to about 500 bytes and with
 * control characters escaped, and returns `error`. Needs no scope, never parks or blocks. */
WISP__API __attribute__((format(printf, 2, 3))) int wisp_set_error(int error, const char *format,
                                                                   ...);

WISP__END

#endif
