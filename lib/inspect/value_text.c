#include "inspect/value_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/os.h"
#include "base/sanitizer.h"

/* A thread outside its scope may be writing value fields, even in a pause. */
WISP__READS_STACKS static void copy_bytes(char *to, const volatile char *from, size_t length)
{
    for (size_t i = 0; i < length; i++)
        to[i] = from[i];
    WISP__VALGRIND((void)VALGRIND_MAKE_MEM_DEFINED(to, length));
}

static int format_element(char *out, size_t size, const wisp_field *field, const char *bytes,
                          size_t width)
{
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } value = {0};
    memcpy(&value, bytes, width);
    size_t unused_bits = 64 - 8 * width;
    bool is_signed = field->kind == WISP_KIND_INT ||
                     (field->kind == WISP_KIND_ENUM && !(field->flags & WISP_FIELD_UNSIGNED));
    int64_t number =
        is_signed ? (int64_t)(value.bits << unused_bits) >> unused_bits : (int64_t)value.bits;
    for (size_t i = 0; field->kind == WISP_KIND_ENUM && i < field->enumeration->count; i++)
        if (field->enumeration->values[i].value == number)
            return snprintf(out, size, "%s", field->enumeration->values[i].name);
    switch (field->kind) {
    case WISP_KIND_BOOL:
        return snprintf(out, size, "%s", value.bits ? "true" : "false");
    case WISP_KIND_FLOAT:
        return snprintf(out, size, "%.*g", width == 4 ? 9 : 17,
                        width == 4 ? (double)value.narrow : value.wide);
    case WISP_KIND_RAW:
    case WISP_KIND_BYTES:
        return snprintf(out, size, "0x%02" PRIx64, value.bits);
    default:
        return is_signed ? snprintf(out, size, "%" PRId64, number)
                         : snprintf(out, size, "%" PRIu64, value.bits);
    }
}

void wisp__value_text(char out[WISP__VALUE_TEXT_BYTES], const wisp_field *field, const void *first,
                      size_t count)
{
    char bytes[WISP__VALUE_TEXT_BYTES - 1];
    size_t length = wisp__min(count * field->size, sizeof bytes);
    copy_bytes(field->kind == WISP_KIND_CHAR ? out : bytes, first, length);
    out[field->kind == WISP_KIND_CHAR ? length : 0] = '\0';
    if (field->kind == WISP_KIND_CHAR)
        return;
    size_t width = field->kind == WISP_KIND_BYTES || field->size > 8 ? 1 : field->size;
    for (size_t at = 0, used = 0; at + width <= length && used < sizeof bytes; at += width) {
        if (at != 0)
            out[used++] = ' ';
        used += (size_t)format_element(out + used, WISP__VALUE_TEXT_BYTES - used, field, bytes + at,
                                       width);
    }
}
