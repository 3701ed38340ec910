/* One pass over the text prepares it for Jansson. It bounds the depth before Jansson recurses,
 * turns comments and trailing commas into spaces, and notes the numbers that Jansson would refuse.
 * Those are wrapped while the text is fed in, so that positions in messages stay those of the file.
 */
#include "json/parse.h"

#include <stdio.h>

#include "json/encoding.h"

#define NUMBER_OPENING "{\"$number\":\""
#define NUMBER_CLOSING "\"}"

/* Text that is fed to Jansson ahead of the byte at `at`: `repeat` times. */
struct splice {
    size_t at;
    const char *text;
    size_t repeat;
};

struct source {
    struct wisp__json_job *job;
    char *text; /* with a terminator */
    size_t length;
    size_t longest_token;
    struct wisp__json_bytes splices;
    /* How far feeding has come. */
    size_t fed, next_splice, fed_of_splice;
};

/* The first splices, which make room in Jansson: see prime. */
enum {
    PRIMER_OPENING,
    PRIMER_FILLING,
    PRIMER_CLOSING,
    PRIMER_SPLICES
};

static bool fail_at(const struct source *source, size_t offset, int error, const char *cause)
{
    size_t line = 1, column = 1;
    for (size_t i = 0; i < offset && i < source->length; i++) {
        char c = source->text[i];
        if (c == '\n' || (c == '\r' && source->text[i + 1] != '\n')) {
            line++;
            column = 1;
        } else if ((c & 0xc0) != 0x80) {
            column++;
        }
    }
    return wisp__json_fail(source->job, NULL, error, "line %zu, column %zu: %s", line, column,
                           cause);
}

static struct splice *splices_of(const struct source *source)
{
    return (struct splice *)(void *)source->splices.data;
}

static bool add_splice(struct source *source, size_t at, const char *text)
{
    struct splice splice = {at, text, 1};
    return wisp__json_append(&source->splices, &splice, sizeof splice) ||
           wisp__json_no_memory(source->job);
}

static bool is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static bool is_in_word(char c)
{
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '-' ||
           c == '+' || c == '.';
}

static char *skip_string(char *at)
{
    for (at++; *at && *at != '"'; at++)
        if (*at == '\\' && at[1])
            at++;
    return *at ? at + 1 : at;
}

/* NULL if the comment has no end. */
static char *blank_comment(char *at)
{
    char *end = at[1] == '/' ? at + strcspn(at, "\r\n") : strstr(at + 2, "*/");
    if (end && at[1] == '*')
        end += 2;
    for (; end && at < end; at++)
        if (!is_space(*at))
            *at = ' ';
    return end;
}

static bool is_beyond_jansson(const char *word, size_t length)
{
    static const char *const limits[] = {"9223372036854775807", "9223372036854775808"};
    bool negative = *word == '-';
    word += negative;
    length -= negative;
    if (*word == 'N' || *word == 'I')
        return (length == 3 && !negative && memcmp(word, "NaN", 3) == 0) ||
               (length == 8 && memcmp(word, "Infinity", 8) == 0);
    size_t digits = strlen(limits[0]);
    return length >= digits && *word != '0' && strspn(word, "0123456789") == length &&
           (length > digits || memcmp(word, limits[negative], digits) > 0);
}

/* Gives the end of the string, number or word at `at`, or NULL. */
static char *scan_token(struct source *source, char *at)
{
    char *end = at + 1;
    if (*at == '"') {
        end = skip_string(at);
    } else if (is_in_word(*at)) {
        while (is_in_word(*end))
            end++;
        if (is_beyond_jansson(at, (size_t)(end - at)) &&
            !(add_splice(source, (size_t)(at - source->text), NUMBER_OPENING) &&
              add_splice(source, (size_t)(end - source->text), NUMBER_CLOSING)))
            return NULL;
    }
    if ((size_t)(end - at) > source->longest_token)
        source->longest_token = (size_t)(end - at);
    return end;
}

static bool scan(struct source *source)
{
    char *comma = NULL; /* the last token, if it is a comma after a value */
    bool after_value = false;
    int depth = 0;
    for (char *at = source->text; *at;) {
        char c = *at;
        size_t offset = (size_t)(at - source->text);
        if (is_space(c)) {
            at++;
            continue;
        }
        if (c == '/' && (at[1] == '/' || at[1] == '*')) {
            at = blank_comment(at);
            if (!at)
                return fail_at(source, offset, EINVAL, "the comment has no end");
            continue;
        }
        bool opens = c == '{' || c == '[';
        bool closes = c == '}' || c == ']';
        depth += opens - (closes && depth > 0);
        if (depth > WISP_JSON_MAX_DEPTH)
            return fail_at(
                source, offset, EFBIG,
                "nested deeper than the limit of " WISP__TEXT_OF(WISP_JSON_MAX_DEPTH) " levels");
        if (closes && comma)
            *comma = ' ';
        comma = c == ',' && after_value ? at : NULL;
        after_value = !opens && c != ',' && c != ':';
        at = after_value && !closes ? scan_token(source, at) : at + 1;
        if (!at)
            return false;
    }
    return true;
}

