/* The types behind wisp/block.h. */
#ifndef WISP_RUNTIME_BLOCK_H
#define WISP_RUNTIME_BLOCK_H

#include <wisp/cxx/support.h>

WISP_DECLARE(wisp_bytes);
/* Its "pointers" are any bits at all, so a tool must not take a stray one for a fault. */
WISP_DECLARE(wisp_block);

static inline bool wisp__is_block(const wisp_type *type)
{
    return type == WISP_TYPEOF(wisp_bytes) || type == WISP_TYPEOF(wisp_block);
}

#endif
