/* Private: all that the inline fast paths touch. Programs compile it in, so it only ever grows. */
#ifndef WISP_ABI_H
#define WISP_ABI_H

#include <wisp/base.h>

WISP__BEGIN

#define WISP__GRANULE_SHIFT 4
#define WISP__PAGE_SHIFT 15
#define WISP__RUN_BYTES 4096

/* A run of zeroed slots of one type. */
struct wisp__cursor {
    char *next;
    char *end;
};

#define WISP__LARGEST_CLASS_BYTES 16384

/* The slots for one size of a type with a flexible member. */
struct wisp__size_class {
    uint16_t cursor_offset; /* from the type's first cursor */
    uint16_t slot_bytes;
};

/* By the size in granules. */
WISP__API extern const struct wisp__size_class
    wisp__size_classes[(WISP__LARGEST_CLASS_BYTES >> WISP__GRANULE_SHIFT) + 1];

/* If WISP_NEW_FLEX can allocate a type inline, its cursor_offset also holds the offset and the
 * element size of its flexible member, in 16 bits each. To WISP_NEW that is past every cursor. */
#define WISP__FLEX_OFFSET_SHIFT 32
#define WISP__FLEX_SIZE_SHIFT 48

/* The start of every wisp_thread. */
struct wisp__fast {
    uint32_t depth;          /* open scopes; zero while parked or blocking */
    uint32_t stop_requested; /* set and cleared by the collector */
    uintptr_t stack_low;
    uintptr_t stack_span; /* zero sends wisp_enter to its slow path */
    uint64_t weak_bound;  /* in granules; zero sends wisp_weak_get to its slow path */
    const uint32_t *serials;
    char *base;
    const wisp_type *const *page_types;
    char *cursors;
    size_t cursor_bytes;
    const char *entered_at;     /* file and line of the outermost open scope */
    uint32_t barrier;           /* nonzero sends each store to wisp__barrier_slow */
    uint32_t stop_is_postponed; /* so a long copy should not risk parking with a lock held */
    uint64_t heap_bound;        /* in granules: the heap's size when this thread last looked */
    const uint8_t *marks;       /* per granule; zero where no object starts */
};

/* The writable part of a descriptor, filled in at the type's first use. */
struct wisp__type_state {
    size_t cursor_offset; /* zero names a cursor that is always empty */
    void *layout;         /* its lowest byte is the type's level: how many bases it has */
};

/* A type and its bases, each at its level, and NULL at the other levels. */
struct wisp__lineage {
    const wisp_type *at_level[64];
};

/* It ends where the heap starts, so a get needs no load to find it. */
struct wisp__lineages {
    const struct wisp__lineage *of_page[1 << 21];
};

/* The start of every wisp_array. */
struct wisp__array {
    const struct wisp__array_storage *storage;
    uint64_t version; /* odd during a change */
    bool holds_refs;
};

/* The start of its storage. Pointer elements come right after it. */
struct wisp__array_storage {
    size_t length;
    size_t capacity;
};

/* Where a walk is, and where the elements ended when it began. It keeps their storage alive. */
struct wisp__array_walk {
    void *const *next;
    void *const *end;
};

WISP__API void wisp__enter_slow(wisp_thread *t);
WISP__API __attribute__((noreturn)) void wisp__leave_unmatched(wisp_thread *t);
WISP__API void wisp__poll_slow(wisp_thread *t);
/* Cold, or gcc puts the call in the middle of the caller's loop. */
WISP__API __attribute__((cold)) void *
wisp__weak_get_slow(wisp_thread *t, size_t granule, uint64_t serial, const wisp_type *type_or_null);
WISP__API __attribute__((cold)) void *wisp__cast_slow(wisp_thread *t, void *obj,
                                                      const wisp_type *type);

WISP__API void wisp__barrier_slow(wisp_thread *t, const void *field, uintptr_t bits);
WISP__API void wisp__copy(wisp_thread *t, const void *destination, const void *source_or_null,
                          size_t bytes);

/* For at most WISP__LARGEST_CLASS_BYTES. */
WISP__INLINE struct wisp__size_class wisp__size_class_of(size_t bytes)
{
    return wisp__size_classes[(bytes + 15) >> WISP__GRANULE_SHIFT];
}

WISP__INLINE struct wisp__fast *wisp__fast_of(wisp_thread *t)
{
    return (struct wisp__fast *)(void *)t;
}

/* Drops tag bits. At or past heap_bound for NULL, and for all that is not in this heap. */
WISP__INLINE uint64_t wisp__fast_granule(const struct wisp__fast *fast, const void *pointer)
{
    return ((uintptr_t)pointer - (uintptr_t)fast->base) >> WISP__GRANULE_SHIFT;
}

/* Follows each store of the word at `stored` to `field`. Relaxed: the flag changes only in a pause.
 */
WISP__INLINE void wisp__barrier(wisp_thread *t, const void *field, const void *stored)
{
    if (WISP__UNLIKELY(t && __atomic_load_n(&wisp__fast_of(t)->barrier, __ATOMIC_RELAXED))) {
        uintptr_t bits;
        __builtin_memcpy(&bits, stored, sizeof bits);
        wisp__barrier_slow(t, field, bits);
    }
}

WISP__INLINE uintptr_t wisp__stack_pointer(void)
{
    uintptr_t sp;
#if defined(__x86_64__)
    __asm__ volatile("{movq %%rsp, %0|mov %0, rsp}" : "=r"(sp));
#elif defined(__aarch64__)
    __asm__ volatile("mov %0, sp" : "=r"(sp));
#else
#error "wisp runs on x86-64 and arm64"
#endif
    return sp;
}

/* Makes the compiler hold the pointer itself. It could otherwise keep only the values that the
 * pointer was computed from, which a stack scan would not recognize. */
WISP__INLINE void *wisp__materialize(void *obj)
{
    __asm__ volatile("" : "+r"(obj));
    if (!obj)
        __builtin_unreachable();
    return obj;
}

WISP__END

#endif
