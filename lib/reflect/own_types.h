/* Telling wisp's own types from the program's. It is inline because libwisp-json uses it too. */
#ifndef WISP_REFLECT_OWN_TYPES_H
#define WISP_REFLECT_OWN_TYPES_H

#include <string.h>

#include <wisp/type.h>

/* Their fields are private. The name decides, because the prefix is reserved for wisp. */
static inline bool wisp__is_own_type(const wisp_type *type)
{
    static const char prefix[] = "wisp_";
    return strncmp(type->name, prefix, sizeof prefix - 1) == 0;
}

#endif
