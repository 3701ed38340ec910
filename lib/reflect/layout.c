#include "reflect/layout.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include <wisp/cxx/support.h>

#include "base/offheap.h"
#include "base/os.h"
#include "base/report.h"
#include "base/sanitizer.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t next_pool = 1; /* pool zero is the cursor that stays empty */
static const struct wisp__layout *latest;

_Static_assert(sizeof(struct wisp__lineage) == WISP_MAX_TYPE_DEPTH * sizeof(void *),
               "a lineage has every level");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a pointer's lowest byte comes first");

static const struct wisp__layout *compile(const wisp_type *type, uint32_t nesting);

static int too_deep(const wisp_type *type)
{
    return wisp__fail(EINVAL, "type %s: bases and embedded structs nest deeper than %d, or loop",
                      type->name, WISP_MAX_TYPE_DEPTH);
}

/* Compiles a base (`field` is NULL) or an embedded struct, and notes what `layout` inherits. */
static int absorb(struct wisp__layout *layout, const wisp_field *field, uint32_t nesting)
{
    const wisp_type *type = layout->type;
    const struct wisp__layout *part = compile(field ? field->target : type->base, nesting + 1);
    if (!part)
        return errno;
    if (part->flex)
        return wisp__fail(EINVAL, "type %s cannot hold %s, which has a flexible member", type->name,
                          part->type->name);
    if (field && (part->has_dispose || part->has_finalize))
        return wisp__fail(EINVAL, "type %s: field %s embeds %s, which has dispose or finalize",
                          type->name, field->name, part->type->name);
    /* A struct that is itself declared guarded makes all its fields so. */
    if (!layout->plain_field && !(field && field->guarded)) {
        layout->plain_field = part->plain_field;
        layout->plain_field_owner = part->plain_field_owner;
    }
    layout->has_hook |= part->has_hook;
    layout->has_init |= part->has_init;
    layout->has_dispose |= part->has_dispose;
    layout->has_finalize |= part->has_finalize;
    layout->depth = (uint32_t)wisp__max(layout->depth, part->depth + 1);
    layout->op_count += part->op_count;
    return layout->depth > WISP_MAX_TYPE_DEPTH ? too_deep(type) : 0;
}

/* Fills in all but the ops, and leaves an upper bound in op_count. */
static int summarize(struct wisp__layout *layout, const wisp_type *type, uint32_t nesting)
{
    *layout = (struct wisp__layout){.type = type,
                                    .depth = 1,
                                    .has_init = type->init != NULL,
                                    .has_dispose = type->dispose != NULL,
                                    .has_finalize = type->finalize != NULL,
                                    .has_hook =
                                        type->trace && type->trace != wisp__trace_leading_ephemeron,
                                    .op_count = type->field_count + 1};
    int error = type->base ? absorb(layout, NULL, nesting) : 0;
    for (size_t i = 0; i < type->field_count && !error; i++) {
        const wisp_field *field = &type->fields[i];
        if (field->flags & WISP_FIELD_FLEX)
            layout->flex = field;
        if (field->kind == WISP_KIND_STRUCT)
            error = absorb(layout, field, nesting);
        if (wisp__field_is_strong(field) && !field->guarded && !layout->plain_field) {
            layout->plain_field = field;
            layout->plain_field_owner = type;
        }
    }
    if (!error && type->guarded && layout->plain_field)
        error = wisp__fail(
            EINVAL, "type %s is guarded, but the field %s.%s is not declared with WISP_GUARDED",
            type->name, layout->plain_field_owner->name, layout->plain_field->name);
    return error;
}

static void append(struct wisp__layout *layout, struct wisp__op op)
{
    struct wisp__op *last = layout->op_count ? &layout->ops[layout->op_count - 1] : NULL;
    if (last && op.kind == WISP__OP_REFS && last->kind == WISP__OP_REFS && op.count != 0 &&
        last->offset + last->count * last->stride == op.offset)
        last->count += op.count;
    else
        layout->ops[layout->op_count++] = op;
}

static void append_part(struct wisp__layout *layout, const struct wisp__layout *part, size_t offset)
{
    for (size_t i = 0; i < part->op_count; i++) {
        struct wisp__op op = part->ops[i];
        op.offset += offset;
        append(layout, op);
    }
}

static void append_field(struct wisp__layout *layout, const wisp_field *field)
{
    /* Copying a part's ops makes tracing flat; copying many could grow without bound. */
    enum {
        MOST_OPS_TO_COPY = 32
    };
    struct wisp__op op = {.offset = field->offset, .count = field->count, .stride = field->size};
    if (wisp__field_is_strong(field)) {
        op.kind = field->flags & WISP_FIELD_UNTIL_KILLED ? WISP__OP_UNTIL_KILLED : WISP__OP_REFS;
#ifdef WISP__TSAN
        if (field->flags & WISP__FIELD_ANY_BITS)
            op.kind = WISP__OP_CHANGING_WORDS;
#endif
        append(layout, op);
    } else if (field->kind == WISP_KIND_STRUCT) {
        op.kind = WISP__OP_STRUCTS;
        op.element = wisp__layout_if_ready(field->target);
        if (field->count == 1 && op.element->op_count <= MOST_OPS_TO_COPY)
            append_part(layout, op.element, field->offset);
        else if (op.element->op_count != 0)
            append(layout, op);
    }
}

