/* Usage: runner MODULE
 * Runs each case of a module from generate.py twice: with no collection, and with one at every
 * value that it delivers. Freed slots are overwritten, so a case that reads an object which the
 * stack scan missed gives two checksums. Prints the numbers of those, then how many cases ran. */
#include <dlfcn.h>

#include "../support.h"
#include "cases.h"

typedef struct Bytes {
    long unused;
    unsigned char rest[];
} Bytes;
WISP_TYPE(Bytes, WISP_FIELDS(WISP_FLEX_VALUES(Bytes, rest)));

static wisp_thread *thread;
static __typeof__(hidden_run) *run_case;
static bool collecting;
static uint64_t checksum;

void *hidden_fetch(size_t bytes)
{
    unsigned char *object = wisp_new(thread, WISP_TYPEOF(Bytes), bytes - sizeof(Bytes));
    REQUIRE(object);
    /* Any eight of these bytes make a double between 32 and 8192. */
    for (size_t i = 0; i < bytes; i++)
        object[i] = (unsigned char)(i % 8 == 7 ? 64 : 64 + i % 127);
    return object;
}

uint64_t hidden_fetch_weak(size_t bytes)
{
    return wisp_weak_of(thread, hidden_fetch(bytes)).bits;
}

/* A stale copy of a pointer, left by an earlier call, would cover up for the compiler. */
static NOINLINE void wipe_stack(void)
{
    char below[8 * KIB];
    explicit_bzero(below, sizeof below);
}

void hidden_deliver(long value)
{
    checksum = checksum * 1000003 + (uint64_t)value;
    if (!collecting)
        return;
    wipe_stack();
    REQUIRE(wisp_collect(thread) == 0);
}

long hidden_opaque(long value)
{
    return value;
}

/* Zero if there is no such case. */
static uint64_t checksum_of(int number, long count, bool collect)
{
    collecting = collect;
    checksum = 1;
    wipe_stack();
    wisp_enter(thread);
    int exists = run_case(number, thread, 1000000, count);
    wisp_leave(thread);
    REQUIRE(wisp_collect(thread) == 0);
    return exists ? checksum : 0;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    void *module = dlopen(argv[1], RTLD_NOW);
    if (!module) {
        (void)fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    *(void **)&run_case = dlsym(module, "hidden_run");
    REQUIRE(run_case);

    unsetenv("WISP_OPTIONS");
    wisp_config config = WISP_CONFIG_INIT;
    config.torture = 1000000000; /* only for its overwriting */
    config.markers = 1;
    thread = open_heap(&config);

    /* The count is odd, so that an unrolled loop runs its remainder too. */
    const long count = 11;
    int number = 0;
    for (uint64_t right; (right = checksum_of(number, count, false)) != 0; number++) {
        REQUIRE(right != 1);
        if (checksum_of(number, count, true) != right)
            printf("%d ", number);
    }
    printf("%d\n", number);
    close_heap(thread);
    return 0;
}
