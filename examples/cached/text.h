/* Words and numbers, in bytes that have no terminator. */
#ifndef CACHED_TEXT_H
#define CACHED_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    MAX_DIGITS = 20
};

typedef struct Text {
    const char *bytes;
    size_t length;
} Text;

static inline void text_skip(Text *text, size_t count)
{
    text->bytes += count;
    text->length -= count;
}

bool text_is(Text text, const char *word);

/* Takes the next word off the front of `text`. It is empty if only spaces were left. */
Text text_take_word(Text *text);

/* These fail on anything but a decimal number in range. */
bool text_to_unsigned(Text text, uint64_t most, uint64_t *number);
bool text_to_signed(Text text, int64_t *number);

/* These write no terminator, and return the end of what they wrote. */
static inline char *put_text(char *to, Text text)
{
    return mempcpy(to, text.bytes, text.length);
}
char *put_number(char *to, uint64_t number);

#define TEXT(literal) ((Text){literal, sizeof(literal) - 1})

#endif
