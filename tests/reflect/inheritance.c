/* Bases, casts, typed weak pointers, and the order of hooks. */
#include "../support.h"

static wisp_thread *t;
static char events[128];
static char failing_init;

static int note(char hook, char type)
{
    size_t length = strlen(events);
    REQUIRE(length + 3 < sizeof events);
    memcpy(events + length, (char[]){hook, type, ' ', '\0'}, 4);
    return hook == 'i' && type == failing_init ? ENOSPC : 0;
}

static bool happened(const char *expected)
{
    bool same = strcmp(events, expected) == 0;
    if (!same)
        printf("# hooks ran as \"%s\"\n", events);
    events[0] = '\0';
    return same;
}

/* Defines a hook that notes its call. */
#define NOTING(result, name, statement)                                                            \
    static result name(wisp_thread *caller, void *self)                                            \
    {                                                                                              \
        CHECK(wisp_thread_heap(caller) == wisp_thread_heap(t) && self);                            \
        statement;                                                                                 \
    }

NOTING(int, init_animal, return note('i', 'A'))
NOTING(void, dispose_animal, note('d', 'A'))
NOTING(void, finalize_animal, note('f', 'A'))
NOTING(int, init_dog, return note('i', 'D'))
NOTING(void, dispose_dog, note('d', 'D'))
NOTING(void, finalize_dog, note('f', 'D'))

typedef struct {
    wisp_string *text;
} Tag;

static int init_tag(wisp_thread *caller, void *self)
{
    CHECK_EQ(wisp_collect(caller), 0);
    ((Tag *)self)->text = wisp_string_from(caller, "default");
    return note('i', 'T');
}

WISP_STATIC_TYPE(Tag, WISP_FIELDS(WISP_REF(Tag, text, wisp_string)), .init = init_tag);

typedef struct Animal {
    struct Animal *mother;
} Animal;
WISP_STATIC_TYPE(Animal, WISP_FIELDS(WISP_REF(Animal, mother, Animal)), .init = init_animal,
                 .dispose = dispose_animal, .finalize = finalize_animal);
WISP_DECLARE_WEAK_PTR(Animal);

typedef struct {
    Animal animal;
} Mammal;
WISP_STATIC_TYPE(Mammal, WISP_BASE(Mammal, animal, Animal));

typedef struct {
    Mammal mammal;
    Tag collar;
    Tag tags[];
} Dog;
WISP_STATIC_TYPE(Dog, WISP_BASE(Dog, mammal, Mammal),
                 WISP_FIELDS(WISP_STRUCT(Dog, collar, Tag), WISP_FLEX_STRUCTS(Dog, tags, Tag)),
                 .init = init_dog, .dispose = dispose_dog, .finalize = finalize_dog);

static void hooks_chain_through_bases(void)
{
    wisp_enter(t);
    Dog *dog = WISP_NEW_FLEX(t, Dog, 2);
    CHECK(happened("iA iT iT iT iD "));
    CHECK(strcmp(wisp_string_data(dog->collar.text), "default") == 0);
    CHECK(dog->tags[1].text && dog->tags[1].text != dog->tags[0].text);
    CHECK(wisp_kill(t, dog));
    CHECK(happened("dD dA "));
    wisp_leave(t);
    collect_fully(t);
    CHECK(happened("fD fA "));
}

static void a_type_without_hooks_inherits_them(void)
{
    for (int round = 0; round < 3; round++) {
        wisp_enter(t);
        CHECK(WISP_NEW(t, Mammal));
        wisp_leave(t);
        collect_fully(t);
        CHECK(happened("iA dA fA "));
    }
}

static void a_failed_init_fails_the_allocation(void)
{
    failing_init = 'T';
    wisp_enter(t);
    CHECK(!WISP_NEW_FLEX(t, Dog, 2) && errno == ENOSPC);
    wisp_leave(t);
    failing_init = '\0';
    collect_fully(t);
    CHECK(happened("iA iT dD dA fD fA "));
}

static void casts_and_weak_pointers_accept_subtypes(void)
{
    int outside = 0;
    wisp_enter(t);
    Mammal *mammal = WISP_NEW(t, Mammal);
    wisp_weak weak = wisp_weak_of(t, mammal);
    CHECK(wisp_type_of(t, &mammal->animal) == WISP_TYPEOF(Mammal));
    CHECK(WISP_CAST(t, Animal, mammal) == &mammal->animal);
    CHECK(!WISP_CAST(t, Dog, mammal) && !WISP_CAST(t, Tag, mammal));
    CHECK(!WISP_CAST(t, Animal, NULL) && !WISP_CAST(t, Animal, &outside));
    CHECK(WISP_WEAK_GET(t, Animal, weak) == &mammal->animal);
    CHECK(WISP_WEAK_GET(t, Mammal, weak) == mammal && !WISP_WEAK_GET(t, Dog, weak));
    CHECK(wisp_type_is_a(WISP_TYPEOF(Dog), WISP_TYPEOF(Animal)));
    CHECK(!wisp_type_is_a(WISP_TYPEOF(Animal), WISP_TYPEOF(Dog)));

    WISP_WEAK_PTR(Animal) typed = WISP_WEAK_PTR_OF(t, Animal, &mammal->animal);
    CHECK(WISP_WEAK_PTR_GET(t, Animal, typed) == &mammal->animal && typed.weak.bits == weak.bits);
    wisp_kill(t, mammal);
    CHECK(!WISP_WEAK_PTR_GET(t, Animal, typed));
    wisp_leave(t);
    collect_fully(t);
    CHECK(happened("iA dA fA "));
}

static void inherited_fields_are_traced(void)
{
    wisp_enter(t);
    Dog *dog = WISP_NEW_FLEX(t, Dog, 0);
    dog->mammal.animal.mother = WISP_NEW(t, Animal);
    wisp_weak mother = wisp_weak_of(t, dog->mammal.animal.mother);
    wisp_root *root = wisp_root_new(t, dog);
    wisp_leave(t);
    collect_fully(t);
    CHECK(is_alive(t, mother));
    wisp_root_free(root);
    collect_fully(t);
    CHECK(!is_alive(t, mother));
}

static void depth_is_limited(void)
{
    const wisp_type *deepest = NULL;
    wisp_type next = {.name = "Link", .size = 8, .align = 8};
    int depth = 0;
    for (; (next.base = wisp_type_define(&next)); depth++)
        deepest = next.base;
    CHECK(errno == EINVAL && depth == WISP_MAX_TYPE_DEPTH);
    const wisp_type *top = deepest;
    while (top && top->base)
        top = top->base;
    CHECK(wisp_type_is_a(deepest, top));
}

int main(void)
{
    t = open_heap(NULL);
    TAP_RUN(hooks_chain_through_bases);
    TAP_RUN(a_type_without_hooks_inherits_them);
    TAP_RUN(a_failed_init_fails_the_allocation);
    TAP_RUN(casts_and_weak_pointers_accept_subtypes);
    TAP_RUN(inherited_fields_are_traced);
    TAP_RUN(depth_is_limited);
    close_heap(t);
    return tap_done();
}
