/* What the C++ tests share. */
#ifndef WISP_TESTS_CXX_SUPPORT_HPP
#define WISP_TESTS_CXX_SUPPORT_HPP

#include <wisp.hpp>

#include <string>
#include <vector>

#include "harness.h"

#define NOINLINE __attribute__((noinline))
#define CHECK(...) harness_check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define CHECK_EQ(got, want)                                                                        \
    harness_check_equal(static_cast<int64_t>(got), static_cast<int64_t>(want), #got " == " #want,  \
                        __FILE__, __LINE__)

#define TEST(name)                                                                                 \
    void name();                                                                                   \
    __attribute__((constructor)) void add_##name()                                                 \
    {                                                                                              \
        harness_add(name, #name);                                                                  \
    }                                                                                              \
    void name()

/* A heap that the caller is attached to, and its log. */
class World
{
    std::mutex log_lock_;
    std::string log_;

    wisp_config with_log(wisp_config config)
    {
        config.collect_wait_ms = 60000;
        config.log_arg = this;
        config.on_log = [](const char *line, void *arg) noexcept {
            auto *world = static_cast<World *>(arg);
            std::lock_guard held(world->log_lock_);
            (world->log_ += line) += '\n';
        };
        return config;
    }

  public:
    wisp::heap heap;
    wisp::attachment t;

    explicit World(const wisp_config &config = WISP_CONFIG_INIT)
        : heap(with_log(config)), t(heap, "main")
    {
    }

    bool has_logged(const std::string &words)
    {
        std::lock_guard held(log_lock_);
        return log_.find(words) != std::string::npos;
    }

    wisp_stats stats() const
    {
        wisp_stats stats = WISP_STATS_INIT;
        wisp_heap_stats(heap, &stats);
        return stats;
    }

    template <class T> bool is_alive(wisp::weak<T> weak) const
    {
        wisp::scope in_scope(t);
        return !weak.expired();
    }
};

/* Collects, runs the destructors, and collects what they let go. Exact outside a scope. */
inline void collect(wisp_thread *t)
{
    harness_scrub_stack();
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(wisp_await_finalizers(t), 0);
    CHECK_EQ(wisp_collect(t), 0);
}

/* Calls `work` in a frame that is gone afterwards, with the pointers that it held. */
template <class Work> NOINLINE auto out_of_sight(Work work)
{
    return work();
}

template <class Exception, class Work> bool throws(Work work)
{
    try {
        work();
    } catch (const Exception &) {
        return true;
    }
    return false;
}

/* An object that can tell whether it has been freed. */
struct Leaf {
    using wisp_guarded = Leaf;
    long value;
    wisp::weak<Leaf> self;

    explicit Leaf(long given) : value(given), self(this)
    {
    }
    bool is(long wanted) const
    {
        return value == wanted && self.get() == this;
    }
};

#endif
