/* Field lists, the registry, types described at run time, and visiting live objects. */
#include "../support.h"
#include "base/testing.h"

typedef struct {
    int id;
    int shadowed;
} Base;
WISP_STATIC_TYPE(Base, WISP_FIELDS(WISP_VALUE(Base, id), WISP_VALUE(Base, shadowed)));

typedef struct {
    Base base;
} Middle;
WISP_STATIC_TYPE(Middle, WISP_BASE(Middle, base, Base));

typedef struct {
    Middle middle;
    double shadowed;
} Derived;
WISP_STATIC_TYPE(Derived, WISP_BASE(Derived, middle, Middle),
                 WISP_FIELDS(WISP_VALUE(Derived, shadowed)));

static wisp_thread *t;

static void fields_include_inherited_ones(void)
{
    const wisp_type *type = WISP_TYPEOF(Derived);
    CHECK_EQ(wisp_type_field_count(type), 3);
    CHECK(wisp_type_field_at(type, 0) == wisp_type_field(type, "id"));
    CHECK(wisp_type_field_at(type, 1) == wisp_type_field(WISP_TYPEOF(Middle), "shadowed"));
    CHECK(wisp_type_field_at(type, 2) == wisp_type_field(type, "shadowed"));
    CHECK_EQ(wisp_type_field(type, "shadowed")->kind, WISP_KIND_FLOAT);
    CHECK(!wisp_type_field_at(type, 3) && errno == ERANGE);
    CHECK(!wisp_type_field(type, "i") && errno == ENOENT);
    CHECK(!wisp_type_field(NULL, "id") && errno == EINVAL);
}

static const wisp_enum colors = WISP_ENUM_INIT("Color", {"red", 1}, {"scarlet", 1}, {"none", -1});

static void enums_have_names(void)
{
    int64_t value = 0;
    CHECK(strcmp(wisp_enum_name(&colors, 1), "red") == 0);
    CHECK(!wisp_enum_name(&colors, 0) && errno == ENOENT);
    CHECK(wisp_enum_value(&colors, "none", &value) == 0 && value == -1);
    CHECK(wisp_enum_value(&colors, "re", &value) == ENOENT && value == -1);
}

static const wisp_type *describe_empty(const char *name)
{
    const wisp_type *type = wisp_type_define(&(wisp_type){.name = name, .size = 8, .align = 8});
    REQUIRE(type);
    return type;
}

static void a_name_has_one_type(void)
{
    const wisp_type *rival = describe_empty("Base");
    CHECK(!wisp_type_find("Base") && errno == ENOENT);
    CHECK_EQ(wisp_type_register(WISP_TYPEOF(Base)), 0);
    CHECK_EQ(wisp_type_register(WISP_TYPEOF(Base)), 0);
    CHECK_EQ(wisp_type_register(rival), EEXIST);
    CHECK_EQ(wisp_type_unregister(rival), ENOENT);
    CHECK(wisp_type_find("Base") == WISP_TYPEOF(Base));
    CHECK_EQ(wisp_type_unregister(WISP_TYPEOF(Base)), 0);
    CHECK(!wisp_type_find("Base"));
    CHECK_EQ(wisp_type_register(rival), 0);
    CHECK(wisp_type_find("Base") == rival);
    CHECK_EQ(wisp_type_register(NULL), EINVAL);
    CHECK_EQ(wisp_type_unregister(NULL), ENOENT);
}

enum {
    CONTESTED_NAMES = 1500
};
static atomic_int registrations;

static void yield_at_publish(const char *step)
{
    if (strcmp(step, "intern.publish") == 0 && registrations % 16 == 0)
        sched_yield();
}

static void *register_names(void *unused)
{
    for (int i = 0; i < CONTESTED_NAMES; i++) {
        char name[32];
        snprintf(name, sizeof name, "Contested%d", i);
        const wisp_type *type = describe_empty(name);
        int error = wisp_type_register(type);
        registrations += error == 0;
        CHECK_EQ(error, wisp_type_find(name) == type ? 0 : EEXIST);
        CHECK(strcmp(wisp_type_find(name)->name, name) == 0);
    }
    return unused;
}

