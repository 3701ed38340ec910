/* Documents load as they did in version 0.1.0. released.txt holds each one with what that version
 * made of it. To add one, append its "<" line, build this file against that version, and pass the
 * list through the program with the argument `record`. */
#include <errno.h>

#include "../tap.h"
#include "types.h"

enum {
    LINE_BYTES = 16384
};

static wisp_thread *t;
static char defaults[LINE_BYTES];

static void ignore(const char *line, void *arg)
{
    (void)line, (void)arg;
}

/* In the list %XX is a byte, and ' stands for ". */
static size_t decode(char *text)
{
    char *out = text;
    for (const char *in = text; *in && *in != '\n'; in++) {
        if (*in == '%' && in[1] && in[2]) {
            *out++ = (char)strtol((const char[]){in[1], in[2], '\0'}, NULL, 16);
            in += 2;
        } else {
            *out++ = (char)(*in == '\'' ? '"' : *in);
        }
    }
    return (size_t)(out - text);
}

/* The saved form on one line, without the lines that a new All has too; or the error. */
static void result_of(char *document, char result[LINE_BYTES])
{
    wisp_json_options options = options_for(WISP_TYPEOF(All));
    options.strict = false;
    options.on_warning = ignore;
    options.max_bytes = 1 << 20;
    All *all = wisp_json_parse(t, document, decode(document), &options);
    if (!all) {
        snprintf(result, LINE_BYTES, "> %s\n",
                 errno == EINVAL    ? "EINVAL"
                 : errno == ERANGE  ? "ERANGE"
                 : errno == EFBIG   ? "EFBIG"
                 : errno == ENOTSUP ? "ENOTSUP"
                                    : wisp_last_error());
        return;
    }
    wisp_string *saved = wisp_json_format(t, all, NULL);
    REQUIRE(saved);
    size_t used = (size_t)snprintf(result, LINE_BYTES, "> loads");
    for (const char *line = wisp_string_data(saved), *end; (end = strchr(line + 1, '\n'));
         line = end) {
        const char *start = line + strspn(line, "\n ");
        /* The room in a flexible member follows the heap's size classes. */
        if (!memmem(defaults, strlen(defaults), line, (size_t)(end - line)) &&
            strncmp(start, "\"$capacity\"", strlen("\"$capacity\"")) != 0)
            used += (size_t)snprintf(result + used, LINE_BYTES - used, " %.*s", (int)(end - start),
                                     start);
        REQUIRE(used < LINE_BYTES - 1);
    }
    snprintf(result + used, LINE_BYTES - used, "\n");
}

static void record(void)
{
    static char line[LINE_BYTES], result[LINE_BYTES];
    while (fgets(line, sizeof line, stdin)) {
        if (line[0] != '>')
            fputs(line, stdout);
        if (line[0] == '<') {
            result_of(line + 2, result);
            fputs(result, stdout);
        }
    }
}

static void each_document_gives_what_it_gave(void)
{
    static char line[LINE_BYTES], result[LINE_BYTES];
    const char *top = getenv("top_srcdir");
    snprintf(line, sizeof line, "%s/tests/json/released.txt", top ? top : ".");
    FILE *list = fopen(line, "r");
    REQUIRE(list);
    int loaded = 0;
    for (int number = 1; fgets(line, sizeof line, list); number++) {
        if (line[0] == '<')
            result_of(line + 2, result);
        if (line[0] == '>' && !CHECK(strcmp(line, result) == 0))
            printf("# line %d is now %s", number, result);
        loaded += strncmp(line, "> loads", strlen("> loads")) == 0;
    }
    fclose(list);
    CHECK(loaded > 50);
}

int main(int argc, char **argv)
{
    wisp_heap *heap = wisp_heap_create(NULL);
    t = wisp_attach(heap, "main");
    REQUIRE(t && wisp_type_register(WISP_TYPEOF(Special)) == 0);
    wisp_enter(t);
    wisp_string *saved = wisp_json_format(t, WISP_NEW(t, All), NULL);
    REQUIRE(saved);
    snprintf(defaults, sizeof defaults, "%s", wisp_string_data(saved));
    bool records = argc > 1 && strcmp(argv[1], "record") == 0;
    if (records)
        record();
    else
        TAP_RUN(each_document_gives_what_it_gave);
    wisp_leave(t);
    wisp_detach(t);
    return wisp_heap_destroy(heap) || (!records && tap_done());
}
