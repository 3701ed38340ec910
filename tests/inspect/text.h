/* Capturing what the inspection calls print. */
#ifndef WISP_TESTS_INSPECT_TEXT_H
#define WISP_TESTS_INSPECT_TEXT_H

#include "../core/fixture.h"

#define ODD_NAME "a\"b\nc\\d\xff"
#define ODD_NAME_SHOWN "a\"b\\x0ac\\d\\xff"

static char printed[65536];

static inline void *need(void *made)
{
    REQUIRE(made);
    return made;
}

static inline wisp_root *named_root(wisp_thread *t, void *obj, const char *name)
{
    wisp_root *root = new_root(t, obj);
    wisp_root_set_name(root, name);
    return root;
}

/* A stream that replaces `printed`. */
static inline FILE *capture(void)
{
    static FILE *stream;
    if (stream)
        fclose(stream);
    memset(printed, 0, sizeof printed);
    stream = fmemopen(printed, sizeof printed - 1, "w");
    REQUIRE(stream);
    return stream;
}

/* Whether `printed` matches, where * stands for any part of a line. */
static inline bool matches(const char *text, const char *pattern)
{
    if (*pattern == '*')
        return matches(text, pattern + 1) || (*text && *text != '\n' && matches(text + 1, pattern));
    return *text == *pattern && (!*text || matches(text + 1, pattern + 1));
}

static inline bool printed_is(const char *pattern)
{
    if (matches(printed, pattern))
        return true;
    for (const char *line = printed; *line; line += strcspn(line, "\n") + 1)
        printf("# | %.*s\n", (int)strcspn(line, "\n"), line);
    return false;
}

#endif
