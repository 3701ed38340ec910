/* Managed classes: how they are built, kept and destroyed. */
#include "support.hpp"

#include <cstring>
#include <set>
#include <thread>
#include <unordered_set>

namespace
{

std::atomic<int> destroyed;

struct Counted {
    ~Counted()
    {
        destroyed++;
    }
};

struct Named {
    std::string name = "a name that is too long to be stored inline";
    virtual ~Named() = default;
};

struct Shared {
    wisp::member<Leaf> leaf = wisp::make<Leaf>(1);
};

struct Shape : virtual Shared {
    virtual ~Shape() = default;
    virtual long area() const = 0;
};

struct Square : Named, Shape {
    Counted counted;
    Leaf *side; /* plain, since the class is not guarded */

    explicit Square(long length) : side(wisp::make<Leaf>(length))
    {
    }
    long area() const override
    {
        return side->value * side->value;
    }
};

struct Holder {
    wisp::member<Shape> shape;
};

TEST(a_pointer_to_any_base_keeps_the_whole_object)
{
    World world;
    destroyed = 0;
    wisp::root<Holder> holder;
    wisp::root<Shared> shared;
    {
        wisp::scope in_scope(world.t);
        holder = wisp::make<Holder>(wisp::make<Square>(3));
        shared = wisp::make<Square>(4);
    }
    collect(world.t);
    CHECK_EQ(destroyed, 0);
    {
        wisp::scope in_scope(world.t);
        CHECK_EQ(holder->shape->area(), 9);
        CHECK(holder->shape->leaf->is(1) && shared->leaf->is(1));
        CHECK(wisp::cast<Square>(shared)->side->is(4));
        CHECK(std::strstr(wisp_type_of(in_scope, wisp::cast<Square>(shared))->name, "::Square"));
        holder->shape.reset();
    }
    collect(world.t);
    CHECK_EQ(destroyed, 1);
    shared = nullptr;
    holder.reset();
    collect(world.t);
    CHECK_EQ(destroyed, 2);
    CHECK_EQ(world.stats().live_objects, 0);
}

TEST(weak_pointers_follow_bases_and_keep_their_identity)
{
    World world;
    wisp::weak<Square> whole, other;
    wisp::weak<Shared> part;
    {
        wisp::scope in_scope(world.t);
        auto square = wisp::make<Square>(2);
        whole = square;
        part = whole;
        other = wisp::make<Square>(2);
        CHECK(part.get() == static_cast<Shared *>(square.get()));
        CHECK(wisp::weak<const Shape>(square).lock()->area() == 4);
        CHECK(wisp::weak<Leaf *>(&square->side).get() == &square->side);
        CHECK(wisp::kill(part.get()) && !wisp::kill(square) && !wisp::kill(nullptr));
        CHECK(whole.expired() && !part.lock() && !wisp::weak<Square>().get());
    }
    collect(world.t);
    CHECK(!world.is_alive(other));
    CHECK(whole == part && whole != other && (whole < other) != (other < whole));
    CHECK_EQ((std::unordered_set<wisp::weak<Square>>{whole, other, whole}).size(), 2);
}

TEST(strong_pointers_compare_and_hash_as_plain_ones)
{
    World world;
    wisp::scope in_scope(world.t);
    wisp::local<Square> square = wisp::make<Square>(1);
    wisp::member<Shape> shape = square;
    wisp::root<Square> root = square;
    wisp::root<Shape> base = root, none;
    CHECK(shape == square && root == square && base == shape && root.get() == square);
    CHECK(shape && !none && none == nullptr && none != shape && !(shape < base));
    CHECK(&*root == square);
    CHECK_EQ(std::hash<wisp::member<Shape>>()(shape), std::hash<Shape *>()(square));
    CHECK_EQ(std::hash<wisp::local<Square>>()(square), std::hash<wisp::root<Square>>()(root));
    CHECK_EQ((std::set<wisp::root<Shape>>{base, none, root}).size(), 2);

    Shape *expected = nullptr;
    CHECK(!shape.compare_exchange(expected, nullptr) && expected == square);
    CHECK(shape.compare_exchange(expected, nullptr) && !shape);
}

TEST(any_thread_copies_and_drops_roots)
{
    World world;
    wisp::root<Leaf> first, copy;
    wisp::weak<Leaf> weak;
    {
        wisp::scope in_scope(world.t);
        weak = first = wisp::make<Leaf>(5);
    }
    std::thread([&copy, moved = std::move(first)] { copy = moved; }).join();
    collect(world.t);
    CHECK(world.is_alive(weak) && copy->value == 5);
    std::thread([&copy] { copy.reset(); }).join();
    collect(world.t);
    CHECK(!world.is_alive(weak));
}

/* Collects between the construction of any two of its members. */
struct Builder {
    using wisp_guarded = Builder;
    wisp::member<Leaf> first;
    Counted counted;
    wisp::member<Leaf> second;

