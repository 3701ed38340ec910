/* Language runtimes: longjmp out of scopes, and fibers on swapcontext. */
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "../support.h"

typedef struct {
    int id;
} Item;
WISP_STATIC_TYPE(Item);

static wisp_thread *t;
static jmp_buf escape;
static wisp_weak abandoned;

static void *collect_once(void *heap)
{
    wisp_thread *other = wisp_attach(heap, "collector");
    CHECK_EQ(wisp_collect(other), 0);
    wisp_detach(other);
    return NULL;
}

/* With a scope still open, the collection would be postponed, and fail. */
static void collect_elsewhere(void)
{
    join_thread(start_thread(collect_once, wisp_thread_heap(t)));
}

/* Opens a scope for each 's' and a blocking region for each 'b', then jumps. */
static NOINLINE _Noreturn void nest_and_jump(const char *nesting)
{
    wisp_enter(t);
    abandoned = wisp_weak_of(t, WISP_NEW(t, Item));
    wisp_leave(t);
    for (; *nesting; nesting++) {
        if (*nesting == 's')
            wisp_enter(t);
        else
            wisp_blocking_begin(t);
    }
    longjmp(escape, 1);
}

static NOINLINE void jump_and_restore(const char *nesting)
{
    const wisp_nesting saved = wisp_nesting_save(t);
    if (!setjmp(escape))
        nest_and_jump(nesting);
    wisp_nesting_restore(t, saved);
    wisp_nesting now = wisp_nesting_save(t);
    CHECK(now.scopes == saved.scopes && now.regions == saved.regions);
}

static const char *const nestings[] = {"", "s", "sss", "b", "sb", "sbb", "sbs", "ssbsbss"};

static void longjmp_to_no_scope(void)
{
    for (size_t i = 0; i < COUNT_OF(nestings); i++) {
        jump_and_restore(nestings[i]);
        collect_elsewhere();
        CHECK(!is_alive(t, abandoned));
    }
}

static void longjmp_into_a_scope_and_a_region(void)
{
    for (size_t i = 0; i < COUNT_OF(nestings); i++) {
        wisp_enter(t);
        Item *item = WISP_NEW(t, Item);
        wisp_weak weak = wisp_weak_of(t, item);
        jump_and_restore(nestings[i]);
        CHECK_EQ(wisp_collect(t), 0);
        wisp_blocking_begin(t);
        jump_and_restore(nestings[i]);
        collect_elsewhere();
        wisp_blocking_end(t);
        CHECK(wisp_weak_get(t, weak) == item);
        wisp_leave(t);
    }
}

static void jump_from_handler(wisp_thread *caller, void *target, void *payload)
{
    (void)caller;
    (void)target;
    (void)payload;
    nest_and_jump("sb");
}

static void longjmp_out_of_an_emit(void)
{
    wisp_enter(t);
    wisp_event *const event = wisp_event_new(t);
    CHECK_EQ(wisp_event_bind(t, event, event, jump_from_handler, NULL), 0);
    const wisp_nesting saved = wisp_nesting_save(t);
    if (!setjmp(escape))
        wisp_event_emit(t, event, NULL);
    wisp_nesting_restore(t, saved);
    CHECK_EQ(wisp_event_bind(t, event, event, jump_from_handler, NULL), 0);
    CHECK_EQ(wisp_event_count(t, event), 2);
    wisp_leave(t);
}

#ifdef __GLIBC__ /* musl has no swapcontext */
enum {
    FIBERS = 4,
    TURNS = 10,
    STACK_BYTES = 256 * 1024
};

static struct fiber {
    ucontext_t context;
    void *stack;
    int turns;
} fibers[FIBERS], *running;
static ucontext_t scheduler;

static void make_fiber(struct fiber *fiber, void (*body)(void))
{
    fiber->stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(fiber->stack != MAP_FAILED && getcontext(&fiber->context) == 0);
    fiber->context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = STACK_BYTES};
    fiber->context.uc_link = &scheduler;
    makecontext(&fiber->context, body, 0);
}

static void resume(struct fiber *fiber)
{
    running = fiber;
    wisp_set_stack(t, fiber->stack, STACK_BYTES);
    REQUIRE(swapcontext(&scheduler, &fiber->context) == 0);
    wisp_set_stack(t, NULL, 0);
}

/* Each turn's object is held only by the fiber's stack, then by a root across the switch. */
static void fiber_body(void)
{
    struct fiber *self = running;
    for (; self->turns < TURNS; self->turns++) {
        wisp_enter(t);
        Item *item = WISP_NEW(t, Item);
        wisp_weak weak = wisp_weak_of(t, item);
        CHECK_EQ(wisp_collect(t), 0);
        wisp_blocking_begin(t);
        collect_elsewhere();
        wisp_blocking_end(t);
        CHECK(wisp_weak_get(t, weak) == item);
        wisp_root *root = wisp_root_new(t, item);
        wisp_leave(t);

        REQUIRE(swapcontext(&self->context, &scheduler) == 0);
        CHECK(is_alive(t, weak));
        wisp_root_free(root);
    }
}

static void fibers_keep_their_locals(void)
{
    for (int i = 0; i < FIBERS; i++)
        make_fiber(&fibers[i], fiber_body);
    for (int turn = 0; turn <= TURNS; turn++) {
        for (int i = 0; i < FIBERS; i++)
            resume(&fibers[i]);
        wisp_enter(t);
        Item *item = WISP_NEW(t, Item);
        wisp_weak weak = wisp_weak_of(t, item);
        CHECK_EQ(wisp_collect(t), 0);
        CHECK(wisp_weak_get(t, weak) == item);
        wisp_leave(t);
    }
    for (int i = 0; i < FIBERS; i++) {
        CHECK_EQ(fibers[i].turns, TURNS);
        munmap(fibers[i].stack, STACK_BYTES);
    }
    CHECK_EQ(wisp_collect(t), 0);
    CHECK_EQ(stats_of(t).live_objects, 0);
}

static void enter_an_unannounced_fiber(void)
{
    t = open_heap(NULL);
    make_fiber(running = &fibers[0], fiber_body);
    setcontext(&running->context);
}

static void switch_inside_a_scope(void)
{
    t = open_heap(NULL);
    make_fiber(&fibers[0], fiber_body);
    wisp_enter(t);
    resume(&fibers[0]);
}

static void misuse_of_fibers_is_reported(void)
{
    /* ASan adds lines of its own to an abort on a fiber. */
    char errors[2048];
    int status = run_in_child(enter_an_unannounced_fiber, errors, sizeof errors);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    CHECK(strstr(errors, "misuse of wisp_enter"));
    CHECK(aborts_saying(switch_inside_a_scope, "wisp_set_stack"));
}
#endif

static void restore_a_deeper_nesting(void)
{
    t = open_heap(NULL);
    wisp_enter(t);
    wisp_nesting saved = wisp_nesting_save(t);
    wisp_leave(t);
    wisp_nesting_restore(t, saved);
}

static void misuse_is_reported(void)
{
    CHECK(aborts_saying(restore_a_deeper_nesting, "wisp_nesting_restore"));
}

int main(void)
{
    TAP_RUN(misuse_is_reported);
#ifdef __GLIBC__
    TAP_RUN(misuse_of_fibers_is_reported);
#endif
    t = open_heap(NULL);
    TAP_RUN(longjmp_to_no_scope);
    TAP_RUN(longjmp_into_a_scope_and_a_region);
    TAP_RUN(longjmp_out_of_an_emit);
#ifdef __GLIBC__
    TAP_RUN(fibers_keep_their_locals);
#endif
    close_heap(t);
    return tap_done();
}
