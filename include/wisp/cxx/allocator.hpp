/* Managed memory for the standard containers. */
#ifndef WISP_CXX_ALLOCATOR_HPP
#define WISP_CXX_ALLOCATOR_HPP

#include <wisp/cxx/pointers.hpp>

#include <cstring>
#include <memory>

namespace wisp
{
namespace detail
{

/* Room for `count` elements and `spare` bytes, from `new_block` unless they can hold no pointer. */
template <class T>
T *new_elements(size_t count, void *(*new_block)(wisp_thread *, size_t), size_t spare = 0)
{
    static_assert(alignof(T) <= size_t{1} << WISP__GRANULE_SHIFT,
                  "the elements of a managed container can be aligned to at most 16 bytes");
    wisp_thread *t = thread_for("a managed container");
    size_t bytes;
    if (__builtin_mul_overflow(count, sizeof(T), &bytes) ||
        __builtin_add_overflow(bytes, spare, &bytes))
        throw std::bad_array_new_length();
    return static_cast<T *>(or_throw((is_pointer_free<T> ? wisp_new_bytes : new_block)(t, bytes)));
}

/* Lets go of what a removed element pointed to. */
template <class T> void forget(const T *first, size_t count) noexcept
{
    if (!is_pointer_free<T> && count != 0)
        std::memset(const_cast<void *>(static_cast<const void *>(first)), 0, count * sizeof(T));
}

} // namespace detail

/* Makes a standard container keep what its elements point to, by plain pointers too. The container
 * must be a local in a scope, or part of a managed object that is not guarded: making it anywhere
 * else is misuse. Growing it needs a scope, and may park, block and fail as wisp_new. */
template <class T> class allocator
{
  public:
    using value_type = T;

    allocator() noexcept
    {
        wisp_thread *t = detail::thread_for("wisp::allocator");
        if (!detail::is_surely_on_stack(t, this))
            wisp__cxx_check_allocator(t, this);
    }
    allocator(const allocator &) noexcept : allocator()
    {
    }
    template <class U> allocator(const allocator<U> &) noexcept : allocator()
    {
    }
    allocator &operator=(const allocator &) = default;

    T *allocate(size_t count)
    {
        /* Without a spare byte, the container's end pointer would keep the next block alive. */
        return detail::new_elements<T>(count, wisp_new_block, 1);
    }
    void deallocate(T *, size_t) noexcept
    {
    }
    template <class U> void destroy(U *element) noexcept
    {
        std::destroy_at(element);
        detail::forget(element, 1);
    }
};

template <class T, class U> bool operator==(const allocator<T> &, const allocator<U> &) noexcept
{
    return true;
}
template <class T, class U> bool operator!=(const allocator<T> &, const allocator<U> &) noexcept
{
    return false;
}

namespace detail
{

template <class Pointer> struct refusing_allocator : allocator<Pointer> {
    /* Not in the class: std::deque looks at that whatever allocator it is given. */
    refusing_allocator() noexcept
    {
        static_assert(sizeof(Pointer) == 0,
                      "the collector does not read a standard container: use wisp::vector, "
                      "wisp::allocator, or elements of type wisp::root");
    }
};

} // namespace detail
} // namespace wisp

template <class T>
class std::allocator<wisp::member<T>> : public wisp::detail::refusing_allocator<wisp::member<T>>
{
};
template <class T>
class std::allocator<wisp::local<T>> : public wisp::detail::refusing_allocator<wisp::local<T>>
{
};

#endif
