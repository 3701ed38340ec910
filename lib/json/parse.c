/* Running yajl over a text. It gets the text in pieces, around what it does not know: comments,
 * trailing commas, NaN and Infinity. The search for those also refuses the broken characters that
 * yajl would let through or replace. */
#include "json/parse.h"

#include <stdio.h>
#include <sys/random.h>

#include "base/text.h"

bool wisp__json_fail_at(const struct wisp__json_parser *parser, const char *at, int error,
                        const char *cause)
{
    size_t line = 1, column = 1;
    for (const char *c = parser->text; c < at && c < parser->end; c++) {
        if (*c == '\n' || (*c == '\r' && (c + 1 == parser->end || c[1] != '\n'))) {
            line++;
            column = 1;
        } else if ((*c & 0xc0) != 0x80) {
            column++;
        }
    }
    return wisp__json_fail(parser->job, NULL, error, "line %zu, column %zu: %s", line, column,
                           cause);
}

const char *wisp__json_position(const struct wisp__json_parser *parser)
{
    size_t consumed = yajl_get_bytes_consumed(parser->yajl);
    return parser->piece + consumed - (consumed > 0);
}

/* ---- yajl does not check for NULL, so its allocator leaves by a jump, and knows every block. */

static struct wisp__json_bytes *block_at(struct wisp__json_parser *parser, const void *memory)
{
    for (size_t i = 0; i < WISP__JSON_YAJL_BLOCKS; i++)
        if (parser->blocks[i].data == memory)
            return &parser->blocks[i];
    (void)wisp__json_no_memory(parser->job);
    longjmp(parser->without_memory, 1);
}

static void *resize_block(void *arg, void *memory, size_t size)
{
    struct wisp__json_parser *parser = arg;
    struct wisp__json_bytes *block = block_at(parser, memory);
    if (!wisp__json_reserve(parser->job, block, size > block->length ? size - block->length : 0))
        longjmp(parser->without_memory, 1);
    block->length = size;
    return block->data;
}

static void *new_block(void *parser, size_t size)
{
    return resize_block(parser, NULL, size);
}

static void free_block(void *arg, void *memory)
{
    struct wisp__json_parser *parser = arg;
    wisp__json_release(parser->job, block_at(parser, memory));
}

/* ---- Feeding */

static bool is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static bool check_status(struct wisp__json_parser *parser, yajl_status status, bool is_in_text)
{
    if (status != yajl_status_error)
        return status == yajl_status_ok;
    /* It has the form "parse error: the cause.\n". */
    char *message = (char *)yajl_get_error(parser->yajl, 0, NULL, 0);
    char *colon = strchr(message, ':');
    message[strcspn(message, ".\n")] = '\0';
    /* For some faults yajl stops just before the token. */
    const char *at = is_in_text ? wisp__json_position(parser) : parser->piece;
    at += is_in_text && is_space(*at) && *at != '\n' && at + 1 < parser->end;
    return wisp__json_fail_at(parser, at, EINVAL, colon ? colon + 2 : message);
}

static bool feed_up_to(struct wisp__json_parser *parser, const char *at)
{
    const char *from = parser->piece;
    if (at > from &&
        !check_status(parser, yajl_parse(parser->yajl, (const void *)from, (size_t)(at - from)),
                      true))
        return false;
    parser->piece = at;
    return true;
}

/* Feeds `other` in place of the text from `at` to `end`. Gives `end`, or NULL. */
static const char *replace(struct wisp__json_parser *parser, const char *at, const char *end,
                           const char *other)
{
    if (!feed_up_to(parser, at) ||
        !check_status(parser, yajl_parse(parser->yajl, (const void *)other, strlen(other)), false))
        return NULL;
    return parser->piece = end;
}

/* Gives NULL. A fault that yajl finds earlier in the text may be the real one, so it goes first. */
static const char *refuse(struct wisp__json_parser *parser, const char *at, const char *cause)
{
    if (feed_up_to(parser, at))
        wisp__json_fail_at(parser, at, EINVAL, cause);
    return NULL;
}

/* ---- Searching. Each pass_ function gives the end of what starts at `at`, or NULL on a fault. */

static bool starts_with(const struct wisp__json_parser *parser, const char *at, const char *word)
{
    return (size_t)(parser->end - at) >= strlen(word) && memcmp(at, word, strlen(word)) == 0;
}

/* Stops at a comment that has no end. */
static const char *skip_blanks(const struct wisp__json_parser *parser, const char *at)
{
    for (;;) {
        while (at < parser->end && is_space(*at))
            at++;
        if (starts_with(parser, at, "//")) {
            while (at < parser->end && *at != '\n' && *at != '\r')
                at++;
        } else {
            const char *close = starts_with(parser, at, "/*")
                                    ? memmem(at + 2, (size_t)(parser->end - at - 2), "*/", 2)
                                    : NULL;
            if (!close)
                return at;
            at = close + 2;
        }
    }
}

/* Whether \uD800 to \uDBFF is at `at`, or with the other `digits`, \uDC00 to \uDFFF. */
static bool is_surrogate(const struct wisp__json_parser *parser, const char *at, const char *digits)
{
    return parser->end - at >= 6 && at[0] == '\\' && at[1] == 'u' && (at[2] | 0x20) == 'd' &&
           strchr(digits, at[3]);
}

