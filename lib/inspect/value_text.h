/* Showing a value field in a snapshot. */
#ifndef WISP_INSPECT_VALUE_TEXT_H
#define WISP_INSPECT_VALUE_TEXT_H

#include <wisp/field.h>

enum {
    WISP__VALUE_TEXT_BYTES = 257
};

/* The `count` elements at `first`, cut to fit: text for characters, and else a list. */
void wisp__value_text(char out[WISP__VALUE_TEXT_BYTES], const wisp_field *field, const void *first,
                      size_t count);

#endif
