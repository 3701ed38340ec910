#include "base/error_text.h"

#include <string.h>

const char *wisp__error_text(int error)
{
    static _Thread_local char text[64];
#ifdef __GLIBC__
    return strerror_r(error, text, sizeof text);
#else
    /* POSIX's form, which gives a status. */
    return strerror_r(error, text, sizeof text) == 0 ? text : "Unknown error";
#endif
}
