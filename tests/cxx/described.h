/* One use of every macro that describes a type. A C file and a C++ file each include this, and must
 * come to the same descriptors. They are static, and constant however they look to clang-tidy.
 * NOLINTBEGIN(cert-dcl59-cpp,cert-err58-cpp) */
#ifndef WISP_TESTS_CXX_DESCRIBED_H
#define WISP_TESTS_CXX_DESCRIBED_H

#include <wisp.h>

#ifdef __cplusplus
#pragma GCC diagnostic ignored "-Wpedantic" /* flexible members are an extension there */
#endif

typedef enum Colour {
    RED,
    GREEN = 7
} Colour;
static const wisp_enum colours = WISP_ENUM_INIT("Colour", {"red", RED}, {"green", GREEN});

typedef struct Link Link;
WISP_STATIC_DECLARE(Link);
WISP_DECLARE_WEAK_PTR(Link);

typedef struct Pair {
    Link *link;
    short tag;
} Pair;
WISP_STATIC_TYPE(Pair, WISP_FIELDS(WISP_REF(Pair, link, Link), WISP_VALUE(Pair, tag)));

struct Link {
    WISP_GUARDED(Link *) next;
    WISP_GUARDED(const Link *) others[2];
};
WISP_STATIC_TYPE(Link, .guarded = true,
                 WISP_FIELDS(WISP_REF(Link, next, Link), WISP_REFS(Link, others, Link)), );

typedef struct Bare {
    long value;
} Bare;
WISP_STATIC_TYPE(Bare);

typedef struct Everything {
    Bare base;
    bool flag;
    char text[5];
    signed char small;
    unsigned long large;
    double reals[2];
    long double opaque;
    int grid[2][3];
    Colour colour, unnamed_colour;
    void *raw, *any, *anys[2];
    Link *until_killed;
    wisp_weak weak, weaks[3];
    WISP_WEAK_PTR(Link) typed_weak;
    Pair pair, pairs[2];
    wisp_soft soft, softs[2];
    wisp_soft_class kind;
    wisp_array *rows, *numbers, *palette;
    wisp_map *map, *set;
    Link *tail[];
} Everything;

static int init_everything(wisp_thread *t, void *self)
{
    (void)t;
    ((Everything *)self)->large = 42;
    return 0;
}

WISP_STATIC_TYPE(
    Everything, .init = init_everything, WISP_RENAMES({"flag", "on"}, {"text", "name"}),
    WISP_FIELDS(WISP_VALUE(Everything, flag), WISP_VALUE(Everything, text),
                WISP_VALUE(Everything, small), WISP_VALUE(Everything, large),
                WISP_VALUE(Everything, reals), WISP_VALUE(Everything, opaque),
                WISP_VALUE(Everything, grid), WISP_ENUM(Everything, colour, &colours),
                WISP_VALUE(Everything, unnamed_colour), WISP_RAW(Everything, raw),
                WISP_REF_ANY(Everything, any), WISP_REFS_ANY(Everything, anys),
                WISP_REF_UNTIL_KILLED(Everything, until_killed, Link), WISP_WEAK(Everything, weak),
                WISP_WEAKS(Everything, weaks), WISP_WEAK_TO(Everything, typed_weak, Link),
                WISP_STRUCT(Everything, pair, Pair), WISP_STRUCTS(Everything, pairs, Pair),
                WISP_SOFT(Everything, soft, Link), WISP_SOFT_ANY(Everything, softs),
                WISP_SOFT_CLASS(Everything, kind, Bare),
                WISP_ARRAY(Everything, rows, WISP_OF_ARRAYS(WISP_OF_REFS(Link))),
                WISP_ARRAY(Everything, numbers, WISP_OF_VALUES(float)),
                WISP_ARRAY(Everything, palette, WISP_OF_ENUMS(Colour, &colours)),
                WISP_MAP(Everything, map, WISP_MAP_INT_KEYS, WISP_MAP_WEAK, Link),
                WISP_SET(Everything, set, WISP_MAP_BYTE_KEYS),
                WISP_FLEX_REFS(Everything, tail, Link)),
    WISP_BASE(Everything, base, Bare));

/* The C file's Everything. */
WISP__EXTERN const wisp_type *everything_in_c(void);

/* The C++ file defines this type, and the C file reads it. */
typedef struct Shared {
    struct Shared *next;
} Shared;
WISP_DECLARE(Shared);
WISP__EXTERN const wisp_type *shared_in_c(void);

#endif
/* NOLINTEND(cert-dcl59-cpp,cert-err58-cpp) */
