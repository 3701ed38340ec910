/* Events that call member functions. */
#include "support.hpp"

namespace
{

struct Counter {
    long total = 0;

    void add(long amount, std::string &)
    {
        total += amount;
    }
};

struct Listener {
    virtual ~Listener() = default;
    virtual void hear(long amount, std::string &trail) const = 0;
};

struct First {
    virtual ~First() = default;
    long padding[5] = {};
};

struct Speaker : First, Listener {
    char letter;
    Counter counter;

    explicit Speaker(char given) : letter(given)
    {
    }
    void hear(long amount, std::string &trail) const override
    {
        trail += letter;
        if (amount < 0)
            throw std::domain_error("negative");
    }
};

using Event = wisp::event<long, std::string &>;

std::string trail_of(const Event &event)
{
    std::string trail;
    event.emit(1, trail);
    return trail;
}

TEST(an_event_calls_any_part_of_a_target_until_it_dies)
{
    World world;
    wisp::root<Event> event;
    wisp::root<Speaker> kept;
    {
        wisp::scope in_scope(world.t);
        event = wisp::make<Event>();
        CHECK(trail_of(*event).empty() && event->count() == 0);
        kept = wisp::make<Speaker>('a');
        auto dropped = wisp::make<Speaker>('b'), killed = wisp::make<Speaker>('c');
        event->bind<&Listener::hear>(kept);
        event->bind<&Counter::add>(&kept->counter);
        event->bind<&Speaker::hear>(dropped);
        event->bind<&Speaker::hear>(killed);
        wisp_binding again = event->bind<&Listener::hear>(kept);
        CHECK(trail_of(*event) == "abca");
        CHECK(event->unbind(again) && !event->unbind(again) && wisp::kill(killed));
        CHECK(trail_of(*event) == "ab");
        Counter unmanaged;
        CHECK(throws<std::system_error>([&] { event->bind<&Counter::add>(&unmanaged); }));
    }
    collect(world.t);
    wisp::scope in_scope(world.t);
    CHECK(trail_of(*event) == "a" && event->count() == 2);
    CHECK_EQ(kept->counter.total, 3);
    event->clear();
    CHECK(trail_of(*event).empty());
}

TEST(an_exception_from_a_handler_leaves_through_emit)
{
    World world;
    wisp::scope in_scope(world.t);
    Event event;
    auto first = wisp::make<Speaker>('a'), second = wisp::make<Speaker>('b');
    event.bind<&Speaker::hear>(first);
    event.bind<&Speaker::hear>(second);
    std::string trail;
    CHECK(throws<std::domain_error>([&] { event.emit(-1, trail); }));
    CHECK(trail == "a" && trail_of(event) == "ab");
}

} // namespace
