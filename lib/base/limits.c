#include "base/limits.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os.h"

enum {
    PATH_BYTES = 1024
};

static FILE *open_in(const char *folder, const char *name)
{
    char path[3 * PATH_BYTES];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return fopen(path, "re");
}

/* "max", -1, v1's huge number and no text at all mean no limit. */
static uint64_t parse_limit(const char *text)
{
    long long number = text ? strtoll(text, NULL, 10) : 0;
    return number > 0 && number < (1LL << 60) ? (uint64_t)number : UINT64_MAX;
}

/* The limit in a column of a one-line file. */
static uint64_t read_number(const char *folder, const char *name, int column)
{
    char line[64] = "";
    FILE *file = open_in(folder, name);
    if (!file)
        return UINT64_MAX;
    const char *text = fgets(line, sizeof line, file);
    (void)fclose(file);
    if (text && column > 0)
        text = strchr(text, ' ');
    return parse_limit(text);
}

/* v1 shows here the limit of a group above, even of one that the mount hides. */
static uint64_t read_inherited_memory_limit(const char *folder)
{
    static const char key[] = "hierarchical_memory_limit ";
    uint64_t limit = UINT64_MAX;
    char line[128];
    FILE *file = open_in(folder, "memory.stat");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0)
            limit = parse_limit(line + strlen(key));
    if (file)
        (void)fclose(file);
    return limit;
}

static void apply_quota(struct wisp__limits *limits, uint64_t quota, uint64_t period)
{
    if (quota != UINT64_MAX && period != UINT64_MAX)
        limits->cpus = (uint32_t)wisp__min(limits->cpus, (quota + period - 1) / period);
}

static void apply_folder(struct wisp__limits *limits, const char *folder)
{
    static const char *const memory_files[] = {"memory.max", "memory.high",
                                               "memory.limit_in_bytes"};
    for (size_t i = 0; i < sizeof memory_files / sizeof *memory_files; i++)
        limits->memory_bytes =
            wisp__min(limits->memory_bytes, read_number(folder, memory_files[i], 0));
    apply_quota(limits, read_number(folder, "cpu.max", 0), read_number(folder, "cpu.max", 1));
    apply_quota(limits, read_number(folder, "cpu.cfs_quota_us", 0),
                read_number(folder, "cpu.cfs_period_us", 0));
}

static bool lists(const char *comma_separated, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = comma_separated; at; at = strchr(at, ',')) {
        at += *at == ',';
        if (strncmp(at, word, length) == 0 && (at[length] == ',' || at[length] == '\0'))
            return true;
    }
    return false;
}

/* mountinfo writes a space or a backslash as a backslash and three octal digits. */
static void unescape(char *path)
{
    for (const char *from = path; (*path = *from++) != '\0'; path++) {
        if (*path == '\\' && strspn(from, "01234567") >= 3) {
            *path = (char)((from[0] - '0') * 64 + (from[1] - '0') * 8 + (from[2] - '0'));
            from += 3;
        }
    }
}

/* Applies the process's group, and each above it, in every mount of one hierarchy.
 * `controller` is NULL for v2. */
static void apply_hierarchy(struct wisp__limits *limits, const char *root, const char *controller,
                            const char *group)
{
    FILE *mounts = open_in(root, "proc/self/mountinfo");
    char line[4 * PATH_BYTES];
    while (mounts && fgets(line, sizeof line, mounts)) {
        char shown[PATH_BYTES];
        char mount[PATH_BYTES];
        char kind[16];
        char options[256];
        const char *tail = strstr(line, " - ");
        if (!tail || sscanf(line, "%*s %*s %*s %1023s %1023s", shown, mount) != 2 ||
            sscanf(tail, " - %15s %*s %255s", kind, options) != 2 ||
            strcmp(kind, controller ? "cgroup" : "cgroup2") != 0 ||
            (controller && !lists(options, controller)))
            continue;
        unescape(shown);
        unescape(mount);
        /* In a container the mount shows only the part of the hierarchy below `shown`. */
        size_t hidden = strcmp(shown, "/") == 0 ? 0 : strlen(shown);
        const char *below = strncmp(group, shown, hidden) == 0 ? group + hidden : "";
        char folder[2 * PATH_BYTES];
        if (snprintf(folder, sizeof folder, "%s%s%s", root, mount, below) >= (int)sizeof folder)
            continue;
        if (controller && strcmp(controller, "memory") == 0)
            limits->memory_bytes =
                wisp__min(limits->memory_bytes, read_inherited_memory_limit(folder));
        char *top = folder + strlen(root) + strlen(mount);
        for (char *cut = top + strlen(top); cut; cut = strrchr(top, '/')) {
            *cut = '\0';
            apply_folder(limits, folder);
        }
    }
    if (mounts)
        (void)fclose(mounts);
}

static void apply_cgroups(struct wisp__limits *limits, const char *root)
{
    FILE *groups = open_in(root, "proc/self/cgroup");
    char line[PATH_BYTES];
    while (groups && fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        if (*controllers == '\0')
            apply_hierarchy(limits, root, NULL, group);
        else if (lists(controllers, "memory"))
            apply_hierarchy(limits, root, "memory", group);
        else if (lists(controllers, "cpu"))
            apply_hierarchy(limits, root, "cpu", group);
    }
    if (groups)
        (void)fclose(groups);
}

struct wisp__limits wisp__limits_read(const char *root)
{
    int saved = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct wisp__limits limits = {.memory_bytes = UINT64_MAX, .cpus = 1};
    cpu_set_t allowed[8];
    if (sched_getaffinity(0, sizeof allowed, allowed) == 0)
        limits.cpus = (uint32_t)CPU_COUNT_S(sizeof allowed, allowed);
    apply_cgroups(&limits, root);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved;
    return limits;
}
