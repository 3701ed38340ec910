/* Making managed objects of ordinary classes.
 *
 * A class needs no list of members, because its descriptor has one field that covers all its words,
 * and the collector keeps whatever any of them points into. That is right for an object that is
 * half built or destroyed too. By default the words are read in a pause, so they may be plain
 * pointers. A class is read beside the program if it declares, in public,
 *
 *     using wisp_guarded = TheClassItself;
 *
 * which promises that it and its bases hold managed objects only through wisp's own types. */
#ifndef WISP_CXX_MAKE_HPP
#define WISP_CXX_MAKE_HPP

#include <wisp/cxx/pointers.hpp>

#include <array>
#include <memory>
#include <string_view>

namespace wisp
{
namespace detail
{

/* The descriptor of a class. Modules share it, so it only ever grows. */
struct class_type {
    wisp_type type;
    wisp_field contents;
    void (*throw_pointer)(void *obj); /* for wisp::cast */
};

template <class T> constexpr auto name_of()
{
    constexpr std::string_view signature = __PRETTY_FUNCTION__; /* ends in "T = name]" */
    constexpr size_t start = signature.find("T = ") + 4;
    std::array<char, signature.size() - start> name{};
    for (size_t i = 0; i + 1 < name.size(); i++)
        name[i] = signature[start + i];
    return name;
}

/* Hidden, so that each module has a whole descriptor of its own. Nothing compares two of them. */
template <class T> struct WISP__HIDDEN managed {
    static constexpr bool has_destructor = !std::is_trivially_destructible_v<T>;
    /* The byte after an object with a destructor says whether its constructor has returned. */
    static constexpr size_t size = sizeof(T) + (has_destructor ? alignof(T) : 0);

    static unsigned char &is_built(void *slot) noexcept
    {
        return static_cast<unsigned char *>(slot)[sizeof(T)];
    }

    static void finalize(wisp_thread *t, void *slot) noexcept
    {
        current_thread in_scope(t);
        if (is_built(slot))
            std::destroy_at(static_cast<T *>(slot));
    }

    static void throw_pointer(void *obj)
    {
        throw static_cast<T *>(obj); /* NOLINT(cert-err09-cpp,cert-err61-cpp) */
    }

    static constexpr class_type describe(const wisp_field *contents) noexcept
    {
        class_type made{};
        made.type.name = name.data();
        made.type.size = size;
        made.type.align = alignof(T);
        made.type.fields = contents;
        made.type.field_count = 1;
        if constexpr (has_destructor)
            made.type.finalize = finalize;
        made.type.wisp__state = &state;
        made.type.guarded = made.contents.guarded = is_guarded<T>;
        made.contents.name = "contents";
        made.contents.kind = is_pointer_free<T> ? WISP_KIND_BYTES : WISP_KIND_REF;
        made.contents.flags = uint32_t{WISP_FIELD_ARRAY} | WISP__FIELD_ANY_BITS;
        made.contents.size = is_pointer_free<T> ? 1 : sizeof(void *);
        made.contents.count = sizeof(T) / made.contents.size;
        made.throw_pointer = throw_pointer;
        return made;
    }

    static constexpr auto name = name_of<T>();
    static inline wisp__type_state state;
    static const class_type descriptor;
};

template <class T> const class_type managed<T>::descriptor = describe(&descriptor.contents);

template <class T, class... Args> T *construct(wisp_thread *t, void *slot, Args &&...args)
{
    try {
        if constexpr (std::is_aggregate_v<T> && !std::is_constructible_v<T, Args...>)
            return ::new (slot) T{std::forward<Args>(args)...};
        else
            return ::new (slot) T(std::forward<Args>(args)...);
    } catch (...) {
        wisp_kill(t, slot);
        throw;
    }
}

} // namespace detail

/* Makes a managed T from `args`. If its constructor throws, the object is killed, and its
 * destructor never runs. Otherwise that runs once the object is unreachable, in a scope on the
 * heap's finalizer thread. Needs a scope; may park, sleep, block and fail as wisp_new. */
template <class T, class... Args> local<T> make(Args &&...args)
{
    static_assert(!std::is_array_v<T>,
                  "wisp::make makes one object: use wisp::vector or std::array");
    static_assert(std::is_nothrow_destructible_v<T>,
                  "a managed class needs a public destructor that does not throw");
    static_assert(alignof(T) <= size_t{1} << WISP__PAGE_SHIFT,
                  "a managed class can be aligned to at most 32768 bytes");
    using managed = detail::managed<std::remove_cv_t<T>>;
    wisp_thread *t = detail::thread_for("wisp::make");
    void *slot = detail::or_throw(wisp__new_fixed(t, &managed::descriptor.type, managed::size));
    T *obj = detail::construct<T>(t, slot, std::forward<Args>(args)...);
    if constexpr (managed::has_destructor)
        managed::is_built(slot) = 1;
    return obj;
}

} // namespace wisp

#endif
