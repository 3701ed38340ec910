#include <memory>
#include <stdexcept>

#include "cxx.h"

#define EXPECT(condition)                                                                          \
    if (!(condition))                                                                              \
    return __LINE__

namespace
{

class Scope
{
  public:
    explicit Scope(wisp_thread *t) : t_(t)
    {
        wisp_enter(t_);
    }
    ~Scope()
    {
        wisp_leave(t_);
    }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;

  private:
    wisp_thread *t_;
};

using Root = std::unique_ptr<wisp_root, decltype(&wisp_root_free)>;

uint64_t count_live(wisp_thread *t)
{
    wisp_stats stats = WISP_STATS_INIT;
    if (wisp_collect(t) != 0)
        return UINT64_MAX;
    wisp_heap_stats(wisp_thread_heap(t), &stats);
    return stats.live_objects;
}

} // namespace

int cxx_use_the_macros(wisp_thread *t)
{
    wisp_config config = WISP_CONFIG_INIT;
    EXPECT(config.size == sizeof config && config.max_bytes == 0);

    Scope scope(t);
    Link *first = WISP_NEW(t, Link);
    Link *second = WISP_NEW(t, Link);
    EXPECT(first && second && wisp_type_of(t, first) == WISP_TYPEOF(Link));
    WISP_STORE(t, first->next, second);
    WISP_STORE(t, first->weak, wisp_weak_of(t, second));
    EXPECT(wisp_collect(t) == 0);
    EXPECT(WISP_LOAD(first->next) == second);
    EXPECT(WISP_WEAK_GET(t, Link, WISP_LOAD(first->weak)) == second);
    EXPECT(WISP_WEAK_PTR_GET(t, Link, WISP_WEAK_PTR_OF(t, Link, first)) == first);
    Link *expected = second;
    EXPECT(WISP_CAS(t, first->next, &expected, first));
    EXPECT(WISP_EXCHANGE(t, first->next, nullptr) == first);
    EXPECT(wisp_kill(t, second) && !WISP_WEAK_GET(t, Link, wisp_weak{first->weak.bits}));
    WISP_KEEP(first);
    return 0;
}

int cxx_write_guarded_fields(wisp_thread *t)
{
    Scope scope(t);
    Shelf *shelf = WISP_NEW(t, Shelf);
    Shelf *copy = WISP_NEW(t, Shelf);
    Link *link = WISP_NEW(t, Link);
    Link *expected = nullptr;
    EXPECT(shelf && copy && link);
    WISP_STORE(t, shelf->links[0], link);
    EXPECT(WISP_EXCHANGE(t, shelf->links[1], link) == nullptr);
    EXPECT(WISP_CAS(t, shelf->links[2], &expected, link));
    WISP_COPY(t, copy, shelf, 1);
    WISP_COPY(t, copy->links + 1, nullptr, 1);
    EXPECT(wisp_collect(t) == 0);
    EXPECT(copy->links[0] == link && !copy->links[1] && WISP_LOAD(copy->links[2]) == link);
    EXPECT(shelf->links[1] == link);
    return 0;
}

int cxx_unwind_through_a_scope(wisp_thread *t)
{
    Root root(nullptr, wisp_root_free);
    try {
        Scope scope(t);
        root.reset(wisp_root_new(t, WISP_NEW(t, Link)));
        WISP_KEEP(WISP_NEW(t, Link));
        throw std::runtime_error("unwind");
    } catch (const std::runtime_error &) {
        EXPECT(count_live(t) == 1);
    }
    root.reset();
    EXPECT(count_live(t) == 0);
    return 0;
}
