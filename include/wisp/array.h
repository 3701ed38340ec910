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

/* Element descriptions, each a const wisp_field *. In C++ their arguments must be constants. */
#define WISP__OF(bytes, ...) WISP__ADDRESS(wisp_field, .size = (bytes), .count = 1, __VA_ARGS__)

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
             .flags =                                                                              \
                 WISP__FLAG_IF(WISP__VALUE_KIND(*(E *)0) == WISP_KIND_UINT, WISP_FIELD_UNSIGNED))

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

/* Copies consecutive elements, from `index` on, to `items`, which has room for `*count`. It sets
 * `*count` to how many that was: zero at or past the end, and at most about 256 KiB of them.
 * May park. Fails with EINVAL if `count` is NULL. */
WISP__API int wisp_array_get_many(wisp_thread *t, wisp_array *array, size_t index,
                                  const wisp_field *as, void *items, size_t *count);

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

/* Removes element `index` in constant time, by moving the last one into its place. `as` and `item`
 * may both be NULL. Fails with ERANGE. */
WISP__API int wisp_array_swap_remove(wisp_thread *t, wisp_array *array, size_t index,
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

/* Positive if the element at `a` belongs after the one at `b`. It runs in the caller's scope with
 * no lock held, so it may allocate, park and read the array. It must not write to the two elements.
 */
typedef int wisp_array_compare_fn(wisp_thread *t, const void *a, const void *b, void *arg);

/* Sorts the elements, which `as` describes, and keeps the order of equal ones. It sorts a copy, and
 * then puts that in place in one step. If `compare` is inconsistent, each element is still there
 * once. May park and block as wisp_new. Fails with ENOMEM, EINVAL if `compare` is NULL, or EAGAIN
 * if the array was changed meanwhile. */
WISP__API int wisp_array_sort(wisp_thread *t, wisp_array *array, const wisp_field *as,
                              wisp_array_compare_fn *compare, void *arg);

/* wisp_array_push for an array of strong pointers. */
WISP__API int wisp_array_push_ref(wisp_thread *t, wisp_array *array, void *obj);

/* wisp_array_get for an array of strong pointers. NULL with errno zero is a NULL element. */
WISP__API void *wisp_array_get_ref(wisp_thread *t, wisp_array *array, size_t index);

WISP__API __attribute__((cold)) void *wisp__array_get_ref_slow(wisp_thread *t, wisp_array *array,
                                                               size_t index);
WISP__API struct wisp__array_walk wisp__array_walk_begin(wisp_thread *t, const wisp_array *array,
                                                         const wisp_type *type_or_null);

/* A NULL always follows the elements, so only a NULL needs the test for the end. */
WISP__INLINE void *wisp__array_walk_peek(struct wisp__array_walk *walk)
{
    /* Acquire, both times, pairs with the release that stored the element. */
    void *obj = __atomic_load_n(walk->next, __ATOMIC_ACQUIRE);
    while (WISP__UNLIKELY(!obj) && walk->next < walk->end)
        obj = __atomic_load_n(++walk->next, __ATOMIC_ACQUIRE);
    return obj;
}

/* The outer loop only declares the walk, and runs once. */
#define WISP__ARRAY_EACH(t, T, name, array, type)                                                  \
    for (struct wisp__array_walk wisp__walk_##name = wisp__array_walk_begin((t), (array), (type)); \
         wisp__walk_##name.end; wisp__walk_##name.end = NULL)                                      \
        for (T * name; (name = (T *)wisp__array_walk_peek(&wisp__walk_##name));                    \
             wisp__walk_##name.next++)

/* The head of a loop that sets a new variable, T *name, to each pointer in `array` that is not
 * NULL. It takes no lock, and needs nothing undone after `break` or `return`. It is safe whatever
 * happens to the array meanwhile, but not atomic: a pointer that is added or removed may come or
 * not, and an insert or a removal may make it skip or repeat others. A NULL array is empty. Needs
 * one scope throughout, never parks or blocks. It is misuse unless the array is of this heap, and
 * was made for pointers to T or to a subtype. */
#define WISP_ARRAY_EACH(t, T, name, array) WISP__ARRAY_EACH(t, T, name, array, WISP_TYPEOF(T))

/* WISP_ARRAY_EACH with a void *name, for any array of strong pointers. */
#define WISP_ARRAY_EACH_ANY(t, name, array) WISP__ARRAY_EACH(t, void, name, array, NULL)

/* The acquires, here and below, pair with the releases of the array's writers. */
WISP__INLINE const struct wisp__array_storage *wisp__array_storage_of(const wisp_array *array)
{
    return __atomic_load_n(&((const struct wisp__array *)(const void *)array)->storage,
                           __ATOMIC_ACQUIRE);
}

WISP__INLINE size_t wisp__array_length(const wisp_array *array)
{
    const struct wisp__array_storage *storage = array ? wisp__array_storage_of(array) : NULL;
    return WISP__LIKELY(storage) ? __atomic_load_n(&storage->length, __ATOMIC_ACQUIRE) : 0;
}

/* Leaves errors, NULL elements and reads that overlap a change to the library. */
WISP__INLINE void *wisp__array_get_ref(wisp_thread *t, wisp_array *array, size_t index)
{
    const struct wisp__fast *fast = wisp__fast_of(t);
    const struct wisp__array *head = (const struct wisp__array *)(const void *)array;
    if (WISP__LIKELY(fast->depth && wisp__fast_granule(fast, array) < fast->heap_bound &&
                     head->holds_refs)) {
        uint64_t version = __atomic_load_n(&head->version, __ATOMIC_ACQUIRE);
        const struct wisp__array_storage *storage = wisp__array_storage_of(array);
        if (WISP__LIKELY(storage && index < __atomic_load_n(&storage->length, __ATOMIC_ACQUIRE))) {
            void *obj = __atomic_load_n((void *const *)(storage + 1) + index, __ATOMIC_ACQUIRE);
            /* Relaxed: the acquire of the element keeps this load after it. */
            if (WISP__LIKELY(obj && __atomic_load_n(&head->version, __ATOMIC_RELAXED) ==
                                        (version & ~(uint64_t)1)))
                return obj;
        }
    }
    return wisp__array_get_ref_slow(t, array, index);
}

/* As with the C library's, these two functions are macros too. */
#define wisp_array_length(...) wisp__array_length(__VA_ARGS__)
#define wisp_array_get_ref(...) wisp__array_get_ref(__VA_ARGS__)

WISP__END

#endif