static void one_registration_wins_a_race(void)
{
    wisp__test_on_step = yield_at_publish;
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(register_names, NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join_thread(threads[i]);
    wisp__test_on_step = (void (*)(const char *))0;
    CHECK_EQ(registrations, CONTESTED_NAMES);
}

/* Every part of the description is overwritten before this returns. */
static const wisp_type *describe_node(void)
{
    static struct {
        char names[5][8];
        wisp_enumerator value;
        wisp_enum states;
        wisp_rename rename;
        wisp_field child, fields[3];
        wisp_type type;
    } d;
    memcpy(d.names, (char[5][8]){"Node", "next", "state", "kids", "busy"}, sizeof d.names);
    d.value = (wisp_enumerator){d.names[4], 3};
    d.states = (wisp_enum){d.names[2], &d.value, 1};
    d.rename = (wisp_rename){d.names[2], d.names[4]};
    d.child = (wisp_field){.kind = WISP_KIND_REF, .size = 8, .count = 1, .target = &d.type};
    for (size_t i = 0; i < 3; i++) {
        d.fields[i] = d.child;
        d.fields[i].name = d.names[i + 1];
        d.fields[i].offset = 8 * (i + 1);
    }
    d.fields[1].kind = WISP_KIND_ENUM;
    d.fields[1].target = NULL;
    d.fields[1].enumeration = &d.states;
    d.fields[2].target = WISP_TYPEOF(wisp_array);
    d.fields[2].element = &d.child;
    d.type = (wisp_type){.name = d.names[0],
                         .size = 32,
                         .align = 8,
                         .base = WISP_TYPEOF(Base),
                         .fields = d.fields,
                         .field_count = 3,
                         .renames = &d.rename,
                         .rename_count = 1};
    const wisp_type *type = wisp_type_define(&d.type);
    memset(&d, 0x55, sizeof d);
    return type;
}

static void a_described_type_is_a_full_copy(void)
{
    const wisp_type *type = describe_node();
    REQUIRE(type);
    CHECK(strcmp(type->name, "Node") == 0 && strcmp(type->renames[0].formerly, "busy") == 0);
    wisp_enter(t);
    void *head = wisp_new(t, type, 0);
    void *next = wisp_new(t, type, 0);
    wisp_array *kids = wisp_array_new(t, wisp_type_field(type, "kids")->element);
    CHECK(wisp_array_element(kids)->target == type);
    CHECK_EQ(wisp_field_set(t, head, "kids", wisp_value_ref(kids)), 0);
    CHECK_EQ(wisp_field_set(t, head, "next", wisp_value_ref(kids)), EINVAL);
    CHECK_EQ(wisp_field_set(t, head, "next", wisp_value_ref(next)), 0);
    CHECK_EQ(wisp_field_set(t, head, "state", wisp_value_text("busy", 4)), 0);
    CHECK_EQ(wisp_field_set(t, head, "id", wisp_value_int(9)), 0);
    CHECK_EQ(WISP_CAST(t, Base, head)->id, 9);
    wisp_root *root = wisp_root_new(t, head);
    wisp_weak weak = wisp_weak_of(t, next);
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(is_alive(t, weak));
    wisp_root_free(root);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(!is_alive(t, weak));
}

static bool is_refused(wisp_type description, const wisp_field *field, const char *words)
{
    description.fields = field;
    description.field_count = field != NULL;
    return !wisp_type_define(&description) && errno == EINVAL && strstr(wisp_last_error(), words);
}

static void bad_descriptions_are_refused(void)
{
    wisp_type good = {.name = "Bad", .size = 48, .align = 8};
    wisp_field ref = {.name = "link", .kind = WISP_KIND_REF, .size = 8, .count = 1, .offset = 48};
    CHECK(is_refused(good, &ref, "link"));
    ref.offset = 4;
    CHECK(is_refused(good, &ref, "link"));
    ref.offset = 0;
    ref.element = &ref;
    CHECK(is_refused(good, &ref, "deeper"));
    CHECK(is_refused((wisp_type){.name = "Bad", .size = 8, .align = 3}, NULL, "alignment"));
    CHECK(is_refused((wisp_type){.size = 8, .align = 8}, NULL, ""));
    good.base = &good;
    CHECK(!wisp_type_define(&good) && errno == EINVAL);
    CHECK(!wisp_type_define(NULL) && errno == EINVAL);
}

static _Thread_local int mallocs_left = -1;

static bool fail_when_spent(const char *resource)
{
    return strcmp(resource, "malloc") == 0 && mallocs_left >= 0 && mallocs_left-- == 0;
}

static void describing_survives_each_failed_allocation(void)
{
    int allowed = 0;
    wisp__test_should_fail = fail_when_spent;
    for (mallocs_left = 0; !describe_node(); mallocs_left = ++allowed)
        REQUIRE(errno == ENOMEM);
    CHECK(allowed > 10 && mallocs_left == 0);
    mallocs_left = -1;
    wisp__test_should_fail = (bool (*)(const char *))0;
}

enum {
    VISITED = 3000
};

struct census {
    int calls;
    int stop_after;
    int seen[VISITED];
    wisp_root *root;
};

static bool count_object(wisp_thread *caller, void *obj, void *arg)
{
    struct census *census = arg;
    census->seen[WISP_CAST(caller, Base, obj)->id]++;
    return ++census->calls != census->stop_after;
}

/* Object i is a Base, Middle or Derived by i % 3. Of each five, one is dropped and one killed. */
static wisp_root *populate(void)
{
    const wisp_type *types[] = {WISP_TYPEOF(Base), WISP_TYPEOF(Middle), WISP_TYPEOF(Derived)};
    wisp_enter(t);
    wisp_array *kept = wisp_array_new(t, WISP_OF_REFS(Base));
    for (int i = 0; i < VISITED; i++) {
        Base *obj = wisp_new(t, types[i % 3], 0);
        obj->id = i;
        if (i % 5 != 0)
            CHECK_EQ(wisp_array_push_ref(t, kept, obj), 0);
        if (i % 5 == 1)
            wisp_kill(t, obj);
    }
    wisp_root *root = wisp_root_new(t, kept);
    wisp_leave(t);
    return root;
}

static void a_visit_sees_each_live_object_once(void)
{
    struct census all = {.root = populate()};
    CHECK_EQ(wisp_visit_objects(t, WISP_TYPEOF(Middle), count_object, &all), 0);
    for (int i = 0; i < VISITED; i++)
        CHECK_EQ(all.seen[i], i % 3 != 0 && i % 5 > 1);
    struct census some = {.stop_after = 7};
    CHECK_EQ(wisp_visit_objects(t, WISP_TYPEOF(Base), count_object, &some), 0);
    CHECK_EQ(some.calls, 7);
    CHECK_EQ(wisp_visit_objects(t, NULL, count_object, &some), EINVAL);
    wisp_root_free(all.root);
}

static void *collect_and_reuse(void *heap)
{
    wisp_thread *other = wisp_attach(heap, "other");
    CHECK_EQ(wisp_collect(other), 0);
    wisp_enter(other);
    for (int i = 0; i < VISITED; i++)
        WISP_NEW(other, Base)->id = 0;
    wisp_leave(other);
    wisp_detach(other);
    return NULL;
}

static bool drop_all_then_count(wisp_thread *caller, void *obj, void *arg)
{
    struct census *census = arg;
    if (census->calls == 0) {
        wisp_root_free(census->root);
        wisp_blocking_begin(caller);
        join_thread(start_thread(collect_and_reuse, wisp_thread_heap(caller)));
        wisp_blocking_end(caller);
    }
    return count_object(caller, obj, arg);
}

static void the_world_goes_on_during_a_visit(void)
{
    struct census census = {.root = populate()};
    CHECK_EQ(wisp_visit_objects(t, WISP_TYPEOF(Base), drop_all_then_count, &census), 0);
    for (int i = 0; i < VISITED; i++)
        CHECK_EQ(census.seen[i], i % 5 > 1);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 0);
}

