/* Weak pointers, and making them null early. */
#ifndef WISP_CXX_WEAK_HPP
#define WISP_CXX_WEAK_HPP

#include <wisp/cxx/pointers.hpp>

namespace wisp
{

/* Gives its own object until that is collected or killed, and then null. It is a plain value, which
 * may be kept anywhere. Weak pointers compare and hash by the object that they were made from,
 * whichever part of it they point to, and that does not change when it dies. */
template <class T> class weak
{
  public:
    using element_type = T;
    using wisp_guarded = weak;

    constexpr weak() noexcept = default;
    /* Null for a killed object. Needs a scope, never parks. Fails with EINVAL unless `obj` is null
     * or points into a managed object. */
    template <class P, class = detail::if_points_to<P, T>> weak(const P &obj)
    {
        if (T *inside = obj) {
            wisp_thread *t = detail::thread_for("wisp::weak");
            void *start = detail::or_throw(wisp__cxx_object_holding(t, inside));
            handle_ = wisp_weak_of(t, start);
            offset_ = reinterpret_cast<uintptr_t>(inside) - reinterpret_cast<uintptr_t>(start);
        }
    }
    /* To a base. Needs a scope, since only the object knows where a virtual base lies. */
    template <class U, class = detail::if_points_to<U *, T>>
    weak(const weak<U> &other) noexcept : handle_(other.handle_), offset_(other.offset_)
    {
        if constexpr (!std::is_same_v<const U, const T>)
            if (U *derived = other.get())
                offset_ += reinterpret_cast<uintptr_t>(static_cast<T *>(derived)) -
                           reinterpret_cast<uintptr_t>(derived);
    }

    /* The object, or null. Each of these three needs a scope, and never parks, blocks or fails. */
    T *get() const noexcept
    {
        void *start = wisp_weak_get(detail::thread_for("wisp::weak"), handle_);
        if (!start)
            return nullptr;
        void *inside = static_cast<char *>(start) + offset_;
        if (!inside)
            __builtin_unreachable();
        return static_cast<T *>(inside);
    }
    local<T> lock() const noexcept
    {
        return get();
    }
    bool expired() const noexcept
    {
        return !get();
    }

    void reset() noexcept
    {
        *this = weak();
    }
    /* The C API's weak pointer to the whole object. */
    wisp_weak handle() const noexcept
    {
        return handle_;
    }

  private:
    template <class> friend class weak;

    wisp_weak handle_ = {0};
    size_t offset_ = 0;
};

template <class T, class U> bool operator==(const weak<T> &a, const weak<U> &b) noexcept
{
    return a.handle().bits == b.handle().bits;
}
template <class T, class U> bool operator!=(const weak<T> &a, const weak<U> &b) noexcept
{
    return !(a == b);
}
template <class T, class U> bool operator<(const weak<T> &a, const weak<U> &b) noexcept
{
    return a.handle().bits < b.handle().bits;
}

/* As wisp_kill, for the object that `inside` points into: its weak pointers become null, and its
 * bindings end. Its destructor still waits until it is unreachable. Needs a scope. */
inline bool kill(const void *inside) noexcept
{
    wisp_thread *t = detail::thread_for("wisp::kill");
    return inside && wisp_kill(t, wisp__cxx_object_holding(t, inside));
}

} // namespace wisp

template <class T> struct std::hash<wisp::weak<T>> {
    size_t operator()(const wisp::weak<T> &pointer) const noexcept
    {
        return std::hash<uint64_t>()(pointer.handle().bits);
    }
};

#endif
