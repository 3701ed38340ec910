/* What the marker follows: nested structs, trace hooks, root sources and until-killed fields. */
#include "../support.h"

typedef struct {
    int id;
} Leaf;
WISP_STATIC_TYPE(Leaf);

static wisp_thread *t;

/* Each target that a test makes, and whether it should survive. */
static struct {
    size_t count;
    wisp_weak weaks[40000];
    bool strong[40000];
} targets;

static Leaf *target(bool strong)
{
    Leaf *leaf = WISP_NEW(t, Leaf);
    REQUIRE(leaf && targets.count < COUNT_OF(targets.weaks));
    targets.weaks[targets.count] = wisp_weak_of(t, leaf);
    targets.strong[targets.count++] = strong;
    return leaf;
}

static void check_targets(bool held)
{
    CHECK_EQ(wisp_collect(t), 0);
    for (size_t i = 0; i < targets.count; i++)
        CHECK_EQ(is_alive(t, targets.weaks[i]), held && targets.strong[i]);
    if (!held)
        targets.count = 0;
}

/* Closes the scope in which `obj` was built. */
static void leave_and_check(void *obj)
{
    wisp_root *root = wisp_root_new(t, obj);
    wisp_leave(t);
    check_targets(true);
    wisp_root_free(root);
    check_targets(false);
}

typedef struct {
    bool is_pointer;
    uintptr_t bits;
} Tagged;

static void trace_tagged(wisp_tracer *tracer, void *self)
{
    const Tagged *tagged = self;
    const void *obj;
    memcpy((void *)&obj, &tagged->bits, sizeof obj);
    if (tagged->is_pointer)
        wisp_trace(tracer, obj);
}

WISP_STATIC_TYPE(Tagged, .trace = trace_tagged);

typedef struct {
    Leaf *strong[2];
    Leaf *raw;
    wisp_weak weak[2];
    Tagged tagged[2];
} Inner;
WISP_STATIC_TYPE(Inner, WISP_FIELDS(WISP_REFS(Inner, strong, Leaf), WISP_RAW(Inner, raw),
                                    WISP_WEAKS(Inner, weak), WISP_STRUCTS(Inner, tagged, Tagged)));

typedef struct {
    char gap[24];
    Inner one;
    Inner several[2];
} Outer;
WISP_STATIC_TYPE(Outer,
                 WISP_FIELDS(WISP_STRUCT(Outer, one, Inner), WISP_STRUCTS(Outer, several, Inner)));

typedef struct {
    Outer fixed[2];
    Outer flexible[];
} Table;
WISP_STATIC_TYPE(Table, WISP_FIELDS(WISP_STRUCTS(Table, fixed, Outer),
                                    WISP_FLEX_STRUCTS(Table, flexible, Outer)));

static void fill_inner(Inner *inner)
{
    inner->raw = target(false);
    for (int i = 0; i < 2; i++) {
        inner->strong[i] = target(true);
        inner->weak[i] = wisp_weak_of(t, target(false));
        inner->tagged[i].bits = (uintptr_t)target(i) | targets.count % 16;
        inner->tagged[i].is_pointer = i;
    }
}

static void fill_outers(Outer *outers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fill_inner(&outers[i].one);
        fill_inner(&outers[i].several[0]);
        fill_inner(&outers[i].several[1]);
    }
}

static void nested_structs_are_traced_exactly(void)
{
    static const size_t counts[] = {0, 1, 7, 100, 1500};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        wisp_enter(t);
        Table *table = WISP_NEW_FLEX(t, Table, counts[i]);
        fill_outers(table->fixed, 2);
        fill_outers(table->flexible, counts[i]);
        leave_and_check(table);
    }
}

