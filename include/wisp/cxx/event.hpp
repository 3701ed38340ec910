/* Events that call member functions, as in wisp/event.h. */
#ifndef WISP_CXX_EVENT_HPP
#define WISP_CXX_EVENT_HPP

#include <wisp/cxx/pointers.hpp>

#include <exception>
#include <tuple>

namespace wisp
{
namespace detail
{

template <class Method> struct class_of {
    static_assert(sizeof(Method) == 0, "bind needs a member function, as in bind<&Class::method>");
};
template <class Function, class Class> struct class_of<Function Class::*> {
    using type = Class;
};

} // namespace detail

/* A multicast event that holds its targets weakly. It belongs where a member does. Any thread may
 * use it at any time. Each call needs a scope, and parks, blocks and fails as its C function. */
template <class... Args> class event : detail::immovable
{
  public:
    using wisp_guarded = event;

    /* bind<&Class::method>(target) has each emit call that method, until the target dies. */
    template <auto Method>
    wisp_binding bind(typename detail::class_of<decltype(Method)>::type *target)
    {
        using Pointer = decltype(target);
        static_assert(std::is_invocable_v<decltype(Method), Pointer, Args &...>,
                      "the method cannot be called with the event's arguments");
        wisp_thread *t = thread();
        void *start = detail::or_throw(wisp__cxx_object_holding(t, target));
        size_t offset = reinterpret_cast<uintptr_t>(target) - reinterpret_cast<uintptr_t>(start);
        wisp_binding binding;
        if (int error = wisp__event_bind_inside(t, made_on_demand(t), start, offset,
                                                call<Method, Pointer>, &binding))
            detail::throw_last_error(error);
        return binding;
    }

    /* Calls the handlers in bind order, and gives their number. If one throws, the rest are not
     * called, and the exception leaves through this function. */
    size_t emit(Args... args) const
    {
        emission passed{{args...}, nullptr};
        size_t calls = wisp_event_emit(thread(), event_, &passed);
        if (passed.thrown)
            std::rethrow_exception(passed.thrown);
        return calls;
    }

    static bool unbind(wisp_binding binding) noexcept
    {
        return wisp_event_unbind(thread(), binding);
    }
    void clear() noexcept
    {
        wisp_event_clear(thread(), event_);
    }
    size_t count() const noexcept
    {
        return wisp_event_count(thread(), event_);
    }

  private:
    struct emission {
        std::tuple<Args &...> args;
        std::exception_ptr thrown;
    };

    template <auto Method, class Pointer>
    static void call(wisp_thread *, void *target, void *payload)
    {
        auto &passed = *static_cast<emission *>(payload);
        if (passed.thrown)
            return;
        auto *obj = static_cast<Pointer>(target);
        try {
            std::apply([obj](Args &...args) { (void)(obj->*Method)(args...); }, passed.args);
        } catch (...) {
            passed.thrown = std::current_exception();
            if (!passed.thrown) /* the thread is exiting or cancelled, which must go on */
                throw;
        }
    }

    static wisp_thread *thread() noexcept
    {
        return detail::thread_for("wisp::event");
    }

    wisp_event *made_on_demand(wisp_thread *t)
    {
        wisp_event *found = event_;
        if (found)
            return found;
        wisp_event *made = detail::or_throw(wisp_event_new(t));
        return event_.compare_exchange(found, made) ? made : found;
    }

    member<wisp_event> event_;
};

} // namespace wisp

#endif
