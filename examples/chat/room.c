#include "chat.h"

WISP_TYPE(Room, WISP_FIELDS(WISP_REF(Room, said, wisp_event)));

wisp_map *rooms_new(wisp_thread *t)
{
    wisp_map_options options = WISP_MAP_OPTIONS_INIT;
    options.values = WISP_MAP_WEAK;
    return wisp_map_new(t, &options);
}

Room *room_named(wisp_thread *t, wisp_map *rooms, wisp_key name)
{
    Room *room = wisp_map_get(t, rooms, name);
    if (room)
        return room;
    room = WISP_NEW(t, Room);
    if (!room)
        return NULL;
    room->said = wisp_event_new(t);
    /* If two threads make the same room, both get the winner's, and the other is garbage. */
    return room->said ? wisp_map_get_or_put(t, rooms, name, room) : NULL;
}
