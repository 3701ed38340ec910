/* Reading the values that hold no pointer. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "json/read.h"

/* Any int64_t or uint64_t. */
__extension__ typedef __int128 wide_int;

/* From here on a double may not be the integer that was written. */
#define FIRST_INEXACT 0x1p53

static bool has_zero_byte(const wisp__json_node *string)
{
    return strlen(wisp__json_text(string)) != wisp__json_text_length(string);
}

/* The text of a number: bare, in quotes, or as {"$number": "..."}. NULL for any other value. */
static const char *spelled_number(const wisp__json_node *json)
{
    if (json->kind == WISP__JSON_IS_NUMBER)
        return wisp__json_text(json);
    const wisp__json_node *string =
        json->kind == WISP__JSON_IS_STRING ? json : wisp__json_only_member(json, "$number");
    return wisp__json_is(string, WISP__JSON_IS_STRING) && !has_zero_byte(string)
               ? wisp__json_text(string)
               : NULL;
}

static bool is_finite_word(const char *text)
{
    text += *text == '-';
    return *text != 'N' && *text != 'I';
}

static const char *describe(const wisp__json_node *json, char text[80])
{
    static const char *const words[] = {[WISP__JSON_IS_NULL] = "null",
                                        [WISP__JSON_IS_FALSE] = "false",
                                        [WISP__JSON_IS_TRUE] = "true",
                                        [WISP__JSON_IS_LIST] = "a list",
                                        [WISP__JSON_IS_OBJECT] = "an object"};
    const char *number = spelled_number(json);
    if (json->kind == WISP__JSON_IS_STRING)
        (void)snprintf(text, 80, "the string \"%.48s\"", wisp__json_text(json));
    else if (number)
        (void)snprintf(text, 80, "%.48s", number);
    else
        return words[json->kind];
    return text;
}

bool wisp__json_mismatch(struct wisp__json_job *job, const struct wisp__json_place *place,
                         const char *wanted, const wisp__json_node *json)
{
    char text[80];
    return wisp__json_fail(job, place, EINVAL, "expected %s, not %s", wanted, describe(json, text));
}

/* Digits without a leading zero, after an optional minus. Past 64 bits the result saturates. */
static bool parse_integer(const char *text, wide_int *integer)
{
    const char *digits = text + (*text == '-');
    if (!*digits || (digits[0] == '0' && digits[1]))
        return false;
    wide_int magnitude = 0;
    for (; *digits; digits++) {
        if (*digits < '0' || *digits > '9')
            return false;
        if (magnitude <= UINT64_MAX)
            magnitude = 10 * magnitude + (*digits - '0');
    }
    *integer = *text == '-' ? -magnitude : magnitude;
    return true;
}

bool wisp__json_parse_int_key(const char *text, uint64_t *number)
{
    wide_int integer = 0;
    bool valid = parse_integer(text, &integer) && integer >= INT64_MIN && integer <= UINT64_MAX;
    *number = (uint64_t)integer;
    return valid;
}

/* `text` is the number that `json` spells. It is read the same in every thread's locale. */
static bool parse_real(struct wisp__json_job *job, const char *text, const wisp__json_node *json,
                       const struct wisp__json_place *place, double *real)
{
    if (!job->c_locale)
        job->c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!job->c_locale)
        return wisp__json_no_memory(job);
    *real = strtod_l(text, NULL, job->c_locale);
    char shown[80];
    return !isinf(*real) || !is_finite_word(text) ||
           wisp__json_fail(job, place, strpbrk(text, ".eE") ? EINVAL : ERANGE,
                           "%s is too large for a double", describe(json, shown));
}

static bool read_integer(struct wisp__json_job *job, const wisp__json_node *json,
                         const struct wisp__json_place *place, wide_int *integer)
{
    const char *text = spelled_number(json);
    if (text && parse_integer(text, integer))
        return true;
    if (text && json->kind == WISP__JSON_IS_NUMBER && is_finite_word(text)) {
        double real;
        if (!parse_real(job, text, json, place, &real))
            return false;
        if (fabs(real) >= FIRST_INEXACT)
            return wisp__json_fail(
                job, place, ERANGE,
                "%.48s may have been rounded: write an integer of this size with "
                "digits alone",
                text);
        *integer = (int64_t)real;
        if ((double)(int64_t)real == real)
            return true;
    }
    (void)wisp__json_mismatch(job, place, "an integer", json);
    return false;
}

