/* Guards, locks, and classes that are marked while threads change them. */
#include "support.hpp"

#include <thread>

namespace
{

using namespace std::chrono_literals;

/* Its plain values change while a marker reads it. */
struct Box {
    using wisp_guarded = Box;
    wisp::member<Leaf> leaf;
    wisp::vector<wisp::member<Leaf>> spares;
    wisp::member<Box> next;
    long value;
    std::string text;

    explicit Box(long given) : leaf(wisp::make<Leaf>(given)), value(given)
    {
    }
    /* Afterwards each has the only pointer to the other's leaf. */
    NOINLINE void trade(Box &other)
    {
        spares.push_back(other.leaf);
        other.leaf = leaf;
        leaf = nullptr;
        std::swap(value, other.value);
        text = std::to_string(value);
    }
    NOINLINE void settle()
    {
        wisp::vector<wisp::member<Leaf>> taken = std::move(spares);
        leaf = taken.back();
        CHECK(leaf->is(value));
    }
};

void juggle(wisp_heap *heap, const std::atomic<bool> &is_over, uint64_t seed)
{
    constexpr size_t count = 300;
    wisp::attachment t(heap);
    wisp::root<Box> first;
    std::vector<wisp::weak<Box>> boxes;
    for (size_t i = 0; i < count; i++) {
        wisp::scope in_scope(t);
        auto box = wisp::make<Box>(static_cast<long>(i));
        box->next = first;
        boxes.emplace_back(first = box);
    }
    for (size_t step = 0; step < count || !is_over; step++) {
        wisp::scope in_scope(t);
        size_t a = (seed + step * 7919) % count, b = (a + 1 + step % (count - 1)) % count;
        boxes[a].lock()->trade(*boxes[b].lock());
        boxes[a].lock()->settle();
    }
}

TEST(guarded_classes_lose_nothing_while_threads_change_them)
{
    World world;
    std::atomic<bool> is_over = false;
    std::thread one(juggle, +world.heap, std::cref(is_over), harness_random() % 1000);
    std::thread two(juggle, +world.heap, std::cref(is_over), harness_random() % 1000);
    while (world.stats().allocated_bytes < 200000)
        std::this_thread::sleep_for(1ms);
    for (int i = 0; i < 40; i++)
        CHECK_EQ(wisp_collect(world.t), 0);
    is_over = true;
    one.join();
    two.join();
    CHECK(!world.has_logged("plain pointer"));
}

/* Under verify, a pointer that the barrier has not seen is logged. */
TEST(every_store_takes_the_barrier)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.verify = 1;
    World world(config);
    wisp::scope in_scope(world.t);
    auto assigned = wisp::make<Box>(1), copied = wisp::make<Box>(*assigned);
    assigned->next = copied;
    copied->leaf = assigned->leaf;
    Box *none = nullptr;
    CHECK(copied->next.compare_exchange(none, assigned));
    assigned->spares = {assigned->leaf, wisp::make<Leaf>(2)};
    copied->spares.swap(assigned->spares);
    collect(world.t);
    CHECK(!world.has_logged("plain pointer"));
}

struct Liar {
    using wisp_guarded = Liar;
    long padding;
    Leaf *plain;
};

TEST(verify_names_a_plain_pointer_in_a_guarded_class)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.verify = 1;
    World world(config);
    wisp::scope in_scope(world.t);
    auto leaf = wisp::make<Leaf>(1);
    auto liar = wisp::make<Liar>(0, leaf);
    collect(world.t);
    CHECK(world.has_logged("Liar is guarded, but has a plain pointer at offset 8, to an object of "
                           "type Leaf"));
}

struct Subclass : Box {
    using Box::Box;
};

template <class Link> uint64_t unguarded_in_a_list_of()
{
    wisp_config config = WISP_CONFIG_INIT;
    config.concurrent = 1;
    World world(config);
    wisp::root<Box> list;
    for (long i = 0; i < 200; i++) {
        wisp::scope in_scope(world.t);
        auto link = wisp::make<Link>(i);
        link->spares.push_back(link->leaf);
        link->next = list;
        list = link;
    }
    collect(world.t);
    return world.stats().unguarded_objects;
}

