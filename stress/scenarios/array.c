/* Threads change, read, copy and replace a few shared arrays of structs. One more array is a queue
 * of tickets, in which every push must meet exactly one removal. */
#include "stress/stress.h"

enum {
    ARRAYS = 4,
    QUEUE = ARRAYS,
    MOST_ELEMENTS = 300
};

typedef struct {
    stress_canary canary;
    atomic_bool taken;
} Ticket;
WISP_STATIC_TYPE(Ticket);

typedef struct {
    uint64_t id;
    Ticket *ticket;
    wisp_weak weak;
} Stub;
WISP_STATIC_TYPE(Stub, WISP_FIELDS(WISP_REF(Stub, ticket, Ticket), WISP_WEAK(Stub, weak)));

static const wisp_field *const stubs = WISP_OF_STRUCTS(Stub);
static _Atomic int64_t queued;

static void setup(stress_worker *w)
{
    queued = 0;
    wisp_enter(w->t);
    for (size_t i = 0; i < ARRAYS; i++)
        w->shared->strong[i] = STRESS_NEED(wisp_array_new(w->t, stubs));
    w->shared->strong[QUEUE] = STRESS_NEED(wisp_array_new(w->t, WISP_OF_REFS(Ticket)));
    wisp_leave(w->t);
}

/* Another thread may have made the index too large. */
static bool succeeded(int error)
{
    STRESS_CHECK(error == 0 || error == ERANGE, "an array call failed: %s", wisp_last_error());
    return error == 0;
}

static void check_stub(wisp_thread *t, const Stub *stub)
{
    STRESS_CHECK(stub->ticket, "a read gave a vacated element");
    STRESS_CHECK(stress_check_alive(t, stub->ticket) == stub->id &&
                     wisp_weak_get(t, stub->weak) == stub->ticket,
                 "an element was torn");
}

static void check_all(wisp_thread *t, wisp_array *array)
{
    Stub stub;
    for (size_t i = 0; succeeded(wisp_array_get(t, array, i, stubs, &stub)); i++)
        check_stub(t, &stub);
}

static void change_array(stress_worker *w)
{
    wisp_thread *t = w->t;
    void **slot = &w->shared->strong[stress_below(w, ARRAYS)];
    wisp_array *array = WISP_LOAD(*slot);
    size_t length = wisp_array_length(array);
    size_t index = stress_below(w, length + 1);
    Ticket *ticket = STRESS_NEW(w, Ticket);
    Stub stub = {ticket->canary.id, ticket, ticket->canary.self};

    if (stress_one_in(w, 2000)) {
        wisp_array_clear(t, array);
    } else if (stress_one_in(w, 200)) {
        WISP_STORE(t, *slot, STRESS_NEED(wisp_array_copy(t, array)));
    } else if (stress_one_in(w, 20)) {
        check_all(t, array);
    } else if (stress_one_in(w, 4)) {
        succeeded(wisp_array_set(t, array, index, stubs, &stub));
    } else if (stress_below(w, MOST_ELEMENTS) >= length) {
        succeeded(wisp_array_insert(t, array, index, stubs, &stub));
    } else if (succeeded(wisp_array_remove(t, array, index, stubs, &stub))) {
        check_stub(t, &stub);
    }
}

static bool take_ticket(stress_worker *w, wisp_array *queue)
{
    Ticket *ticket = wisp_array_get_ref(w->t, queue, 0);
    bool taken = ticket && stress_one_in(w, 2)
                     ? wisp_array_remove_equal(w->t, queue, WISP_OF_REFS_ANY, (void *)&ticket) == 0
                     : succeeded(wisp_array_pop(w->t, queue, WISP_OF_REFS_ANY, (void *)&ticket));
    if (taken) {
        stress_check_alive(w->t, ticket);
        STRESS_CHECK(!atomic_exchange(&ticket->taken, true), "an element was removed twice");
        queued--;
    }
    return taken;
}

static void step(stress_worker *w)
{
    wisp_enter(w->t);
    change_array(w);
    wisp_array *queue = w->shared->strong[QUEUE];
    if (stress_below(w, MOST_ELEMENTS) < wisp_array_length(queue))
        take_ticket(w, queue);
    else
        queued += succeeded(wisp_array_push_ref(w->t, queue, STRESS_NEW(w, Ticket)));
    stress_litter(w, 2);
    wisp_leave(w->t);
}

static void finish(stress_worker *w)
{
    wisp_enter(w->t);
    while (take_ticket(w, w->shared->strong[QUEUE]))
        continue;
    wisp_leave(w->t);
    STRESS_CHECK(queued == 0, "%lld elements were lost", (long long)queued);
}

STRESS_SCENARIO(.name = "array", .summary = "shared arrays that grow, shift and are replaced",
                .setup = setup, .step = step, .finish = finish);