static bool store_integer(struct wisp__json_job *job, const wisp_field *field, wide_int integer,
                          const wisp__json_node *json, const struct wisp__json_place *place,
                          void *address)
{
    wide_int span = (wide_int)1 << (8 * field->size);
    wide_int lowest = wisp__json_is_signed(field) ? -span / 2 : 0;
    char text[80];
    if (integer < lowest || integer >= lowest + span)
        return wisp__json_fail(job, place, ERANGE, "%s is not from %" PRId64 " to %" PRIu64,
                               describe(json, text), (int64_t)lowest,
                               (uint64_t)(lowest + span - 1));
    /* wisp runs only where a narrow integer is the start of a wide one. */
    memcpy(address, &(uint64_t){(uint64_t)integer}, field->size);
    return true;
}

static bool read_integer_field(struct wisp__json_job *job, const wisp_field *field,
                               const wisp__json_node *json, const struct wisp__json_place *place,
                               void *address)
{
    wide_int integer = 0;
    return read_integer(job, json, place, &integer) &&
           store_integer(job, field, integer, json, place, address);
}

bool wisp__json_read_uint64(struct wisp__json_job *job, const wisp__json_node *json,
                            const struct wisp__json_place *place, uint64_t *number)
{
    return read_integer_field(job, WISP_OF_VALUES(uint64_t), json, place, number);
}

static bool unknown_enumerator(struct wisp__json_job *job, const wisp_enum *names,
                               const wisp__json_node *json, const struct wisp__json_place *place)
{
    char choices[160] = "";
    char text[80];
    size_t used = 0;
    for (size_t i = 0; i < names->count && used < sizeof choices; i++)
        used += (size_t)snprintf(choices + used, sizeof choices - used, "%s\"%s\"", i ? ", " : "",
                                 names->values[i].name);
    return wisp__json_fail(job, place, ERANGE, "%s is not one of %s%s", describe(json, text),
                           choices, used < sizeof choices ? "" : "...");
}

static bool read_enum(struct wisp__json_job *job, const wisp_field *field,
                      const wisp__json_node *json, const struct wisp__json_place *place,
                      void *address)
{
    const wisp_enum *names = field->enumeration;
    const wisp__json_node *unnamed = wisp__json_only_member(json, "$value");
    if (unnamed)
        return read_integer_field(job, field, unnamed, place, address);
    wide_int integer = 0;
    int64_t number = 0;
    if (wisp__json_is(json, WISP__JSON_IS_STRING)) {
        if (has_zero_byte(json) || wisp_enum_value(names, wisp__json_text(json), &number))
            return unknown_enumerator(job, names, json, place);
        integer = wisp__json_is_signed(field) ? (wide_int)number : (uint64_t)number;
    } else if (!spelled_number(json)) {
        return wisp__json_mismatch(job, place, "the name of a value", json);
    } else if (!read_integer(job, json, place, &integer)) {
        return false;
    } else if (!wisp_enum_name(names, (int64_t)integer)) {
        return unknown_enumerator(job, names, json, place);
    }
    return store_integer(job, field, integer, json, place, address);
}

static bool read_float(struct wisp__json_job *job, const wisp_field *field,
                       const wisp__json_node *json, const struct wisp__json_place *place,
                       void *address)
{
    const char *text = spelled_number(json);
    /* In quotes, only what a bare number cannot be in every JSON tool. */
    if (!text || (json->kind != WISP__JSON_IS_NUMBER && !parse_integer(text, &(wide_int){0}) &&
                  strcmp(text, "NaN") && strcmp(text + (*text == '-'), "Infinity")))
        return wisp__json_mismatch(job, place, "a number", json);
    double real;
    if (!parse_real(job, text, json, place, &real))
        return false;
    float narrow = (float)real;
    char shown[80];
    if (field->size == sizeof narrow && isinf(narrow) && !isinf(real))
        return wisp__json_fail(job, place, ERANGE, "%s is too large for a float",
                               describe(json, shown));
    memcpy(address, field->size == sizeof narrow ? (void *)&narrow : (void *)&real, field->size);
    return true;
}

const char *wisp__json_read_name(struct wisp__json_job *job, const wisp__json_node *json,
                                 const struct wisp__json_place *place)
{
    if (wisp__json_is(json, WISP__JSON_IS_STRING) && !has_zero_byte(json))
        return wisp__json_text(json);
    (void)wisp__json_mismatch(
        job, place,
        wisp__json_is(json, WISP__JSON_IS_STRING) ? "a string without a zero byte" : "a string",
        json);
    return NULL;
}

