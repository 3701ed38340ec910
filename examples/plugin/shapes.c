/* A plugin. It offers Circle, which is a Shape, and Palette, which is not. */
#include "shape.h"

typedef struct Circle {
    Shape shape;
} Circle;

static double circle_area(const Shape *shape)
{
    return 3.141592653589793 * shape->size * shape->size;
}

static int circle_init(wisp_thread *t, void *self)
{
    (void)t;
    ((Shape *)self)->area = circle_area;
    return 0;
}

WISP_TYPE(Circle, WISP_BASE(Circle, shape, Shape), .init = circle_init);

typedef struct Palette {
    uint32_t colors[16];
} Palette;
WISP_TYPE(Palette);

WISP_PLUGIN(WISP_TYPEOF(Circle), WISP_TYPEOF(Palette));
