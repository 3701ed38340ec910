/* The `stats` command. */
#ifndef CACHED_STATS_H
#define CACHED_STATS_H

#include "reply.h"
#include "server.h"

/* Clients read this to learn which commands they may send. 1.5.3 added the last one here, gat. */
#define PROTOCOL_VERSION "1.5.3"

/* Needs a scope. */
void reply_stats(wisp_thread *t, Replies *replies, const Server *server);

#endif
