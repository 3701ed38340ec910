#include "inspect/parts.h"

#include <wisp/array.h>
#include <wisp/buffer.h>
#include <wisp/ephemeron_map.h>
#include <wisp/event.h>
#include <wisp/map.h>

#include "reflect/own_types.h"

typedef struct {
    char unused;
} wisp_bookkeeping;
WISP_STATIC_TYPE(wisp_bookkeeping);

#define OWNS(prefix, T)                                                                            \
    {                                                                                              \
        prefix, sizeof(prefix) - 1, WISP_TYPEOF(T)                                                 \
    }

/* The first that matches decides. */
static const struct owner {
    const char *prefix;
    size_t length;
    const wisp_type *type;
} owners[] = {
    OWNS("wisp__map_pair", wisp_ephemeron_map),
    OWNS("wisp__map_", wisp_map),
    OWNS("wisp_array_", wisp_array),
    OWNS("wisp_event_", wisp_event),
    OWNS("wisp__buffer_", wisp_buffer),
    OWNS("wisp_json_", wisp_bookkeeping),
    OWNS("wisp__", wisp_bookkeeping),
};

const wisp_type *wisp__shown_type(const wisp_type *type)
{
    if (!wisp__is_own_type(type))
        return type;
    for (size_t i = 0; i < sizeof owners / sizeof *owners; i++)
        if (strncmp(type->name, owners[i].prefix, owners[i].length) == 0)
            return owners[i].type;
    return type;
}

bool wisp__counts_as_object(const wisp_type *type)
{
    const wisp_type *shown = wisp__shown_type(type);
    return shown == type || shown == WISP_TYPEOF(wisp_bookkeeping);
}
