/* What the C library must not decide: the extent of stacks, and the text of errors. */
#include <ucontext.h>

#include "../faults/process.h"

/* Collects under a local of `kib` KiB, with the only pointer to an object at its deep end. */
static NOINLINE void collect_under(wisp_thread *t, size_t kib)
{
    size_t words = kib * KIB / sizeof(void *);
    Node *volatile *local = __builtin_alloca(kib * KIB);
    for (size_t i = words; i-- > 0;)
        local[i] = NULL;
    wisp_enter(t);
    local[0] = new_node(t, 7);
    wisp_weak weak = wisp_weak_of(t, local[0]);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(wisp_weak_get(t, weak) == local[0] && local[0]->id == 7);
    wisp_leave(t);
}

static void go_deep(void)
{
    wisp_thread *t = open_heap(NULL);
    collect_under(t, 256);
    collect_under(t, 1536); /* Valgrind takes a frame of 2 MB for another stack */
    close_heap(t);
}

static void check_in_child(void (*body)(void))
{
    CHECK(passes_in_child(body));
}

static void the_main_stack_may_grow_after_attaching(void)
{
    check_in_child(go_deep);
}

static void set_limit(uint8_t resource, rlim_t value)
{
    struct rlimit limit;
    REQUIRE(getrlimit(resource, &limit) == 0);
    limit.rlim_cur = wisp__min(value, limit.rlim_max);
    REQUIRE(setrlimit(resource, &limit) == 0);
}

/* With no descriptor to spare, nothing in /proc can be opened. */
static void go_deep_without_proc(void)
{
    set_limit(RLIMIT_NOFILE, 0);
    REQUIRE(!fopen("/proc/self/maps", "re"));
    go_deep();
}

static void go_deep_without_proc_or_limit(void)
{
    set_limit(RLIMIT_STACK, RLIM_INFINITY);
    go_deep_without_proc();
}

static void main_attaches_without_proc(void)
{
    check_in_child(go_deep_without_proc);
    check_in_child(go_deep_without_proc_or_limit);
}

#ifdef __GLIBC__ /* musl has no makecontext */
static wisp_thread *attached_on_fiber;

static void attach_on_fiber(void)
{
    attached_on_fiber = open_heap(NULL);
}

static void go_deep_after_a_fiber_attached(void)
{
    static char stack[256 * KIB];
    ucontext_t fiber;
    ucontext_t back;
    set_limit(RLIMIT_NOFILE, 0);
    REQUIRE(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &back;
    makecontext(&fiber, attach_on_fiber, 0);
    REQUIRE(swapcontext(&back, &fiber) == 0);
    collect_under(attached_on_fiber, 1024);
    close_heap(attached_on_fiber);
}
#endif

static void main_attaches_on_a_fiber_without_proc(void)
{
#ifdef __GLIBC__
    if (runs_natively()) {
        check_in_child(go_deep_after_a_fiber_attached);
        return;
    }
#endif
    tap_skip("it needs plain ucontext");
}

static void stay_shallow(void)
{
    wisp_thread *t = open_heap(NULL);
    collect_under(t, 16);
    close_heap(t);
}

static void *fork_and_attach(void *arg)
{
    check_in_child(stay_shallow);
    return arg;
}

static void the_child_of_another_thread_keeps_that_stack(void)
{
    if (!children_cannot_start_threads())
        join_thread(start_thread(fork_and_attach, NULL));
}

static void use_much_stack(wisp_thread *t, Resource *self)
{
    (void)t, (void)self;
    volatile char local[MIB];
    for (size_t i = sizeof local; i > 0; i -= KIB)
        local[i - 1] = 1;
}

static void hooks_have_a_full_stack(void)
{
    Fate fate = {0};
    wisp_thread *t = open_heap(NULL);
    wisp_enter(t);
    Resource *resource = WISP_NEW(t, Resource);
    REQUIRE(resource);
    *resource = (Resource){.fate = &fate, .on_finalize = use_much_stack};
    wisp_leave(t);
    close_heap(t);
    CHECK_EQ(fate.finalized, 1);
}

static int fail_to_load(wisp_thread *t, wisp_load *load, void *arg)
{
    (void)t, (void)load, (void)arg;
    return EILSEQ;
}

static void errors_have_the_systems_words(void)
{
    wisp_thread *t = open_heap(NULL);
    CHECK_EQ(wisp_snapshot_write(t, "no-such-folder/file", 0), ENOENT);
    CHECK(strstr(wisp_last_error(), strerror(ENOENT)));
    CHECK_EQ(wisp_mount_plugins(t, "plugins", "no-such-folder"), ENOENT);
    CHECK(strstr(wisp_last_error(), strerror(ENOENT)));
    wisp_loader loader = WISP_LOADER_INIT;
    loader.load = fail_to_load;
    REQUIRE(wisp_mount(t, "", &loader) == 0);
    wisp_enter(t);
    wisp_soft soft = {0};
    CHECK(wisp_soft_from_path(t, "a", &soft) == 0 && !wisp_soft_load(t, soft, NULL));
    CHECK(strstr(wisp_last_error(), strerror(EILSEQ)));
    wisp_leave(t);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(the_main_stack_may_grow_after_attaching);
    TAP_RUN(main_attaches_without_proc);
    TAP_RUN(main_attaches_on_a_fiber_without_proc);
    TAP_RUN(the_child_of_another_thread_keeps_that_stack);
    TAP_RUN(hooks_have_a_full_stack);
    TAP_RUN(errors_have_the_systems_words);
    return tap_done();
}
