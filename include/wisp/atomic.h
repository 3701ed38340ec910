/* Strong and weak fields that threads share without a lock. Stores release and loads acquire, so a
 * reader sees the object as its writer built it. Each macro needs a scope (unchecked), never parks
 * or blocks, evaluates its arguments once, and rejects a value of the wrong type at compile
 * time. */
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

#define WISP__UNIQUE(name) WISP__JOIN(wisp__##name##_, __COUNTER__)

#ifdef __cplusplus
extern "C++" {
template <typename T> T wisp__plain(T);
}
#define WISP__PLAIN(field) __typeof__(wisp__plain(field))
#define WISP__ASSERT(condition, message) static_assert(condition, message)
#define WISP__ASSIGNABLE(field, value) true /* C++ refuses the initialization itself */
#define WISP__ADDRESS_OF(field, pointer) true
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
#endif

#define WISP__WORD(name)                                                                           \
    WISP__ASSERT(sizeof(__typeof__(name)) == sizeof(void *), "not a strong or weak field")

/* `t` is unused today; a generational or concurrent marker would put its barrier here. */
#define WISP__INCOMING(name, t, field, value)                                                      \
    WISP__PLAIN(field) name = value;                                                               \
    WISP__WORD(name);                                                                              \
    WISP__ASSERT(WISP__ASSIGNABLE(name, value), "the value is not of the field's type");           \
    (void)wisp__fast_of(t)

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
        __atomic_store(&(field), &stored, __ATOMIC_RELEASE);                                       \
    })

#define WISP__EXCHANGE(stored, loaded, t, field, value)                                            \
    __extension__({                                                                                \
        WISP__INCOMING(stored, t, field, value);                                                   \
        __typeof__(stored) loaded;                                                                 \
        __atomic_exchange(&(field), &stored, &loaded, __ATOMIC_ACQ_REL);                           \
        loaded;                                                                                    \
    })

#define WISP__CAS(stored, t, field, expected, value)                                               \
    __extension__({                                                                                \
        WISP__INCOMING(stored, t, field, value);                                                   \
        WISP__ASSERT(WISP__ADDRESS_OF(stored, expected), "expected is not of the field's type");   \
        __atomic_compare_exchange(&(field), (expected), &stored, false, __ATOMIC_ACQ_REL,          \
                                  __ATOMIC_ACQUIRE);                                               \
    })

#endif
