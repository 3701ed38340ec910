/* libwisp-json has its own copy of this file, so it calls only the public API. */
#include "base/sized.h"

#include <errno.h>
#include <string.h>

#include <wisp/base.h>

enum {
    LARGEST_PLAUSIBLE = 4096
};

/* Zero, with EINVAL, if no version has that size. */
static size_t size_of(const struct wisp__sized_struct *kind, const void *theirs)
{
    size_t size = 0;
    if (theirs)
        memcpy(&size, theirs, sizeof size);
    bool may_cut_a_field = size < kind->bytes && size % sizeof size != 0;
    if (size >= kind->least_bytes && size <= LARGEST_PLAUSIBLE && !may_cut_a_field)
        return size;
    wisp_set_error(EINVAL, "%s: size is %zu; start from %s", kind->name, size, kind->initializer);
    return 0;
}

static void copy_fields(void *to, const void *from, size_t size, size_t other_size)
{
    memcpy((char *)to + sizeof size, (const char *)from + sizeof size,
           (size < other_size ? size : other_size) - sizeof size);
}

int wisp__sized_read(const struct wisp__sized_struct *kind, void *ours, const void *theirs)
{
    memset(ours, 0, kind->bytes);
    memcpy(ours, &kind->bytes, sizeof kind->bytes);
    size_t size = size_of(kind, theirs);
    if (!size)
        return EINVAL;
    for (size_t i = kind->bytes; i < size; i++)
        if (((const char *)theirs)[i] != 0)
            return wisp_set_error(EINVAL, "%s: a setting is newer than this version of wisp",
                                  kind->name);
    copy_fields(ours, theirs, size, kind->bytes);
    return 0;
}

int wisp__sized_write(const struct wisp__sized_struct *kind, void *theirs, const void *ours)
{
    size_t size = size_of(kind, theirs);
    if (!size)
        return EINVAL;
    copy_fields(theirs, ours, size, kind->bytes);
    return 0;
}