static const char *pass_escape(struct wisp__json_parser *parser, const char *at)
{
    static const char high[] = "89abAB", low[] = "cdefCDEF";
    if (is_surrogate(parser, at, high) && is_surrogate(parser, at + 6, low))
        return at + 8;
    if (is_surrogate(parser, at, high) || is_surrogate(parser, at, low))
        return refuse(parser, at, "this escape is half of a surrogate pair");
    return at + 1 + (at + 1 < parser->end);
}

static const char *pass_character(struct wisp__json_parser *parser, const char *at)
{
    char last[5] = "";
    size_t left = (size_t)(parser->end - at);
    size_t length = wisp__utf8_length(left < 4 ? memcpy(last, at, left) : at);
    return length ? at + length
                  : refuse(parser, at, "this is not UTF-8: save the file in that encoding");
}

static const char *pass_string(struct wisp__json_parser *parser, const char *at)
{
    const char *end = parser->end;
    for (at++; at; at = *at == '\\' ? pass_escape(parser, at) : pass_character(parser, at)) {
        while (at < end && *at != '"' && *at != '\\' && !(*at & 0x80))
            at++;
        if (at == end)
            return refuse(parser, at, "the string has no end");
        if (*at == '"')
            return at + 1;
    }
    return NULL;
}

static const char *pass_comma(struct wisp__json_parser *parser, const char *at)
{
    const char *next = skip_blanks(parser, at + 1);
    if (next == parser->end || (*next != ']' && *next != '}'))
        return at + 1;
    /* The space ends a number, which is an item only then. */
    if (!replace(parser, at, at, " "))
        return NULL;
    return wisp__json_has_items(parser) ? parser->piece = at + 1 : at + 1;
}

static const char *pass_comment(struct wisp__json_parser *parser, const char *at)
{
    const char *next = skip_blanks(parser, at);
    if (next > at)
        return replace(parser, at, next, " ");
    return starts_with(parser, at, "/*") ? refuse(parser, at, "the comment has no end")
                                         : refuse(parser, at, "a comment starts with // or /*");
}

static const char *pass_word(struct wisp__json_parser *parser, const char *at)
{
    const char *word = *at == 'N' ? "NaN" : at[-1] == '-' ? "-Infinity" : "Infinity";
    const char *start = at - (*word == '-');
    if (!starts_with(parser, start, word))
        return at + 1;
    if (!feed_up_to(parser, start))
        return NULL;
    parser->word = word;
    at = replace(parser, start, start + strlen(word), "null");
    parser->word = NULL;
    return at;
}

static const char *pass_odd_space(struct wisp__json_parser *parser, const char *at)
{
    return refuse(parser, at, "a control character");
}

static bool feed_all(struct wisp__json_parser *parser, const char *at)
{
    static const char *(*const passes[UINT8_MAX + 1])(struct wisp__json_parser *, const char *) = {
        ['"'] = pass_string, [','] = pass_comma,      ['/'] = pass_comment,   ['N'] = pass_word,
        ['I'] = pass_word,   ['\f'] = pass_odd_space, ['\v'] = pass_odd_space};
    const char *end = parser->end;
    parser->piece = at;
    while (at && at < end)
        at = passes[(uint8_t)*at] ? passes[(uint8_t)*at](parser, at) : at + 1;
    if (!at || !replace(parser, end, end, " "))
        return false;
    return !parser->depth ||
           wisp__json_fail_at(parser, end, EINVAL, "the document ends inside an object or list");
}

static bool run_yajl(struct wisp__json_parser *parser, const char *start)
{
    if (setjmp(parser->without_memory))
        return false;
    yajl_alloc_funcs allocator = {new_block, resize_block, free_block, parser};
    parser->yajl = yajl_alloc(&wisp__json_events, &allocator, parser);
    yajl_config(parser->yajl, yajl_dont_validate_strings, 1);
    return feed_all(parser, start);
}

bool wisp__json_parse_text(struct wisp__json_job *job, const char *text, size_t length,
                           struct wisp__json_tape *tape)
{
    struct wisp__json_parser parser = {
        .job = job, .text = text, .end = text + length, .tape = tape};
    const char *zero = memchr(text, '\0', length);
    if (zero)
        return wisp__json_fail_at(&parser, zero, EINVAL,
                                  "a zero byte: the file is not text in UTF-8");
    const char *start = skip_blanks(&parser, text);
    if (start == parser.end)
        return wisp__json_fail(job, NULL, EINVAL, "the document is empty");
    if (*start != '{' && *start != '/')
        return wisp__json_fail_at(&parser, start, EINVAL,
                                  "a document is one JSON object, and starts with {");
    /* So that no document can choose keys that collide. Addresses are the fallback. */
    parser.seed = (struct wisp__sip_key){(uintptr_t)&parser, (uintptr_t)&wisp__json_events};
    (void)!getrandom(&parser.seed, sizeof parser.seed, GRND_NONBLOCK);
    bool parsed = run_yajl(&parser, start);
    for (size_t i = 0; i < WISP__JSON_YAJL_BLOCKS; i++)
        wisp__json_release(job, &parser.blocks[i]);
    wisp__json_release(job, &parser.keys);
    wisp__json_release(job, &parser.key_table);
    return parsed;
}
