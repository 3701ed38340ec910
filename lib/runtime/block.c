/* Untyped blocks. The marker passes over a strong field that points to no object, so a conservative
 * block is just an unguarded array of such fields, and is marked as fast as any other. */
#include "runtime/block.h"

#include <errno.h>
#include <string.h>

#include <wisp/block.h>
#include <wisp/object.h>

#include "collect/inspect.h"
#include "heap/pool.h"
#include "reflect/hooks.h"
#include "runtime/unzeroed.h"
#include "world/require.h"

/* Between two polls. A blocking region would not do: no pointer may be written in one. */
#define PIECE_BYTES (64 * WISP__KIB)

/* A struct cannot start with its flexible member, so these are written out. */
#define DEFINE_UNTYPED(linkage, T, element_kind, Element, init_hook, is_guarded)                   \
    static struct wisp__type_state state_of_##T;                                                   \
    linkage const wisp_type wisp_typeof_##T = {                                                    \
        .name = #T,                                                                                \
        .size = sizeof(Element),                                                                   \
        .align = _Alignof(Element),                                                                \
        WISP_FIELDS({.name = "contents",                                                           \
                     .kind = (element_kind),                                                       \
                     .size = sizeof(Element),                                                      \
                     .flags = WISP_FIELD_FLEX | WISP__FIELD_ANY_BITS,                              \
                     .guarded = (is_guarded)}),                                                    \
        .init = (init_hook),                                                                       \
        .wisp__state = &state_of_##T,                                                              \
        .guarded = (is_guarded)}

DEFINE_UNTYPED(, wisp_bytes, WISP_KIND_UINT, uint8_t, wisp__init_by_zeroing, false);
DEFINE_UNTYPED(, wisp_block, WISP_KIND_REF, void *, NULL, false);
DEFINE_UNTYPED(static, wisp_guarded_block, WISP_KIND_REF, void *, NULL, true);

static size_t words_for(size_t bytes)
{
    return bytes / sizeof(void *) + (bytes % sizeof(void *) != 0);
}

void *wisp_new_bytes(wisp_thread *t, size_t size)
{
    return wisp__new_unzeroed(t, WISP_TYPEOF(wisp_bytes), 0, size);
}

void *wisp_new_block(wisp_thread *t, size_t size)
{
    return wisp_new(t, WISP_TYPEOF(wisp_block), words_for(size));
}

void *wisp__new_guarded_block(wisp_thread *t, size_t size)
{
    return wisp_new(t, WISP_TYPEOF(wisp_guarded_block), words_for(size));
}

/* Zeroes if `from_or_null` is NULL. */
static void fill(wisp_thread *t, char *to, const char *from_or_null, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        size_t piece = wisp__min(bytes - done, PIECE_BYTES);
        if (from_or_null)
            memcpy(to + done, from_or_null + done, piece);
        else
            memset(to + done, 0, piece);
        wisp_poll(t);
    }
}

void *wisp_resize(wisp_thread *t, void *block, size_t size)
{
    wisp__require_scope(t, "wisp_resize");
    if (!block)
        return wisp_new_block(t, size);
    size_t granule = wisp__granule_of_object(t->space, block);
    if (granule == WISP__NO_GRANULE || block != wisp__address_of(t->space, granule) ||
        !wisp__is_block(wisp__type_at(t->space, granule))) {
        wisp__fail(EINVAL, "wisp_resize: %p is not the start of an untyped block of this heap",
                   block);
        return NULL;
    }
    bool is_scanned = wisp__type_at(t->space, granule) == WISP_TYPEOF(wisp_block);
    size_t room = wisp__page_of(t->space, granule)->slot_bytes;
    if (size <= room && size + WISP__GRANULE_BYTES > room / 2) {
        /* What is cut off must keep nothing alive, and be zero if the block grows again. */
        if (is_scanned)
            fill(t, (char *)block + size, NULL, room - size);
        return block;
    }
    /* A large block has no spare room of its own, so growing by small steps would be quadratic. */
    size_t roomy =
        size > room && room > WISP__LARGEST_SLOT ? wisp__max(size, room + room / 4) : size;
    void *(*allocate)(wisp_thread *, size_t) = is_scanned ? wisp_new_block : wisp_new_bytes;
    void *resized = allocate(t, roomy);
    if (!resized && roomy != size)
        resized = allocate(t, size);
    if (resized)
        fill(t, resized, block, wisp__min(size, room));
    WISP_KEEP(block);
    return resized;
}
