/* What a fuzzer defines. scripts/fuzz links it with libFuzzer, and the tests with replay.c. */
#ifndef WISP_TESTS_JSON_FUZZ_H
#define WISP_TESTS_JSON_FUZZ_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <wisp.h>

/* Its folder under tests/json/corpus. */
extern const char fuzz_corpus[];

/* How many inputs have given an object. */
extern size_t fuzz_accepted;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* An abort makes libFuzzer keep the input. */
#define INSIST(condition)                                                                          \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "failed: %s; last error: %s\n", #condition, wisp_last_error()),        \
            abort()))

#endif
