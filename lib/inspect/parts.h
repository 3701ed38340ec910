/* wisp's private types, such as a map's segments, are shown as parts of the public type that owns
 * them. */
#ifndef WISP_INSPECT_PARTS_H
#define WISP_INSPECT_PARTS_H

#include <wisp/type.h>

/* The owner of a private type, or else `type` itself. Those that no container owns all belong to a
 * type named wisp_bookkeeping. */
const wisp_type *wisp__shown_type(const wisp_type *type);

/* False for the parts of a container, which add only to its bytes. */
bool wisp__counts_as_object(const wisp_type *type);

#endif
