/* What the generated cases and the runner share. It includes nothing of wisp's, so that a file can
 * use it before wisp.h, or without. */
#ifndef WISP_TESTS_HIDDEN_CASES_H
#define WISP_TESTS_HIDDEN_CASES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define HIDDEN_EXTERN extern "C"
extern "C" {
#else
#define HIDDEN_EXTERN extern
#endif

struct wisp_thread;

/* A new object, full of known bytes, that nothing else refers to. */
void *hidden_fetch(size_t bytes);

/* The same, as the bits of a weak pointer. */
uint64_t hidden_fetch_weak(size_t bytes);

/* Adds a value that a case has read to its checksum, then collects. */
void hidden_deliver(long value);

/* Gives `value` back, which the compiler cannot know. */
long hidden_opaque(long value);

/* Runs one case, on `count` items that are numbered from `first`. Zero if there is no such case. */
__attribute__((visibility("default"))) int hidden_run(int number, struct wisp_thread *t, long first,
                                                      long count);

#ifdef __cplusplus
}
#endif

#endif
