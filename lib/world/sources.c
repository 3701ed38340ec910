#include "world/sources.h"

#include <errno.h>
#include <string.h>

#include <wisp/trace.h>

#include "base/offheap.h"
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
    source->next = world->sources.first;
    source->link_to_it = &world->sources.first;
    if (source->next)
        source->next->link_to_it = &source->next;
    world->sources.first = source;
    pthread_mutex_unlock(&world->sources.lock);
    return source;
}

void wisp_root_source_free(wisp_root_source *source)
{
    if (!source)
        return;
    wisp__refuse_in_hook("wisp_root_source_free");
    pthread_mutex_lock(&source->world->sources.lock);
    *source->link_to_it = source->next;
    if (source->next)
        source->next->link_to_it = source->link_to_it;
    pthread_mutex_unlock(&source->world->sources.lock);
    wisp__world_note_use(source->world);
    wisp__free(source);
}

void wisp__source_trace(const wisp_root_source *source, wisp_tracer *tracer)
{
    if (source->callback)
        source->callback(tracer, source->arg);
    for (size_t i = 0; i < source->count; i++)
        wisp_trace(tracer, source->pointers[i]);
}

void wisp__sources_destroy(struct wisp__sources *sources)
{
    for (wisp_root_source *source = sources->first, *next; source; source = next) {
        next = source->next;
        wisp__free(source);
    }
    pthread_mutex_destroy(&sources->lock);
}
