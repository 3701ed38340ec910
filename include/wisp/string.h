/* An immutable managed string of any bytes. Any number of threads may read it. */
#ifndef WISP_STRING_H
#define WISP_STRING_H

#include <wisp/type.h>

WISP__BEGIN

/* List a field of this type with WISP_REF(T, f, wisp_string). */
typedef struct wisp_string wisp_string;
WISP_EXPORT_DECLARE(wisp_string);

/* A copy of `length` bytes. Needs a scope; may park and block as wisp_new.
 * Fails with ENOMEM, or EINVAL for NULL with a length. */
WISP__API wisp_string *wisp_string_new(wisp_thread *t, const void *bytes, size_t length);

/* A copy of a C string. Otherwise as wisp_string_new. */
WISP__API wisp_string *wisp_string_from(wisp_thread *t, const char *text);

/* What printf would print. As wisp_string_new, and fails too as vsnprintf does. */
WISP__API __attribute__((format(printf, 2, 3))) wisp_string *
wisp_string_format(wisp_thread *t, const char *format, ...);

/* The calls below take NULL as the empty string. They need no scope while the string is kept
 * alive, never park or block, and cannot fail. Compare very long strings in a blocking region. */

/* The number of bytes. */
WISP__API size_t wisp_string_length(const wisp_string *string);

/* The bytes, followed by a zero. In a scope this pointer keeps the string alive. */
WISP__API const char *wisp_string_data(const wisp_string *string);

/* Whether both hold the same bytes. */
WISP__API bool wisp_string_equal(const wisp_string *a, const wisp_string *b);

/* Negative, zero or positive, by unsigned bytes; a prefix sorts first. */
WISP__API int wisp_string_compare(const wisp_string *a, const wisp_string *b);

WISP__END

#endif
