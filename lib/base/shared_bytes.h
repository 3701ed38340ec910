/* Copies to and from memory that other threads read without a lock. Each naturally aligned 1, 2, 4
 * or 8 bytes move as one atomic, so a pointer or a number is never torn. Stores release and loads
 * acquire, as in WISP_STORE and WISP_LOAD, with which they pair. */
#ifndef WISP_BASE_SHARED_BYTES_H
#define WISP_BASE_SHARED_BYTES_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline size_t wisp__shared_width(const void *shared, size_t length)
{
    size_t width = sizeof(uint64_t);
    while (width > length || ((uintptr_t)shared & (width - 1)))
        width /= 2;
    return width;
}

#define WISP__STORE_PIECE(T, shared, source)                                                       \
    do {                                                                                           \
        T piece;                                                                                   \
        memcpy(&piece, source, sizeof piece);                                                      \
        __atomic_store_n((__typeof__(piece) *)(void *)(shared), piece, __ATOMIC_RELEASE);          \
    } while (0)

#define WISP__LOAD_PIECE(T, destination, shared)                                                   \
    do {                                                                                           \
        T piece = __atomic_load_n((const T *)(const void *)(shared), __ATOMIC_ACQUIRE);            \
        memcpy(destination, &piece, sizeof piece);                                                 \
    } while (0)

/* Goes upward, so `source` may overlap `shared` from above. */
static inline void wisp__shared_store(void *shared, const void *source, size_t length)
{
    char *to = shared;
    const char *from = source;
    while (length) {
        size_t width = wisp__shared_width(to, length);
        if (width == 8)
            WISP__STORE_PIECE(uint64_t, to, from);
        else if (width == 4)
            WISP__STORE_PIECE(uint32_t, to, from);
        else if (width == 2)
            WISP__STORE_PIECE(uint16_t, to, from);
        else
            WISP__STORE_PIECE(uint8_t, to, from);
        to += width;
        from += width;
        length -= width;
    }
}

static inline void wisp__shared_load(void *destination, const void *shared, size_t length)
{
    char *to = destination;
    const char *from = shared;
    while (length) {
        size_t width = wisp__shared_width(from, length);
        if (width == 8)
            WISP__LOAD_PIECE(uint64_t, to, from);
        else if (width == 4)
            WISP__LOAD_PIECE(uint32_t, to, from);
        else if (width == 2)
            WISP__LOAD_PIECE(uint16_t, to, from);
        else
            WISP__LOAD_PIECE(uint8_t, to, from);
        to += width;
        from += width;
        length -= width;
    }
}

static inline void wisp__shared_zero(void *shared, size_t length)
{
    static const char zeros[64];
    for (size_t done = 0; done < length; done += sizeof zeros) {
        size_t left = length - done;
        wisp__shared_store((char *)shared + done, zeros, left < sizeof zeros ? left : sizeof zeros);
    }
}

#endif
