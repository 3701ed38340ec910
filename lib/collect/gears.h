/* The marking loop. */
#ifndef WISP_COLLECT_GEARS_H
#define WISP_COLLECT_GEARS_H

#include "collect/marker.h"

enum {
    WISP__RUN_OBJECTS = 256 /* scanned between two looks at the team */
};

/* What the loop has learned about how the objects lie. It starts as zeros. */
struct wisp__gear {
    uintptr_t last; /* object */
    ptrdiff_t
        streak_credit;    /* while positive, streaks have been long enough to pay for a miss each */
    ptrdiff_t row_credit; /* while positive, rows have pointed to rows */
};

/* Scans at least WISP__RUN_OBJECTS objects, or all that are queued. Gives how many. */
size_t wisp__gears_run(struct wisp__marker *marker, struct wisp__gear *gear);

#endif
