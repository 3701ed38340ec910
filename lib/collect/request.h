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

/* Does a little of a concurrent mark, as a guest or else as its lead, whose steps can be long.
 * Gives zero if there may be more to do at once, or else how long to wait, at most, for the cycle
 * to change. While suspended. */
uint64_t wisp__help_mark(struct wisp__collector *collector, bool may_lead);

/* Helps, and waits until every collection that has started is finished. False if one of its pauses
 * is still postponed at `deadline`. While suspended. */
bool wisp__finish_collection(struct wisp__collector *collector, uint64_t deadline);

/* The same, but only for a collection whose mark is over. */
void wisp__finish_sweep(struct wisp__collector *collector);

/* Runs or waits for `arg`, a struct wisp__collection. While suspended. */
void wisp__collect(void *arg);

#endif
