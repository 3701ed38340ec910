#include "collect/root_set.h"

#include "base/check.h"
#include "heap/finalizable.h"
#include "reflect/tracer.h"

static bool begin(const struct wisp__root_set_visitor *visitor, struct wisp__root_holder holder)
{
    return !visitor->begin || visitor->begin(&holder, visitor->arg);
}

static void visit_handle(const wisp_root *root, void *obj, void *arg)
{
    const struct wisp__root_set_visitor *visitor = arg;
    if (obj && begin(visitor, (struct wisp__root_holder){.kind = WISP__ROOT_HANDLE,
                                                         .name = atomic_load(&root->name)}))
        visitor->tracer->strong(visitor->tracer, obj);
}

static void visit_sources(const struct wisp__world *world,
                          const struct wisp__root_set_visitor *visitor,
                          struct wisp__root_work *work)
{
    for (const wisp_root_source *source = world->sources.first; source; source = source->next)
        if (begin(visitor,
                  (struct wisp__root_holder){.kind = WISP__ROOT_SOURCE, .name = source->name}))
            work->source_pointers += wisp__source_trace(source, visitor->tracer);
}

static void visit_locals(const struct wisp__world *world,
                         const struct wisp__root_set_visitor *visitor, struct wisp__root_work *work)
{
    for (const wisp_thread *t = world->threads; t; t = t->next, work->threads++)
        if (begin(visitor, (struct wisp__root_holder){WISP__ROOT_LOCALS, t->name, t}))
            work->stack_bytes += wisp__scan_locals(t, visitor->found, visitor->arg);
}

static void visit_finalizer_queue(const struct wisp__space *space,
                                  const struct wisp__root_set_visitor *visitor)
{
    if (!begin(visitor, (struct wisp__root_holder){.kind = WISP__ROOT_FINALIZER_QUEUE,
                                                   .name = "wisp-finalizer"}))
        return;
    WISP__EACH_FINALIZABLE_PAGE (space, page)
        if (atomic_load(&page->pending_finalizers) != 0)
            WISP__EACH_MARK_WITH (space, page, WISP__MARK_PENDING, granule)
                visitor->found(granule, visitor->arg);
}

struct wisp__root_work wisp__root_set_visit(struct wisp__world *world, unsigned kinds,
                                            const struct wisp__root_set_visitor *visitor)
{
    struct wisp__root_work work = {0};
    struct wisp__root_set_visitor for_handles = *visitor;
    if (kinds >> WISP__ROOT_HANDLE & 1)
        wisp__roots_visit(&world->roots, visit_handle, &for_handles);
    if (kinds >> WISP__ROOT_SOURCE & 1)
        visit_sources(world, visitor, &work);
    if (kinds >> WISP__ROOT_LOCALS & 1)
        visit_locals(world, visitor, &work);
    if (kinds >> WISP__ROOT_FINALIZER_QUEUE & 1)
        visit_finalizer_queue(world->space, visitor);
    return work;
}
