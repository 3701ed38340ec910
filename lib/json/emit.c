#include "json/emit.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

static void emit_bytes(struct wisp__json_output *out, const char *bytes, size_t length)
{
    struct wisp__json_job *job = out->job;
    if (out->muted || job->error)
        return;
    if (length > job->options.max_bytes - out->text.length) {
        wisp__json_record(
            job, NULL, EFBIG,
            "the document would be over the limit of %zu bytes" WISP__JSON_RAISE_LIMIT,
            job->options.max_bytes);
        return;
    }
    (void)wisp__json_add(job, &out->text, bytes, length);
}

void wisp__json_emit(struct wisp__json_output *out, const char *text)
{
    emit_bytes(out, text, strlen(text));
}

static void new_line(struct wisp__json_output *out)
{
    wisp__json_emit(out, "\n");
    for (int i = 0; i < out->depth; i++)
        wisp__json_emit(out, "  ");
}

void wisp__json_open(struct wisp__json_output *out, const char *bracket, bool one_line)
{
    if (++out->depth > WISP_JSON_MAX_DEPTH)
        wisp__json_record(out->job, NULL, EFBIG, "the document would nest deeper than %d levels",
                          WISP_JSON_MAX_DEPTH);
    wisp__json_emit(out, bracket);
    out->is_first = true;
    if (one_line && !out->one_line_from)
        out->one_line_from = out->depth;
}

void wisp__json_close(struct wisp__json_output *out, const char *bracket)
{
    out->depth--;
    if (!out->is_first && !out->one_line_from)
        new_line(out);
    if (out->one_line_from > out->depth)
        out->one_line_from = 0;
    wisp__json_emit(out, bracket);
    out->is_first = false;
}

void wisp__json_item(struct wisp__json_output *out)
{
    wisp_poll(out->job->t);
    if (out->muted)
        return;
    if (!out->is_first)
        wisp__json_emit(out, out->one_line_from ? ", " : ",");
    if (!out->one_line_from)
        new_line(out);
    out->is_first = false;
}

void wisp__json_key(struct wisp__json_output *out, const char *key)
{
    wisp__json_item(out);
    wisp__json_string(out, key, strlen(key));
    wisp__json_emit(out, ": ");
}

bool wisp__json_is_text(wisp_thread *t, const char *bytes, size_t length)
{
    for (size_t i = 0, step; i < length; i += step) {
        wisp_poll(t);
        step = bytes[i] & 0x80 ? wisp__utf8_length(bytes + i) : 1;
        if (step == 0)
            return false;
    }
    return true;
}

void wisp__json_escaped(struct wisp__json_output *out, const char *text, size_t length)
{
    size_t done = 0;
    for (size_t i = 0; i < length && !out->job->error; i++) {
        wisp_poll(out->job->t);
        if (!wisp__json_needs_escape(text[i]))
            continue;
        char escape[WISP__ESCAPE_BYTES];
        emit_bytes(out, text + done, i - done);
        wisp__json_emit(out, wisp__json_escape(escape, text[i]));
        done = i + 1;
    }
    emit_bytes(out, text + done, length - done);
}

void wisp__json_hex(struct wisp__json_output *out, const void *bytes, size_t length)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < length && !out->job->error; i++) {
        wisp_poll(out->job->t);
        unsigned char byte = ((const unsigned char *)bytes)[i];
        emit_bytes(out, (const char[]){digits[byte >> 4], digits[byte & 15]}, 2);
    }
}

void wisp__json_opaque(struct wisp__json_output *out, const void *bytes, size_t length)
{
    wisp__json_open(out, "{\"$hex\": \"", true);
    wisp__json_hex(out, bytes, length);
    wisp__json_close(out, "\"}");
}

void wisp__json_string(struct wisp__json_output *out, const char *bytes, size_t length)
{
    if (out->muted)
        return;
    if (!wisp__json_is_text(out->job->t, bytes, length)) {
        wisp__json_opaque(out, bytes, length);
        return;
    }
    wisp__json_emit(out, "\"");
    wisp__json_escaped(out, bytes, length);
    wisp__json_emit(out, "\"");
}

void wisp__json_integer(struct wisp__json_output *out, uint64_t bits, bool is_signed)
{
    char text[24];
    char *start = text + sizeof text;
    bool negative = is_signed && (int64_t)bits < 0;
    uint64_t magnitude = negative ? -bits : bits;
    do
        *--start = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (negative)
        *--start = '-';
    emit_bytes(out, start, (size_t)(text + sizeof text - start));
}

void wisp__json_real(struct wisp__json_output *out, double real, bool is_float)
{
    if (!isfinite(real)) {
        wisp__json_emit(out, isnan(real) ? "\"NaN\"" : real < 0 ? "\"-Infinity\"" : "\"Infinity\"");
        return;
    }
    char text[48];
    for (int digits = is_float ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, real);
        double again = strtod(text, NULL);
        if ((is_float ? (double)(float)again : again) == real)
            break;
    }
    /* The locale chose the decimal point. */
    size_t whole = strspn(text, "-0123456789");
    emit_bytes(out, text, whole);
    if (text[whole] == 'e') {
        wisp__json_emit(out, text + whole);
    } else {
        wisp__json_emit(out, ".");
        wisp__json_emit(out,
                        text[whole] ? text + whole + strcspn(text + whole, "0123456789") : "0");
    }
}