    static wisp::local<Leaf> make_after_collecting(long value)
    {
        collect(wisp::current());
        return wisp::make<Leaf>(value);
    }
    explicit Builder(wisp::weak<Builder> *escaped_or_null)
        : first(make_after_collecting(1)), second(make_after_collecting(2))
    {
        collect(wisp::current());
        CHECK(first->is(1) && second->is(2));
        if (escaped_or_null) {
            *escaped_or_null = this;
            throw std::runtime_error("half built");
        }
    }
    ~Builder()
    {
        destroyed += 100;
        /* Its members outlive it, and it may allocate. */
        CHECK(first->value == 1 && second->value == 2);
        CHECK(!throws<std::exception>([this] { second = wisp::make<Leaf>(3); }));
    }
};

TEST(a_constructor_may_allocate_or_throw)
{
    World world;
    destroyed = 0;
    {
        wisp::scope in_scope(world.t);
        wisp::weak<Builder> escaped;
        CHECK(throws<std::runtime_error>([&] { wisp::make<Builder>(&escaped); }));
        CHECK(escaped.expired() && escaped != wisp::weak<Builder>());
    }
    collect(world.t);
    CHECK_EQ(destroyed, 1);
    {
        wisp::scope in_scope(world.t);
        wisp::make<Builder>(nullptr);
    }
    collect(world.t);
    CHECK_EQ(destroyed, 102);
    CHECK_EQ(world.stats().live_objects, 0);
}

/* Its method has no use for `this` once it has the vector's bounds. */
struct Walker {
    Counted counted;
    std::vector<long> values{1, 2, 3};

    long sum() const
    {
        long total = 0;
        for (long value : values) {
            collect(wisp::current());
            if (!CHECK_EQ(destroyed, 0))
                break;
            total += value;
        }
        return total;
    }
};

NOINLINE wisp::weak<Walker> make_walker()
{
    return wisp::make<Walker>();
}

TEST(no_destructor_runs_under_a_method)
{
    static long (*const ways[])() = {
        [] { return wisp::make<Walker>()->sum(); },
        [] {
            auto walker = wisp::make<Walker>();
            const Walker &plain = *walker;
            return plain.sum();
        },
        [] { return make_walker().lock()->sum(); },
    };
    for (auto *way : ways) {
        World world;
        destroyed = 0;
        wisp::scope in_scope(world.t);
        CHECK_EQ(out_of_sight(way), 6);
    }
}

/* Its method unlinks it from the member that it was called through. */
struct Leaver : Walker {
    long leave(wisp::member<Leaver> &from) const
    {
        from = nullptr;
        return sum();
    }
};

TEST(an_arrow_keeps_its_object_for_the_call)
{
    World world;
    destroyed = 0;
    wisp::root<wisp::member<Leaver>> cell;
    {
        wisp::scope in_scope(world.t);
        out_of_sight([&] { cell = wisp::make<wisp::member<Leaver>>(wisp::make<Leaver>()); });
    }
    harness_scrub_stack();
    wisp::scope in_scope(world.t);
    CHECK_EQ(out_of_sight([&] { return (*cell)->leave(*cell); }), 6);
}

struct alignas(256) Aligned {
    Counted counted;
};

struct Large {
    char padding[100000];
    wisp::member<Leaf> last;
};

TEST(a_class_may_have_any_size_and_alignment)
{
    World world;
    wisp::root<wisp::member<Leaf>> inside;
    {
        wisp::scope in_scope(world.t);
        for (int i = 0; i < 10; i++)
            CHECK_EQ(reinterpret_cast<uintptr_t>(wisp::make<Aligned>().get()) % 256, 0);
        CHECK_EQ(*wisp::make<const char>('x'), 'x');
        inside = &wisp::make<Large>()->last;
        *inside = wisp::make<Leaf>(8);
    }
    collect(world.t);
    wisp::scope in_scope(world.t);
    CHECK((*inside)->is(8));
}

TEST(failures_are_exceptions)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.max_bytes = 2 << 20;
    World world(config);
    wisp::scope in_scope(world.t);
    long unmanaged = 0;
    CHECK(throws<std::system_error>([&] { (void)wisp::root<long>(&unmanaged); }));
    CHECK(throws<std::system_error>([&] { (void)wisp::weak<long>(&unmanaged); }));
    CHECK(throws<std::system_error>([] { (void)wisp::soft<Leaf>("a//b"); }));
    CHECK(throws<std::bad_alloc>([] { wisp::make<std::array<char, 3 << 20>>(); }));
    CHECK(throws<std::bad_alloc>([] { wisp::vector<long>().reserve(SIZE_MAX / 4); }));
    config.max_bytes = 1;
    config.on_log = [](const char *, void *) {};
    CHECK(throws<std::system_error>([&] { wisp::heap refused(config); }));
}

struct Plain {
    long value;
};
WISP_STATIC_TYPE(Plain);

struct Assets {
    using wisp_guarded = Assets;
    wisp::soft<Shape> shape{"shapes/square"};
    wisp::soft<Plain, WISP_TYPEOF(Plain)> plain{"plain"};
};

TEST(soft_pointers_check_the_class)
{
    World world;
    wisp::root<Assets> assets;
    {
        wisp::scope in_scope(world.t);
        assets = wisp::make<Assets>();
    }
    collect(world.t);
    wisp::scope in_scope(world.t);
    CHECK(!assets->shape.get() && std::strcmp(assets->shape.path(), "shapes/square") == 0);
    auto square = wisp::make<Square>(5);
    wisp::local<Plain> plain = WISP_NEW(in_scope, Plain);
    CHECK_EQ(wisp_path_publish(in_scope, "shapes/square", square, 0), 0);
    CHECK_EQ(wisp_path_publish(in_scope, "plain", plain, 0), 0);
    CHECK(assets->shape.lock()->area() == 25 && assets->plain.get() == plain);
    CHECK(!wisp::soft<Leaf>("shapes/square").get() && !wisp::soft<Shape>("plain").get());
    CHECK(!wisp::soft<Plain, WISP_TYPEOF(Plain)>("shapes/square").get());

    wisp::soft<Shape> same("shapes/square"), none;
    CHECK(same == assets->shape && same != none && (same < none) != (none < same));
    CHECK_EQ(std::hash<wisp::soft<Shape>>()(same), std::hash<wisp::soft<Shape>>()(assets->shape));
}

} // namespace
