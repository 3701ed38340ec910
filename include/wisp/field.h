/* Field descriptors, for WISP_FIELDS. Every strong field must be listed; the others may be left
 * out. Each macro checks the member's C type at compile time. */
#ifndef WISP_FIELD_H
#define WISP_FIELD_H

#include <wisp/cxx/describe.h>

WISP__BEGIN

/* What one element of a field holds. Its width is wisp_field.size. */
typedef enum wisp_kind {
    WISP_KIND_BYTES, /* a value that reflection cannot look into */
    WISP_KIND_BOOL,
    WISP_KIND_INT,
    WISP_KIND_UINT,
    WISP_KIND_FLOAT,
    WISP_KIND_CHAR, /* plain char: an array of it is text */
    WISP_KIND_ENUM, /* an integer with names */
    WISP_KIND_RAW,  /* a pointer to unmanaged memory */
    WISP_KIND_REF,  /* a strong pointer */
    WISP_KIND_WEAK,
    WISP_KIND_STRUCT,    /* an embedded struct with a descriptor of its own */
    WISP_KIND_SOFT,      /* a soft pointer */
    WISP_KIND_SOFT_CLASS /* a soft class pointer */
} wisp_kind;

/* Bits of wisp_field.flags. */
enum {
    WISP_FIELD_ARRAY = 1,        /* a fixed array of `count` elements */
    WISP_FIELD_FLEX = 2,         /* the flexible array member; `count` is zero */
    WISP_FIELD_UNTIL_KILLED = 4, /* see WISP_REF_UNTIL_KILLED */
    WISP_FIELD_UNSIGNED = 8      /* an enum held in an unsigned integer */
};

/* One named value of an enum. */
typedef struct wisp_enumerator {
    const char *name;
    int64_t value;
} wisp_enumerator;

/* The names of an enum's values. */
typedef struct wisp_enum {
    const char *name;
    const wisp_enumerator *values;
    size_t count;
} wisp_enum;

/* One member of a struct. */
typedef struct wisp_field {
    const char *name;
    wisp_kind kind;
    uint32_t flags;
    size_t offset;
    size_t size;                      /* of one element */
    size_t count;                     /* 1 unless it is an array */
    const wisp_type *target;          /* what it points to or embeds; NULL for any type */
    const wisp_enum *enumeration;     /* for WISP_KIND_ENUM */
    const struct wisp_field *element; /* for a pointer to a container: what that holds */
    bool guarded;                     /* the member is declared with WISP_GUARDED */
    void *wisp__reserved[1];
} wisp_field;

/* The type of a member that holds a T, and that only WISP_STORE, WISP_EXCHANGE, WISP_CAS and
 * WISP_COPY can write: assigning to it does not compile. It reads like any other. See
 * wisp_type.guarded. */
#define WISP_GUARDED(T) T const

#define WISP__PASTE(a, b) a##b
#define WISP__JOIN(a, b) WISP__PASTE(a, b)
#define WISP__MEMBER(T, f) (((T *)0)->f)

#if defined(__cplusplus) && __cplusplus >= 201703L
extern "C++" {
template <class T>
inline constexpr wisp_kind wisp__kind_of = std::is_same_v<T, bool>   ? WISP_KIND_BOOL
                                           : std::is_same_v<T, char> ? WISP_KIND_CHAR
                                           : std::is_same_v<T, float> || std::is_same_v<T, double>
                                               ? WISP_KIND_FLOAT
                                           : !std::is_integral_v<T> || sizeof(T) > sizeof(int64_t)
                                               ? WISP_KIND_BYTES
                                           : std::is_signed_v<T> ? WISP_KIND_INT
                                                                 : WISP_KIND_UINT;
}
#else
/* A struct's initializer, a constant array, its length, and a pointer to a constant struct. */
#define WISP__INIT(T, ...)                                                                         \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define WISP__LIST(T, ...) ((T const[]){__VA_ARGS__})
#define WISP__COUNT(T, ...) (sizeof((T const[]){__VA_ARGS__}) / sizeof(T))
#define WISP__ADDRESS(T, ...) (&(T const){__VA_ARGS__})

/* Zero, or a compile error. Before C11, glibc's _Static_assert is a macro that fails in a struct.
 */
#ifdef _Static_assert
#define WISP__REQUIRE(condition, message) (0 * sizeof(char[(condition) ? 1 : -1]))
#else
#define WISP__REQUIRE(condition, message)                                                          \
    (0 * sizeof(struct {                                                                           \
         _Static_assert(condition, message);                                                       \
         char wisp__unused;                                                                        \
     }))
