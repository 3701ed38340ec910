/* For scripts/test --mode musl: what Debian's yajl calls in glibc, and musl lacks.
 * NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 4, 5))) int __sprintf_chk(char *to, int level, size_t room,
                                                        const char *format, ...);
__attribute__((format(printf, 5, 6))) int __snprintf_chk(char *to, size_t size, int level,
                                                         size_t room, const char *format, ...);
void *__memcpy_chk(void *to, const void *from, size_t size, size_t room);

int __sprintf_chk(char *to, int level, size_t room, const char *format, ...)
{
    (void)level, (void)room;
    va_list args;
    va_start(args, format);
    int length = vsprintf(to, format, args);
    va_end(args);
    return length;
}

int __snprintf_chk(char *to, size_t size, int level, size_t room, const char *format, ...)
{
    (void)level, (void)room;
    va_list args;
    va_start(args, format);
    int length = vsnprintf(to, size, format, args);
    va_end(args);
    return length;
}

void *__memcpy_chk(void *to, const void *from, size_t size, size_t room)
{
    (void)room;
    return memcpy(to, from, size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
