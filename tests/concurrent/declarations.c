/* Declaring a type guarded, and what happens to a program that breaks that promise. */
#include "fixture.h"

typedef struct OwnField {
    WISP_GUARDED(void *) good;
    void *bad;
} OwnField;
WISP_STATIC_TYPE(OwnField, WISP_FIELDS(WISP_REF_ANY(OwnField, good), WISP_REF_ANY(OwnField, bad)),
                 .guarded = true);

typedef struct InBase {
    Plain plain;
} InBase;
WISP_STATIC_TYPE(InBase, WISP_BASE(InBase, plain, Plain), .guarded = true);

typedef struct InStruct {
    Cell cell;
    Plain plains[2];
} InStruct;
WISP_STATIC_TYPE(InStruct,
                 WISP_FIELDS(WISP_STRUCT(InStruct, cell, Cell),
                             WISP_STRUCTS(InStruct, plains, Plain)),
                 .guarded = true);

typedef struct InSoft {
    wisp_soft soft;
} InSoft;
WISP_STATIC_TYPE(InSoft, WISP_FIELDS(WISP_SOFT_ANY(InSoft, soft)), .guarded = true);

/* The const is the target's, so assigning to the field would compile. */
typedef struct ConstTarget {
    size_t length;
    const Cell *cells[];
} ConstTarget;
WISP_STATIC_TYPE(ConstTarget, WISP_FIELDS(WISP_FLEX_REFS(ConstTarget, cells, Cell)),
                 .guarded = true);

static void a_plain_field_in_a_guarded_type_is_refused_by_name(void)
{
    static const struct {
        const wisp_type *type;
        const char *field;
    } wrong[] = {{WISP_TYPEOF(OwnField), "OwnField.bad"},
                 {WISP_TYPEOF(InBase), "Plain.item"},
                 {WISP_TYPEOF(InStruct), "Plain.item"},
                 {WISP_TYPEOF(InSoft), "InSoft.soft"},
                 {WISP_TYPEOF(ConstTarget), "ConstTarget.cells"}};
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        CHECK(!wisp_new(t, wrong[i].type, 0) && errno == EINVAL);
        CHECK(strstr(wisp_last_error(), wrong[i].field));
        CHECK(strstr(wisp_last_error(), wrong[i].type->name));
        CHECK_EQ(wisp_type_check(wrong[i].type), EINVAL);
    }
    wisp_leave(t);
    close_heap(t);
}

typedef struct Heir {
    Cell cell;
    void *own;
} Heir;
WISP_STATIC_TYPE(Heir, WISP_BASE(Heir, cell, Cell), WISP_FIELDS(WISP_REF_ANY(Heir, own)));

static void a_subtype_does_not_inherit_the_promise(void)
{
    wisp_thread *t = open_concurrent_heap();
    wisp_enter(t);
    keep(t, NEW(t, Heir));
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).unguarded_objects, 1);
    close_heap(t);
}

WISP_DECLARE_WEAK_PTR(Cell);
static const wisp_enum switches = WISP_ENUM_INIT("Switch", {"off", 0}, {"on", 1});

