#include "world/sources.h"

#include <errno.h>
#include <string.h>

#include "base/check.h"
#include "base/list.h"
#include "base/offheap.h"
#include "reflect/tracer.h"
#include "world/world.h"

wisp_root_source *wisp__source_add(struct wisp__world *world, const char *name,
                                   const wisp_root_source *model)
{
    name = name ? name : "unnamed";
    size_t name_bytes = strlen(name) + 1;
    wisp_root_source *source = wisp__malloc(sizeof *source + name_bytes);
    if (!source) {
        wisp__fail(ENOMEM, "no memory for the root source %s", name);
        return NULL;
    }
    memcpy(source, model, sizeof *source);
    memcpy(source->name, name, name_bytes);
    source->world = world;
    pthread_mutex_lock(&world->sources.lock);
    WISP__LIST_PUSH(world->sources.first, source);
    pthread_mutex_unlock(&world->sources.lock);
    return source;
}

void wisp_root_source_free(wisp_root_source *source)
{
    if (!source)
        return;
    wisp__refuse_in_hook("wisp_root_source_free");
    pthread_mutex_lock(&source->world->sources.lock);
    WISP__LIST_REMOVE(source);
    pthread_mutex_unlock(&source->world->sources.lock);
    wisp__world_note_use(source->world);
    wisp__free(source);
}

size_t wisp__source_trace(const wisp_root_source *source, wisp_tracer *tracer)
{
    WISP__CHECK(wisp__is_stopped(source->world->space));
    size_t before = tracer->reports;
    if (source->callback)
        source->callback(tracer, source->arg);
    for (void *const *at = source->pointers, *const *end = at ? at + source->count : at; at != end;
         at++)
        if (*at)
            tracer->strong(tracer, *at);
    return tracer->reports - before + source->count;
}

void wisp__sources_destroy(struct wisp__sources *sources)
{
    for (wisp_root_source *source = sources->first, *next; source; source = next) {
        next = source->next;
        wisp__free(source);
    }
    pthread_mutex_destroy(&sources->lock);
}
