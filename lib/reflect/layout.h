/* A descriptor, checked and compiled into what allocation and marking need.
 *
 * A layout is built once per process under one lock, published by a release store to the type's
 * state, and then never changed or freed. A base is published before its subtypes. */
#ifndef WISP_REFLECT_LAYOUT_H
#define WISP_REFLECT_LAYOUT_H

#include <wisp/type.h>

enum {
    WISP__MAX_ALIGN = 1 << WISP__PAGE_SHIFT,
    /* Pool numbers are process-wide. A type has one, or one per size if it is flexible. */
    WISP__POOLS_PER_FLEX_TYPE = 34,
    WISP__MAX_POOLS = 1 << 20,
    /* The distance between a thread's cursors, which are indexed by pool number. */
    WISP__CURSOR_BYTES = 64
};

enum wisp__op_kind {
    WISP__OP_REFS,
    WISP__OP_UNTIL_KILLED,
    WISP__OP_CHANGING_WORDS, /* under TSan: pointers among values that are written plainly */
    WISP__OP_STRUCTS,
    WISP__OP_EPHEMERON, /* a key, and then its value */
    WISP__OP_HOOK
};

/* One step of tracing: `count` elements, `stride` apart. */
struct wisp__op {
    enum wisp__op_kind kind;
    size_t offset;
    size_t count;
    size_t stride;
    const struct wisp__layout *element;  /* for WISP__OP_STRUCTS */
    void (*hook)(wisp_tracer *, void *); /* for WISP__OP_HOOK */
};

struct wisp__layout {
    const wisp_type *type;
    const wisp_field *flex; /* NULL if it has no flexible member */
    struct wisp__lineage *lineage;
    const struct wisp__layout *earlier; /* for leak checkers: the state's pointer is tagged */
    uint32_t level;                     /* how many bases it has */
    uint32_t first_pool;
    uint32_t depth;
    /* Each of these counts bases and embedded structs. */
    bool has_init;
    bool has_dispose;
    bool has_finalize;
    bool has_hook;
    /* The first strong field that is not declared guarded, and the type that lists it. */
    const wisp_field *plain_field;
    const wisp_type *plain_field_owner;
    bool is_guarded;  /* a marker may read it while the program runs */
    bool traces_flex; /* then the last op is the flexible member's, with a count of zero */
    size_t op_count;
    struct wisp__op ops[];
};

/* The trace hook of a type of wisp's own that starts with an ephemeron's key and value. The marker
 * knows it, and so need not call it. The type counts as guarded if it says so. */
void wisp__trace_leading_ephemeron(wisp_tracer *tracer, void *self);

/* NULL if the type has not been compiled. */
static inline const struct wisp__layout *wisp__layout_if_ready(const wisp_type *type)
{
    if (!type || !type->wisp__state)
        return NULL;
    /* Acquire pairs with the release in publish(). */
    uintptr_t tagged = (uintptr_t)__atomic_load_n(&type->wisp__state->layout, __ATOMIC_ACQUIRE);
    return (const struct wisp__layout *)(tagged & ~(uintptr_t)UINT8_MAX);
}

/* Compiles the type if need be. NULL with EINVAL or ENOMEM, and wisp_last_error. */
const struct wisp__layout *wisp__layout_of(const wisp_type *type);

/* How many elements `op` covers in an object of `object_bytes`. */
static inline size_t wisp__op_count(const struct wisp__op *op, size_t object_bytes)
{
    return op->count ? op->count : (object_bytes - op->offset) / op->stride;
}

/* Whether each element of the field is one strong pointer. */
static inline bool wisp__field_is_strong(const wisp_field *field)
{
    return field->kind == WISP_KIND_REF || field->kind == WISP_KIND_SOFT ||
           field->kind == WISP_KIND_SOFT_CLASS;
}

/* Checks one descriptor, without looking inside its base or embedded structs. */
int wisp__descriptor_check(const wisp_type *type);

/* The fork handlers hold the lock across fork. */
void wisp__layouts_lock(void);
void wisp__layouts_unlock(void);

#endif
