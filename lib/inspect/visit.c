/* Visiting live objects: the pause only lists them, and the list is a root until they are visited.
 *
 * The list is filled in a pause, and `next` moves only in a scope, so no pause races with either.
 */
#include <errno.h>

#include <wisp/object.h>
#include <wisp/reflect.h>
#include <wisp/root.h>
#include <wisp/trace.h>

#include "base/offheap.h"
#include "base/vector.h"
#include "collect/inspect.h"
#include "heap/marks.h"
#include "runtime/heap.h"

struct census {
    const struct wisp__space *space;
    const wisp_type *type;
    struct wisp__vector objects; /* of void * */
    size_t next;
    bool out_of_memory;
};

static bool note_object(void *obj, const struct wisp__page *page, void *arg)
{
    (void)page;
    struct census *census = arg;
    /* One that awaits its finalizer is marked only because the queue is a root. */
    if (wisp__mark(census->space, wisp__granule_of(census->space, obj)) & WISP__MARK_FINALIZED)
        return true;
    void **place = (void **)wisp__vector_push(&census->objects, sizeof obj);
    census->out_of_memory = !place;
    if (place)
        *place = obj;
    return place != NULL;
}

static void *object_at(const struct census *census, size_t index)
{
    return ((void *const *)census->objects.items)[index];
}

static void take_census(void *arg)
{
    struct census *census = arg;
    wisp__each_live_object(census->space, census->type, note_object, census);
}

static void trace_unvisited(wisp_tracer *tracer, void *arg)
{
    const struct census *census = arg;
    for (size_t i = census->next; i < census->objects.count; i++)
        wisp_trace(tracer, object_at(census, i));
}

static void visit_each(wisp_thread *t, struct census *census, wisp_visit_fn *visit, void *arg)
{
    wisp_enter(t);
    for (; census->next < census->objects.count; census->next++) {
        wisp_poll(t);
        void *obj = object_at(census, census->next);
        if (!wisp_is_killed(t, obj) && !visit(t, obj, arg))
            break;
    }
    wisp_leave(t);
}

int wisp_visit_objects(wisp_thread *t, const wisp_type *type, wisp_visit_fn *visit, void *arg)
{
    wisp__refuse_in_hook(__func__);
    if (!type || !visit)
        return wisp__fail(EINVAL, "wisp_visit_objects: the type or the callback is NULL");
    /* Not on the stack: a forked child keeps the root source, but not this thread. */
    struct census *census = wisp__calloc(1, sizeof *census);
    if (!census)
        return wisp__fail(ENOMEM, "no memory to visit the objects of type %s", type->name);
    *census = (struct census){.space = t->space, .type = type};

    wisp_root_source *source =
        wisp_root_source_callback(t->heap, "wisp_visit_objects", trace_unvisited, census);
    int error = source ? wisp__collect_and_inspect(t, take_census, census) : ENOMEM;
    if (!error && census->out_of_memory)
        error = wisp__fail(ENOMEM, "no memory to list the objects of type %s", type->name);
    if (!error)
        visit_each(t, census, visit, arg);
    wisp_root_source_free(source);
    wisp__free(census->objects.items);
    wisp__free(census);
    return error;
}
