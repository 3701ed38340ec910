#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <wisp/object.h>
#include <wisp/string.h>

#include "base/report.h"
#include "containers/bulk.h"
#include "reflect/hooks.h"
#include "runtime/unzeroed.h"

struct wisp_string {
    size_t length;
    char bytes[]; /* then a zero, and then whatever the slot held */
};

WISP_EXPORT_TYPE(wisp_string,
                 WISP_FIELDS(WISP_VALUE(wisp_string, length), WISP_FLEX_VALUES(wisp_string, bytes)),
                 .init = wisp__init_by_zeroing);

/* The length stays zero until the bytes are written: a snapshot may look in between. */
static wisp_string *allocate(wisp_thread *t, size_t length)
{
    return wisp__new_unzeroed(t, WISP_TYPEOF(wisp_string), offsetof(wisp_string, bytes),
                              length == SIZE_MAX ? length : length + 1);
}

wisp_string *wisp_string_new(wisp_thread *t, const void *bytes, size_t length)
{
    if (!bytes && length) {
        wisp__fail(EINVAL, "a string cannot be copied from NULL");
        return NULL;
    }
    wisp_string *string = allocate(t, length);
    if (string && length) {
        string->bytes[length] = '\0';
        wisp__bulk_copy(t, string->bytes, bytes, length);
        string->length = length;
    }
    return string;
}

wisp_string *wisp_string_from(wisp_thread *t, const char *text)
{
    return wisp_string_new(t, text, text ? wisp__bulk_strlen(t, text) : 1);
}

wisp_string *wisp_string_format(wisp_thread *t, const char *format, ...)
{
    int errno_for_format = errno;
    char short_text[256];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(short_text, sizeof short_text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        wisp__fail(errno, "wisp_string_format: \"%s\" cannot be formatted", format);
        return NULL;
    }
    if ((size_t)length < sizeof short_text)
        return wisp_string_new(t, short_text, (size_t)length);

    wisp_string *string = allocate(t, (size_t)length);
    if (string) {
        bool in_bulk = wisp__bulk_begin(t, (size_t)length);
        errno = errno_for_format;
        va_start(arguments, format);
        int written = vsnprintf(string->bytes, (size_t)length + 1, format, arguments);
        va_end(arguments);
        /* Less is written if an argument has changed, or the C library has run out of memory. */
        size_t valid = written < 0 ? 0 : wisp__min((size_t)written, (size_t)length);
        memset(string->bytes + valid, 0, (size_t)length + 1 - valid);
        wisp__bulk_end(t, in_bulk);
        string->length = (size_t)length;
    }
    return string;
}

size_t wisp_string_length(const wisp_string *string)
{
    return string ? string->length : 0;
}

const char *wisp_string_data(const wisp_string *string)
{
    return string ? string->bytes : "";
}

bool wisp_string_equal(const wisp_string *a, const wisp_string *b)
{
    return a == b ||
           (wisp_string_length(a) == wisp_string_length(b) && wisp_string_compare(a, b) == 0);
}

int wisp_string_compare(const wisp_string *a, const wisp_string *b)
{
    size_t a_length = wisp_string_length(a);
    size_t b_length = wisp_string_length(b);
    int order =
        memcmp(wisp_string_data(a), wisp_string_data(b), a_length < b_length ? a_length : b_length);
    return order ? order : (a_length > b_length) - (a_length < b_length);
}
