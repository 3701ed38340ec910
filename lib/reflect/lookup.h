/* Lookups by names that need not end in a zero. */
#ifndef WISP_REFLECT_LOOKUP_H
#define WISP_REFLECT_LOOKUP_H

#include <wisp/type.h>

/* As wisp_type_field, for a type that has passed wisp_type_check. */
const wisp_field *wisp__field_named(const wisp_type *type, const char *name, size_t length);

/* As wisp_enum_value. */
int wisp__enum_value(const wisp_enum *names, const char *name, size_t length, int64_t *value);

#endif
