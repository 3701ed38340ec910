/* A growable managed array, for any number of threads.
 *
 * Each call is atomic: elements are copied in and out whole. Between two calls another thread may
 * move the elements, so walk a wisp_array_copy where that matters. A failed call changes nothing.
 *
 * Every call needs a scope, may wait briefly for another thread's call on the same array, and
 * parks only if it says so. Those with `as` and `item` copy one element to or from `item`. `as`
 * says what `item` points to: a WISP_OF macro, or wisp_array_element. They fail with EINVAL if the
 * array holds something else, or if a pointer to be stored is not of the elements' target type. */
#ifndef WISP_ARRAY_H
#define WISP_ARRAY_H

#include <wisp/weak.h>

WISP__BEGIN

typedef struct wisp_array wisp_array;
WISP_EXPORT_DECLARE(wisp_array);

/* Element descriptions, each a const wisp_field *. C++ fills in a zeroed wisp_field instead: kind,
 * size, and where they apply target, enumeration and element. */
#define WISP__OF(bytes, ...) (&(const wisp_field){.size = (bytes), .count = 1, __VA_ARGS__})

/* Strong pointers to Target or its subtypes. */
#define WISP_OF_REFS(Target)                                                                       \
    WISP__OF(sizeof(void *), .kind = WISP_KIND_REF, .target = &wisp_typeof_##Target)

/* Strong pointers to objects of any type. */
#define WISP_OF_REFS_ANY WISP__OF(sizeof(void *), .kind = WISP_KIND_REF)

/* Weak pointers. One whose target dies stays in the array, and gives NULL. */
#define WISP_OF_WEAKS WISP__OF(sizeof(wisp_weak), .kind = WISP_KIND_WEAK)

/* Weak pointers to Target or its subtypes. */
#define WISP_OF_WEAKS_TO(Target)                                                                   \
    WISP__OF(sizeof(wisp_weak), .kind = WISP_KIND_WEAK, .target = &wisp_typeof_##Target)

/* Structs S, which has a descriptor and no flexible member. */
#define WISP_OF_STRUCTS(S) WISP__OF(sizeof(S), .kind = WISP_KIND_STRUCT, .target = &wisp_typeof_##S)

/* Values of the C type V, which holds no strong pointer. */
#define WISP_OF_VALUES(V)                                                                          \
    WISP__OF(sizeof(V) + WISP__REQUIRE(!WISP__IS_ARRAY(*(V *)0) && WISP__IS_PLAIN(*(V *)0),        \
                                       "WISP_OF_VALUES on a pointer: use WISP_OF_REFS"),           \
             .kind = WISP__VALUE_KIND(*(V *)0))

/* Integers of the C type E whose values have names. `names` points to a wisp_enum. */
#define WISP_OF_ENUMS(E, names)                                                                    \
    WISP__OF(sizeof(E), .kind = WISP_KIND_ENUM, .enumeration = (names),                            \
             .flags = WISP__VALUE_KIND(*(E *)0) == WISP_KIND_UINT ? WISP_FIELD_UNSIGNED : 0)

/* Strong pointers to arrays of `elements`. */
#define WISP_OF_ARRAYS(elements)                                                                   \
    WISP__OF(sizeof(void *), .kind = WISP_KIND_REF, .target = &wisp_typeof_wisp_array,             \
             .element = (elements))

/* For WISP_FIELDS: a strong pointer to an array of `elements`, as in
 * WISP_ARRAY(Room, members, WISP_OF_REFS(Client)). It starts as NULL, like any pointer. */
#define WISP_ARRAY(T, f, elements)                                                                 \
    WISP__ONE(T, f, WISP__POINTS_TO(WISP__MEMBER(T, f), wisp_array),                               \
              "WISP_ARRAY needs a wisp_array *", .kind = WISP_KIND_REF,                            \
              .target = &wisp_typeof_wisp_array, .element = (elements))

/* An empty array. The description is copied; its types and enum are not. May park and block as
 * wisp_new. Fails with ENOMEM, or EINVAL for a bad description. */
WISP__API wisp_array *wisp_array_new(wisp_thread *t, const wisp_field *element);

/* A new array with the elements that `array` had at one moment. May park and block as wisp_new.
 * Fails with ENOMEM, or EINVAL for NULL. */
WISP__API wisp_array *wisp_array_copy(wisp_thread *t, wisp_array *array);

/* What the array holds; valid until the process ends. NULL for NULL. Needs a scope (unchecked),
 * never blocks. */
WISP__API const wisp_field *wisp_array_element(const wisp_array *array);

/* The number of elements; zero for NULL. Needs a scope (unchecked), never blocks, cannot fail. */
WISP__API size_t wisp_array_length(const wisp_array *array);

/* Copies element `index` to `item`. Fails with ERANGE. */
WISP__API int wisp_array_get(wisp_thread *t, wisp_array *array, size_t index, const wisp_field *as,
                             void *item);

/* Replaces element `index`. Fails with ERANGE. */
WISP__API int wisp_array_set(wisp_thread *t, wisp_array *array, size_t index, const wisp_field *as,
                             const void *item);

/* Appends, in amortized constant time. May park and block as wisp_new. Fails with ENOMEM. */
WISP__API int wisp_array_push(wisp_thread *t, wisp_array *array, const wisp_field *as,
                              const void *item);

/* Inserts before `index`, which may be the length. May park and block as wisp_new.
 * Fails with ERANGE or ENOMEM. */
WISP__API int wisp_array_insert(wisp_thread *t, wisp_array *array, size_t index,
                                const wisp_field *as, const void *item);

/* Removes the last element. `as` and `item` may both be NULL. Fails with ERANGE if empty. */
WISP__API int wisp_array_pop(wisp_thread *t, wisp_array *array, const wisp_field *as, void *item);

/* Removes element `index`, keeping the order. `as` and `item` may both be NULL. It moves the later
 * elements without parking, so a collection waits for that. Fails with ERANGE. */
WISP__API int wisp_array_remove(wisp_thread *t, wisp_array *array, size_t index,
                                const wisp_field *as, void *item);

/* Removes the first element with the bytes of `item`, padding included. It searches and moves
 * without parking, so a collection waits for that. Fails with ENOENT. */
WISP__API int wisp_array_remove_equal(wisp_thread *t, wisp_array *array, const wisp_field *as,
                                      const void *item);

/* Makes room for `capacity` elements in all. May park and block as wisp_new.
 * Fails with ENOMEM, or EINVAL for NULL. */
WISP__API int wisp_array_reserve(wisp_thread *t, wisp_array *array, size_t capacity);

/* Removes every element and drops the storage. NULL is ignored. Cannot fail. */
WISP__API void wisp_array_clear(wisp_thread *t, wisp_array *array);

/* wisp_array_push for an array of strong pointers. */
WISP__API int wisp_array_push_ref(wisp_thread *t, wisp_array *array, void *obj);

/* wisp_array_get for an array of strong pointers. NULL with errno zero is a NULL element. */
WISP__API void *wisp_array_get_ref(wisp_thread *t, wisp_array *array, size_t index);

WISP__END

#endif
