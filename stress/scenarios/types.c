/* 200 types of different sizes, whose first uses race, linked into shared lists. Each keeps its
 * strong field at another offset, so a page traced as the wrong type loses objects. */
#include "stress/stress.h"

enum {
    OBJECTS_PER_STEP = 64,
    MAX_CHAIN = 8
};

typedef struct Head {
    stress_canary canary;
    uint32_t kind;
    uint32_t chain;
} Head;

/* clang-format off */
#define TEN(X, a, b) \
    X(a##b##0) X(a##b##1) X(a##b##2) X(a##b##3) X(a##b##4) \
    X(a##b##5) X(a##b##6) X(a##b##7) X(a##b##8) X(a##b##9)
#define HUNDRED(X, a) \
    TEN(X, a, 0) TEN(X, a, 1) TEN(X, a, 2) TEN(X, a, 3) TEN(X, a, 4) \
    TEN(X, a, 5) TEN(X, a, 6) TEN(X, a, 7) TEN(X, a, 8) TEN(X, a, 9)
#define EACH_TYPE(X) HUNDRED(X, 1) HUNDRED(X, 2)
/* clang-format on */

#define DEFINE_TYPE(n)                                                                             \
    typedef struct Type##n {                                                                       \
        Head head;                                                                                 \
        uint64_t before[1 + n % 23];                                                               \
        void *next;                                                                                \
        uint64_t after[1 + n % 7];                                                                 \
    } Type##n;                                                                                     \
    WISP_STATIC_TYPE(Type##n, WISP_FIELDS(WISP_REF_ANY(Type##n, next)));                           \
    static void *new_##n(wisp_thread *t)                                                           \
    {                                                                                              \
        return WISP_NEW(t, Type##n);                                                               \
    }
EACH_TYPE(DEFINE_TYPE)

#define LIST_TYPE(n) {WISP_TYPEOF(Type##n), new_##n},
static const struct {
    const wisp_type *type;
    void *(*make)(wisp_thread *t);
} kinds[] = {EACH_TYPE(LIST_TYPE)};

static void **next_of(Head *head)
{
    return (void **)(void *)((char *)head + kinds[head->kind].type->fields[0].offset);
}

static void check_chain(wisp_thread *t, Head *head)
{
    for (; head; head = *next_of(head)) {
        stress_check_alive(t, head);
        STRESS_CHECK(wisp_type_of(t, head) == kinds[head->kind].type, "an object changed its type");
        const Head *next = *next_of(head);
        STRESS_CHECK(head->chain == (next ? next->chain + 1 : 0), "a list is torn");
    }
}

static Head *make(stress_worker *w)
{
    uint32_t kind = stress_below(w, COUNT_OF(kinds));
    Head *head = stress_hatch(w, STRESS_NEED(kinds[kind].make(w->t)));
    /* Fills the slot, so that an overlap with a neighbour breaks that one's canary. */
    unsigned char *rest = (unsigned char *)(head + 1), *next;
    size_t size = kinds[kind].type->size - sizeof *head;
    STRESS_CHECK(!rest[0] && !rest[size - 1], "new object %p is not zero", (void *)head);
    head->kind = kind;
    next = (unsigned char *)next_of(head);
    memset(rest, 0xff, (size_t)(next - rest));
    memset(next + sizeof(void *), 0xff, size - (size_t)(next - rest) - sizeof(void *));
    return head;
}

static void step(stress_worker *w)
{
    wisp_enter(w->t);
    for (int i = 0; i < OBJECTS_PER_STEP; i++) {
        void **slot = &w->shared->strong[stress_below(w, STRESS_SHARED_SLOTS)];
        Head *list = WISP_LOAD(*slot), *head = make(w);
        check_chain(w->t, list);
        if (list && list->chain < MAX_CHAIN) {
            *next_of(head) = list;
            head->chain = list->chain + 1;
        }
        WISP_STORE(w->t, *slot, head);
    }
    wisp_leave(w->t);
}

STRESS_SCENARIO(.name = "types", .summary = "200 types, by default on 16 threads",
                .default_threads = 16, .step = step);
