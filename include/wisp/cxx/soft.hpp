/* Soft pointers, as in wisp/soft.h. */
#ifndef WISP_CXX_SOFT_HPP
#define WISP_CXX_SOFT_HPP

#include <wisp/cxx/cast.hpp>

namespace wisp
{

/* A path that should lead to a T. It belongs where a member does. For a struct that C code
 * describes, give the descriptor too: soft<Config, WISP_TYPEOF(Config)>. */
template <class T, const wisp_type *CType = nullptr> class soft
{
  public:
    using element_type = T;
    using wisp_guarded = soft;

    constexpr soft() noexcept = default;
    /* Needs a scope; may park, block and fail as wisp_soft_from_path. */
    explicit soft(const char *to)
    {
        wisp_soft made;
        if (int error = wisp_soft_from_path(detail::thread_for("wisp::soft"), to, &made))
            detail::throw_last_error(error);
        entry_ = made.entry;
    }
    explicit soft(wisp_soft from) noexcept : entry_(from.entry)
    {
    }

    /* The object at its path, if that is in memory and is a T; otherwise null. Both need a scope,
     * never park, and fail as wisp::cast. */
    T *get() const
    {
        void *obj = wisp_soft_get(detail::thread_for("wisp::soft"), handle(), CType);
        /* Not a comparison with null, which under some flags is no constant expression. */
        if constexpr (std::is_same_v<soft, soft<T>>)
            return wisp::cast<T>(obj);
        else
            return static_cast<T *>(obj);
    }
    local<T> lock() const
    {
        return get();
    }

    /* As wisp_soft_path. */
    const char *path() const noexcept
    {
        return wisp_soft_path(handle());
    }
    /* The C API's soft pointer, with which to ask for a load. */
    wisp_soft handle() const noexcept
    {
        return {entry_.get()};
    }

    friend bool operator==(const soft &a, const soft &b) noexcept
    {
        return a.entry_ == b.entry_;
    }
    friend bool operator!=(const soft &a, const soft &b) noexcept
    {
        return !(a == b);
    }
    friend bool operator<(const soft &a, const soft &b) noexcept
    {
        return std::less<const void *>()(a.entry_, b.entry_);
    }

  private:
    member<wisp_path_entry> entry_;
};

} // namespace wisp

template <class T, const wisp_type *CType> struct std::hash<wisp::soft<T, CType>> {
    size_t operator()(const wisp::soft<T, CType> &pointer) const noexcept
    {
        return std::hash<const void *>()(pointer.handle().entry);
    }
};

#endif
