/* Typed gets and casts, against a walk up the bases. */
#include "../support.h"

typedef struct {
    int64_t id;
} Root;
WISP_STATIC_TYPE(Root);

typedef struct {
    Root root;
} Middle;
WISP_STATIC_TYPE(Middle, WISP_BASE(Middle, root, Root));

typedef struct {
    Middle middle;
} Late;
WISP_STATIC_TYPE(Late, WISP_BASE(Late, middle, Middle));

typedef struct {
    Middle middle;
    char bytes[];
} Blob;
WISP_STATIC_TYPE(Blob, WISP_BASE(Blob, middle, Middle), WISP_FIELDS(WISP_FLEX_VALUES(Blob, bytes)));

enum {
    TYPES = 150
};

static wisp_thread *t;

static const wisp_type *new_type(const wisp_type *base)
{
    const wisp_type *type = wisp_type_define(
        &(wisp_type){.name = "Sub", .size = sizeof(Root), .align = _Alignof(Root), .base = base});
    REQUIRE(type);
    return type;
}

/* The deepest chain that there can be, with branches at random levels, and other roots. */
static void make_forest(const wisp_type *types[TYPES], uint64_t *seed)
{
    types[0] = WISP_TYPEOF(Root);
    for (size_t i = 1; i < WISP_MAX_TYPE_DEPTH; i++)
        types[i] = new_type(types[i - 1]);
    for (size_t i = WISP_MAX_TYPE_DEPTH; i < TYPES; i++)
        types[i] = new_type(i % 20 ? types[tap_random(seed) % (WISP_MAX_TYPE_DEPTH - 1)] : NULL);
}

static void check_every_way(void *obj, const wisp_type *its_type, const wisp_type *const *types)
{
    wisp_soft soft;
    wisp_weak weak = wisp_weak_of(t, obj);
    CHECK_EQ(wisp_path_publish(t, "it", obj, 0), 0);
    CHECK_EQ(wisp_soft_from_path(t, "it", &soft), 0);
    for (size_t i = 0; i < TYPES; i++) {
        void *expected = wisp_type_is_a(its_type, types[i]) ? obj : NULL;
        CHECK(wisp__weak_get_as(t, types[i], weak) == expected);
        CHECK(wisp_soft_get(t, soft, types[i]) == expected);
        CHECK(wisp__cast(t, obj, types[i]) == expected);
        CHECK(wisp_cast(t, obj, types[i]) == expected);
        /* What a released program's inline get calls when the types differ. */
        CHECK(wisp__weak_get_slow(t, (uint32_t)weak.bits, weak.bits >> 32, types[i]) == expected);
    }
    CHECK((WISP_WEAK_GET(t, Root, weak) != NULL) == wisp_type_is_a(its_type, WISP_TYPEOF(Root)));
    CHECK(wisp__fast_of(t)->page_types[(uint32_t)weak.bits >> 11] == its_type);
    CHECK(wisp_path_withdraw(t, "it"));
}

/* Each round's objects die, so the next finds their pages under other types. */
static void every_way_agrees_with_the_bases(void)
{
    uint64_t seed = tap_seed();
    const wisp_type *types[TYPES];
    make_forest(types, &seed);
    for (int round = 0; round < 3; round++) {
        size_t first = tap_random(&seed) % TYPES;
        wisp_enter(t);
        for (size_t i = 0; i < TYPES; i++) {
            const wisp_type *type = types[(first + i) % TYPES];
            check_every_way(wisp_new(t, type, 0), type, types);
        }
        wisp_leave(t);
        collect_fully(t);
    }
}

static void a_type_may_be_asked_for_before_its_first_use(void)
{
    wisp_enter(t);
    Middle *middle = WISP_NEW(t, Middle);
    wisp_weak weak = wisp_weak_of(t, middle);
    for (int has_been_used = 0; has_been_used < 2; has_been_used++) {
        CHECK(WISP_WEAK_GET(t, Middle, weak) == middle && WISP_CAST(t, Middle, middle) == middle);
        CHECK(!WISP_WEAK_GET(t, Late, weak) && !WISP_CAST(t, Late, middle));
        Late *late = WISP_NEW(t, Late);
        CHECK(WISP_CAST(t, Late, late) == late && WISP_CAST(t, Root, late) == &late->middle.root);
    }
    wisp_type description = {.name = "Unused", .size = 8, .align = 8, .base = WISP_TYPEOF(Root)};
    wisp_soft soft;
    CHECK_EQ(wisp_path_publish(t, "middle", middle, 0), 0);
    CHECK_EQ(wisp_soft_from_path(t, "middle", &soft), 0);
    CHECK(!wisp_soft_get(t, soft, &description) && !wisp_cast(t, middle, &description));
    CHECK(!wisp_is_a(t, middle, NULL));
    wisp_leave(t);
}

static void a_cast_takes_only_objects_of_its_heap(void)
{
    wisp_thread *other = open_heap(NULL);
    wisp_enter(other);
    wisp_enter(t);
    Root local = {0};
    Blob *small = WISP_NEW_FLEX(t, Blob, 100);
    CHECK(WISP_CAST(t, Blob, small) == small);
    CHECK(WISP_CAST(t, Root, (char *)small + 8) == (void *)((char *)small + 8));
    CHECK(!WISP_CAST(t, Root, (char *)small + 16));
    CHECK(!WISP_CAST(t, Root, NULL) && !WISP_CAST(t, Root, &local));
    CHECK(!WISP_CAST(t, Root, WISP_NEW(other, Root)));

    /* The second starts in a part of the heap that the casts so far have not seen. */
    for (int i = 0; i < 2; i++) {
        Blob *large = WISP_NEW_FLEX(t, Blob, 16 * MIB);
        REQUIRE(large && wisp_root_new(t, large));
        CHECK(WISP_CAST(t, Middle, large) == &large->middle);
        CHECK(!WISP_CAST(t, Middle, (char *)large + 8 * MIB));
    }
    wisp_leave(t);
    wisp_leave(other);
    close_heap(other);
}

int main(void)
{
    t = open_heap(NULL);
    TAP_RUN(every_way_agrees_with_the_bases);
    TAP_RUN(a_type_may_be_asked_for_before_its_first_use);
    TAP_RUN(a_cast_takes_only_objects_of_its_heap);
    close_heap(t);
    return tap_done();
}