#endif

/* These nest, so each further use of `x` multiplies the time to compile a field. */
#define WISP__DECAYED(x) __typeof__(((void)0, (x)))
#define WISP__HAS_TYPE(x, T) __builtin_types_compatible_p(__typeof__(x), T)
#define WISP__IS_CONST(x) __builtin_types_compatible_p(__typeof__(x) *, __typeof__(x) const *)
#define WISP__DECAYS_TO_POINTER(x) (__builtin_classify_type(x) == __builtin_classify_type(""))
#ifdef __clang__ /* to which an _Atomic type differs from that of its value, as an array does */
#define WISP__KEEPS_TYPE(x)                                                                        \
    (WISP__HAS_TYPE(x, WISP__DECAYED(x)) || WISP__HAS_TYPE(x, _Atomic(WISP__DECAYED(x))))
#else
#define WISP__KEEPS_TYPE(x) WISP__HAS_TYPE(x, WISP__DECAYED(x))
#endif
#define WISP__IS_ARRAY(x) (WISP__DECAYS_TO_POINTER(x) && !WISP__KEEPS_TYPE(x))
#define WISP__IS_POINTER(x) (WISP__DECAYS_TO_POINTER(x) && WISP__KEEPS_TYPE(x))
#define WISP__POINTS_TO(x, T)                                                                      \
    (WISP__KEEPS_TYPE(x) && _Generic(((void)0, (x)), T * : 1, const T * : 1, default : 0))
/* x[0] for an array, and x itself for anything else. */
#define WISP__ELEMENT(x) (*__builtin_choose_expr(WISP__KEEPS_TYPE(x), &(x), (x)))
#define WISP__HOLDS_POINTERS(x) WISP__IS_POINTER(WISP__ELEMENT(x))

#define WISP__VALUE_KIND(x)                                                                        \
    _Generic((x), _Bool                                                                            \
             : WISP_KIND_BOOL, char                                                                \
             : WISP_KIND_CHAR, signed char                                                         \
             : WISP_KIND_INT, short                                                                \
             : WISP_KIND_INT, int                                                                  \
             : WISP_KIND_INT, long                                                                 \
             : WISP_KIND_INT, long long                                                            \
             : WISP_KIND_INT, unsigned char                                                        \
             : WISP_KIND_UINT, unsigned short                                                      \
             : WISP_KIND_UINT, unsigned                                                            \
             : WISP_KIND_UINT, unsigned long                                                       \
             : WISP_KIND_UINT, unsigned long long                                                  \
             : WISP_KIND_UINT, float                                                               \
             : WISP_KIND_FLOAT, double                                                             \
             : WISP_KIND_FLOAT, default                                                            \
             : WISP_KIND_BYTES)
#endif

/* Whether an element is neither a pointer, a soft pointer, nor a row of pointers. */
struct wisp_soft;
struct wisp_soft_class;
#define WISP__IS_PLAIN(x)                                                                          \
    (!WISP__HOLDS_POINTERS(x) && !WISP__HAS_TYPE(x, struct wisp_soft) &&                           \
     !WISP__HAS_TYPE(x, struct wisp_soft_class))

#define WISP__FLAG_IF(condition, flag) ((condition) ? (uint32_t)(flag) : 0)

/* The three shapes of a field. `ok` is the compile-time check, and the rest are initializers. */
#define WISP__FIELD(T, f, item, ok, message, ...)                                                  \
    WISP__INIT(wisp_field, .name = #f, .offset = offsetof(T, f) + WISP__REQUIRE(ok, message),      \
               .size = sizeof(__typeof__(item)), .guarded = WISP__IS_CONST(item), __VA_ARGS__)
#define WISP__ONE(T, f, ok, message, ...)                                                          \
    WISP__FIELD(T, f, WISP__MEMBER(T, f), ok, message, .count = 1, __VA_ARGS__)
#define WISP__LENGTH(x, element) (sizeof(__typeof__(x)) / (sizeof(__typeof__(element))))
#define WISP__FIXED(T, f, ok, message, ...)                                                        \
    WISP__FIELD(T, f, WISP__MEMBER(T, f)[0], WISP__IS_ARRAY(WISP__MEMBER(T, f)) && (ok), message,  \
                .flags = WISP_FIELD_ARRAY,                                                         \
                .count = WISP__LENGTH(WISP__MEMBER(T, f), WISP__MEMBER(T, f)[0]), __VA_ARGS__)
