/* Removing dead entries after each collection, without a call from the program. */
#ifndef WISP_CONTAINERS_MAP_PURGE_H
#define WISP_CONTAINERS_MAP_PURGE_H

#include "containers/map_layout.h"

/* Starts the purging of a table whose needs_purger is set. Never parks. Fails with ENOMEM. */
int wisp__map_start_purger(wisp_thread *t, wisp__map_table *table);

#endif
