/* Private: what the macros of wisp/field.h and wisp/type.h are made of in C++17, which has no
 * designated initializers, compound literals or _Generic. All of it is done at compile time. */
#ifndef WISP_CXX_DESCRIBE_H
#define WISP_CXX_DESCRIBE_H

#include <wisp/base.h>

#if defined(__cplusplus) && __cplusplus >= 201703L
extern "C++" {
#include <type_traits>

template <class T, size_t N> struct wisp__list {
    static constexpr size_t count = N;
    T items[N];
};

template <class T, size_t N> constexpr wisp__list<T, N> wisp__list_of(const T (&items)[N])
{
    wisp__list<T, N> list{};
    for (size_t i = 0; i < N; i++)
        list.items[i] = items[i];
    return list;
}

/* Static storage for a value that is written inside an expression. */
template <class Maker> inline constexpr auto wisp__stored = Maker::make();

template <class T> using wisp__bare = std::remove_cv_t<T>;
template <class T, bool = std::is_enum_v<T>> struct wisp__number {
    using type = wisp__bare<T>;
};
template <class T> struct wisp__number<T, true> : std::underlying_type<T> {
};
}

/* Each `.member = value` of the arguments becomes an assignment to `made`. One may be empty. */
#define WISP__ASSIGN(made, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, ...)  \
    (void)(made a), (void)(made b), (void)(made c), (void)(made d), (void)(made e),                \
        (void)(made f), (void)(made g), (void)(made h), (void)(made i), (void)(made j),            \
        (void)(made k), (void)(made l), (void)(made m), (void)(made n), (void)(made o),            \
        (void)(made p), (void)(made q), (void)(made r), (void)(made s), (void)(made t),            \
        (void)(made u), (void)(made v)
#define WISP__INIT_AS(made, T, ...)                                                                \
    ([] {                                                                                          \
        T made{};                                                                                  \
        WISP__ASSIGN(made, __VA_ARGS__, , , , , , , , , , , , , , , , , , , , , , );               \
        return made;                                                                               \
    }())
#define WISP__LIST_AS(Maker, T, ...)                                                               \
    ([] {                                                                                          \
        struct Maker {                                                                             \
            static constexpr auto make()                                                           \
            {                                                                                      \
                return wisp__list_of<T>({__VA_ARGS__});                                            \
            }                                                                                      \
        };                                                                                         \
        return wisp__stored<Maker>.items;                                                          \
    }())

#define WISP__INIT(T, ...) WISP__INIT_AS(WISP__JOIN(wisp__made_, __COUNTER__), T, __VA_ARGS__)
#define WISP__LIST(T, ...) WISP__LIST_AS(WISP__JOIN(wisp__maker_, __COUNTER__), T, __VA_ARGS__)
#define WISP__COUNT(T, ...) (wisp__list_of<T>({__VA_ARGS__}).count)
#define WISP__ADDRESS(T, ...) WISP__LIST(T, WISP__INIT(T, __VA_ARGS__))
#define WISP__REQUIRE(condition, message)                                                          \
    ([] {                                                                                          \
        static_assert(condition, message);                                                         \
        return size_t{0};                                                                          \
    }())

#define WISP__HAS_TYPE(x, T) (std::is_same_v<wisp__bare<__typeof__(x)>, wisp__bare<T>>)
#define WISP__IS_CONST(x) (std::is_const_v<__typeof__(x)>)
#define WISP__IS_ARRAY(x) (std::is_array_v<__typeof__(x)>)
#define WISP__IS_POINTER(x) (std::is_pointer_v<__typeof__(x)>)
#define WISP__POINTS_TO(x, T) (WISP__HAS_TYPE(x, T *) || WISP__HAS_TYPE(x, const T *))
#define WISP__ELEMENT(x) (*(std::remove_extent_t<__typeof__(x)> *)0)
/* A std::atomic or a wisp::member counts too. */
#define WISP__HOLDS_POINTERS(x)                                                                    \
    (std::is_convertible_v<std::remove_all_extents_t<__typeof__(x)> &, const volatile void *>)
#define WISP__VALUE_KIND(x) (wisp__kind_of<typename wisp__number<__typeof__(x)>::type>)
#endif

#endif
