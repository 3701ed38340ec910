/* Long work on plain bytes, such as a large copy or hash, runs in a blocking region so that it does
 * not postpone a stop. Only a call that is documented to park may use this. libwisp-json uses it
 * too, so it calls only the public API. */
#ifndef WISP_CONTAINERS_BULK_H
#define WISP_CONTAINERS_BULK_H

#include <string.h>

#include <wisp/thread.h>

#include "base/testing.h"

enum {
    /* Work on this much takes far longer than opening a region, and far less than a stop waits. */
    WISP__BULK_BYTES = 256 * 1024,
    /* Work on less than this still ends within the patience of a retry. */
    WISP__HUGE_BULK_BYTES = 8 * 1024 * 1024
};

static inline bool wisp__is_bulk(size_t bytes)
{
    return WISP__UNLIKELY(bytes >= WISP__BULK_BYTES);
}

/* Pass the result to wisp__bulk_end. In between, touch no strong or weak field. */
static inline bool wisp__bulk_begin(wisp_thread *t, size_t bytes)
{
    /* The caller may hold a plain mutex. If its waiters are why a stop was postponed, parking at
     * the end of the region would make every retry fail too. Relaxed: the flag is only a hint. */
    bool in_bulk = wisp__is_bulk(bytes) &&
                   (bytes >= WISP__HUGE_BULK_BYTES ||
                    !__atomic_load_n(&wisp__fast_of(t)->stop_is_postponed, __ATOMIC_RELAXED));
    if (in_bulk)
        wisp_blocking_begin(t);
    return in_bulk;
}

/* May park, so release any lock first. Keeps errno. */
static inline void wisp__bulk_end(wisp_thread *t, bool in_bulk)
{
    if (WISP__UNLIKELY(in_bulk)) {
        wisp__step("bulk.done");
        wisp_blocking_end(t);
    }
}

/* Copies `length` bytes, and zeroes the rest of the `room` bytes at `to`. May park. */
static inline void wisp__bulk_fill(wisp_thread *t, void *to, size_t room, const void *from,
                                   size_t length)
{
    bool in_bulk = wisp__bulk_begin(t, room);
    memcpy(to, from, length);
    if (room > length)
        memset((char *)to + length, 0, room - length);
    wisp__bulk_end(t, in_bulk);
}

/* May park. */
static inline void wisp__bulk_copy(wisp_thread *t, void *to, const void *from, size_t length)
{
    wisp__bulk_fill(t, to, length, from, length);
}

/* May park. */
static inline size_t wisp__bulk_strlen(wisp_thread *t, const char *text)
{
    size_t length = strnlen(text, WISP__BULK_BYTES);
    bool in_bulk = wisp__bulk_begin(t, length);
    if (wisp__is_bulk(length))
        length += strlen(text + length);
    wisp__bulk_end(t, in_bulk);
    return length;
}

#endif
