/* Guards for a heap, an attachment, a scope and a blocking region. */
#ifndef WISP_CXX_SCOPE_HPP
#define WISP_CXX_SCOPE_HPP

#include <wisp.h>
#include <wisp/cxx/support.h>

#include <cerrno>
#include <new>
#include <system_error>
#include <utility>

namespace wisp
{
namespace detail
{

[[noreturn, gnu::cold]] inline void throw_last_error(int error)
{
    if (error == ENOMEM)
        throw std::bad_alloc();
    throw std::system_error(error, std::generic_category(), wisp_last_error());
}

template <class T> T *or_throw(T *result)
{
    if (WISP__UNLIKELY(!result))
        throw_last_error(errno);
    return result;
}

inline wisp_thread *thread_for(const char *what) noexcept
{
    wisp_thread *t = wisp__cxx_thread;
    if (WISP__UNLIKELY(!t))
        wisp__cxx_misuse(what, "used outside a wisp::scope, or in a wisp::blocking region");
    return t;
}

/* Relaxed: a stale bound only leads to the slow path. */
inline bool is_surely_on_stack(wisp_thread *t, const void *place) noexcept
{
    const wisp__fast *fast = wisp__fast_of(t);
    return reinterpret_cast<uintptr_t>(place) - fast->stack_low <
           __atomic_load_n(&fast->stack_span, __ATOMIC_RELAXED);
}

struct immovable {
    immovable() = default;
    immovable(const immovable &) = delete;
    immovable &operator=(const immovable &) = delete;
};

struct stack_only {
    static void *operator new(size_t) = delete;   /* this belongs in a local variable */
    static void *operator new[](size_t) = delete; /* this belongs in a local variable */
};

/* Makes a handle, or none, the current one for a while. */
class current_thread : immovable
{
  public:
    explicit current_thread(wisp_thread *t) noexcept : outer_(std::exchange(wisp__cxx_thread, t))
    {
    }
    ~current_thread()
    {
        wisp__cxx_thread = outer_;
    }
    wisp_thread *outer() const noexcept
    {
        return outer_;
    }

  private:
    wisp_thread *outer_;
};

} // namespace detail

/* The handle of the innermost scope, for calls of the C API. Needs a scope. */
inline wisp_thread *current() noexcept
{
    return detail::thread_for("wisp::current");
}

/* Owns a heap. Its roots, attachments and scopes must end first. */
class heap : detail::immovable
{
  public:
    heap() : heap_(detail::or_throw(wisp_heap_create(nullptr)))
    {
    }
    explicit heap(const wisp_config &config) : heap_(detail::or_throw(wisp_heap_create(&config)))
    {
    }
    ~heap()
    {
        if (wisp_heap_destroy(heap_) != 0)
            wisp__cxx_misuse("wisp::heap", wisp_last_error());
    }
    operator wisp_heap *() const noexcept
    {
        return heap_;
    }

  private:
    wisp_heap *heap_;
};

/* Attaches the calling thread, as wisp_attach and wisp_detach do. */
class attachment : detail::immovable
{
  public:
    [[nodiscard]] explicit attachment(wisp_heap *to, const char *name = nullptr)
        : t_(detail::or_throw(wisp_attach(to, name)))
    {
    }
    ~attachment()
    {
        wisp_detach(t_);
    }
    operator wisp_thread *() const noexcept
    {
        return t_;
    }

  private:
    wisp_thread *t_;
};

/* A scope, as between wisp_enter and wisp_leave. Opening it may park. The log of a stall names the
 * line that declares it. One that is not on the stack, as in a coroutine's frame, is misuse. */
class scope : public detail::stack_only
{
  public:
    [[nodiscard]] explicit scope(wisp_thread *t, const char *file = __builtin_FILE(),
                                 unsigned line = __builtin_LINE()) noexcept
        : t_(t), current_(t)
    {
        uintptr_t line_bits = line <= UINT16_MAX ? uintptr_t{line} << WISP__PLACE_LINE_SHIFT : 0;
        wisp__enter_at(
            t, reinterpret_cast<const char *>(reinterpret_cast<uintptr_t>(file) + line_bits));
        if (WISP__UNLIKELY(!detail::is_surely_on_stack(t, this)))
            wisp__cxx_check_scope(t, this);
    }
    /* On the attachment that wisp_current gives: for threads that others own. */
    [[nodiscard]] explicit scope(wisp_heap *of, const char *file = __builtin_FILE(),
                                 unsigned line = __builtin_LINE())
        : scope(detail::or_throw(wisp_current(of)), file, line)
    {
    }
    ~scope()
    {
        wisp_leave(t_);
    }
    operator wisp_thread *() const noexcept
    {
        return t_;
    }

  private:
    wisp_thread *t_;
    detail::current_thread current_;
};

/* A blocking region, as between wisp_blocking_begin and wisp_blocking_end. Its end may park.
 * Outside a scope it does nothing. */
class blocking : public detail::stack_only
{
  public:
    [[nodiscard]] blocking() noexcept : current_(nullptr)
    {
        if (current_.outer())
            wisp_blocking_begin(current_.outer());
    }
    ~blocking()
    {
        if (current_.outer())
            wisp_blocking_end(current_.outer());
    }

  private:
    detail::current_thread current_;
};

} // namespace wisp

#endif
