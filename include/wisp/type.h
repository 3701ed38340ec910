/* Type descriptors, for C structs. C++17 can define them too. */
#ifndef WISP_TYPE_H
#define WISP_TYPE_H

#include <wisp/abi.h>
#include <wisp/field.h>

WISP__BEGIN

/* The deepest chain of bases and embedded structs. */
#define WISP_MAX_TYPE_DEPTH 64

/* A name that a field had earlier, for reading stored data. */
typedef struct wisp_rename {
    const char *field;
    const char *formerly;
} wisp_rename;

/* Made by WISP_TYPE, and checked at its first use: a bad one fails that call with EINVAL. It must
 * outlive every heap that has used it. */
struct wisp_type {
    const char *name;
    size_t size;
    size_t align; /* at most 32768 */
    const wisp_type *base;
    const wisp_field *fields; /* its own, without those of the base */
    size_t field_count;
    const wisp_rename *renames;
    size_t rename_count;

    /* Sets defaults on a zeroed object: the base's first, then embedded structs', then its own. It
     * may allocate. An errno value fails the allocation; dispose and finalize still run later. */
    int (*init)(wisp_thread *t, void *self);
    /* Releases scarce resources. Runs once, in a scope: inside the winning wisp_kill, or else just
     * before finalize. The type's own runs before its base's. Not for embedded structs. */
    void (*dispose)(wisp_thread *t, void *self);
    /* Runs once after the object is unreachable, on the heap's finalizer thread, in a scope. The
     * object counts as killed by then. The type's own runs before its base's. Not for embedded
     * structs. The object can still be traced afterwards, as it can after dispose: each must leave
     * it so that `trace` reads no freed memory. */
    void (*finalize)(wisp_thread *t, void *self);
    /* Reports references that fields cannot describe; see wisp/trace.h. */
    void (*trace)(wisp_tracer *tracer, void *self);

    struct wisp__type_state *wisp__state;
    /* Promises that every strong field, in its bases and embedded structs too, is declared with
     * WISP_GUARDED; one that is not fails the type's first use. With config.concurrent, such
     * objects are marked while the program runs. A subtype does not inherit it. */
    bool guarded;

    /* Says that what this type's own `trace` reports need not be saved. Without it, a file cannot
     * hold a type that has the hook. */
    bool trace_is_transient;
    /* The names of fields, its own or inherited, that are neither saved nor loaded. The last is
     * NULL. They are traced like any others. */
    const char *const *transient;
    /* Rebuilds what was not saved. Runs once on each object of a document, when all of them are
     * linked and before any is published, in a scope: the base's first, then embedded structs',
     * then its own. It may allocate. An errno value fails the load. */
    int (*loaded)(wisp_thread *t, void *self);
    void *wisp__reserved[1];
};

#define WISP__FIRST(first, ...) first
#define WISP__HIDDEN __attribute__((visibility("hidden")))

/* The variable arguments start with the state cell, so the options can be absent, or end in a
 * comma, in ISO C. */
#define WISP__DESCRIPTOR(T, ...)                                                                   \
    const wisp_type WISP__JOIN(wisp_typeof_, T) =                                                  \
        WISP__INIT(wisp_type, .name = WISP__QUOTE(T), .size = sizeof(T),                           \
                   .align = WISP__ALIGNOF(T), .wisp__state = __VA_ARGS__)
#define WISP__STATE(T) static struct wisp__type_state WISP__JOIN(wisp__state_, T)

#ifdef __cplusplus
#define WISP__IS_STRUCT(T)                                                                         \
    static_assert(std::is_trivially_destructible_v<T> && !std::is_polymorphic_v<T>,                \
                  "WISP_TYPE is for C structs: make a class with wisp::make, from wisp.hpp")
#define WISP__DEFINE(visibility, T, ...)                                                           \
    WISP__STATE(T);                                                                                \
    extern "C" visibility const wisp_type WISP__JOIN(wisp_typeof_, T);                             \
    constexpr WISP__DESCRIPTOR(T, __VA_ARGS__);                                                    \
    WISP__IS_STRUCT(T)
/* C++ cannot declare a static constant ahead of its definition. */
#define WISP__DECLARE_STATIC(name)                                                                 \
    extern "C++" {                                                                                 \
    namespace                                                                                      \
    {                                                                                              \
    extern const wisp_type name;                                                                   \
    }                                                                                              \
    }                                                                                              \
    static_assert(true, "")
