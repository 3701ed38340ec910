/* Making users' bytes safe to show. */
#ifndef WISP_BASE_TEXT_H
#define WISP_BASE_TEXT_H

#include <stddef.h>

/* The length of the valid UTF-8 character that starts the NUL-terminated `text`, or zero. */
size_t wisp__utf8_length(const char *text);

/* Copies `text` as one line of valid UTF-8, with other bytes as \xNN, cut to fit `size`. */
void wisp__escape_line(char *out, size_t size, const char *text);

#endif
