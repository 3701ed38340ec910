/* A scratch directory that is removed at exit. */
#ifndef WISP_TESTS_JSON_FOLDER_H
#define WISP_TESTS_JSON_FOLDER_H

#include <ftw.h>
#include <limits.h>
#include <sys/stat.h>

#include "../support.h"

static char scratch_folder[PATH_MAX];

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *at)
{
    (void)status, (void)kind, (void)at;
    return remove(path);
}

static inline void remove_scratch_folder(void)
{
    nftw(scratch_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static inline void make_scratch_folder(void)
{
    const char *parent = getenv("TMPDIR");
    snprintf(scratch_folder, sizeof scratch_folder, "%s/wisp-json-XXXXXX",
             parent ? parent : "/tmp");
    REQUIRE(mkdtemp(scratch_folder) && atexit(remove_scratch_folder) == 0);
}

/* The full name of a file in it, until the next call. */
static inline const char *scratch(const char *name)
{
    static char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", scratch_folder, name);
    return path;
}

static inline void write_file(const char *name, const char *text)
{
    FILE *file = fopen(scratch(name), "w");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

#endif
