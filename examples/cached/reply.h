/* The replies that one client has yet to read. */
#ifndef CACHED_REPLY_H
#define CACHED_REPLY_H

#include <event2/buffer.h>

#include "item.h"

typedef struct Replies {
    struct evbuffer *bytes;
    bool broken; /* some were lost for lack of memory, so the connection must close */
} Replies;

/* Whether to stop taking commands until the client has read more. */
bool replies_are_full(const Replies *replies);

/* Each adds the line's end. */
void reply_line(Replies *replies, const char *line);
__attribute__((format(printf, 2, 3))) void reply_format(Replies *replies, const char *format, ...);

/* Adds a VALUE block. Needs a scope. */
void reply_item(wisp_thread *t, Replies *replies, Item *item, bool with_version);

#endif