#define WISP__FLEX(T, f, ok, message, ...)                                                         \
    WISP__FIELD(T, f, WISP__MEMBER(T, f)[0], WISP__IS_ARRAY(WISP__MEMBER(T, f)) && (ok), message,  \
                .flags = WISP_FIELD_FLEX, __VA_ARGS__)
#define WISP__ONE_OR_FIXED(T, f, ok, message, ...)                                                 \
    WISP__FIELD(T, f, WISP__ELEMENT(WISP__MEMBER(T, f)), ok, message,                              \
                .flags = WISP__FLAG_IF(WISP__IS_ARRAY(WISP__MEMBER(T, f)), WISP_FIELD_ARRAY),      \
                .count = WISP__LENGTH(WISP__MEMBER(T, f), WISP__ELEMENT(WISP__MEMBER(T, f))),      \
                __VA_ARGS__)

/* A value that is not a pointer, or a fixed array of them. It does not look inside a struct: list
 * one that holds a strong or soft pointer with WISP_STRUCT. */
#define WISP_VALUE(T, f)                                                                           \
    WISP__ONE_OR_FIXED(                                                                            \
        T, f, WISP__IS_PLAIN(WISP__ELEMENT(WISP__MEMBER(T, f))),                                   \
        "WISP_VALUE on a pointer: use WISP_REF, WISP_SOFT, or WISP_RAW if it is unmanaged",        \
        .kind = WISP__VALUE_KIND(WISP__ELEMENT(WISP__MEMBER(T, f))))

/* A pointer, or a fixed array of them, that the collector does not follow. */
#define WISP_RAW(T, f) WISP__ONE_OR_FIXED(T, f, 1, "", .kind = WISP_KIND_RAW)

/* An integer whose values have names. `names` points to a wisp_enum. */
#define WISP_ENUM(T, f, names)                                                                     \
    WISP__ONE(T, f,                                                                                \
              WISP__VALUE_KIND(WISP__MEMBER(T, f)) == WISP_KIND_INT ||                             \
                  WISP__VALUE_KIND(WISP__MEMBER(T, f)) == WISP_KIND_UINT,                          \
              "WISP_ENUM needs an enum or an integer", .kind = WISP_KIND_ENUM,                     \
              .flags = WISP__FLAG_IF(WISP__VALUE_KIND(WISP__MEMBER(T, f)) == WISP_KIND_UINT,       \
                                     WISP_FIELD_UNSIGNED),                                         \
              .enumeration = (names))

/* Initializes a wisp_enum, as in WISP_ENUM_INIT("Color", {"red", RED}, {"green", GREEN}). */
#define WISP_ENUM_INIT(name, ...)                                                                  \
    {                                                                                              \
        (name), WISP__LIST(wisp_enumerator, __VA_ARGS__),                                          \
            WISP__COUNT(wisp_enumerator, __VA_ARGS__)                                              \
    }

