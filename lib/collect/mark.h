/* The mark phase, from the roots to the last ephemeron. */
#ifndef WISP_COLLECT_MARK_H
#define WISP_COLLECT_MARK_H

#include "collect/policy.h"
#include "collect/team.h"
#include "world/world.h"

/* With the world stopped, the cursors revoked, the sources' lock held and the last sweep finished.
 * Gives what the roots cost. */
struct wisp__root_costs wisp__mark_heap(struct wisp__world *world, struct wisp__team *team);

#endif
