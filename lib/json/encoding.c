#include "json/encoding.h"

#include <iconv.h>

static bool starts_with(const struct wisp__json_bytes *text, const char *mark)
{
    return text->length >= strlen(mark) && memcmp(text->data, mark, strlen(mark)) == 0;
}

/* A document starts with an ASCII character, so UTF-16 shows even without a byte order mark. */
static const char *utf16_flavour(const struct wisp__json_bytes *text)
{
    if (text->length < 4 || (text->data[2] == 0 && text->data[3] == 0))
        return NULL;
    if (starts_with(text, "\xff\xfe") || (text->data[0] != 0 && text->data[1] == 0))
        return "UTF-16LE";
    if (starts_with(text, "\xfe\xff") || (text->data[0] == 0 && text->data[1] != 0))
        return "UTF-16BE";
    return NULL;
}

static bool convert(struct wisp__json_job *job, struct wisp__json_bytes *text, const char *from)
{
    struct wisp__json_bytes utf8 = {0};
    if (!wisp__json_reserve(&utf8, text->length / 2 * 3 + 1))
        return wisp__json_no_memory(job);
    iconv_t converter = iconv_open("UTF-8", from);
    if (converter == (iconv_t)-1) {
        wisp__json_record(job, NULL, errno == ENOMEM ? ENOMEM : ENOTSUP,
                          "the system cannot convert from %s: save the file as UTF-8", from);
    } else {
        char *in = text->data, *out = utf8.data;
        size_t in_left = text->length, out_left = utf8.capacity;
        if (iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1)
            wisp__json_record(job, NULL, EINVAL, "byte %zu is not valid %s", text->length - in_left,
                              from);
        utf8.length = utf8.capacity - out_left;
        iconv_close(converter);
    }
    wisp__json_free(text->data);
    *text = utf8;
    return !job->error;
}

bool wisp__json_to_utf8(struct wisp__json_job *job, struct wisp__json_bytes *text, size_t *start)
{
    static const char mark[] = "\xef\xbb\xbf";
    const char *flavour = utf16_flavour(text);
    if (flavour && !convert(job, text, flavour))
        return false;
    *start = starts_with(text, mark) ? strlen(mark) : 0;
    return true;
}
