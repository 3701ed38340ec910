/* A program outside the tree, in C and in C++, which tests/ship.sh builds against an installed
 * wisp. This header is its one type, and the work that each of its forms does. */
#ifndef ITEM_H
#define ITEM_H

#include <wisp.h>

typedef struct Item {
    struct Item *next;
} Item;
WISP_DECLARE(Item);

/* Whether a rooted item lives through a collection, and dies without its root. */
static inline bool collects(wisp_thread *t)
{
    wisp_enter(t);
    Item *item = WISP_NEW(t, Item);
    wisp_root *root = wisp_root_new(t, item);
    wisp_weak weak = wisp_weak_of(t, item);
    wisp_leave(t);

    bool ok = item && root && wisp_collect(t) == 0;
    wisp_enter(t);
    ok = ok && WISP_WEAK_GET(t, Item, weak) == item;
    wisp_leave(t);

    wisp_root_free(root);
    ok = ok && wisp_collect(t) == 0;
    wisp_enter(t);
    ok = ok && !wisp_weak_get(t, weak);
    wisp_leave(t);
    return ok;
}

static inline bool wisp_works(void)
{
    wisp_heap *heap = wisp_heap_create(NULL);
    wisp_thread *t = heap ? wisp_current(heap) : NULL;
    return t && collects(t) && wisp_heap_destroy(heap) == 0 && wisp_version() == WISP_VERSION;
}

#endif
