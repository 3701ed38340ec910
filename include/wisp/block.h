/* Untyped blocks, for memory whose layout no descriptor gives. Prefer a type where there can be
 * one: it is traced precisely, and the tools can name it. */
#ifndef WISP_BLOCK_H
#define WISP_BLOCK_H

#include <wisp/base.h>

WISP__BEGIN

/* Allocates `size` bytes that hold no strong pointer, and are not zeroed. Needs a scope; may park,
 * sleep and block as wisp_new does. Fails with ENOMEM. */
WISP__API void *wisp_new_bytes(wisp_thread *t, size_t size);

/* Allocates `size` zeroed bytes that are scanned conservatively: each aligned word that points into
 * an object keeps it alive. One that points just past its end does not. Plain stores are right in
 * both marking modes, as in an unguarded type. Otherwise as wisp_new_bytes. */
WISP__API void *wisp_new_block(wisp_thread *t, size_t size);

/* Gives a block of the same kind with room for `size` bytes, which starts with the contents of
 * `block`. That may be `block` itself; if not, `block` is left as it was. For NULL, this is
 * wisp_new_block. Needs a scope; may park, sleep and block as wisp_new does. Fails with ENOMEM, or
 * EINVAL for what is not the start of a block that one of these calls made. */
WISP__API void *wisp_resize(wisp_thread *t, void *block, size_t size);

WISP__END

#endif
