#include "reflect/edges.h"

#include <stdio.h>
#include <string.h>

#include <wisp/cxx/support.h>

#include "base/sanitizer.h"

static void walk_struct(struct wisp__edge_walker *walker, const wisp_type *type, char *self,
                        size_t bytes, const struct wisp__edge_path *outer);

static void walk_field(struct wisp__edge_walker *walker, struct wisp__edge_path *path, char *first,
                       size_t count)
{
    const wisp_field *field = path->field;
    if (wisp__field_is_strong(field)) {
        for (; path->index < count; path->index++) {
            void **word = (void **)first + path->index;
            const void *target =
                field->flags & WISP__FIELD_ANY_BITS ? wisp__read_any_bits(word) : *word;
            if (target)
                walker->visit(walker, &(struct wisp__edge){target, path, NULL, word});
        }
    } else if (field->kind == WISP_KIND_STRUCT) {
        for (; path->index < count; path->index++)
            walk_struct(walker, field->target, first + path->index * field->size, field->size,
                        path);
    } else if (walker->visit_other && field->kind == WISP_KIND_WEAK) {
        for (; path->index < count; path->index++)
            walker->visit_other(walker, path, first + path->index * field->size, 1);
    } else if (walker->visit_other) {
        walker->visit_other(walker, path, first, count);
    }
}

static void walk_struct(struct wisp__edge_walker *walker, const wisp_type *type, char *self,
                        size_t bytes, const struct wisp__edge_path *outer)
{
    if (type->base)
        walk_struct(walker, type->base, self, bytes, outer);
    for (size_t i = 0; i < type->field_count; i++) {
        const wisp_field *field = &type->fields[i];
        walk_field(walker, &(struct wisp__edge_path){outer, field, 0}, self + field->offset,
                   field->count ? field->count : (bytes - field->offset) / field->size);
    }
    if (type->trace) {
        const struct wisp__edge_path *outer_hook = walker->in_hook;
        struct wisp__edge_path hook = {outer, NULL, 0};
        walker->in_hook = &hook;
        type->trace(&walker->tracer, self);
        walker->in_hook = outer_hook;
    }
}

static void trace_strong(wisp_tracer *tracer, const void *obj)
{
    struct wisp__edge_walker *walker = (struct wisp__edge_walker *)tracer;
    walker->visit(walker, &(struct wisp__edge){obj, walker->in_hook, NULL, NULL});
}

static void trace_structs(wisp_tracer *tracer, const struct wisp__layout *layout, char *structs,
                          size_t count)
{
    struct wisp__edge_walker *walker = (struct wisp__edge_walker *)tracer;
    const wisp_type *type = layout->type;
    for (size_t i = 0; i < count; i++)
        walk_struct(walker, type, structs + i * type->size, type->size, walker->in_hook);
}

static void trace_ephemeron(wisp_tracer *tracer, void **key, void **value)
{
    struct wisp__edge_walker *walker = (struct wisp__edge_walker *)tracer;
    if (*value)
        walker->visit(walker, &(struct wisp__edge){*value, walker->in_hook, *key, NULL});
}

struct wisp__edge_walker wisp__edge_walker(void (*visit)(struct wisp__edge_walker *,
                                                         const struct wisp__edge *))
{
    return (struct wisp__edge_walker){
        .tracer = {.strong = trace_strong, .structs = trace_structs, .ephemeron = trace_ephemeron},
        .visit = visit};
}

void wisp__edges_walk(struct wisp__edge_walker *walker, const wisp_type *type, void *obj,
                      size_t bytes)
{
    walk_struct(walker, type, obj, bytes, NULL);
}

static size_t append(char *out, size_t size, size_t used, const char *text)
{
    size_t length = strnlen(text, size - used - 1);
    memcpy(out + used, text, length);
    out[used + length] = '\0';
    return used + length;
}

size_t wisp__edge_path_format(char *out, size_t size, const struct wisp__edge_path *path,
                              size_t index_limit)
{
    out[0] = '\0';
    if (!path)
        return 0;
    size_t used = wisp__edge_path_format(out, size, path->outer, index_limit);
    if (used != 0)
        used = append(out, size, used, ".");
    used = append(out, size, used, path->field ? path->field->name : "(trace hook)");
    if (path->field && (path->field->flags & (WISP_FIELD_ARRAY | WISP_FIELD_FLEX))) {
        char index[24] = "[]";
        if (path->index < index_limit)
            (void)snprintf(index, sizeof index, "[%zu]", path->index);
        used = append(out, size, used, index);
    }
    return used;
}
