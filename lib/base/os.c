#include "base/os.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/testing.h"

static long system_call(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
    int saved = errno;
    long result = syscall(number, a, b, c, d, 0, 0);
    errno = saved;
    return result;
}

uint64_t wisp__now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * WISP__SECOND + (uint64_t)now.tv_nsec;
}

void wisp__sleep(uint64_t ns)
{
    _Atomic uint32_t never_changes = 0;
    for (uint64_t now = wisp__now(), end = now + ns; now < end; now = wisp__now())
        wisp__futex_wait(&never_changes, 0, end - now);
}

uint64_t wisp__random_seed(void)
{
    uint64_t seed = 0;
    if (system_call(SYS_getrandom, (uintptr_t)&seed, sizeof seed, GRND_NONBLOCK, 0) > 0)
        return seed;
    return wisp__mix(wisp__now() ^ wisp__mix((uintptr_t)&seed));
}

pid_t wisp__thread_id(void)
{
    return (pid_t)system_call(SYS_gettid, 0, 0, 0, 0);
}

void wisp__futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns)
{
    struct timespec timeout = {(time_t)(timeout_ns / WISP__SECOND),
                               (long)(timeout_ns % WISP__SECOND)};
    system_call(SYS_futex, (uintptr_t)word, FUTEX_WAIT_PRIVATE, expected,
                timeout_ns == WISP__FOREVER ? 0 : (uintptr_t)&timeout);
}

void wisp__futex_wake(_Atomic uint32_t *word)
{
    system_call(SYS_futex, (uintptr_t)word, FUTEX_WAKE_PRIVATE, INT_MAX, 0);
}

static bool membarrier(unsigned command)
{
    return !wisp__injected_failure("membarrier") &&
           system_call(SYS_membarrier, command, 0, 0, 0) == 0;
}

bool wisp__membarrier_register(void)
{
    return membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

bool wisp__membarrier(void)
{
    return membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}

size_t wisp__system_page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

void *wisp__reserve(size_t bytes)
{
    if (wisp__injected_failure("mmap"))
        return NULL;
    int saved = errno;
    void *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    /* A core file should hold what is committed, not tens of GiB of zeros. */
    if (start != MAP_FAILED)
        madvise(start, bytes, MADV_DONTDUMP);
    errno = saved;
    return start == MAP_FAILED ? NULL : start;
}

void wisp__unreserve(void *start, size_t bytes)
{
    munmap(start, bytes);
}

bool wisp__commit(void *start, size_t bytes)
{
    if (wisp__injected_failure("commit"))
        return false;
    size_t page = wisp__system_page_bytes();
    size_t before = (uintptr_t)start % page;
    uintptr_t first = (uintptr_t)start - before;
    bytes = wisp__round_up(before + bytes, page);
    if (system_call(SYS_mprotect, first, bytes, PROT_READ | PROT_WRITE, 0) != 0)
        return false;
    system_call(SYS_madvise, first, bytes, MADV_DODUMP, 0);
    return true;
}

static bool advise(void *start, size_t bytes, unsigned advice)
{
    size_t page = wisp__system_page_bytes();
    uintptr_t first = wisp__round_up((uintptr_t)start, page);
    uintptr_t end = ((uintptr_t)start + bytes) & ~(page - 1);
    return first >= end || system_call(SYS_madvise, first, end - first, advice, 0) == 0;
}

bool wisp__discard(void *start, size_t bytes)
{
    return advise(start, bytes, MADV_DONTNEED);
}

void wisp__advise_huge(void *start, size_t bytes, bool huge)
{
    advise(start, bytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

void wisp__make_huge_now(void *start, size_t bytes)
{
    enum {
        COLLAPSE = 25 /* MADV_COLLAPSE, which older headers lack */
    };
    advise(start, bytes, COLLAPSE);
}

/* glibc's: an address in the process's first stack. */
extern void *__libc_stack_end __attribute__((weak));

static int ask_libc_for_stack(char **low, size_t *size)
{
    pthread_attr_t attributes;
    int error = pthread_getattr_np(pthread_self(), &attributes);
    if (error)
        return error;
    void *start;
    pthread_attr_getstack(&attributes, &start, size);
    pthread_attr_destroy(&attributes);
    *low = start;
    return 0;
}

/* An address in the first stack that is above every frame. The kernel puts AT_RANDOM's bytes there.
 */
static uintptr_t first_stack_origin(void)
{
    return &__libc_stack_end ? (uintptr_t)__libc_stack_end : getauxval(AT_RANDOM);
}

/* The C libraries round the first stack's end in ways of their own. */
static bool ends_near(const char *low, size_t size, uintptr_t high)
{
    uintptr_t end = (uintptr_t)low + size;
    return wisp__max(end, high) - wisp__min(end, high) <= wisp__system_page_bytes();
}

/* The C library is no authority on the first stack. glibc needs /proc, and ends the stack at the
 * mapping below it, which may be a piece of the same stack: after mlock or madvise, or fork under
 * Valgrind. musl gives only what has been touched so far. */
static int find_stack(char **low, size_t *size)
{
    /* The kernel leaves 128 MiB free for that stack, and more if the limit was higher at exec. */
    const size_t surely_free = 64 * WISP__MIB;
    const size_t largest = 16 * WISP__GIB;
    struct rlimit limit;
    if (wisp__thread_id() != getpid() || getrlimit(RLIMIT_STACK, &limit) != 0)
        return ask_libc_for_stack(low, size);
    uintptr_t high = wisp__round_up(first_stack_origin() + 1, wisp__system_page_bytes());
    size_t room = wisp__min(limit.rlim_cur, wisp__min(largest, high));
    size_t sure_room = wisp__min(room, surely_free);
    /* Elsewhere, the caller is on a fiber, or is the child that another thread forked. */
    bool is_on_it = high - (uintptr_t)__builtin_frame_address(0) < sure_room;
    if (!is_on_it || room > sure_room) {
        int error = ask_libc_for_stack(low, size);
        if (!is_on_it && (error == ENOMEM || (!error && !ends_near(*low, *size, high))))
            return error;
        /* Only glibc knows where the next mapping is. */
        if (!error && &__libc_stack_end)
            room = wisp__max(*size, sure_room);
    }
    *low = (char *)(high - room); /* NOLINT(performance-no-int-to-ptr) */
    *size = room;
    return 0;
}

int wisp__find_own_stack(char **low, size_t *size)
{
    int saved = errno;
    int error = find_stack(low, size);
    errno = saved;
    return error;
}
