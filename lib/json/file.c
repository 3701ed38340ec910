#include "json/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#if __has_include(<linux/openat2.h>)
#include <linux/openat2.h>
#endif

#include "base/error_text.h"
#include "json/rights.h"

/* Without O_NONBLOCK, opening a FIFO waits for a writer. */
#define READ_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

enum {
    ATTEMPTS = 100
};

bool wisp__json_system_fault(struct wisp__json_job *job, const char *action)
{
    int error = errno;
    return wisp__json_fail(job, NULL, error, "cannot %s: %s", action, wisp__error_text(error));
}

static void close_keeping_errno(int fd)
{
    int saved = errno;
    close(fd);
    errno = saved;
}

/* The kernel follows links as long as they stay inside, whatever is renamed meanwhile. */
static int open_by_kernel(int folder, const char *name)
{
    long fd = -1;
    errno = ENOSYS;
#if defined(RESOLVE_BENEATH) && defined(SYS_openat2)
    struct open_how how = {.flags = READ_FLAGS, .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
    for (int i = 0; i < ATTEMPTS && fd < 0 && (i == 0 || errno == EAGAIN || errno == EINTR); i++)
        fd = syscall(SYS_openat2, folder, name, &how, sizeof how);
#else
    (void)folder;
    (void)name;
#endif
    return (int)fd;
}

/* For kernels before 5.6, and sandboxes that forbid openat2: follows no link at all. */
static int open_by_steps(int folder, const char *name)
{
    int at = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    while (at >= 0 && *name) {
        char step[NAME_MAX + 2];
        size_t length = strcspn(name, "/");
        (void)snprintf(step, sizeof step, "%.*s", (int)length, name);
        name += length + (name[length] == '/');
        struct stat status;
        int next = -1;
        if (strcmp(step, "..") == 0 ||
            (fstatat(at, step, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode)))
            errno = EXDEV;
        else
            next = openat(at, step, (*name ? FOLDER_FLAGS : READ_FLAGS) | O_NOFOLLOW);
        close_keeping_errno(at);
        at = next;
    }
    return at;
}

/* The directory is opened anew each time, so that a deployment can swap it. */
static int open_beneath(struct wisp__json_job *job, const char *directory, const char *name)
{
    int folder = open(directory, FOLDER_FLAGS);
    if (folder < 0)
        return -1;
    const char *refusal = "a link leads out of the mounted directory, or is absolute";
    int fd = open_by_kernel(folder, name);
    if (fd < 0 && (errno == ENOSYS || errno == EPERM)) {
        refusal = "without openat2, no link in the mounted directory is followed";
        fd = open_by_steps(folder, name);
    }
    close_keeping_errno(folder);
    if (fd < 0 && errno == EXDEV)
        wisp__json_record(job, NULL, EACCES, "%s", refusal);
    return fd;
}

bool wisp__json_check_size(struct wisp__json_job *job, size_t size)
{
    return size <= job->options.max_bytes ||
           wisp__json_fail(job, NULL, EFBIG,
                           "the document is over the limit of %zu bytes" WISP__JSON_RAISE_LIMIT,
                           job->options.max_bytes);
}

static bool check_regular(struct wisp__json_job *job, const struct stat *status)
{
    return S_ISREG(status->st_mode) ||
           wisp__json_fail(job, NULL, S_ISDIR(status->st_mode) ? EISDIR : EINVAL,
                           "not a regular file");
}

static bool read_all(struct wisp__json_job *job, int fd, struct wisp__json_bytes *text)
{
    struct stat status;
    if (fstat(fd, &status))
        return wisp__json_system_fault(job, "read");
    if (!check_regular(job, &status) || !wisp__json_check_size(job, (size_t)status.st_size))
        return false;
    /* The file may grow. The spare byte finds its end. */
    for (size_t room = (size_t)status.st_size + 1; wisp__json_reserve(job, text, room); room = 1) {
        ssize_t got = read(fd, text->data + text->length, text->capacity - text->length);
        if (got == 0)
            return true;
        if (got < 0 && errno != EINTR)
            return wisp__json_system_fault(job, "read");
        text->length += got > 0 ? (size_t)got : 0;
        if (!wisp__json_check_size(job, text->length))
            return false;
    }
    return false;
}

bool wisp__json_read_file(struct wisp__json_job *job, const char *directory_or_null,
                          const char *name, struct wisp__json_bytes *text)
{
    int fd =
        directory_or_null ? open_beneath(job, directory_or_null, name) : open(name, READ_FLAGS);
    if (fd < 0)
        return wisp__json_system_fault(job, "open");
    bool read = read_all(job, fd, text);
    close(fd);
    return read;
}

/* Its name does not end in .json, so no mount serves it. */
static int create_beside(int folder, mode_t mode, char name[64])
{
    static atomic_uint counter;
    int fd = -1;
    for (int i = 0; i < ATTEMPTS && fd < 0 && (i == 0 || errno == EEXIST); i++) {
        (void)snprintf(name, 64, ".wisp-%d-%u.tmp", (int)getpid(), atomic_fetch_add(&counter, 1));
        fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    }
    return fd;
}

static bool write_all(int fd, const struct wisp__json_bytes *text)
{
    for (size_t done = 0; done < text->length;) {
        ssize_t written = write(fd, text->data + done, text->length - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

/* `path` and `name` in `folder` are the same file. */
static bool replace_in(struct wisp__json_job *job, int folder, const char *name, const char *path,
                       const struct wisp__json_bytes *text)
{
    struct stat old;
    bool exists = fstatat(folder, *name ? name : ".", &old, 0) == 0;
    if (exists && !check_regular(job, &old))
        return false;
    char temporary[64];
    int fd = create_beside(folder, exists ? 0600 : 0666, temporary);
    if (fd < 0)
        return wisp__json_system_fault(job, "create a file beside it");
    if ((!exists || wisp__json_copy_rights(job, fd, path, &old)) &&
        (!write_all(fd, text) || fsync(fd)))
        wisp__json_system_fault(job, "write");
    if (close(fd))
        wisp__json_system_fault(job, "write");
    if (!job->error && renameat(folder, temporary, folder, name))
        wisp__json_system_fault(job, "replace it");
    if (job->error)
        unlinkat(folder, temporary, 0);
    else
        (void)fsync(folder); /* too late to fail, and some file systems refuse */
    return !job->error;
}

bool wisp__json_replace_file(struct wisp__json_job *job, const char *name,
                             const struct wisp__json_bytes *text)
{
    /* A link stays a link: its target is replaced. */
    char path[PATH_MAX];
    if (!realpath(name, path)) {
        if (errno != ENOENT)
            return wisp__json_system_fault(job, "find it");
        struct stat link;
        if (lstat(name, &link) == 0 && S_ISLNK(link.st_mode))
            return wisp__json_fail(job, NULL, ENOENT, "it is a link whose target is missing");
        if ((size_t)snprintf(path, sizeof path, "%s", name) >= sizeof path)
            return wisp__json_fail(job, NULL, ENAMETOOLONG, "the name is too long");
    }
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    int folder = open(!slash ? "." : *path ? path : "/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return wisp__json_system_fault(job, "open its directory");
    if (slash)
        *slash = '/';
    bool replaced = replace_in(job, folder, slash ? slash + 1 : path, path, text);
    close(folder);
    return replaced;
}
