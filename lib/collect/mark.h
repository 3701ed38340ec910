/* The mark phase, from the roots to the last ephemeron. */
#ifndef WISP_COLLECT_MARK_H
#define WISP_COLLECT_MARK_H

#include "collect/collector.h"

/* With the world stopped, the cursors revoked and the last sweep finished. */
void wisp__mark_heap(struct wisp__collector *collector);

/* Visits each object that waits for its finalizer. With the world stopped. */
void wisp__each_pending_finalizer(const struct wisp__space *space, void (*visit)(size_t, void *),
                                  void *arg);

#endif
