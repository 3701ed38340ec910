#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/offheap.h"
#include "base/os.h"
#include "base/text.h"
#include "base/vector.h"

#define FILE_BUFFER_BYTES (64 * WISP__KIB)

/* The calls on files are raw, because the C library's are cancellation points. */
int wisp__output_open(struct wisp__output *out, const char *path)
{
    int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    *out = (struct wisp__output){.fd = fd, .error = fd < 0 ? errno : 0};
    return out->error;
}

int wisp__output_open_unshared(struct wisp__output *out, const char *path)
{
    struct stat status;
    if (wisp__output_open(out, path) != 0 || fstat(out->fd, &status) != 0 ||
        !S_ISREG(status.st_mode))
        return out->error;
    /* A file system without locks only loses the protection. */
    if (flock(out->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        out->error = EBUSY;
    return out->error ? wisp__output_close(out) : 0;
}

void wisp__output_begin(struct wisp__output *out)
{
    int saved = errno;
    struct stat status;
    if (!out->error &&
        (fstat(out->fd, &status) != 0 ||
         (S_ISREG(status.st_mode) && status.st_size != 0 && ftruncate(out->fd, 0) != 0)))
        out->error = errno;
    out->has_begun = true;
    errno = saved;
}

void wisp__output_share(struct wisp__output *out)
{
    (void)flock(out->fd, LOCK_UN);
}

static int write_all(int fd, const char *bytes, size_t length)
{
    while (length != 0) {
        long written = syscall(SYS_write, fd, bytes, length);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return written < 0 ? errno : EIO;
        bytes += written;
        length -= (size_t)written;
    }
    return 0;
}

int wisp__output_flush(struct wisp__output *out)
{
    if (!out->has_begun || out->error || out->length == 0)
        return out->error;
    int saved = errno;
    sigset_t raised_by_write;
    sigset_t outer;
    sigemptyset(&raised_by_write);
    sigaddset(&raised_by_write, SIGPIPE);
    sigaddset(&raised_by_write, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised_by_write, &outer);
    out->error = write_all(out->fd, out->text, out->length);
    if (out->error == EPIPE || out->error == EFBIG)
        syscall(SYS_rt_sigtimedwait, &raised_by_write, NULL, &(struct timespec){0}, _NSIG / 8);
    pthread_sigmask(SIG_SETMASK, &outer, NULL);
    out->length = 0;
    errno = saved;
    return out->error;
}

int wisp__output_close(struct wisp__output *out)
{
    int error = wisp__output_flush(out);
    if (out->fd >= 0 && syscall(SYS_close, out->fd) != 0 && !error && errno != EINTR)
        error = errno;
    wisp__free(out->text);
    *out = WISP__OUTPUT_IN_MEMORY;
    return error;
}

int wisp__output_deliver(struct wisp__output *out, FILE *stream, const char *call)
{
    errno = 0;
    if (!out->error && out->length != 0 &&
        (fwrite(out->text, 1, out->length, stream) != out->length || fflush(stream) != 0))
        out->error = errno ? errno : EIO;
    int error = wisp__output_close(out);
    if (error)
        wisp__fail(error, "%s: cannot print: %s", call, wisp__error_text(error));
    return error;
}

static bool make_room(struct wisp__output *out, size_t length)
{
    if (wisp__output_flush(out) || length <= out->capacity - out->length)
        return !out->error;
    struct wisp__vector text = {out->text, out->length, out->capacity};
    if (!wisp__vector_reserve(&text, 1, wisp__max(length, out->fd < 0 ? 0 : FILE_BUFFER_BYTES))) {
        out->error = ENOMEM;
        return false;
    }
    out->text = text.items;
    out->capacity = text.capacity;
    return true;
}

void wisp__put_bytes(struct wisp__output *out, const char *bytes, size_t length)
{
    if (length == 0 || (length > out->capacity - out->length && !make_room(out, length)))
        return;
    memcpy(out->text + out->length, bytes, length);
    out->length += length;
}

void wisp__put_number(struct wisp__output *out, uint64_t number, char after)
{
    enum {
        LONGEST = 21
    };
    if (LONGEST > out->capacity - out->length && !make_room(out, LONGEST))
        return;
    size_t digits = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        digits++;
    char *at = out->text + out->length + digits;
    out->length += digits + 1;
    *at = after;
    for (; digits != 0; digits--, number /= 10)
        *--at = (char)('0' + number % 10);
}

void wisp__put_format(struct wisp__output *out, const char *format, ...)
{
    char line[WISP__LINE_BYTES];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof line, format, args);
    va_end(args);
    wisp__put(out, line);
}

static void put_escaped(struct wisp__output *out, const char *name, bool in_quotes)
{
    while (*name) {
        char shown[WISP__ESCAPE_BYTES], escape[WISP__ESCAPE_BYTES];
        name += wisp__show_character(shown, name);
        for (const char *at = shown; *at; at++) {
            if (in_quotes && wisp__json_needs_escape(*at))
                wisp__put(out, wisp__json_escape(escape, *at));
            else
                wisp__put_bytes(out, at, 1);
        }
    }
}

void wisp__put_name(struct wisp__output *out, const char *name)
{
    put_escaped(out, name, false);
}

void wisp__put_quoted(struct wisp__output *out, const char *name)
{
    wisp__put(out, "\"");
    put_escaped(out, name, true);
    wisp__put(out, "\"");
}
