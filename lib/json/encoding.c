#include "json/encoding.h"

#include <iconv.h>

static bool starts_with(const struct wisp__json_source *source, const char *mark)
{
    return source->length >= strlen(mark) && memcmp(source->text, mark, strlen(mark)) == 0;
}

/* A document starts with an ASCII character, so UTF-16 shows even without a byte order mark. */
static const char *utf16_flavour(const struct wisp__json_source *source)
{
    if (source->length < 4 || (source->text[2] == 0 && source->text[3] == 0))
        return NULL;
    if (starts_with(source, "\xff\xfe") || (source->text[0] != 0 && source->text[1] == 0))
        return "UTF-16LE";
    if (starts_with(source, "\xfe\xff") || (source->text[0] == 0 && source->text[1] != 0))
        return "UTF-16BE";
    return NULL;
}

static bool convert(struct wisp__json_job *job, struct wisp__json_source *source, const char *from)
{
    struct wisp__json_bytes utf8 = {0};
    if (!wisp__json_reserve(job, &utf8, source->length / 2 * 3))
        return false;
    iconv_t converter = iconv_open("UTF-8", from);
    if (converter == (iconv_t)-1) {
        wisp__json_record(job, NULL, errno == ENOMEM ? ENOMEM : ENOTSUP,
                          "the system cannot convert from %s: save the file as UTF-8", from);
    } else {
        char *in = (char *)source->text, *out = utf8.data;
        size_t in_left = source->length, out_left = utf8.capacity;
        if (iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1)
            wisp__json_record(job, NULL, EINVAL, "byte %zu is not valid %s",
                              source->length - in_left, from);
        utf8.length = utf8.capacity - out_left;
        iconv_close(converter);
    }
    wisp__json_release(job, &source->copy);
    *source = (struct wisp__json_source){utf8.data, utf8.length, utf8};
    return !job->error;
}

bool wisp__json_to_utf8(struct wisp__json_job *job, struct wisp__json_source *source)
{
    static const char mark[] = "\xef\xbb\xbf";
    const char *flavour = utf16_flavour(source);
    if (flavour && !convert(job, source, flavour))
        return false;
    if (starts_with(source, mark)) {
        source->text += strlen(mark);
        source->length -= strlen(mark);
    }
    return true;
}