/* A strong pointer to a Target or a subtype. */
#define WISP_REF(T, f, Target)                                                                     \
    WISP__ONE(T, f, WISP__POINTS_TO(WISP__MEMBER(T, f), Target), "WISP_REF needs a " #Target " *", \
              .kind = WISP_KIND_REF, .target = &wisp_typeof_##Target)

/* A strong pointer to an object of any type. */
#define WISP_REF_ANY(T, f)                                                                         \
    WISP__ONE(T, f, WISP__IS_POINTER(WISP__MEMBER(T, f)), "WISP_REF_ANY needs a pointer",          \
              .kind = WISP_KIND_REF)

/* A strong pointer that the first collection after its target is killed sets to NULL. Read it once
 * into a local: it can change wherever the thread may park. In a guarded type it can change at any
 * moment, so read it with WISP_LOAD. */
#define WISP_REF_UNTIL_KILLED(T, f, Target)                                                        \
    WISP__ONE(T, f, WISP__POINTS_TO(WISP__MEMBER(T, f), Target),                                   \
              "WISP_REF_UNTIL_KILLED needs a " #Target " *", .kind = WISP_KIND_REF,                \
              .flags = WISP_FIELD_UNTIL_KILLED, .target = &wisp_typeof_##Target)

/* A wisp_weak. */
#define WISP_WEAK(T, f)                                                                            \
    WISP__ONE(T, f, WISP__HAS_TYPE(WISP__MEMBER(T, f), wisp_weak), "WISP_WEAK needs a wisp_weak",  \
              .kind = WISP_KIND_WEAK)

/* A WISP_WEAK_PTR(Target), or a fixed array of them. */
#define WISP_WEAK_TO(T, f, Target)                                                                 \
    WISP__ONE_OR_FIXED(T, f,                                                                       \
                       WISP__HAS_TYPE(WISP__ELEMENT(WISP__MEMBER(T, f)), WISP_WEAK_PTR(Target)),   \
                       "WISP_WEAK_TO needs a WISP_WEAK_PTR(" #Target ")", .kind = WISP_KIND_WEAK,  \
                       .target = &wisp_typeof_##Target)

/* An embedded struct S, which has a descriptor. */
#define WISP_STRUCT(T, f, S)                                                                       \
    WISP__ONE(T, f, WISP__HAS_TYPE(WISP__MEMBER(T, f), S), "WISP_STRUCT needs a " #S,              \
              .kind = WISP_KIND_STRUCT, .target = &wisp_typeof_##S)

/* A fixed array of strong pointers to Target. */
#define WISP_REFS(T, f, Target)                                                                    \
    WISP__FIXED(T, f, WISP__POINTS_TO(WISP__MEMBER(T, f)[0], Target),                              \
                "WISP_REFS needs an array of " #Target " *", .kind = WISP_KIND_REF,                \
                .target = &wisp_typeof_##Target)

/* A fixed array of strong pointers to objects of any type. */
#define WISP_REFS_ANY(T, f)                                                                        \
    WISP__FIXED(T, f, WISP__IS_POINTER(WISP__MEMBER(T, f)[0]),                                     \
                "WISP_REFS_ANY needs an array of pointers", .kind = WISP_KIND_REF)

/* A fixed array of wisp_weak. */
#define WISP_WEAKS(T, f)                                                                           \
    WISP__FIXED(T, f, WISP__HAS_TYPE(WISP__MEMBER(T, f)[0], wisp_weak),                            \
                "WISP_WEAKS needs an array of wisp_weak", .kind = WISP_KIND_WEAK)

/* A fixed array of embedded structs S. */
#define WISP_STRUCTS(T, f, S)                                                                      \
    WISP__FIXED(T, f, WISP__HAS_TYPE(WISP__MEMBER(T, f)[0], S),                                    \
                "WISP_STRUCTS needs an array of " #S, .kind = WISP_KIND_STRUCT,                    \
                .target = &wisp_typeof_##S)

/* A flexible array member of values that are not pointers. */
#define WISP_FLEX_VALUES(T, f)                                                                     \
    WISP__FLEX(T, f, WISP__IS_PLAIN(WISP__MEMBER(T, f)[0]),                                        \
               "WISP_FLEX_VALUES needs an array of values: use WISP_FLEX_REFS for pointers",       \
               .kind = WISP__VALUE_KIND(WISP__MEMBER(T, f)[0]))

/* A flexible array member of strong pointers to Target. */
#define WISP_FLEX_REFS(T, f, Target)                                                               \
    WISP__FLEX(T, f, WISP__POINTS_TO(WISP__MEMBER(T, f)[0], Target),                               \
               "WISP_FLEX_REFS needs an array of " #Target " *", .kind = WISP_KIND_REF,            \
               .target = &wisp_typeof_##Target)

/* A flexible array member of strong pointers to objects of any type. */
#define WISP_FLEX_REFS_ANY(T, f)                                                                   \
    WISP__FLEX(T, f, WISP__IS_POINTER(WISP__MEMBER(T, f)[0]),                                      \
               "WISP_FLEX_REFS_ANY needs an array of pointers", .kind = WISP_KIND_REF)

/* A flexible array member of wisp_weak. */
#define WISP_FLEX_WEAKS(T, f)                                                                      \
    WISP__FLEX(T, f, WISP__HAS_TYPE(WISP__MEMBER(T, f)[0], wisp_weak),                             \
               "WISP_FLEX_WEAKS needs an array of wisp_weak", .kind = WISP_KIND_WEAK)

/* A flexible array member of embedded structs S. */
#define WISP_FLEX_STRUCTS(T, f, S)                                                                 \
    WISP__FLEX(T, f, WISP__HAS_TYPE(WISP__MEMBER(T, f)[0], S),                                     \
               "WISP_FLEX_STRUCTS needs an array of " #S, .kind = WISP_KIND_STRUCT,                \
               .target = &wisp_typeof_##S)

WISP__END

#endif
