/* Gets and casts through a base type, beside the same get of objects that have exactly that type.
 * The variant is the call, and then how far below the base the objects' types are. */
#include "bench/memory/memory.h"

enum {
    LEAST_GETS = 1 << 18,
    SIBLINGS = 16
};

#define HOT .size = {1024, 1024, 1024}
#define TARGET .targets = {{"time", "exact", 1.5}}

static const bench_row base_rows[] = {
    {"base/weak", "Weak get through the direct base", "base", "weak-1", "wisp exact", HOT, TARGET},
    {"base/deep", "Weak get through a base 62 levels up", "base", "weak-62", "wisp exact", HOT,
     TARGET},
    {"base/mixed", "Weak get, 64K objects of the base itself and of 16 subtypes", "base", "weak-0",
     "wisp exact", .size = {65536, 65536, 1024}, TARGET},
    {"base/cold", "Weak get through a base, 4M objects in random order", "base", "weak-4",
     "wisp exact", .size = {4 * MIB, MIB, 1024}, .slow = true, TARGET},
    {"base/soft", "Soft get through a base 62 levels up", "base", "soft-62", "wisp exact", HOT,
     TARGET},
    {"base/cast", "WISP_CAST to a base 62 levels up, beside a weak get", "base", "cast-62",
     "wisp exact", HOT, TARGET},
};
BENCH_ROWS(base_rows);

typedef struct {
    uint64_t value;
    uint64_t padding[3];
} Entity;
WISP_STATIC_TYPE(Entity);

/* With a base of its own, so that the compiler does not know its level. */
typedef struct {
    Entity entity;
} Shape;
WISP_STATIC_TYPE(Shape, WISP_BASE(Shape, entity, Entity));

struct references {
    wisp_thread *t;
    uint64_t laps;
    void **objects;
    wisp_weak *weaks;
    wisp_soft *softs;
};

#define GET_LOOP(name, element, get)                                                               \
    BENCH_LOOP static uint64_t name(const bench_job *job, unsigned index, void *arg)               \
    {                                                                                              \
        (void)index;                                                                               \
        const struct references all = *(const struct references *)arg;                             \
        uint64_t sum = 0, count = job->size;                                                       \
        for (uint64_t lap = 0; lap < all.laps; lap++) {                                            \
            for (uint64_t i = 0; i < count; i++)                                                   \
                sum += ((const Entity *)bench_need(get(all.t, Shape, all.element)))->value;        \
            BENCH_BARRIER();                                                                       \
        }                                                                                          \
        return sum;                                                                                \
    }

GET_LOOP(get_weaks, weaks[i], WISP_WEAK_GET)
GET_LOOP(get_softs, softs[i], WISP_SOFT_GET)
GET_LOOP(cast_objects, objects[i], WISP_CAST)

static const wisp_type *new_subtype(unsigned long levels)
{
    const wisp_type *type = WISP_TYPEOF(Shape);
    while (levels--)
        type = wisp_type_define(&(wisp_type){
            .name = "Subshape", .size = sizeof(Shape), .align = _Alignof(Shape), .base = type});
    if (!type)
        bench_fail("%s", wisp_last_error());
    return type;
}

static bool is_call(const bench_job *job, const char *call)
{
    return strncmp(job->variant, call, strlen(call)) == 0;
}

static void run(const bench_job *job, bool exact)
{
    size_t count = job->size;
    unsigned long levels = strtoul(strchr(job->variant, '-') + 1, NULL, 10);
    /* Level zero stands for a mixture, in which every other object has the base type itself. */
    const wisp_type *types[SIBLINGS];
    for (size_t i = 0; i < SIBLINGS; i++)
        types[i] = new_subtype(exact ? 0 : levels ? levels : i + 1);

    mm_start(job);
    wisp_thread *t = mm_attach();
    struct references all = {
        t, count < LEAST_GETS ? LEAST_GETS / count : 1, (void **)bench_table(count, sizeof(void *)),
        bench_table(count, sizeof *all.weaks), bench_table(count, sizeof *all.softs)};
    const uint32_t *order = bench_shuffled(count);
    bench_need(wisp_root_source_range(mm_heap, "objects", (void *)all.objects, count));
    wisp_enter(t);
    for (size_t i = 0; i < count; i++) {
        size_t at = order[i];
        const wisp_type *type = !levels && i % 2 ? WISP_TYPEOF(Shape) : types[i / 2 % SIBLINGS];
        Shape *shape = all.objects[at] = bench_need(wisp_new(t, type, 0));
        shape->entity.value = i;
        all.weaks[at] = wisp_weak_of(t, shape);
        char path[32];
        /* The objects keep their entries alive. */
        if (is_call(job, "soft") &&
            (snprintf(path, sizeof path, "shapes/%zu", i) < 0 ||
             wisp_path_publish(t, path, shape, 0) || wisp_soft_from_path(t, path, &all.softs[at])))
            bench_fail("%s", wisp_last_error());
    }
    mm_collect(t);
    bench_thread_fn *body = is_call(job, "soft")             ? get_softs
                            : is_call(job, "cast") && !exact ? cast_objects
                                                             : get_weaks;
    bench_metric("time", "ns", bench_repeat(job, body, &all) / (double)(count * all.laps));
    wisp_leave(t);
    wisp_detach(t);
}

static void run_subtypes(const bench_job *job)
{
    run(job, false);
}
BENCH_WORK("base", "wisp", run_subtypes);

static void run_exact(const bench_job *job)
{
    run(job, true);
}
BENCH_WORK("base", "exact", run_exact);