typedef struct Every {
    WISP_GUARDED(int) value;
    WISP_GUARDED(int) values[2];
    WISP_GUARDED(char *) raw;
    WISP_GUARDED(int) mode;
    WISP_GUARDED(Cell *) ref;
    WISP_GUARDED(void *) any;
    WISP_GUARDED(Cell *) until_killed;
    WISP_GUARDED(wisp_weak) weak;
    WISP_GUARDED(WISP_WEAK_PTR(Cell)) weak_to;
    WISP_GUARDED(wisp_weak) weaks[2];
    WISP_GUARDED(Plain) plain;
    WISP_GUARDED(Plain) plains[2];
    WISP_GUARDED(Cell *) refs[2];
    WISP_GUARDED(void *) anys[2];
    WISP_GUARDED(wisp_soft) soft;
    WISP_GUARDED(wisp_soft) softs[2];
    WISP_GUARDED(wisp_soft_class) soft_class;
    WISP_GUARDED(wisp_array *) array;
    WISP_GUARDED(wisp_map *) map;
    WISP_GUARDED(wisp_map *) any_map;
    WISP_GUARDED(wisp_map *) set;
} Every;
WISP_STATIC_TYPE(Every,
                 WISP_FIELDS(WISP_VALUE(Every, value), WISP_VALUE(Every, values),
                             WISP_RAW(Every, raw), WISP_ENUM(Every, mode, &switches),
                             WISP_REF(Every, ref, Cell), WISP_REF_ANY(Every, any),
                             WISP_REF_UNTIL_KILLED(Every, until_killed, Cell),
                             WISP_WEAK(Every, weak), WISP_WEAK_TO(Every, weak_to, Cell),
                             WISP_WEAKS(Every, weaks), WISP_STRUCT(Every, plain, Plain),
                             WISP_STRUCTS(Every, plains, Plain), WISP_REFS(Every, refs, Cell),
                             WISP_REFS_ANY(Every, anys), WISP_SOFT(Every, soft, Cell),
                             WISP_SOFT_ANY(Every, softs), WISP_SOFT_CLASS(Every, soft_class, Cell),
                             WISP_ARRAY(Every, array, WISP_OF_REFS(Cell)),
                             WISP_MAP(Every, map, WISP_MAP_INT_KEYS, WISP_MAP_STRONG, Cell),
                             WISP_MAP_ANY(Every, any_map, WISP_MAP_BYTE_KEYS, WISP_MAP_WEAK),
                             WISP_SET(Every, set, WISP_MAP_INT_KEYS)),
                 .guarded = true);

#define FLEX_TYPE(T, Element, field)                                                               \
    typedef struct T {                                                                             \
        size_t length;                                                                             \
        WISP_GUARDED(Element) items[];                                                             \
    } T;                                                                                           \
    WISP_STATIC_TYPE(T, WISP_FIELDS(field), .guarded = true)
FLEX_TYPE(Values, int, WISP_FLEX_VALUES(Values, items));
FLEX_TYPE(Refs, Cell *, WISP_FLEX_REFS(Refs, items, Cell));
FLEX_TYPE(Weaks, wisp_weak, WISP_FLEX_WEAKS(Weaks, items));
FLEX_TYPE(Structs, Plain, WISP_FLEX_STRUCTS(Structs, items, Plain));
FLEX_TYPE(Softs, wisp_soft, WISP_FLEX_SOFTS(Softs, items, Cell));

static void every_field_macro_takes_a_guarded_member(void)
{
    const wisp_type *const types[] = {WISP_TYPEOF(Every), WISP_TYPEOF(Values),  WISP_TYPEOF(Refs),
                                      WISP_TYPEOF(Weaks), WISP_TYPEOF(Structs), WISP_TYPEOF(Softs),
                                      WISP_TYPEOF(Row)};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        CHECK_EQ(wisp_type_check(types[i]), 0);
        for (size_t f = 0; f < types[i]->field_count; f++)
            CHECK(types[i]->fields[f].guarded);
    }
    CHECK(WISP_TYPEOF(Every)->fields[0].kind == WISP_KIND_INT);
    CHECK_EQ(WISP_TYPEOF(Every)->fields[1].count, 2);

    wisp_thread *t = open_concurrent_heap();
    Prize prizes[7], weakly_held = new_prize(t);
    for (size_t i = 0; i < COUNT_OF(prizes); i++)
        prizes[i] = new_prize(t);
    wisp_soft soft;
    wisp_enter(t);
    Every *every = keep(t, NEW(t, Every));
    CHECK_EQ(wisp_soft_from_path(t, "/some/cell", &soft), 0);
    wisp_weak entry = wisp_weak_of(t, soft.entry);
    wisp_leave(t);
    hold_when_scanned(t);
    wisp_enter(t);
    WISP_STORE(t, every->ref, take_unmarked(t, prizes[0]));
    WISP_STORE(t, every->any, take_unmarked(t, prizes[1]));
    WISP_STORE(t, every->until_killed, take_unmarked(t, prizes[2]));
    WISP_STORE(t, every->plain.item, take_unmarked(t, prizes[3]));
    WISP_STORE(t, every->plains[1].item, take_unmarked(t, prizes[4]));
    WISP_STORE(t, every->refs[1], take_unmarked(t, prizes[5]));
    WISP_STORE(t, every->anys[1], (char *)take_unmarked(t, prizes[6]) + 5);
    WISP_STORE(t, every->softs[1], soft);
    WISP_STORE(t, every->weak, weakly_held.self);
    wisp_leave(t);
    finish_mark(t);
    for (size_t i = 0; i < COUNT_OF(prizes); i++)
        CHECK(has_survived(t, prizes[i]));
    CHECK(is_alive(t, entry));
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(!is_alive(t, weakly_held.self));
    close_heap(t);
}

