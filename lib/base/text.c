#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

size_t wisp__utf8_length(const char *text)
{
    static const uint32_t least_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < least_of_length[length] || code > 0x10ffff || surrogate ? 0 : length;
}

bool wisp__is_control(const char *character)
{
    const unsigned char *bytes = (const unsigned char *)character;
    return bytes[0] < 0x20 || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

size_t wisp__show_character(char out[WISP__ESCAPE_BYTES], const char *text)
{
    size_t length = wisp__utf8_length(text);
    if (length == 0 || wisp__is_control(text)) {
        (void)snprintf(out, WISP__ESCAPE_BYTES, "\\x%02x", (unsigned char)*text);
        return 1;
    }
    memcpy(out, text, length);
    out[length] = '\0';
    return length;
}

void wisp__escape_line(char *out, size_t size, const char *text)
{
    enum {
        LONGEST_SHOWN = 4
    };
    char *end = out;
    while (*text && (size_t)(end - out) + LONGEST_SHOWN < size) {
        char shown[WISP__ESCAPE_BYTES];
        text += wisp__show_character(shown, text);
        end = stpcpy(end, shown);
    }
    *end = '\0';
}

const char *wisp__json_escape(char out[WISP__ESCAPE_BYTES], char byte)
{
    static const char named[] = "\"\\\n\r\t";
    static const char names[] = "\"\\nrt";
    const char *found = byte ? strchr(named, byte) : NULL;
    if (found)
        (void)snprintf(out, WISP__ESCAPE_BYTES, "\\%c", names[found - named]);
    else
        (void)snprintf(out, WISP__ESCAPE_BYTES, "\\u%04x", (unsigned char)byte);
    return out;
}