TEST(pauses_read_only_classes_that_are_not_guarded)
{
    CHECK_EQ(unguarded_in_a_list_of<Box>(), 0);
    CHECK(unguarded_in_a_list_of<Subclass>() >= 200);
}

TEST(the_stall_log_names_the_callers_line)
{
    World world;
    std::string place = "entered at " __FILE__ ":" + std::to_string(__LINE__ + 1) + ";";
    wisp::scope in_scope(world.t);
    wisp_request_collect(world.heap);
    while (!world.has_logged("has postponed collection"))
        std::this_thread::sleep_for(10ms);
    CHECK(world.has_logged(place));
}

/* The caller collects while another thread, in a scope, waits in `wait` for `release`. */
template <class Wait, class Release> void collects_during(World &world, Wait wait, Release release)
{
    std::atomic<bool> is_in_scope = false;
    std::thread waiter([&] {
        wisp::scope in_scope(world.heap);
        auto leaf = wisp::make<Leaf>(1);
        is_in_scope = true;
        wait();
        CHECK(leaf->is(1));
    });
    while (!is_in_scope)
        std::this_thread::yield();
    collect(world.t);
    release();
    waiter.join();
}

TEST(waiting_holds_up_no_collection)
{
    World world;
    std::mutex mutex;
    auto held = wisp::lock(mutex);
    collects_during(
        world, [&] { CHECK(wisp::lock(mutex).owns_lock()); }, [&] { held.unlock(); });
    held.lock();
    collects_during(
        world,
        [&] {
            wisp::blocking region;
            std::lock_guard plainly(mutex);
        },
        [&] { held.unlock(); });

    std::shared_mutex shared;
    auto writing = wisp::lock(shared);
    collects_during(
        world, [&] { CHECK(wisp::lock_shared(shared).owns_lock()); }, [&] { writing.unlock(); });
    auto reading = wisp::lock_shared(shared);
    collects_during(
        world, [&] { CHECK(wisp::lock(shared).owns_lock()); }, [&] { reading.unlock(); });

    std::condition_variable changed;
    bool is_ready = false;
    auto ready = [&] { return is_ready; };
    collects_during(
        world,
        [&] {
            auto mine = wisp::lock(mutex);
            auto now = std::chrono::system_clock::now();
            CHECK(!wisp::wait_until(changed, mine, now + 1ms, [] { return false; }));
            wisp::wait(changed, mine, ready);
            CHECK(is_ready && wisp::wait_until(changed, mine, now + 1h, ready));
        },
        [&] {
            std::lock_guard mine(mutex);
            is_ready = true;
            changed.notify_all();
        });
}

TEST(scopes_nest_across_heaps_and_unwind)
{
    World one, two;
    wisp::scope outer(one.t);
    CHECK(throws<int>([&] {
        wisp::blocking region;
        wisp::scope inner(two.heap);
        CHECK(wisp_type_of(two.t, wisp::make<Leaf>(2)));
        throw 1;
    }));
    CHECK(wisp::current() == one.t && wisp_type_of(one.t, wisp::make<Leaf>(1)));
    CHECK_EQ(wisp_nesting_save(two.t).scopes + wisp_nesting_save(one.t).regions, 0);
}

TEST(plain_values_may_change_in_a_blocking_region)
{
    struct Counter {
        long value = 0;
    };
    World world;
    std::atomic<int> stage = 0;
    std::thread writer([&] {
        wisp::scope in_scope(world.heap);
        auto counter = wisp::make<Counter>();
        wisp::blocking region;
        stage = 1;
        while (stage != 2)
            static_cast<volatile long &>(counter->value) = 1;
    });
    while (stage != 1)
        std::this_thread::yield();
    collect(world.t);
    stage = 2;
    writer.join();
}

} // namespace
