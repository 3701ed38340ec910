#include "base/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Numbered as in proc(5). */
enum field {
    STATE = 3,
    USER_TICKS = 14,
    SYSTEM_TICKS = 15,
    THREADS = 20
};

struct stat_line {
    char text[512];
};

/* Raw calls, because the C library's are cancellation points. */
static void read_stat_line(struct stat_line *line, const char *path)
{
    int saved = errno;
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long length = fd < 0 ? 0 : syscall(SYS_read, fd, line->text, sizeof line->text - 1);
    line->text[length < 0 ? 0 : length] = '\0';
    if (fd >= 0)
        syscall(SYS_close, fd);
    errno = saved;
}

/* The line from that field on, or "" if it has none. */
static const char *from_field(const struct stat_line *line, enum field wanted)
{
    /* The second field is the name, in parentheses, and may hold anything. */
    const char *at = strrchr(line->text, ')');
    for (unsigned field = STATE; at && field <= wanted; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

static uint64_t number_in(const struct stat_line *line, enum field field)
{
    int saved = errno;
    uint64_t number = strtoull(from_field(line, field), NULL, 10);
    errno = saved;
    return number;
}

struct wisp__activity wisp__thread_activity(pid_t thread)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    struct stat_line line;
    read_stat_line(&line, path);
    uint64_t ticks = number_in(&line, USER_TICKS) + number_in(&line, SYSTEM_TICKS);
    return (struct wisp__activity){.runnable = *from_field(&line, STATE) == 'R',
                                   .cpu_ns =
                                       ticks * (WISP__SECOND / (uint64_t)sysconf(_SC_CLK_TCK))};
}

size_t wisp__threads_outliving_first(void)
{
    struct stat_line line;
    read_stat_line(&line, "/proc/self/stat");
    /* The first thread stays in the count, as a zombie. */
    uint64_t threads = number_in(&line, THREADS);
    return *from_field(&line, STATE) == 'Z' && threads != 0 ? threads - 1 : 0;
}
