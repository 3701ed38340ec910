/* WISP_TYPE and the field macros, as C++. */
#include "support.hpp"

#include <cstring>

#include "described.h"

WISP_TYPE(Shared, WISP_FIELDS(WISP_REF(Shared, next, Shared)));
// NOLINTNEXTLINE(cert-err58-cpp): it is a constant
WISP_PLUGIN(WISP_TYPEOF(Shared), WISP_TYPEOF(Bare));

namespace
{

bool same_text(const char *a, const char *b)
{
    return a && b ? std::strcmp(a, b) == 0 : a == b;
}

void compare(const wisp_field *a, const wisp_field *b)
{
    if (!CHECK(!a == !b) || !a || !b)
        return;
    CHECK(same_text(a->name, b->name));
    CHECK_EQ(a->kind, b->kind);
    CHECK_EQ(a->flags, b->flags);
    CHECK_EQ(a->offset, b->offset);
    CHECK_EQ(a->size, b->size);
    CHECK_EQ(a->count, b->count);
    CHECK_EQ(a->guarded, b->guarded);
    CHECK(same_text(a->target ? a->target->name : "", b->target ? b->target->name : ""));
    CHECK(!a->enumeration == !b->enumeration);
    compare(a->element, b->element);
}

void compare(const wisp_type *a, const wisp_type *b)
{
    CHECK(a != b && same_text(a->name, b->name) && a->size == b->size && a->align == b->align);
    CHECK(a->guarded == b->guarded && !a->init == !b->init && !a->base == !b->base);
    CHECK_EQ(a->rename_count, b->rename_count);
    for (size_t i = 0; CHECK_EQ(a->field_count, b->field_count) && i < a->field_count; i++)
        compare(&a->fields[i], &b->fields[i]);
}

TEST(descriptors_are_those_of_c)
{
    const wisp_type *everything = WISP_TYPEOF(Everything), *in_c = everything_in_c();
    CHECK_EQ(everything->field_count, 27);
    compare(everything, in_c);
    compare(everything->base, in_c->base);
    compare(WISP_TYPEOF(Link), in_c->fields[in_c->field_count - 1].target);
    CHECK(same_text(everything->renames[1].formerly, "name"));
    CHECK(colours.count == 2 && colours.values[1].value == GREEN);
    CHECK(shared_in_c() == WISP_TYPEOF(Shared));
    CHECK(wisp_plugin.type_count == 2 && wisp_plugin.types[1] == WISP_TYPEOF(Bare));
}

TEST(structs_that_cxx_describes_are_traced)
{
    World world;
    wisp::root<Everything> everything;
    wisp::weak<Link> last;
    {
        wisp::scope in_scope(world.t);
        everything = WISP_NEW_FLEX(in_scope, Everything, 1);
        everything->tail[0] = WISP_NEW(in_scope, Link);
        WISP_STORE(in_scope, everything->tail[0]->next, WISP_NEW(in_scope, Link));
        last = everything->tail[0]->next;
        everything->numbers = wisp_array_new(in_scope, WISP_OF_VALUES(float));
        float half = 0.5;
        CHECK_EQ(wisp_array_push(in_scope, everything->numbers, WISP_OF_VALUES(float), &half), 0);
    }
    collect(world.t);
    CHECK(world.is_alive(last) && everything->large == 42);
}

} // namespace
