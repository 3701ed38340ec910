#include "reflect/tracer.h"

#include "base/report.h"

void wisp_trace(wisp_tracer *tracer, const void *obj)
{
    tracer->reports++;
    if (obj)
        tracer->strong(tracer, obj);
}

void wisp_trace_structs(wisp_tracer *tracer, const wisp_type *type, void *structs, size_t count)
{
    if (count == 0)
        return;
    const struct wisp__layout *layout = wisp__layout_if_ready(type);
    if (!layout || layout->flex)
        wisp__misuse("wisp_trace_structs", NULL,
                     "type %s is flexible, or has not passed wisp_type_check",
                     type ? type->name : "NULL");
    tracer->reports += count;
    tracer->structs(tracer, layout, structs, count);
}

void wisp_trace_ephemeron(wisp_tracer *tracer, void **key, void **value)
{
    tracer->reports++;
    tracer->ephemeron(tracer, key, value);
}

void wisp__trace_leading_ephemeron(wisp_tracer *tracer, void *self)
{
    wisp_trace_ephemeron(tracer, self, (void **)self + 1);
}
