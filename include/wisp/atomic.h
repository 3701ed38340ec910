/* Strong and weak fields that threads share without a lock, and guarded fields, which can be
 * written in no other way. Stores release and loads acquire, so a reader sees the object as its
 * writer built it. Each macro needs a scope (unchecked), never parks or blocks, evaluates its
 * arguments once, and rejects a value of the wrong type at compile time. */
#ifndef WISP_ATOMIC_H
#define WISP_ATOMIC_H

#include <wisp/type.h>

/* Reads a field. */
#define WISP_LOAD(field) WISP__LOAD(WISP__UNIQUE(loaded), field)

/* WISP_STORE(t, field, value) writes a field. */
#define WISP_STORE(t, field, ...) WISP__STORE(WISP__UNIQUE(stored), t, field, (__VA_ARGS__))

/* WISP_EXCHANGE(t, field, value) writes a field and gives what it held. */
#define WISP_EXCHANGE(t, field, ...)                                                               \
    WISP__EXCHANGE(WISP__UNIQUE(stored), WISP__UNIQUE(loaded), t, field, (__VA_ARGS__))

/* WISP_CAS(t, field, &expected, value) writes a field if it holds `expected`, and gives true.
 * Otherwise it copies the field to `expected` and gives false. It does not fail spuriously. */
#define WISP_CAS(t, field, expected, ...)                                                          \
    WISP__CAS(WISP__UNIQUE(stored), t, field, expected, (__VA_ARGS__))

/* WISP_COPY(t, to, from, count) copies `count` elements, such as pointers or whole structs, as
 * memmove does. A NULL `from` clears them. Each word moves as WISP_STORE would move it, but not all
 * at once. Without a scope it is misuse. */
#define WISP_COPY(t, to, from, count)                                                              \
    __extension__({                                                                                \
        WISP__ASSERT(WISP__SAME_ELEMENTS(to, from),                                                \
                     "the source is not of the destination's type");                               \
        wisp__copy((t), (to), (from), (size_t)(count) * sizeof(__typeof__(*(to))));                \
    })

#define WISP__UNIQUE(name) WISP__JOIN(wisp__##name##_, __COUNTER__)

#ifdef __cplusplus
extern "C++" {
template <typename T> T wisp__plain(T);
template <typename T> struct wisp__same {
    typedef T type;
};
template <typename T> char wisp__copyable(const T *, const typename wisp__same<T>::type *);
}
#define WISP__PLAIN(field) __typeof__(wisp__plain(field))
#define WISP__ASSERT(condition, message) static_assert(condition, message)
#define WISP__ASSIGNABLE(field, value) true /* C++ refuses the initialization itself */
#define WISP__ADDRESS_OF(field, pointer) true
#define WISP__SAME_ELEMENTS(to, from) (sizeof(wisp__copyable((to), (from))) != 0)
#else
#define WISP__PLAIN(field) WISP__DECAYED(field)
#define WISP__ASSERT(condition, message) _Static_assert(condition, message)
#define WISP__POINTEE(x) __typeof__(*__builtin_choose_expr(WISP__IS_POINTER(x), (x), (char *)0))
#define WISP__IS_UNTYPED(x) (WISP__HAS_TYPE(x, void *) || WISP__HAS_TYPE(x, const void *))
#define WISP__ASSIGNABLE(field, value)                                                             \
    (WISP__IS_POINTER(field)                                                                       \
         ? WISP__HAS_TYPE(value, int) ||                                                           \
               (WISP__IS_POINTER(value) &&                                                         \
                (WISP__IS_UNTYPED(field) || WISP__IS_UNTYPED(value) ||                             \
                 __builtin_types_compatible_p(WISP__POINTEE(field), WISP__POINTEE(value))))        \
         : WISP__HAS_TYPE(value, __typeof__(field)))
#define WISP__ADDRESS_OF(field, pointer) WISP__HAS_TYPE(pointer, __typeof__(field) *)
#define WISP__SAME_ELEMENTS(to, from)                                                              \
    (WISP__HAS_TYPE(from, void *) || WISP__HAS_TYPE(*(to), __typeof__(*(from))))
#endif

#define WISP__WORD(name)                                                                           \
    WISP__ASSERT(sizeof(__typeof__(name)) == sizeof(void *), "not a strong or weak field")

/* Declares the value, and beside it the thread and the field's address, without any const. */
#define WISP__INCOMING(name, t, field, value)                                                      \
    WISP__PLAIN(field) name = value;                                                               \
    WISP__WORD(name);                                                                              \
    WISP__ASSERT(WISP__ASSIGNABLE(name, value), "the value is not of the field's type");           \
    wisp_thread *const WISP__THREAD(name) = (t);                                                   \
    __typeof__(name) *const WISP__PLACE(name) = (__typeof__(name) *)(uintptr_t) & (field)
#define WISP__THREAD(name) WISP__JOIN(name, _thread)
#define WISP__PLACE(name) WISP__JOIN(name, _place)
#define WISP__BARRIER(name)                                                                        \
    wisp__barrier(WISP__THREAD(name), (const void *)WISP__PLACE(name), (const void *)&name)

#define WISP__LOAD(loaded, field)                                                                  \
    __extension__({                                                                                \
        WISP__PLAIN(field) loaded;                                                                 \
        WISP__WORD(loaded);                                                                        \
        __atomic_load(&(field), &loaded, __ATOMIC_ACQUIRE);                                        \
        loaded;                                                                                    \
    })

#define WISP__STORE(stored, t, field, value)                                                       \
    __extension__({                                                                                \
        WISP__INCOMING(stored, t, field, value);                                                   \
        __atomic_store(WISP__PLACE(stored), &stored, __ATOMIC_RELEASE);                            \
        WISP__BARRIER(stored);                                                                     \
    })

#define WISP__EXCHANGE(stored, loaded, t, field, value)                                            \
    __extension__({                                                                                \
        WISP__INCOMING(stored, t, field, value);                                                   \
        __typeof__(stored) loaded;                                                                 \
        __atomic_exchange(WISP__PLACE(stored), &stored, &loaded, __ATOMIC_ACQ_REL);                \
        WISP__BARRIER(stored);                                                                     \
        loaded;                                                                                    \
    })

#define WISP__CAS(stored, t, field, expected, value)                                               \
    __extension__({                                                                                \
        WISP__INCOMING(stored, t, field, value);                                                   \
        WISP__ASSERT(WISP__ADDRESS_OF(stored, expected), "expected is not of the field's type");   \
        bool WISP__JOIN(stored, _won) = __atomic_compare_exchange(                                 \
            WISP__PLACE(stored), (expected), &stored, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);  \
        if (WISP__JOIN(stored, _won))                                                              \
            WISP__BARRIER(stored);                                                                 \
        WISP__JOIN(stored, _won);                                                                  \
    })

#endif
