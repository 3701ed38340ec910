/* Statistics for Prometheus. */
#ifndef WISP_METRICS_H
#define WISP_METRICS_H

#include <stdio.h>

#include <wisp/base.h>

WISP__BEGIN

/* Prints the figures of wisp_heap_stats for `count` heaps in Prometheus's text format, each with
 * its name, which may be any text, as the label `heap`. Needs no scope, never parks, and blocks
 * only on `out`. Fails with ENOMEM, the error of the write, or EINVAL for a NULL argument or two
 * equal names. */
WISP__API int wisp_metrics_print(wisp_heap *const *heaps, const char *const *names, size_t count,
                                 FILE *out);

WISP__END

#endif
