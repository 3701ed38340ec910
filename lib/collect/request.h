/* The ways to get a collection: by asking for one, by trying once, or by waiting for one. */
#ifndef WISP_COLLECT_REQUEST_H
#define WISP_COLLECT_REQUEST_H

#include "collect/collector.h"

/* Whether the caller made the wish. An earlier one keeps its cause. */
bool wisp__want_collection(struct wisp__cycle *cycle, enum wisp__cause cause);

/* Has the background thread collect. Never waits. */
void wisp__request_collection(struct wisp__collector *collector, enum wisp__cause cause);

/* Tries once, now, if a collection is wanted and can start. Whether it did. The background thread
 * takes over a retry, or a large sweep. While suspended. */
bool wisp__collect_if_wanted(struct wisp__collector *collector);

/* Runs or waits for a struct wisp__collection. While suspended. */
void wisp__collect(void *collection);

#endif
