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

static bool is_control(const unsigned char *bytes)
{
    return bytes[0] < 0x20 || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

void wisp__escape_line(char *out, size_t size, const char *text)
{
    enum {
        LONGEST_UNIT = 4
    };
    size_t used = 0;
    while (*text && used + LONGEST_UNIT < size) {
        size_t length = wisp__utf8_length(text);
        if (length == 0 || is_control((const unsigned char *)text)) {
            used += (size_t)snprintf(out + used, size - used, "\\x%02x", (unsigned char)*text++);
        } else {
            memcpy(out + used, text, length);
            used += length;
            text += length;
        }
    }
    out[used] = '\0';
}
