/* The strong pointers that live in a stack frame or in a managed object.
 *
 * Invariants:
 * - The collector reads every word of a managed object, and of a stack in a scope. So it finds
 *   these pointers wherever the compiler lays them out, and at any stage of their owner's life.
 * - Each store of one that is not null, by a constructor too, is followed by wisp__cxx_stored, or
 *   by an inline test which shows that call to be needless. No safepoint lies between the two.
 * - Neither type is trivially copyable, so the standard library never moves one with memcpy. */
#ifndef WISP_CXX_POINTERS_HPP
#define WISP_CXX_POINTERS_HPP

#include <wisp/cxx/scope.hpp>

#include <functional>
#include <type_traits>

namespace wisp
{
namespace detail
{

/* For a P that is a plain or strong pointer to a T or a subclass, or nullptr. */
template <class P, class T>
using if_points_to = std::enable_if_t<std::is_convertible_v<const P &, T *>>;

/* Whether T itself, and not just a base of it, says that it is guarded. */
template <class T, class = void> inline constexpr bool is_guarded = false;
template <class T>
inline constexpr bool is_guarded<T, std::void_t<typename T::wisp_guarded>> =
    std::is_same_v<typename T::wisp_guarded, T>;

template <class T>
inline constexpr bool is_pointer_free = std::is_arithmetic_v<T> || std::is_enum_v<T> ||
                                        alignof(T) < alignof(void *);

/* Relaxed: a stale bound only leads to the slow path. */
inline bool is_surely_in_heap(wisp_thread *t, const void *place) noexcept
{
    const wisp__fast *fast = wisp__fast_of(t);
    uintptr_t offset = reinterpret_cast<uintptr_t>(place) - reinterpret_cast<uintptr_t>(fast->base);
    return offset >> WISP__GRANULE_SHIFT < __atomic_load_n(&fast->weak_bound, __ATOMIC_RELAXED);
}

/* Follows the store of `value` to a place that is probably in the heap. */
inline void stored(const void *place, const void *value) noexcept
{
    if (!value)
        return;
    wisp_thread *t = thread_for("wisp::member");
    /* Relaxed: the flag changes only in a pause. */
    if (WISP__UNLIKELY(__atomic_load_n(&wisp__fast_of(t)->barrier, __ATOMIC_RELAXED) ||
                       !is_surely_in_heap(t, place)))
        wisp__cxx_stored(t, place, value);
}

/* What `->` gives. It keeps the object alive to the end of the full expression, so that no
 * destructor runs under a method whose code has no more use for `this`. */
template <class T> class kept : immovable
{
  public:
    explicit kept(T *obj) noexcept : obj_(obj)
    {
    }
    ~kept()
    {
        WISP_KEEP(obj_);
    }
    T *operator->() const noexcept
    {
        return obj_;
    }

  private:
    T *obj_;
};

/* What all strong pointers share. They compare through their conversion. */
template <class Pointer, class T> class strong
{
  public:
    using element_type = T;

    operator T *() const noexcept
    {
        return static_cast<const Pointer *>(this)->get();
    }
    kept<T> operator->() const noexcept
    {
        return kept<T>(static_cast<T *>(*this));
    }
    std::add_lvalue_reference_t<T> operator*() const noexcept
    {
        return *static_cast<T *>(*this);
    }
    void reset() noexcept
    {
        *static_cast<Pointer *>(this) = Pointer();
    }
};

} // namespace detail

/* A strong pointer in a managed object. Threads may share one without a lock: stores release and
 * loads acquire. Storing an object in it needs a scope, and is misuse if the member is neither in
 * the heap nor on the thread's stack. Nothing parks, blocks or fails. */
template <class T> class member : public detail::strong<member<T>, T>
{
  public:
    using wisp_guarded = member;

    constexpr member() noexcept = default;
    member(const member &other) noexcept
    {
        store(other.get());
    }
    template <class P, class = detail::if_points_to<P, T>> member(const P &obj) noexcept
    {
        store(obj);
    }
    member &operator=(const member &other) noexcept /* NOLINT(*-self-assignment,cert-oop54-cpp) */
    {
        store(other.get());
        return *this;
    }
    template <class P, class = detail::if_points_to<P, T>> member &operator=(const P &obj) noexcept
    {
        store(obj);
        return *this;
    }

    T *get() const noexcept
    {
        /* Acquire pairs with the releases below: a reader sees the object as it was built. */
        return __atomic_load_n(&obj_, __ATOMIC_ACQUIRE);
    }

    /* As std::atomic's compare_exchange_strong. */
    bool compare_exchange(T *&expected, T *obj) noexcept
    {
        if (!__atomic_compare_exchange_n(&obj_, &expected, obj, false, __ATOMIC_ACQ_REL,
                                         __ATOMIC_ACQUIRE))
            return false;
        detail::stored(&obj_, obj);
        return true;
    }

  private:
    void store(T *obj) noexcept
    {
        __atomic_store_n(&obj_, obj, __ATOMIC_RELEASE);
        detail::stored(&obj_, obj);
    }

    T *obj_ = nullptr;
};

/* A strong pointer in a local variable. Unlike a plain pointer, which the optimizer drops after its
 * last use, it keeps its object until the variable ends or the scope does. Storing an object in it
 * is checked as for a member. */
template <class T> class local : public detail::strong<local<T>, T>, public detail::stack_only
{
  public:
    constexpr local() noexcept = default;
    local(const local &other) noexcept
    {
        store(other.obj_);
    }
    template <class P, class = detail::if_points_to<P, T>> local(const P &obj) noexcept
    {
        store(obj);
    }
    ~local()
    {
        WISP_KEEP(obj_);
    }
    local &operator=(const local &other) noexcept /* NOLINT(*-self-assignment,cert-oop54-cpp) */
    {
        return *this = other.get();
    }
    template <class P, class = detail::if_points_to<P, T>> local &operator=(const P &obj) noexcept
    {
        WISP_KEEP(obj_);
        store(obj);
        return *this;
    }

    T *get() const noexcept
    {
        return obj_;
    }

  private:
    void store(T *obj) noexcept
    {
        obj_ = obj;
        if (!obj)
            return;
        wisp_thread *t = detail::thread_for("wisp::local");
        if (WISP__UNLIKELY(!detail::is_surely_on_stack(t, &obj_)))
            wisp__cxx_stored(t, &obj_, obj);
    }

    T *obj_ = nullptr;
};

} // namespace wisp

template <class T> struct std::hash<wisp::member<T>> : std::hash<T *> {
};
template <class T> struct std::hash<wisp::local<T>> : std::hash<T *> {
};

#endif
