/* Transparent huge pages, for the objects and for the two large side tables.
 *
 * A region is what one huge page of a table describes: 2 MiB of objects, 8 MiB for the serials and
 * 32 MiB for the marks. The kernel charges for a huge page whole, and fills in whatever was given
 * back from it. So a region may be huge only while nearly all of it is in use. Objects and marks
 * are used from the bottom up, and start out huge. Serials may be used anywhere, and become huge
 * only once they are dense.
 *
 * All but the first call need the collector's role, which guards the regions' flags. */
#ifndef WISP_HEAP_HUGE_H
#define WISP_HEAP_HUGE_H

#include "heap/space.h"

void wisp__huge_pages_init(struct wisp__space *space, size_t after_bytes);

bool wisp__chunk_is_huge(const struct wisp__space *space, size_t chunk);

/* Call these before giving back part of a page in use, or whole pages with their side tables. */
void wisp__huge_pages_before_holes(struct wisp__space *space, size_t chunk);
void wisp__huge_pages_before_discard(struct wisp__space *space, size_t chunk);

/* Makes each region that ends with the chunk huge, if it can be. */
void wisp__huge_pages_review(struct wisp__space *space, size_t chunk);

#endif
