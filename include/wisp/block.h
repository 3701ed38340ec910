/* Untyped blocks, for memory whose layout no descriptor gives. Prefer a type where there can be one:
 * it is traced precisely, and the tools can name it. */
#ifndef WISP_BLOCK_H
#define WISP_BLOCK_H

#include <wisp/base.h>

WISP__BEGIN

/* Allocates `size` bytes that hold no strong pointer, and are not zeroed. Needs a scope; may park,
 * sleep and block as wisp_new does. Fails with ENOMEM. */
WISP__API void *wisp_new_bytes(wisp_thread *t, size_t size);

/* Allocates `size` zeroed bytes that are scanned conservatively: each aligned word that points into
 * an object, or just past its end, keeps it alive. Plain stores are right in both marking modes,
 * because a block is read only in a pause. Otherwise as wisp_new_bytes. */
WISP__API void *wisp_new_block(wisp_thread *t, size_t size);

/* A block of the same kind with room for `size` bytes, which starts with the contents of `block`.
 * That may be `block` itself; if not, `block` is left as it was. Needs a scope; may park, sleep and
 * block as wisp_new does. Fails with ENOMEM, or EINVAL for what is not the start of a block from one
 * of the two calls above, NULL included. */
WISP__API void *wisp_resize(wisp_thread *t, void *block, size_t size);

WISP__END

#endif
