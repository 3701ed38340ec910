#include "text.h"

bool text_is(Text text, const char *word)
{
    return text.length == strlen(word) && memcmp(text.bytes, word, text.length) == 0;
}

Text text_take_word(Text *text)
{
    while (text->length && *text->bytes == ' ')
        text_skip(text, 1);
    const char *space = memchr(text->bytes, ' ', text->length);
    Text word = {text->bytes, space ? (size_t)(space - text->bytes) : text->length};
    text_skip(text, word.length);
    return word;
}

bool text_to_unsigned(Text text, uint64_t most, uint64_t *number)
{
    uint64_t value = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned digit = (unsigned)text.bytes[i] - '0';
        if (digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *number = value;
    return text.length != 0 && value <= most;
}

bool text_to_signed(Text text, int64_t *number)
{
    bool negative = text.length && *text.bytes == '-';
    text_skip(&text, negative);
    uint64_t magnitude;
    if (!text_to_unsigned(text, INT64_MAX, &magnitude))
        return false;
    *number = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

char *put_number(char *to, uint64_t number)
{
    char *end = to + 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit != to; number /= 10)
        *--digit = (char)('0' + number % 10);
    return end;
}
