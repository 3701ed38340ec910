/* Reading managed pairs in address order, after all else.
 *
 * A map leads to its pairs in hash order, and often before their keys are marked. Reading each on
 * sight would miss the cache on the pair, the key and the value, and then have to index the pair.
 * So a mark that stops the world begins by taking pairs for objects without pointers. When it runs
 * out of work, it reads the marked pairs page by page. That happens once: a pair that it finds
 * later is read on sight, so the time stays linear however deeply maps nest.
 *
 * Between these two calls the world stays stopped, and the pages' entries in page_scans are zero.
 */
#ifndef WISP_COLLECT_EPHEMERON_PAGES_H
#define WISP_COLLECT_EPHEMERON_PAGES_H

#include "collect/team.h"

/* Both are for the lead, alone. The second says whether it queued any work. */
void wisp__pairs_put_off(struct wisp__team *team);
bool wisp__pairs_take_up(struct wisp__team *team);

/* The task that wisp__pairs_take_up queues for a page. Gives its weight, in objects. */
size_t wisp__pairs_read_page(struct wisp__marker *marker, const struct wisp__page *page);

#endif
