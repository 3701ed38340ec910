/* wisp::vector, and the standard containers with wisp::allocator. */
#include "support.hpp"

#include <deque>
#include <map>

namespace
{

template <class Element> void change(wisp::vector<Element> &vector, std::vector<long> &model)
{
    long value = static_cast<long>(harness_random() % 1000000);
    auto at = static_cast<ptrdiff_t>(harness_random() % (model.size() + 1));
    switch (model.empty() ? 0 : harness_random() % 10) {
    case 0:
    case 1:
    case 2:
        vector.push_back(wisp::make<Leaf>(value));
        model.push_back(value);
        break;
    case 3:
        vector.push_back(vector.front());
        model.push_back(model.front());
        break;
    case 4:
    case 5:
        vector.insert(vector.begin() + at, wisp::make<Leaf>(value));
        model.insert(model.begin() + at, value);
        break;
    case 6:
        vector.erase(vector.begin() + at * 7 / 8, vector.begin() + at);
        model.erase(model.begin() + at * 7 / 8, model.begin() + at);
        break;
    case 7:
        vector.pop_back();
        model.pop_back();
        break;
    case 8:
        vector = wisp::vector<Element>(vector);
        break;
    default:
        std::reverse(vector.begin(), vector.end());
        std::reverse(model.begin(), model.end());
    }
}

template <class Element> void follows_the_model()
{
    World world;
    wisp::root<wisp::vector<Element>> vector;
    std::vector<long> model;
    {
        wisp::scope in_scope(world.t);
        vector = wisp::make<wisp::vector<Element>>();
    }
    for (int step = 1; step <= 1500; step++) {
        if (step % 300 == 0)
            collect(world.t);
        wisp::scope in_scope(world.t);
        change(*vector, model);
        CHECK(std::equal(vector->begin(), vector->end(), model.begin(), model.end(),
                         [](const Leaf *leaf, long value) { return leaf->is(value); }));
    }
    {
        wisp::scope in_scope(world.t);
        vector->resize(0);
        vector->resize(2);
        CHECK(!vector->at(1) && throws<std::out_of_range>([&] { vector->at(2); }));
    }
    collect(world.t);
    CHECK_EQ(world.stats().live_objects, 2); /* the vector and its storage */
}

TEST(a_vector_of_members_follows_a_model)
{
    follows_the_model<wisp::member<Leaf>>();
}

TEST(a_vector_of_plain_pointers_follows_a_model)
{
    follows_the_model<Leaf *>();
}

using Leaves = std::vector<Leaf *, wisp::allocator<Leaf *>>;
using Index = std::map<std::string, Leaf *, std::less<>,
                       wisp::allocator<std::pair<const std::string, Leaf *>>>;

struct Shelves {
    Leaves leaves;
    Index index;
    wisp::vector<wisp::vector<wisp::member<Leaf>>> rows;
    wisp::vector<long> numbers;

    static constexpr long count = 100;

    static std::string key(long i)
    {
        return "a key that is too long to be stored inline: " + std::to_string(i);
    }
    NOINLINE void fill()
    {
        for (long i = 0; i < count; i++) {
            leaves.push_back(wisp::make<Leaf>(i));
            index[key(i)] = wisp::make<Leaf>(i);
            rows.push_back({wisp::make<Leaf>(i)});
            numbers.push_back(i);
        }
    }
    void check()
    {
        for (long i = 0; i < count; i++) {
            auto at = static_cast<size_t>(i);
            CHECK(leaves[at]->is(i) && index[key(i)]->is(i) && rows[at][0]->is(numbers[at]));
        }
    }
};

TEST(containers_keep_their_elements_as_locals)
{
    World world;
    wisp::scope in_scope(world.t);
    Shelves shelves;
    shelves.fill();
    collect(world.t);
    shelves.check();
}

TEST(containers_keep_their_elements_as_members)
{
    World world;
    wisp::root<Shelves> shelves;
    wisp::weak<Leaf> removed;
    {
        wisp::scope in_scope(world.t);
        shelves = wisp::make<Shelves>();
        shelves->fill();
        shelves->leaves.push_back(wisp::make<Leaf>(0));
        removed = shelves->leaves.back();
        shelves->leaves.pop_back();
    }
    collect(world.t);
    CHECK(!world.is_alive(removed));
    {
        wisp::scope in_scope(world.t);
        shelves->check();
    }
    shelves.reset();
    collect(world.t);
    CHECK_EQ(world.stats().live_objects, 0);
}

TEST(a_deque_holds_members)
{
    World world;
    wisp::scope in_scope(world.t);
    std::deque<wisp::member<Leaf>, wisp::allocator<wisp::member<Leaf>>> leaves;
    for (long i = 0; i < 200; i++)
        leaves.push_front(wisp::make<Leaf>(i));
    std::sort(leaves.begin(), leaves.end(), [](Leaf *a, Leaf *b) { return a->value < b->value; });
    collect(world.t);
    for (size_t i = 0; i < leaves.size(); i++)
        CHECK(leaves[i]->is(static_cast<long>(i)));
}

struct Family {
    std::vector<Family *, wisp::allocator<Family *>> children;
};

TEST(a_full_container_does_not_keep_the_next_one)
{
    World world;
    wisp::root<Family> first;
    out_of_sight([&] {
        wisp::scope in_scope(world.t);
        for (int i = 0; i < 100; i++) {
            auto family = wisp::make<Family>();
            family->children.assign(2, family);
            if (!first)
                first = family;
        }
    });
    collect(world.t);
    CHECK_EQ(world.stats().live_objects, 2);
}

} // namespace
