/* Dereferencing a GWeakRef. */
#include "bench/bench.h"

#include <glib-object.h>

typedef GWeakRef Ref;
typedef struct Reader Reader;
typedef struct Object {
    GObject parent;
    uint64_t value;
    Ref next;
} Object;

#define reader_begin() NULL
#define reader_end(reader) ((void)(reader))

static void make_objects(const bench_job *job, Object **objects)
{
    bench_version("GLib %u.%u.%u", glib_major_version, glib_minor_version, glib_micro_version);
    GType type = g_type_register_static_simple(G_TYPE_OBJECT, "BenchObject", sizeof(GObjectClass),
                                               NULL, sizeof(Object), NULL, 0);
    for (size_t i = 0; i < job->size; i++)
        objects[i] = g_object_new(type, NULL);
}

static void point(Reader *reader, Ref *ref, Object **objects, size_t i)
{
    (void)reader;
    g_weak_ref_init(ref, objects[i]);
}

static inline const Ref *follow(Reader *reader, const Ref *ref, uint64_t *sum)
{
    (void)reader;
    Object *object = g_weak_ref_get((Ref *)ref);
    if (!object)
        bench_fail("a live object is missing");
    *sum += object->value;
    g_object_unref(object);
    return &object->next;
}

#include "bench/work/get_loops.h"
BENCH_WORK("get", "gweakref", run_get);
