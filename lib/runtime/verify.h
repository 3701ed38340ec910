/* verify=1: the checks that run in each pause, after the mark. A fault logs a line and aborts. */
#ifndef WISP_RUNTIME_VERIFY_H
#define WISP_RUNTIME_VERIFY_H

#include "runtime/heap.h"

void wisp__verify(wisp_heap *heap);

/* Its parts. */
void wisp__verify_pages(const wisp_heap *heap);
void wisp__verify_objects(const wisp_heap *heap);
/* This one only logs. */
void wisp__verify_globals(wisp_heap *heap);
/* What that leaves out after a concurrent mark, for an object that is known to be no garbage. */
void wisp__verify_reached_object(const wisp_heap *heap, size_t granule);

WISP__PRINTF(2) _Noreturn void wisp__verify_fail(const wisp_heap *heap, const char *format, ...);

#endif