/* Jansson 2.14 aborts, or reads out of bounds, if it lacks the memory to double its buffer in the
 * middle of a token. So the document gets a first member, "$", whose string makes that buffer large
 * enough for every token, and feed stops inside the string if memory ran out. */
static bool prime(struct source *source)
{
    static const char whitespace[] = " \t\r\n";
    size_t start = strspn(source->text, whitespace);
    if (start == source->length)
        return wisp__json_fail(source->job, NULL, EINVAL, "the document is empty");
    if (source->text[start] != '{')
        return fail_at(source, start, EINVAL, "a document is one JSON object, and starts with {");
    size_t half = 16;
    while (2 * half < source->longest_token + 16)
        half *= 2;
    size_t at = start + 1;
    bool is_empty = source->text[at + strspn(source->text + at, whitespace)] == '}';
    struct splice *primer = splices_of(source);
    primer[PRIMER_OPENING] = (struct splice){at, "\"$\":\"", 1};
    primer[PRIMER_FILLING] = (struct splice){at, " ", half};
    primer[PRIMER_CLOSING] = (struct splice){at, is_empty ? "\"" : "\",", 1};
    return true;
}

static size_t feed(void *buffer, size_t room, void *arg)
{
    struct source *source = arg;
    const struct splice *splice = source->next_splice < source->splices.length / sizeof *splice
                                      ? &splices_of(source)[source->next_splice]
                                      : NULL;
    size_t size = (splice ? splice->at : source->length) - source->fed;
    if (size || !splice) {
        size = size < room ? size : room;
        memcpy(buffer, source->text + source->fed, size);
        source->fed += size;
        return size;
    }
    if (source->next_splice == PRIMER_CLOSING && errno == ENOMEM)
        return (size_t)-1;
    size_t whole = strlen(splice->text) * splice->repeat;
    size = whole - source->fed_of_splice < room ? whole - source->fed_of_splice : room;
    if (splice->repeat > 1)
        memset(buffer, splice->text[0], size);
    else
        memcpy(buffer, splice->text + source->fed_of_splice, size);
    source->fed_of_splice = (source->fed_of_splice + size) % whole;
    source->next_splice += source->fed_of_splice == 0;
    return size;
}

/* Where in the text Jansson was after it had read `position` bytes. */
static size_t offset_of(const struct source *source, size_t position)
{
    const struct splice *splices = splices_of(source);
    for (size_t i = 0; i < source->splices.length / sizeof *splices && splices[i].at < position;
         i++) {
        size_t added = strlen(splices[i].text) * splices[i].repeat;
        position = position - splices[i].at > added ? position - added : splices[i].at;
    }
    return position;
}

static json_t *run_jansson(struct source *source)
{
    json_error_t fault;
    errno = 0;
    json_t *top = json_load_callback(feed, source, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &fault);
    if (top) {
        json_object_del(top, "$");
        return top;
    }
    /* Jansson reports lack of memory with no text, or as a bad token. */
    size_t offset = offset_of(source, (size_t)fault.position);
    if (errno == ENOMEM || !fault.text[0])
        (void)wisp__json_no_memory(source->job);
    else if (json_error_code(&fault) == json_error_invalid_utf8)
        fail_at(source, offset, EINVAL, "this is not UTF-8: save the file in that encoding");
    else
        fail_at(source, offset ? offset - 1 : 0, EINVAL, fault.text);
    return NULL;
}

json_t *wisp__json_parse_text(struct wisp__json_job *job, struct wisp__json_bytes *text)
{
    size_t start;
    if (!wisp__json_to_utf8(job, text, &start))
        return NULL;
    struct source source = {.job = job, .length = text->length - start};
    struct splice primer[PRIMER_SPLICES] = {{0}};
    json_t *top = NULL;
    if (wisp__json_append(text, "", 1) &&
        wisp__json_append(&source.splices, primer, sizeof primer)) {
        source.text = text->data + start;
        size_t first_zero = strlen(source.text);
        if (first_zero < source.length)
            fail_at(&source, first_zero, EINVAL, "a zero byte: the file is not text in UTF-8");
        else if (scan(&source) && prime(&source))
            top = run_jansson(&source);
    } else {
        (void)wisp__json_no_memory(job);
    }
    wisp__json_free(source.splices.data);
    return top;
}
