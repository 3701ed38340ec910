/* What stands behind wisp/trace.h. The marker is one tracer; a tool can embed this in its own. */
#ifndef WISP_REFLECT_TRACER_H
#define WISP_REFLECT_TRACER_H

#include <wisp/trace.h>

#include "reflect/layout.h"

struct wisp_tracer {
    void (*strong)(wisp_tracer *tracer, const void *obj);
    void (*structs)(wisp_tracer *tracer, const struct wisp__layout *layout, char *structs,
                    size_t count);
    void (*ephemeron)(wisp_tracer *tracer, void **key, void **value);
    size_t reports; /* calls of wisp_trace so far, NULL or not */
};

#endif
