/* Object graphs as JSON, by reflection. This is libwisp-json: include this header beside wisp.h,
 * and link with `pkg-config --libs wisp-json`. docs/libraries/json.md gives the format.
 *
 * When a call fails, wisp_last_error gives the file, the line or field path, and the cause. Besides
 * the errors of the file system and of init hooks, a call fails with:
 *   EINVAL   bad JSON, a value of the wrong kind or type, a bad reference, or a bad argument;
 *   ERANGE   a value that does not fit its field;
 *   EFBIG    a document past the limit of size or depth;
 *   ENOTSUP  a later format version, or a type that files cannot hold;
 *   ENOMEM. */
#ifndef WISP_JSON_H
#define WISP_JSON_H

#include <wisp/config.h>
#include <wisp/string.h>

WISP__BEGIN

/* The version that is written. Every release reads all versions up to its own. */
#define WISP_JSON_FORMAT_VERSION 1

/* The deepest nesting of JSON objects and lists. A chain of pointers can be of any length. */
#define WISP_JSON_MAX_DEPTH 256

/* The default of max_bytes. */
#define WISP_JSON_DEFAULT_MAX_BYTES ((size_t)128 << 20)

/* Start from WISP_JSON_OPTIONS_INIT. A zero field takes its default. */
typedef struct wisp_json_options {
    size_t size; /* set by WISP_JSON_OPTIONS_INIT, so that later versions can add fields */
    /* The top object must be of this type or a subtype, and then needs no "$type". */
    const wisp_type *type;
    size_t max_bytes; /* the largest document to read or write; at most 1 GiB */
    bool strict;      /* an unknown field is an error, not a warning */
    /* Hears of unknown fields, on the loading thread. Default: standard error. */
    wisp_log_fn *on_warning;
    void *warning_arg;
} wisp_json_options;

#define WISP_JSON_OPTIONS_INIT WISP__SIZED_INIT(wisp_json_options)

/* Serves "prefix/a/b" from the file `directory`/a/b.json. No path or link leads out of the
 * directory: such a load fails with EACCES. The options are copied. wisp_unmount undoes it. Works
 * in or out of a scope; may park and block. Fails as wisp_mount, or as open does for a directory.
 */
WISP__API int wisp_json_mount(wisp_thread *t, const char *prefix, const char *directory,
                              const wisp_json_options *options_or_null);

/* Builds the objects of a regular file, and gives the top one. Needs a scope; may park and block.
 * Reading and parsing do not postpone collection. */
WISP__API void *wisp_json_load(wisp_thread *t, const char *file,
                               const wisp_json_options *options_or_null);

/* As wisp_json_load, from `length` bytes of text. */
WISP__API void *wisp_json_parse(wisp_thread *t, const char *text, size_t length,
                                const wisp_json_options *options_or_null);

/* Writes `obj`, and all that it holds strongly, to a new file that then replaces `file`: a reader,
 * a failure or a crash finds the old file whole, or the new one. It is no snapshot of objects that
 * other threads change, and fails with EAGAIN if they change which are shared. Needs a scope
 * (unchecked); may park and block. */
WISP__API int wisp_json_save(wisp_thread *t, const void *obj, const char *file,
                             const wisp_json_options *options_or_null);

/* The text that wisp_json_save would write. Needs a scope; may park and block. */
WISP__API wisp_string *wisp_json_format(wisp_thread *t, const void *obj,
                                        const wisp_json_options *options_or_null);

WISP__END

#endif
