/* Making users' bytes safe to show. */
#ifndef WISP_BASE_TEXT_H
#define WISP_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

enum {
    WISP__ESCAPE_BYTES = 8
};

/* The length of the valid UTF-8 character that starts the NUL-terminated `text`, or zero. */
size_t wisp__utf8_length(const char *text);

/* Whether a valid UTF-8 character is a control character. */
bool wisp__is_control(const char *character);

/* Writes the first character of `text` to `out`, or its first byte as \xNN if it is a control
 * character or not valid. Gives the number of bytes of `text` that this stands for. */
size_t wisp__show_character(char out[WISP__ESCAPE_BYTES], const char *text);

/* Copies `text` as one line of valid UTF-8, with other bytes as \xNN, cut to fit `size`. */
void wisp__escape_line(char *out, size_t size, const char *text);

static inline bool wisp__json_needs_escape(char byte)
{
    return (unsigned char)byte < ' ' || byte == '"' || byte == '\\' || byte == 0x7f;
}

/* Writes what stands for such a byte inside a JSON string, and gives `out`. */
const char *wisp__json_escape(char out[WISP__ESCAPE_BYTES], char byte);

#endif
