/* Soft class pointers: a path to a type that may not be loaded.
 *
 * "Circle" names a type of the registry (wisp_type_register). "plugins/shapes#Circle" names a type
 * of the plugin shapes.so, in the directory that is mounted on "plugins". Aliases apply to both.
 * Keep and share one as a wisp_soft. Each call takes the base that the type must be, or inherit
 * from; NULL allows any. Every call needs a scope unless it says otherwise. */
#ifndef WISP_SOFT_CLASS_H
#define WISP_SOFT_CLASS_H

#include <wisp/request.h>

WISP__BEGIN

/* A soft class pointer. Zero is null. */
typedef struct wisp_soft_class {
    wisp_path_entry *entry; /* what a map with WISP_MAP_SOFT_CLASS values holds */
} wisp_soft_class;

/* As wisp_soft_from_path. */
WISP__API int wisp_soft_class_from_path(wisp_thread *t, const char *path, wisp_soft_class *soft);

/* As wisp_soft_path. */
WISP__API const char *wisp_soft_class_path(wisp_soft_class soft);

/* As wisp_soft_state_of. */
WISP__API wisp_soft_state wisp_soft_class_state_of(wisp_thread *t, wisp_soft_class soft);

/* The type, if it is loaded and is a `base_or_null`; otherwise NULL. It does no I/O, takes no lock,
 * never parks or blocks, and cannot fail. Needs a scope (unchecked). */
WISP__API const wisp_type *wisp_soft_class_get(wisp_thread *t, wisp_soft_class soft,
                                               const wisp_type *base_or_null);

/* The type, with its plugin loaded first if need be. Parks, blocks and fails as wisp_soft_load:
 * ENOENT for an unknown type, EPROTOTYPE for one that is not a `base_or_null`, EACCES for a link
 * that leaves the directory, and ENOEXEC for a file that is not a plugin. */
WISP__API const wisp_type *wisp_soft_class_load(wisp_thread *t, wisp_soft_class soft,
                                                const wisp_type *base_or_null);

/* Loads it on the pool, as wisp_request_load. Use wisp_soft_class_get once that has ended. A name
 * in the registry has nothing to load: the request has no paths, or this fails with ENOENT. */
WISP__API wisp_request *wisp_soft_class_request(wisp_thread *t, wisp_soft_class soft,
                                                const wisp_request_options *options_or_null);

/* An instance of the type, which it does not load. Parks, blocks and fails as wisp_new, and fails
 * with ENOENT if the type is not loaded, EPROTOTYPE, or EINVAL for a null `soft`. */
WISP__API void *wisp_soft_class_new(wisp_thread *t, wisp_soft_class soft,
                                    const wisp_type *base_or_null);

/* wisp_soft_class_new as a Base *. */
#define WISP_SOFT_CLASS_NEW(t, Base, soft)                                                         \
    ((Base *)wisp_soft_class_new((t), (soft), WISP_TYPEOF(Base)))

/* For WISP_FIELDS: a wisp_soft_class, or a fixed array of them, limited to subtypes of Base. */
#define WISP_SOFT_CLASS(T, f, Base)                                                                \
    WISP__SOFT_FIELD(T, f, wisp_soft_class, WISP_KIND_SOFT_CLASS, &wisp_typeof_##Base)

/* The elements of a wisp_array of wisp_soft_class. */
#define WISP_OF_SOFT_CLASSES(Base)                                                                 \
    WISP__OF(sizeof(wisp_soft_class), .kind = WISP_KIND_SOFT_CLASS, .target = &wisp_typeof_##Base)

/* Lets "prefix/name#Type" load `directory`/name.so. Nothing else is ever opened, and a plugin is
 * never unloaded. It runs with the program's rights, so mount only what you trust. Works in or out
 * of a scope; may park and block. Fails as wisp_mount or realpath, or with ENOTDIR. */
WISP__API int wisp_mount_plugins(wisp_thread *t, const char *prefix, const char *directory);

/* What WISP_PLUGIN exports. */
struct wisp__plugin {
    int version;
    size_t type_count;
    const wisp_type *const *types;
};

/* Once in a plugin's source: the types that it offers, as in WISP_PLUGIN(WISP_TYPEOF(Circle)). */
#define WISP_PLUGIN(...)                                                                           \
    WISP__EXTERN WISP__API const struct wisp__plugin wisp_plugin;                                  \
    const struct wisp__plugin wisp_plugin = {WISP_VERSION,                                         \
                                             WISP__COUNT(const wisp_type *, __VA_ARGS__),          \
                                             WISP__LIST(const wisp_type *, __VA_ARGS__)}

WISP__END

#endif
