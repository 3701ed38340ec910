/* The standard locks, taken as in wisp/lock.h: a thread that waits does not hold up collection, and
 * does not park with the lock that it asked for. Each call works in or out of a scope, and may park
 * and block. */
#ifndef WISP_CXX_LOCKS_HPP
#define WISP_CXX_LOCKS_HPP

#include <wisp/cxx/scope.hpp>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <shared_mutex>
#include <type_traits>

namespace wisp
{
namespace detail
{

template <class Guard, class Native, class Mutex>
Guard acquire(int (*take)(wisp_thread *, Native *), Mutex &mutex)
{
    wisp_thread *t = wisp__cxx_thread;
    if (!t)
        return Guard(mutex);
    if (int error = take(t, static_cast<Native *>(mutex.native_handle())))
        throw std::system_error(error, std::generic_category(), "wisp::lock");
    return Guard(mutex, std::adopt_lock);
}

} // namespace detail

/* Locks a std::mutex, one of its recursive or timed kinds, or a std::shared_mutex. */
template <class Mutex> [[nodiscard]] std::unique_lock<Mutex> lock(Mutex &mutex)
{
    if constexpr (std::is_same_v<Mutex, std::shared_mutex>)
        return detail::acquire<std::unique_lock<Mutex>>(wisp_rwlock_wrlock, mutex);
    else
        return detail::acquire<std::unique_lock<Mutex>>(wisp_mutex_lock, mutex);
}

/* Locks a std::shared_mutex for reading. */
template <class Mutex> [[nodiscard]] std::shared_lock<Mutex> lock_shared(Mutex &mutex)
{
    return detail::acquire<std::shared_lock<Mutex>>(wisp_rwlock_rdlock, mutex);
}

/* As condition.wait(held, is_ready). */
template <class Predicate>
void wait(std::condition_variable &condition, std::unique_lock<std::mutex> &held,
          Predicate is_ready)
{
    wisp_thread *t = wisp__cxx_thread;
    if (!t)
        return condition.wait(held, std::move(is_ready));
    while (!is_ready())
        wisp_cond_wait(t, condition.native_handle(), held.mutex()->native_handle());
}

/* As condition.wait_until(held, deadline, is_ready). */
template <class Predicate>
bool wait_until(std::condition_variable &condition, std::unique_lock<std::mutex> &held,
                std::chrono::system_clock::time_point deadline, Predicate is_ready)
{
    wisp_thread *t = wisp__cxx_thread;
    if (!t)
        return condition.wait_until(held, deadline, std::move(is_ready));
    auto ns = std::chrono::nanoseconds(deadline.time_since_epoch()).count();
    const timespec until = {ns / std::nano::den, ns % std::nano::den};
    while (!is_ready())
        if (wisp_cond_timedwait(t, condition.native_handle(), held.mutex()->native_handle(),
                                &until) != 0)
            return is_ready();
    return true;
}

} // namespace wisp

#endif
