#include "collect/inspect.h"

#include "base/check.h"
#include "heap/marks.h"

void wisp__each_live_object(const struct wisp__space *space, const wisp_type *type,
                            bool (*visit)(void *obj, const struct wisp__page *page, void *arg),
                            void *arg)
{
    WISP__CHECK(wisp__is_stopped(space));
    for (const struct wisp__page *page = space->pages;
         page < space->pages + wisp__page_count(space); page++) {
        if (!page->pool || (type && !wisp_type_is_a(page->pool->layout->type, type)))
            continue;
        for (size_t slot = 0; slot < page->slot_count; slot++) {
            size_t granule = wisp__slot_granule(space, page, slot);
            if (wisp__mark_is_live(space, wisp__mark(space, granule)) &&
                !visit(wisp__address_of(space, granule), page, arg))
                return;
        }
    }
}