static void append_all(struct wisp__layout *layout)
{
    const wisp_type *type = layout->type;
    layout->op_count = 0;
    if (type->base)
        append_part(layout, wisp__layout_if_ready(type->base), 0);
    for (size_t i = 0; i < type->field_count; i++)
        if (&type->fields[i] != layout->flex)
            append_field(layout, &type->fields[i]);
    if (type->trace == wisp__trace_leading_ephemeron)
        append(layout, (struct wisp__op){.kind = WISP__OP_EPHEMERON, .count = 1});
    else if (type->trace)
        append(layout, (struct wisp__op){.kind = WISP__OP_HOOK, .count = 1, .hook = type->trace});
    size_t fixed_ops = layout->op_count;
    if (layout->flex)
        append_field(layout, layout->flex);
    layout->traces_flex = layout->op_count != fixed_ops;
    layout->is_guarded = !layout->has_hook && (type->guarded || layout->op_count == 0);
}

static void fill_lineage(struct wisp__layout *layout)
{
    const struct wisp__layout *base = wisp__layout_if_ready(layout->type->base);
    layout->level = base ? base->level + 1 : 0;
    uint32_t level = layout->level;
    for (const wisp_type *type = layout->type; type; type = type->base)
        layout->lineage->at_level[level--] = type;
}

/* A copy of `summary`, with room for its ops and its lineage. Its address has room for a level. */
static struct wisp__layout *new_layout(const struct wisp__layout *summary)
{
    size_t bytes = sizeof *summary + summary->op_count * sizeof *summary->ops;
    size_t align = UINT8_MAX + 1;
    struct wisp__layout *layout =
        wisp__calloc_aligned(align, wisp__round_up(bytes + sizeof *layout->lineage, align));
    if (layout) {
        memcpy(layout, summary, sizeof *summary);
        layout->lineage = (struct wisp__lineage *)&layout->ops[summary->op_count];
    }
    return layout;
}

/* Zero if the inline paths cannot allocate the type. They run no hook, and work out the slot from
 * the size rounded up to 16, or from the end of the last flexible element. */
static size_t inline_cursor_offset(const struct wisp__layout *layout)
{
    const size_t granule = (size_t)1 << WISP__GRANULE_SHIFT;
    const wisp_type *type = layout->type;
    const wisp_field *flex = layout->flex;
    size_t offset = (size_t)layout->first_pool * WISP__CURSOR_BYTES;
    if (layout->has_init)
        return 0;
    if (!flex)
        return type->size % type->align == 0 ? offset : 0;
    if (type->align > granule || flex->offset + flex->size > WISP__LARGEST_CLASS_BYTES ||
        type->size > wisp__max(wisp__round_up(flex->offset, granule), granule))
        return 0;
    return offset | flex->offset << WISP__FLEX_OFFSET_SHIFT | flex->size << WISP__FLEX_SIZE_SHIFT;
}

static void publish(struct wisp__layout *layout)
{
    const wisp_type *type = layout->type;
    layout->earlier = latest;
    latest = layout;
    __atomic_store_n(&type->wisp__state->cursor_offset, inline_cursor_offset(layout),
                     __ATOMIC_RELAXED);
    /* Release pairs with the acquire in wisp__layout_if_ready. */
    __atomic_store_n(&type->wisp__state->layout, (char *)layout + layout->level, __ATOMIC_RELEASE);
}

static const struct wisp__layout *compile(const wisp_type *type, uint32_t nesting)
{
    const struct wisp__layout *ready = wisp__layout_if_ready(type);
    if (ready)
        return ready;
    struct wisp__layout summary;
    if (wisp__descriptor_check(type) || (nesting > WISP_MAX_TYPE_DEPTH && too_deep(type)) ||
        summarize(&summary, type, nesting))
        return NULL;
    uint32_t pools = summary.flex ? WISP__POOLS_PER_FLEX_TYPE : 1;
    struct wisp__layout *layout = next_pool + pools > WISP__MAX_POOLS ? NULL : new_layout(&summary);
    if (!layout) {
        wisp__fail(ENOMEM, "type %s: no memory for its layout, or too many types", type->name);
        return NULL;
    }
    fill_lineage(layout);
    layout->first_pool = next_pool;
    next_pool += pools;
    append_all(layout);
    publish(layout);
    return layout;
}

const struct wisp__layout *wisp__layout_of(const wisp_type *type)
{
    const struct wisp__layout *layout = wisp__layout_if_ready(type);
    if (!layout) {
        wisp__layouts_lock();
        layout = compile(type, 1);
        wisp__layouts_unlock();
    }
    return layout;
}

int wisp_type_check(const wisp_type *type)
{
    wisp__refuse_in_hook("wisp_type_check");
    return wisp__layout_of(type) ? 0 : errno;
}

void wisp__layouts_lock(void)
{
    pthread_mutex_lock(&lock);
}

void wisp__layouts_unlock(void)
{
    pthread_mutex_unlock(&lock);
}
