/* The traps of conservative scanning (rule 1). Each case leaves one word that refers to an object,
 * in one place, and the object's own address nowhere. */
#include <alloca.h>
#include <sys/mman.h>

#include "fixture.h"

/* Subtracted from an address to hide it. Volatile, or the compiler would keep the address. */
static volatile uintptr_t disguise = (uintptr_t)1 << 60;

/* Turns on AddressSanitizer's fake frames, which are off by default. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "detect_stack_use_after_return=1";
}

typedef struct Target {
    wisp_thread *t;
    wisp_root *root;
    wisp_weak weak;
    uintptr_t hidden;
    size_t size;
} Target;

static void *allocate_target(void *arg)
{
    Target *target = arg;
    wisp_thread *t = wisp_current(wisp_thread_heap(target->t));
    REQUIRE(t);
    wisp_enter(t);
    /* Between dead neighbours, since one past its end is the start of the next. */
    new_bytes(t, target->size - sizeof(Bytes));
    Bytes *bytes = new_bytes(t, target->size - sizeof(Bytes));
    new_bytes(t, target->size - sizeof(Bytes));
    target->root = new_root(t, bytes);
    target->weak = wisp_weak_of(t, bytes);
    target->hidden = (uintptr_t)bytes - disguise;
    wisp_leave(t);
    return NULL;
}

static void *release_target(void *arg)
{
    wisp_root_free(((Target *)arg)->root);
    return NULL;
}

/* Overwrites the stack below the caller, where earlier cases left addresses. */
static NOINLINE void scrub_stack(void)
{
    char junk[64 * KIB];
    explicit_bzero(junk, sizeof junk);
}

/* Other threads make and unroot the object, so this one never sees its address. No collection runs
 * until the case asks for one. */
static Target open_target(size_t size)
{
    Target target = {.t = open_manual_heap(), .size = size};
    join_thread(start_thread(allocate_target, &target));
    join_thread(start_thread(release_target, &target));
    scrub_stack();
    wisp_enter(target.t);
    return target;
}

static NOINLINE bool close_target(Target *target)
{
    bool survived = wisp_weak_get(target->t, target->weak) != NULL;
    wisp_leave(target->t);
    CHECK_EQ(wisp_collect(target->t), 0);
    CHECK(!is_alive(target->t, target->weak));
    close_heap(target->t);
    return survived;
}

static NOINLINE void collect_holding(Target *target, size_t offset)
{
    volatile uintptr_t addend = disguise + offset;
    volatile uintptr_t word = target->hidden + addend;
    /* Taking its address makes AddressSanitizer move it to a fake frame. */
    WISP_KEEP(&word);
    CHECK_EQ(wisp_collect(target->t), 0);
    word = 0;
}

static void survives_at(size_t size, size_t offset)
{
    Target target = open_target(size);
    collect_holding(&target, offset);
    if (!CHECK(close_target(&target)))
        printf("# an object of %zu bytes, held at offset %zu\n", size, offset);
}

static const size_t sizes[] = {16, 48, 1000, 1024, 8 * KIB, 32 * KIB, 96 * KIB, 1000000};

static void an_interior_pointer_counts(void)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        survives_at(sizes[i], sizes[i] / 2);
        survives_at(sizes[i], sizes[i] - 1);
    }
}

static void a_pointer_one_past_the_end_counts(void)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        survives_at(sizes[i], sizes[i]);
}

static void a_tagged_pointer_counts(void)
{
    for (size_t tag = 0; tag < 16; tag += 5)
        survives_at(16, tag);
}

/* hold_in_R(t, call, hidden, addend) runs call(t) with hidden + addend in the register R alone. */
typedef void holder_fn(wisp_thread *t, void (*call)(wisp_thread *), uintptr_t, uintptr_t);

#if defined(__x86_64__)
#define REGISTERS(X) X(rbx) X(rbp) X(r12) X(r13) X(r14) X(r15)
#define HOLDER_BODY(r) "push %" r "; lea (%rdx,%rcx), %" r "; call *%rsi; pop %" r "; ret"
#else
#define REGISTERS(X) X(x19) X(x20) X(x24) X(x28) X(d8) X(d11) X(d15)
#define HOLDER_BODY(r)                                                                             \
    "sub sp, sp, 32; str x30, [sp]; str " r ", [sp, 8]; add x2, x2, x3; str x2, [sp, 16];"         \
    "ldr " r ", [sp, 16]; str xzr, [sp, 16]; mov x2, 0; blr x1;"                                   \
    "ldr " r ", [sp, 8]; ldr x30, [sp]; add sp, sp, 32; ret"
#endif

