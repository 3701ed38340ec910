/* For scripts/test --mode musl: what Debian's Jansson calls in glibc, and musl lacks.
 * NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 5, 0))) int
__vsnprintf_chk(char *to, size_t size, int level, size_t room, const char *format, va_list args);
__attribute__((format(printf, 5, 6))) int __snprintf_chk(char *to, size_t size, int level,
                                                         size_t room, const char *format, ...);
char *__strncpy_chk(char *to, const char *from, size_t size, size_t room);

int __vsnprintf_chk(char *to, size_t size, int level, size_t room, const char *format, va_list args)
{
    (void)level, (void)room;
    return vsnprintf(to, size, format, args);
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

char *__strncpy_chk(char *to, const char *from, size_t size, size_t room)
{
    (void)room;
    return strncpy(to, from, size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
