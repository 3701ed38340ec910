/* Makes a Shape from a soft class pointer, whose type is built in or comes from a plugin:
 *
 *   wisp-shapes examples/plugin/.libs Square
 *   wisp-shapes examples/plugin/.libs 'plugins/shapes#Circle' */
#include <stdio.h>

#include "shape.h"

WISP_EXPORT_TYPE(Shape, WISP_FIELDS(WISP_VALUE(Shape, size)));

typedef struct Square {
    Shape shape;
} Square;

static double square_area(const Shape *shape)
{
    return shape->size * shape->size;
}

static int square_init(wisp_thread *t, void *self)
{
    (void)t;
    ((Shape *)self)->area = square_area;
    return 0;
}

WISP_STATIC_TYPE(Square, WISP_BASE(Square, shape, Shape), .init = square_init);

static bool show(wisp_thread *t, const char *path)
{
    wisp_soft_class kind;
    if (wisp_soft_class_from_path(t, path, &kind) != 0 ||
        !wisp_soft_class_load(t, kind, WISP_TYPEOF(Shape)))
        return false;
    Shape *shape = WISP_SOFT_CLASS_NEW(t, Shape, kind);
    if (!shape)
        return false;
    shape->size = 2;
    printf("%s has area %.2f\n", wisp_type_of(t, shape)->name, shape->area(shape));
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        (void)fprintf(stderr, "usage: wisp-shapes PLUGIN_DIRECTORY TYPE_PATH\n");
        return 2;
    }
    wisp_heap *heap = wisp_heap_create(NULL);
    wisp_thread *t = heap ? wisp_attach(heap, "main") : NULL;
    bool shown = false;
    if (t && wisp_type_register(WISP_TYPEOF(Square)) == 0 &&
        wisp_mount_plugins(t, "plugins", argv[1]) == 0) {
        wisp_enter(t);
        shown = show(t, argv[2]);
        wisp_leave(t);
    }
    if (!shown)
        (void)fprintf(stderr, "wisp-shapes: %s\n", wisp_last_error());
    wisp_detach(t);
    wisp_heap_destroy(heap);
    return !shown;
}
