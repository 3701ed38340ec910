/* What the host and its plugins share. The host exports the descriptor. */
#ifndef SHAPE_H
#define SHAPE_H

#include <wisp.h>

typedef struct Shape {
    double size;
    double (*area)(const struct Shape *shape);
} Shape;
WISP_EXPORT_DECLARE(Shape);

#endif
