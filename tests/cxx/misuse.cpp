/* Mistakes that would lose objects in silence, and that only a running program can see. */
#include "support.hpp"

#include <optional>

namespace
{

using Leaves = std::vector<Leaf *, wisp::allocator<Leaf *>>;

struct Guarded {
    using wisp_guarded = Guarded;
    Leaves leaves;
};

template <void (*Misuse)()> void in_a_scope()
{
    World world;
    wisp::scope in_scope(world.t);
    Misuse();
}

void make_in_a_region()
{
    wisp::blocking region;
    wisp::make<Leaf>(1);
}

void member_in_a_global()
{
    static wisp::member<Leaf> global;
    global = wisp::make<Leaf>(1);
}

void local_in_a_handler()
{
    std::function<void()> handler = [leaf = wisp::make<Leaf>(1)] {};
}

void vector_from_new()
{
    std::make_unique<wisp::vector<long>>(1);
}

void container_from_new()
{
    std::make_unique<Leaves>();
}

void container_in_a_guarded_class()
{
    wisp::make<Guarded>();
}

/* As in a coroutine's frame. */
void scope_off_the_stack()
{
    World world;
    std::make_unique<std::optional<wisp::scope>>()->emplace(world.t);
}

void heap_ends_first()
{
    wisp::heap heap;
    wisp_attach(heap, "left over");
}

TEST(misuse_aborts_with_its_cause)
{
    const char *misplaced = "would keep nothing alive; use wisp::root";
    CHECK(harness_aborts_saying([] { wisp::make<Leaf>(1); }, "outside a wisp::scope"));
    CHECK(harness_aborts_saying([] { wisp::weak<Leaf>().get(); }, "outside a wisp::scope"));
    CHECK(harness_aborts_saying(in_a_scope<make_in_a_region>, "in a wisp::blocking region"));
    CHECK(harness_aborts_saying(in_a_scope<member_in_a_global>, misplaced));
    CHECK(harness_aborts_saying(in_a_scope<local_in_a_handler>, misplaced));
    CHECK(harness_aborts_saying(in_a_scope<vector_from_new>, misplaced));
    CHECK(harness_aborts_saying(in_a_scope<container_from_new>, "put it in a managed object"));
    CHECK(harness_aborts_saying(in_a_scope<container_in_a_guarded_class>,
                                "Guarded, which is guarded; use wisp::vector"));
    CHECK(harness_aborts_saying(scope_off_the_stack, "call a plain function"));
    CHECK(harness_aborts_saying(heap_ends_first, "wisp::heap"));
}

} // namespace