#define WISP__DEFINE_STATIC(T, ...)                                                                \
    WISP__STATE(T);                                                                                \
    extern "C++" {                                                                                 \
    namespace                                                                                      \
    {                                                                                              \
    __attribute__((unused)) constexpr WISP__DESCRIPTOR(T, __VA_ARGS__);                            \
    }                                                                                              \
    }                                                                                              \
    WISP__IS_STRUCT(T)
#else
#define WISP__DEFINE(linkage, T, ...)                                                              \
    WISP__STATE(T);                                                                                \
    linkage WISP__DESCRIPTOR(T, __VA_ARGS__)
#define WISP__DECLARE_STATIC(name) static const wisp_type name
#define WISP__DEFINE_STATIC(...) WISP__DEFINE(static __attribute__((unused)), __VA_ARGS__)
#endif

/* WISP_TYPE(T, options...) defines the descriptor of the typedef T, visible in its own program or
 * shared library. The options are WISP_FIELDS, WISP_BASE, WISP_RENAMES, WISP_TRANSIENT and
 * designated initializers for the hooks and the flags. */
#define WISP_TYPE(...)                                                                             \
    WISP__DEFINE(WISP__HIDDEN, WISP__FIRST(__VA_ARGS__, ), &wisp__state_##__VA_ARGS__)

/* Declares a descriptor that WISP_TYPE defines later or in another file. */
#define WISP_DECLARE(T) WISP__EXTERN WISP__HIDDEN const wisp_type wisp_typeof_##T

/* As WISP_TYPE, visible in this file alone. */
#define WISP_STATIC_TYPE(...)                                                                      \
    WISP__DEFINE_STATIC(WISP__FIRST(__VA_ARGS__, ), &wisp__state_##__VA_ARGS__)

/* Declares a descriptor that WISP_STATIC_TYPE defines later in this file. */
#define WISP_STATIC_DECLARE(T) WISP__DECLARE_STATIC(wisp_typeof_##T)

/* As WISP_TYPE, exported to other shared libraries and plugins. */
#define WISP_EXPORT_TYPE(...)                                                                      \
    WISP__DEFINE(WISP__API, WISP__FIRST(__VA_ARGS__, ), &wisp__state_##__VA_ARGS__)

/* Declares a descriptor that WISP_EXPORT_TYPE defines. */
#define WISP_EXPORT_DECLARE(T) WISP__EXTERN WISP__API const wisp_type wisp_typeof_##T

/* The descriptor of T, as a const wisp_type *. */
#define WISP_TYPEOF(T) (&wisp_typeof_##T)

/* Option: the type's fields, made with the macros of wisp/field.h. */
#define WISP_FIELDS(...)                                                                           \
    .fields = WISP__LIST(wisp_field, __VA_ARGS__),                                                 \
    .field_count = WISP__COUNT(wisp_field, __VA_ARGS__)

/* Option: T inherits from Base, which is its first member, `f`. */
#define WISP_BASE(T, f, Base)                                                                      \
    .base = WISP_TYPEOF(Base) +                                                                    \
            WISP__REQUIRE(offsetof(T, f) == 0 && WISP__HAS_TYPE(WISP__MEMBER(T, f), Base),         \
                          "WISP_BASE needs the base as the first member")

/* Option: former names of fields, as in WISP_RENAMES({"port", "listen_port"}). */
#define WISP_RENAMES(...)                                                                          \
    .renames = WISP__LIST(wisp_rename, __VA_ARGS__),                                               \
    .rename_count = WISP__COUNT(wisp_rename, __VA_ARGS__)

typedef const char *wisp__name;

/* Option: fields that are neither saved nor loaded, as in WISP_TRANSIENT("zone", "cache"). */
#define WISP_TRANSIENT(...) .transient = WISP__LIST(wisp__name, __VA_ARGS__, NULL)

/* Whether `type` is `base` or inherits from it; false if either is NULL.
 * Needs no scope, never parks or blocks, cannot fail. */
WISP__API bool wisp_type_is_a(const wisp_type *type, const wisp_type *base);

/* Checks a descriptor ahead of its first use. Needs no scope and never parks. Fails with ENOMEM,
 * or EINVAL: wisp_last_error then names the type, the field and the fault. */
WISP__API int wisp_type_check(const wisp_type *type);

WISP__END

#endif