/* A random struct of strong pointers, plain words and earlier structs, each one or several. */
static const wisp_type *random_type(const wisp_type *const *earlier, size_t count, uint64_t *seed)
{
    wisp_field fields[4];
    wisp_type type = {.name = "Random", .align = 8, .fields = fields};
    if (count && tap_random(seed) % 3 == 0) {
        type.base = earlier[tap_random(seed) % count];
        type.size = type.base->size;
    }
    type.field_count = 1 + tap_random(seed) % COUNT_OF(fields);
    for (size_t i = 0; i < type.field_count; i++) {
        wisp_field *field = &fields[i];
        *field = (wisp_field){.name = &"abcd"[i],
                              .kind = tap_random(seed) % 2 ? WISP_KIND_REF : WISP_KIND_RAW,
                              .offset = type.size,
                              .size = 8,
                              .count = 1 + tap_random(seed) % 3};
        const wisp_type *part = count ? earlier[tap_random(seed) % count] : NULL;
        if (part && part->size < 2048 && tap_random(seed) % 2) {
            field->kind = WISP_KIND_STRUCT;
            field->target = part;
            field->size = part->size;
        }
        field->flags = field->count > 1 ? WISP_FIELD_ARRAY : 0;
        type.size += field->size * field->count;
    }
    return wisp_type_define(&type);
}

static void fill_by_reflection(const wisp_type *type, char *self)
{
    for (size_t f = 0; f < wisp_type_field_count(type); f++) {
        const wisp_field *field = wisp_type_field_at(type, f);
        for (size_t i = 0; i < field->count; i++) {
            char *at = self + field->offset + i * field->size;
            if (field->kind == WISP_KIND_STRUCT)
                fill_by_reflection(field->target, at);
            else
                *(Leaf **)(void *)at = target(field->kind == WISP_KIND_REF);
        }
    }
}

static void random_layouts_are_traced_exactly(void)
{
    uint64_t seed = tap_seed();
    for (int family = 0; family < 8; family++) {
        const wisp_type *types[8];
        for (size_t i = 0; i < COUNT_OF(types); i++) {
            types[i] = random_type(types, i, &seed);
            REQUIRE(types[i]);
            wisp_enter(t);
            void *obj = wisp_new(t, types[i], 0);
            fill_by_reflection(types[i], obj);
            leave_and_check(obj);
        }
    }
}

typedef struct {
    Outer *foreign;
} Wrapper;

static void trace_wrapper(wisp_tracer *tracer, void *self)
{
    Outer *foreign = ((Wrapper *)self)->foreign;
    wisp_trace_structs(tracer, WISP_TYPEOF(Outer), foreign, foreign ? 3 : 0);
}

WISP_STATIC_TYPE(Wrapper, .trace = trace_wrapper);

typedef struct {
    Wrapper wrapper;
    Tagged *other;
} SubWrapper;

static void trace_sub_wrapper(wisp_tracer *tracer, void *self)
{
    wisp_trace(tracer, ((SubWrapper *)self)->other);
}

WISP_STATIC_TYPE(SubWrapper, WISP_BASE(SubWrapper, wrapper, Wrapper), .trace = trace_sub_wrapper);

static void hooks_chain_and_reach_foreign_memory(void)
{
    static Outer foreign[3];
    CHECK_EQ(wisp_type_check(WISP_TYPEOF(Outer)), 0);
    wisp_enter(t);
    SubWrapper *sub = WISP_NEW(t, SubWrapper);
    sub->wrapper.foreign = foreign;
    fill_outers(foreign, 3);
    sub->other = WISP_NEW(t, Tagged);
    *sub->other = (Tagged){true, (uintptr_t)target(true)};
    leave_and_check(sub);
}

static void root_sources_hold_until_freed(void)
{
    static Leaf *globals[5];
    static Tagged tagged;
    wisp_heap *heap = wisp_thread_heap(t);
    wisp_root_source *range = wisp_root_source_range(heap, "globals", (void *)globals, 4);
    wisp_root_source *callback = wisp_root_source_callback(heap, "tagged", trace_tagged, &tagged);
    wisp_enter(t);
    for (size_t i = 1; i < COUNT_OF(globals); i++)
        globals[i] = target(i < 4);
    tagged = (Tagged){true, (uintptr_t)target(true)};
    wisp_leave(t);
    check_targets(true);
    wisp_root_source_free(range);
    wisp_root_source_free(callback);
    check_targets(false);
    CHECK(!wisp_root_source_callback(heap, "none", NULL, NULL) && errno == EINVAL);
    CHECK(!wisp_root_source_range(heap, "odd", (char *)globals + 1, 1) && errno == EINVAL);
    CHECK(!wisp_root_source_range(heap, "huge", (void *)globals, SIZE_MAX) && errno == EINVAL);
}

