/* Finding the class of an object that the C API gives as a void *.
 *
 * Only a catch clause can convert a pointer of a class that is known at run time to one of its
 * bases. It works across modules and without RTTI, but is slow, so each answer is kept. */
#ifndef WISP_CXX_CAST_HPP
#define WISP_CXX_CAST_HPP

#include <wisp/cxx/make.hpp>

#include <atomic>

namespace wisp
{
namespace detail
{

struct known_cast {
    const void *layout; /* never reused, as the descriptor of a module that is unloaded can be */
    ptrdiff_t offset;   /* negative if the class has no such base */
    const known_cast *next;
};

template <class T> ptrdiff_t find_base(const wisp_type *type, void *obj)
{
    if (!wisp__has_any_bits(type) || !(type->fields->flags & WISP_FIELD_ARRAY))
        return -1;
    try {
        reinterpret_cast<const class_type *>(type)->throw_pointer(obj);
    } catch (const T *base) { /* NOLINT(cert-err09-cpp,cert-err61-cpp) */
        return reinterpret_cast<const char *>(base) - static_cast<const char *>(obj);
    } catch (...) {
    }
    return -1;
}

template <class T> ptrdiff_t offset_of_base(const wisp_type *type, void *obj)
{
    /* Threads that race may each add the same answer. */
    static std::atomic<const known_cast *> answers;
    const void *layout = __atomic_load_n(&type->wisp__state->layout, __ATOMIC_RELAXED);
    for (const known_cast *known = answers; known; known = known->next)
        if (known->layout == layout)
            return known->offset;
    auto *added = new known_cast{layout, find_base<T>(type, obj), answers};
    while (!answers.compare_exchange_weak(added->next, added))
        continue;
    return added->offset;
}

} // namespace detail

/* The object that `inside` points into, if wisp::make made it and it is a T or has T as one public
 * base. Otherwise null. Its constructor must have returned. Needs a scope, never parks. Fails with
 * ENOMEM. */
template <class T> T *cast(const void *inside)
{
    wisp_thread *t = detail::thread_for("wisp::cast");
    void *obj = inside ? wisp__cxx_object_holding(t, inside) : nullptr;
    ptrdiff_t offset = obj ? detail::offset_of_base<T>(wisp_type_of(t, obj), obj) : -1;
    return offset < 0 ? nullptr : reinterpret_cast<T *>(static_cast<char *>(obj) + offset);
}

} // namespace wisp

#endif
