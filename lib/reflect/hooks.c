#include "reflect/hooks.h"

#include <string.h>

#include <wisp/object.h>

static int init_field(wisp_thread *t, const wisp_field *field, char *self, size_t count)
{
    const struct wisp__layout *part = wisp__layout_if_ready(field->target);
    int error = 0;
    for (size_t i = 0; part->has_init && i < count && !error; i++)
        error = wisp__run_init(t, part, self + field->offset + i * field->size, 0);
    return error;
}

int wisp__run_init(wisp_thread *t, const struct wisp__layout *layout, void *self, size_t flex_count)
{
    const wisp_type *type = layout->type;
    int error = type->base ? wisp__run_init(t, wisp__layout_if_ready(type->base), self, 0) : 0;
    for (size_t i = 0; i < type->field_count && !error; i++) {
        const wisp_field *field = &type->fields[i];
        if (field->kind == WISP_KIND_STRUCT)
            error = init_field(t, field, self, field == layout->flex ? flex_count : field->count);
    }
    return error || !type->init ? error : type->init(t, self);
}

int wisp__init_by_zeroing(wisp_thread *t, void *self)
{
    memset(self, 0, wisp_size_of(t, self));
    return 0;
}

void wisp__run_dispose(wisp_thread *t, const wisp_type *type, void *self)
{
    for (; type; type = type->base)
        if (type->dispose)
            type->dispose(t, self);
    WISP_KEEP(self);
}

void wisp__run_finalize(wisp_thread *t, const wisp_type *type, void *self)
{
    for (; type; type = type->base)
        if (type->finalize)
            type->finalize(t, self);
    WISP_KEEP(self);
}