typedef struct {
    Leaf *until_killed;
    Leaf *always;
} Seat;
WISP_STATIC_TYPE(Seat, WISP_FIELDS(WISP_REF_UNTIL_KILLED(Seat, until_killed, Leaf),
                                   WISP_REF(Seat, always, Leaf)));

typedef struct {
    Seat first;
    Seat seats[];
} Hall;
WISP_STATIC_TYPE(Hall,
                 WISP_FIELDS(WISP_STRUCT(Hall, first, Seat), WISP_FLEX_STRUCTS(Hall, seats, Seat)));

static void until_killed_fields_let_go(void)
{
    enum {
        SEATS = 5000
    };
    wisp_enter(t);
    Hall *hall = WISP_NEW_FLEX(t, Hall, SEATS);
    wisp_root *root = wisp_root_new(t, hall);
    hall->first.until_killed = hall->first.always = WISP_NEW(t, Leaf);
    wisp_kill(t, hall->first.always);
    for (int i = 0; i < SEATS; i++) {
        Leaf *leaf = hall->seats[i].until_killed = WISP_NEW(t, Leaf);
        leaf->id = i;
        if (i % 2)
            wisp_kill(t, leaf);
    }
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 2 + SEATS / 2);
    wisp_enter(t);
    CHECK(!hall->first.until_killed && wisp_is_killed(t, hall->first.always));
    for (int i = 0; i < SEATS; i++)
        CHECK(i % 2 ? !hall->seats[i].until_killed : hall->seats[i].until_killed->id == i);
    wisp_leave(t);
    wisp_root_free(root);
}

static const char *forbidden_call;
static wisp_buffer *some_buffer;

static void make_forbidden_call(wisp_tracer *tracer, void *self)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    if (strcmp(forbidden_call, "wisp_new") == 0)
        WISP_NEW(t, Leaf);
    else if (strcmp(forbidden_call, "wisp_collect") == 0)
        wisp_collect(t);
    else if (strcmp(forbidden_call, "wisp_mutex_lock") == 0)
        wisp_mutex_lock(t, &mutex);
    else if (strcmp(forbidden_call, "wisp_type_check") == 0)
        wisp_type_check(WISP_TYPEOF(Leaf));
    else if (strcmp(forbidden_call, "wisp_enter") == 0)
        wisp_enter(t);
    else if (strcmp(forbidden_call, "wisp_array_clear") == 0)
        wisp_array_clear(t, NULL);
    else if (strcmp(forbidden_call, "wisp_buffer_length") == 0)
        wisp_buffer_length(some_buffer);
    else
        wisp_trace_structs(tracer, WISP_TYPEOF(Seat), self, 1);
}

typedef Seat Offender;
WISP_STATIC_TYPE(Offender, .trace = make_forbidden_call);

static void offend_in_trace_hook(void)
{
    t = open_heap(NULL);
    wisp_enter(t);
    some_buffer = wisp_buffer_new(t);
    WISP_NEW(t, Leaf);
    wisp_root_new(t, WISP_NEW(t, Offender));
    wisp_collect(t);
}

static void offend_in_root_callback(void)
{
    static Seat seat;
    t = open_heap(NULL);
    wisp_root_source_callback(wisp_thread_heap(t), "offender", make_forbidden_call, &seat);
    wisp_collect(t);
}

static void hooks_may_not_lock_or_allocate(void)
{
    static const char *const calls[] = {
        "wisp_new",   "wisp_collect",     "wisp_mutex_lock",    "wisp_type_check",
        "wisp_enter", "wisp_array_clear", "wisp_buffer_length", "wisp_trace_structs"};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        forbidden_call = calls[i];
        if (!CHECK(aborts_saying(offend_in_trace_hook, calls[i])) ||
            !CHECK(aborts_saying(offend_in_root_callback, calls[i])))
            printf("# for %s\n", calls[i]);
    }
}

int main(void)
{
    TAP_RUN(hooks_may_not_lock_or_allocate);
    t = open_heap(NULL);
    TAP_RUN(nested_structs_are_traced_exactly);
    TAP_RUN(random_layouts_are_traced_exactly);
    TAP_RUN(hooks_chain_and_reach_foreign_memory);
    TAP_RUN(root_sources_hold_until_freed);
    TAP_RUN(until_killed_fields_let_go);
    close_heap(t);
    return tap_done();
}
