/* Descriptors made at run time. Heaps and compiled layouts keep pointers to a descriptor, so one
 * that passes its check is never freed. */
#include <errno.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

#include <wisp/reflect.h>

#include "base/offheap.h"
#include "base/report.h"

struct piece {
    struct piece *next;
    alignas(max_align_t) char bytes[];
};

struct described {
    wisp_type type;
    struct wisp__type_state state;
    struct piece *pieces;
    struct described *next;
};

/* After the first error, the copying functions give NULL. */
struct copier {
    const wisp_type *original;
    struct described *copy;
    int error;
};

/* Keeps them visible to leak checkers. */
static struct described *_Atomic all_described;

static void *copy_items(struct copier *copier, const void *items, size_t count, size_t size)
{
    if (!items || !count || copier->error)
        return NULL;
    struct piece *piece = NULL;
    if (count <= (PTRDIFF_MAX - sizeof *piece) / size)
        piece = wisp__malloc(sizeof *piece + count * size);
    if (!piece) {
        copier->error = wisp__fail(ENOMEM, "no memory to copy a type's description");
        return NULL;
    }
    piece->next = copier->copy->pieces;
    copier->copy->pieces = piece;
    return memcpy(piece->bytes, items, count * size);
}

static const char *copy_text(struct copier *copier, const char *text)
{
    return text ? copy_items(copier, text, strlen(text) + 1, 1) : NULL;
}

static const wisp_enum *copy_enum(struct copier *copier, const wisp_enum *names)
{
    wisp_enum *copy = copy_items(copier, names, 1, sizeof *names);
    if (!copy)
        return NULL;
    wisp_enumerator *values = copy_items(copier, copy->values, copy->count, sizeof *values);
    if (!values && copy->count && !copier->error)
        copier->error = wisp__fail(EINVAL, "an enum counts values but has none");
    for (size_t i = 0; values && i < copy->count; i++)
        values[i].name = copy_text(copier, values[i].name);
    copy->name = copy_text(copier, copy->name);
    copy->values = values;
    return copy;
}

/* Replaces what a copied field points to with copies. */
static void adopt_field(struct copier *copier, wisp_field *field)
{
    for (int depth = 0; field; depth++) {
        if (depth > WISP_MAX_TYPE_DEPTH) {
            copier->error =
                wisp__fail(EINVAL, "element descriptions nest deeper than %d", WISP_MAX_TYPE_DEPTH);
            return;
        }
        field->name = copy_text(copier, field->name);
        field->enumeration = copy_enum(copier, field->enumeration);
        if (field->target == copier->original)
            field->target = &copier->copy->type;
        wisp_field *element = copy_items(copier, field->element, 1, sizeof *element);
        field->element = element;
        field = element;
    }
}

static const char *const *copy_names(struct copier *copier, const char *const *names)
{
    size_t count = 0;
    while (names && names[count])
        count++;
    const char **copy =
        (const char **)copy_items(copier, (const void *)names, count + 1, sizeof *names);
    for (size_t i = 0; copy && i < count; i++)
        copy[i] = copy_text(copier, copy[i]);
    return copy;
}

static void adopt_type(struct copier *copier, wisp_type *type)
{
    type->name = copy_text(copier, type->name);
    if (type->base == copier->original)
        type->base = type;

    wisp_field *fields = copy_items(copier, type->fields, type->field_count, sizeof *fields);
    for (size_t i = 0; fields && i < type->field_count; i++)
        adopt_field(copier, &fields[i]);
    type->fields = fields;

    wisp_rename *renames = copy_items(copier, type->renames, type->rename_count, sizeof *renames);
    for (size_t i = 0; renames && i < type->rename_count; i++) {
        renames[i].field = copy_text(copier, renames[i].field);
        renames[i].formerly = copy_text(copier, renames[i].formerly);
    }
    type->renames = renames;
    type->transient = copy_names(copier, type->transient);
}

static void discard(struct described *copy)
{
    while (copy->pieces) {
        struct piece *piece = copy->pieces;
        copy->pieces = piece->next;
        wisp__free(piece);
    }
    wisp__free(copy);
}

const wisp_type *wisp_type_define(const wisp_type *description)
{
    wisp__refuse_in_hook(__func__);
    if (!description) {
        wisp__fail(EINVAL, "wisp_type_define: the description is NULL");
        return NULL;
    }
    struct described *copy = wisp__calloc(1, sizeof *copy);
    if (!copy) {
        wisp__fail(ENOMEM, "no memory to copy a type's description");
        return NULL;
    }
    copy->type = *description;
    copy->type.wisp__state = &copy->state;
    struct copier copier = {.original = description, .copy = copy};
    adopt_type(&copier, &copy->type);
    int error = copier.error ? copier.error : wisp_type_check(&copy->type);
    if (error) {
        discard(copy);
        errno = error;
        return NULL;
    }
    copy->next = atomic_exchange(&all_described, copy);
    return &copy->type;
}