static atomic_bool finalizers_may_go;

static void wait_to_finalize(wisp_thread *caller, void *self)
{
    wisp_blocking_begin(caller);
    WAIT_UNTIL(finalizers_may_go && self);
    wisp_blocking_end(caller);
}

typedef Middle Doomed;
WISP_STATIC_TYPE(Doomed, WISP_BASE(Doomed, base, Base), .finalize = wait_to_finalize);

static void a_visit_misses_what_awaits_a_finalizer(void)
{
    struct census census = {0};
    wisp_enter(t);
    for (int i = 0; i < 100; i++)
        CHECK(WISP_NEW(t, Doomed));
    wisp_leave(t);
    for (int round = 0; round < 2; round++)
        CHECK_EQ(wisp_visit_objects(t, WISP_TYPEOF(Base), count_object, &census), 0);
    CHECK_EQ(census.calls, 0);
    finalizers_may_go = true;
}

int main(void)
{
    t = open_heap(NULL);
    TAP_RUN(fields_include_inherited_ones);
    TAP_RUN(enums_have_names);
    TAP_RUN(a_name_has_one_type);
    TAP_RUN(one_registration_wins_a_race);
    TAP_RUN(a_described_type_is_a_full_copy);
    TAP_RUN(bad_descriptions_are_refused);
    TAP_RUN(describing_survives_each_failed_allocation);
    TAP_RUN(a_visit_sees_each_live_object_once);
    TAP_RUN(the_world_goes_on_during_a_visit);
    TAP_RUN(a_visit_misses_what_awaits_a_finalizer);
    close_heap(t);
    return tap_done();
}
