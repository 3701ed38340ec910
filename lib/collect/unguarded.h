/* The marked objects that a concurrent marker may not read, and so leaves to the pauses: those of
 * unguarded types, and those with a trace hook. Everything here needs the collector's role. */
#ifndef WISP_COLLECT_UNGUARDED_H
#define WISP_COLLECT_UNGUARDED_H

#include "collect/team.h"

enum {
    WISP__BLAMED_TYPES = 8
};

/* What one pause had to read. A unit of weight is about the work of one small object. */
struct wisp__blame {
    size_t objects;
    size_t weight;
    struct wisp__blamed_type {
        const wisp_type *type;
        size_t weight;
    } types[WISP__BLAMED_TYPES]; /* the heaviest, first to last; NULL after the last one */
};

/* In a pause: scans one such object whole, and counts it. */
void wisp__scan_unguarded(struct wisp__marker *lead, size_t granule, struct wisp__blame *blame);

/* Beside the program: at most how much weight the guarded objects have, garbage included. */
size_t wisp__guarded_weight(const struct wisp__space *space);

#endif