static bool is_concurrent;

/* No mark is running at the write, and the target is alive anyway. */
static void verify_after(void (*write)(wisp_thread *t, Every *every, Cell *cell))
{
    unsetenv("WISP_OPTIONS");
    wisp_config config = WISP_CONFIG_INIT;
    config.verify = 1;
    config.concurrent = is_concurrent;
    wisp_thread *t = open_heap(&config);
    wisp_enter(t);
    write(t, keep(t, NEW(t, Every)), keep(t, NEW(t, Cell)));
    wisp_leave(t);
    CHECK_EQ(wisp_collect(t), 0);
    close_heap(t);
}

static void write_through_a_cast(wisp_thread *t, Every *every, Cell *cell)
{
    (void)t;
    *(Cell **)(uintptr_t)&every->refs[1] = cell;
}

static void write_with_memcpy(wisp_thread *t, Every *every, Cell *cell)
{
    Plain plain = {cell};
    WISP_STORE(t, every->plain.item, every);
    memcpy((void *)(uintptr_t)&every->plain, &plain, sizeof plain);
}

static void cast_and_verify(void)
{
    verify_after(write_through_a_cast);
}

static void memcpy_and_verify(void)
{
    verify_after(write_with_memcpy);
}

static void verify_names_a_field_that_was_written_without_the_barrier(void)
{
    for (int mode = 0; mode < 2; mode++) {
        is_concurrent = mode;
        CHECK(aborts_saying(cast_and_verify, "Every.refs[1]"));
        CHECK(aborts_saying(memcpy_and_verify, "Every.plain.item"));
        CHECK(aborts_saying(cast_and_verify, "written without WISP_STORE"));
    }
}

static void write_properly(wisp_thread *t, Every *every, Cell *cell)
{
    Cell *expected = NULL;
    WISP_STORE(t, every->ref, cell);
    CHECK(!WISP_EXCHANGE(t, every->refs[0], cell) && WISP_CAS(t, every->refs[1], &expected, cell));
    WISP_COPY(t, &every->plain, &(Plain){cell}, 1);
}

static void store_and_verify(void)
{
    verify_after(write_properly);
}

static void verify_accepts_each_way_to_store(void)
{
    char errors[256];
    CHECK_EQ(run_in_child(store_and_verify, errors, sizeof errors), 0);
}

static void copy_without_a_scope(void)
{
    void *word = NULL;
    WISP_COPY(open_heap(NULL), &word, NULL, 1);
}

static void a_copy_needs_a_scope(void)
{
    CHECK(aborts_saying(copy_without_a_scope, "WISP_COPY"));
}

int main(void)
{
    begin_tests();
    TAP_RUN(verify_names_a_field_that_was_written_without_the_barrier);
    TAP_RUN(verify_accepts_each_way_to_store);
    TAP_RUN(a_copy_needs_a_scope);
    TAP_RUN(a_plain_field_in_a_guarded_type_is_refused_by_name);
    TAP_RUN(a_subtype_does_not_inherit_the_promise);
    TAP_RUN(every_field_macro_takes_a_guarded_member);
    return tap_done();
}
