/* wisp-chat: a client's first line names a room, and each later line goes to all who are in it.
 *
 * Nothing here unsubscribes, removes a room or counts references. epoll and the rooms hold clients
 * weakly, the table of rooms holds rooms weakly, and a client holds its room. */
#ifndef CHAT_H
#define CHAT_H

#include <wisp.h>

typedef struct Room {
    wisp_event *said; /* its payload is a Line */
} Room;
WISP_DECLARE(Room);

typedef struct Line {
    const char *bytes;
    size_t length; /* with the newline */
} Line;

/* All of these need a scope. */

/* These two give NULL for lack of memory. */
wisp_map *rooms_new(wisp_thread *t);
Room *room_named(wisp_thread *t, wisp_map *rooms, wisp_key name);

/* Adds the non-blocking socket `fd` to `epoll`, or closes it for lack of memory. */
void client_open(wisp_thread *t, wisp_map *rooms, int epoll, int fd);

/* Handles what epoll reported for a client, which another thread may have dropped since. */
void client_ready(wisp_thread *t, wisp_weak client, uint32_t events);

#endif