static int hex_value(char digit)
{
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

bool wisp__json_decode_hex(struct wisp__json_reader *reader, const char *digits,
                           const struct wisp__json_place *place, wisp_key *bytes)
{
    bool in_bulk = wisp__bulk_begin(reader->t, strnlen(digits, WISP__BULK_BYTES));
    size_t count = strspn(digits, "0123456789abcdefABCDEF");
    wisp__bulk_end(reader->t, in_bulk);
    if (digits[count] || count % 2)
        return wisp__json_fail(reader->job, place, EINVAL,
                               "$hex takes pairs of hexadecimal digits");
    if (!wisp__json_reserve(reader->job, &reader->decoded, count / 2))
        return false;
    for (size_t i = 0; i < count; i += 2) {
        wisp_poll(reader->t);
        reader->decoded.data[i / 2] = (char)(hex_value(digits[i]) << 4 | hex_value(digits[i + 1]));
    }
    *bytes = (wisp_key){reader->decoded.data, {count / 2}};
    return true;
}

bool wisp__json_read_bytes(struct wisp__json_reader *reader, const wisp__json_node *json,
                           const struct wisp__json_place *place, wisp_key *bytes)
{
    *bytes = wisp_key_text("");
    if (json->kind == WISP__JSON_IS_STRING) {
        *bytes = (wisp_key){wisp__json_text(json), {wisp__json_text_length(json)}};
        return true;
    }
    const wisp__json_node *hex = wisp__json_only_member(json, "$hex");
    if (!hex)
        return wisp__json_mismatch(reader->job, place, "a string", json);
    const char *digits = wisp__json_read_name(reader->job, hex, place);
    return digits && wisp__json_decode_hex(reader, digits, place, bytes);
}

static bool read_text(struct wisp__json_reader *reader, const wisp_field *field,
                      const wisp__json_node *json, const struct wisp__json_place *place,
                      char *address)
{
    wisp_key text;
    if (!wisp__json_read_bytes(reader, json, place, &text))
        return false;
    bool is_array = field->flags & WISP_FIELD_ARRAY;
    size_t room = is_array ? field->count : 1;
    if (text.length > room - is_array)
        return wisp__json_fail(reader->job, place, ERANGE,
                               "the text has %zu bytes, and the field holds at most %zu",
                               text.length, room - is_array);
    if (memchr(text.bytes, '\0', text.length))
        return wisp__json_fail(reader->job, place, EINVAL, "the field cannot hold a zero byte");
    wisp__bulk_fill(reader->t, address, room, text.bytes, text.length);
    return true;
}

static bool read_opaque(struct wisp__json_reader *reader, const wisp_field *field,
                        const wisp__json_node *json, const struct wisp__json_place *place,
                        void *address)
{
    wisp_key bytes;
    if (!wisp__json_only_member(json, "$hex"))
        return wisp__json_mismatch(reader->job, place, "{\"$hex\": ...}", json);
    if (!wisp__json_read_bytes(reader, json, place, &bytes))
        return false;
    if (bytes.length != field->size)
        return wisp__json_fail(reader->job, place, ERANGE, "expected %zu bytes, not %zu",
                               field->size, bytes.length);
    wisp__bulk_copy(reader->t, address, bytes.bytes, bytes.length);
    return true;
}

bool wisp__json_read_scalar(struct wisp__json_reader *reader, const wisp_field *field,
                            const wisp__json_node *json, const struct wisp__json_place *place,
                            void *address)
{
    switch (field->kind) {
    case WISP_KIND_BOOL:
        if (json->kind != WISP__JSON_IS_TRUE && json->kind != WISP__JSON_IS_FALSE)
            return wisp__json_mismatch(reader->job, place, "true or false", json);
        *(bool *)address = wisp__json_is(json, WISP__JSON_IS_TRUE);
        return true;
    case WISP_KIND_INT:
    case WISP_KIND_UINT:
        return read_integer_field(reader->job, field, json, place, address);
    case WISP_KIND_ENUM:
        return read_enum(reader->job, field, json, place, address);
    case WISP_KIND_FLOAT:
        return read_float(reader->job, field, json, place, address);
    case WISP_KIND_CHAR:
        return read_text(reader, field, json, place, address);
    case WISP_KIND_BYTES:
        return read_opaque(reader, field, json, place, address);
    default:
        return wisp__json_fail(reader->job, place, ENOTSUP,
                               "a file cannot hold an unmanaged pointer");
    }
}