#define DEFINE_HOLDER(r)                                                                           \
    __attribute__((visibility("hidden"))) holder_fn hold_in_##r;                                   \
    __asm__(".pushsection .text; .p2align 4; .globl hold_in_" #r "; hold_in_" #r                   \
            ": " HOLDER_BODY(#r) "; .popsection");
REGISTERS(DEFINE_HOLDER)

#define LIST_HOLDER(r) {#r, hold_in_##r},
static const struct {
    const char *name;
    holder_fn *hold;
} holders[] = {REGISTERS(LIST_HOLDER)};

static void survives_in_each_register(void (*call)(wisp_thread *))
{
    for (size_t i = 0; i < COUNT_OF(holders); i++) {
        Target target = open_target(48);
        holders[i].hold(target.t, call, target.hidden, disguise);
        if (!CHECK(close_target(&target)))
            printf("# held in %s\n", holders[i].name);
    }
}

static void collect_here(wisp_thread *t)
{
    CHECK_EQ(wisp_collect(t), 0);
}

static void park_for_a_collection(wisp_thread *t)
{
    wisp_request_collect(wisp_thread_heap(t));
    WAIT_UNTIL((wisp_poll(t), stats_of(t).collections > 0));
}

static void collect_elsewhere(wisp_thread *t)
{
    join_thread(start_thread(collect_once, wisp_thread_heap(t)));
}

static void block_for_a_collection(wisp_thread *t)
{
    wisp_blocking_begin(t);
    collect_elsewhere(t);
    wisp_blocking_end(t);
}

static void registers_count_in_the_collecting_thread(void)
{
    survives_in_each_register(collect_here);
}

static void registers_count_in_a_parked_thread(void)
{
    survives_in_each_register(park_for_a_collection);
}

static void registers_count_in_a_blocking_region(void)
{
    survives_in_each_register(block_for_a_collection);
}

static NOINLINE void begin_blocking_and_return(Target *target)
{
    volatile uintptr_t word = target->hidden + disguise;
    WISP_KEEP(&word);
    wisp_blocking_begin(target->t);
    word = 0;
}

/* The compiler may move a local to where the marker has already looked. */
static void a_local_that_moves_in_a_blocking_region_counts(void)
{
    Target target = open_target(48);
    begin_blocking_and_return(&target);
    scrub_stack();
    collect_elsewhere(target.t);
    wisp_blocking_end(target.t);
    CHECK(close_target(&target));
}

typedef struct Delivery {
    Target *target;
    void *result;
} Delivery;

static void *deliver(void *arg)
{
    Delivery *delivery = arg;
    wisp_thread *t = wisp_current(wisp_thread_heap(delivery->target->t));
    REQUIRE(t);
    wisp_enter(t);
    delivery->result = wisp_weak_get(t, delivery->target->weak);
    wisp_leave(t);
    return NULL;
}

static void a_result_stored_in_a_blocked_threads_stack_counts(void)
{
    Target target = open_target(48);
    Delivery delivery = {.target = &target};
    wisp_blocking_begin(target.t);
    join_thread(start_thread(deliver, &delivery));
    collect_elsewhere(target.t);
    wisp_blocking_end(target.t);
    CHECK(delivery.result != NULL);
    CHECK(close_target(&target));
}

static void stale_words_revive_nothing(void)
{
    Fate fate = {0};
    volatile uintptr_t words[512];
    wisp_thread *t = open_manual_heap();
    wisp_enter(t);
    wisp_root *root = new_root(t, new_resource(t, &fate, NULL));
    Resource *dead = new_resource(t, &fate, NULL);
    wisp_weak weak = wisp_weak_of(t, dead);
    wisp_leave(t);
    collect_fully(t);

    /* They point at the freed slot, and at slots that were never handed out. */
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = (uintptr_t)dead + i * 72;
    wisp_enter(t);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(!wisp_weak_get(t, weak));
    wisp_leave(t);
    CHECK_EQ(stats_of(t).live_objects, 1);
    WISP_KEEP(words);
    wisp_root_free(root);
    close_heap(t);
    CHECK_EQ(atomic_load(&fate.finalized), 2);
}

static NOINLINE void collect_from_deep_down(wisp_thread *t)
{
    volatile char frame[512 * KIB];
    frame[0] = 1;
    wisp_enter(t);
    Node *list = new_list(t, 10);
    CHECK_EQ(wisp_collect(t), 0);
    CHECK(is_list(list, 10) && frame[0]);
    wisp_leave(t);
}

static void attach_on_a_split_stack(void)
{
    uintptr_t page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
    char *frame = __builtin_frame_address(0);
    char *page = frame - (uintptr_t)frame % page_bytes - page_bytes;
    WISP_KEEP(memset(alloca(2 * page_bytes), 0, 2 * page_bytes));
    REQUIRE(madvise(page, page_bytes, MADV_DONTDUMP) == 0);
    wisp_thread *t = open_heap(NULL);
    collect_from_deep_down(t);
    close_heap(t);
}

/* As it is after mlock or madvise, or after fork under Valgrind. It must run before any attach. */
static void the_main_stack_may_be_several_mappings(void)
{
    char errors[256];
    CHECK_EQ(run_in_child(attach_on_a_split_stack, errors, sizeof errors), 0);
}

int main(void)
{
    TAP_RUN(the_main_stack_may_be_several_mappings);
    TAP_RUN(an_interior_pointer_counts);
    TAP_RUN(a_pointer_one_past_the_end_counts);
    TAP_RUN(a_tagged_pointer_counts);
    TAP_RUN(registers_count_in_the_collecting_thread);
    TAP_RUN(registers_count_in_a_parked_thread);
    TAP_RUN(registers_count_in_a_blocking_region);
    TAP_RUN(a_local_that_moves_in_a_blocking_region_counts);
    TAP_RUN(a_result_stored_in_a_blocked_threads_stack_counts);
    TAP_RUN(stale_words_revive_nothing);
    return tap_done();
}
