/* One client's socket. */
#ifndef CACHED_CONNECTION_H
#define CACHED_CONNECTION_H

#include "server.h"

/* Has `worker` serve the non-blocking socket `fd`, or closes it for lack of memory. Needs a scope.
 */
void connection_open(wisp_thread *t, Worker *worker, int fd);

#endif
