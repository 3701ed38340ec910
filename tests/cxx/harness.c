#include "harness.h"

#include "../support.h"

static struct {
    void (*test)(void);
    const char *name;
} cases[100];
static size_t case_count;
static uint64_t random_state;

void harness_add(void (*test)(void), const char *name)
{
    REQUIRE(case_count < COUNT_OF(cases));
    cases[case_count].test = test;
    cases[case_count++].name = name;
}

bool harness_check(bool ok, const char *what, const char *file, int line)
{
    return tap_check(ok, what, file, line);
}

bool harness_check_equal(int64_t got, int64_t want, const char *what, const char *file, int line)
{
    return tap_check_equal(got, want, what, file, line);
}

bool harness_aborts_saying(void (*misuse)(void), const char *words)
{
    return aborts_saying(misuse, words);
}

uint64_t harness_random(void)
{
    return tap_random(&random_state);
}

NOINLINE WISP__READS_STACKS void harness_scrub_stack(void)
{
    char below[16 * KIB] = {0};
    WISP_KEEP(below);
}

static void run_cases(void)
{
    for (size_t i = 0; i < case_count; i++)
        tap_run(cases[i].test, cases[i].name);
}

int main(void)
{
    random_state = tap_seed();
    run_cases();
    static const char *const tortures[] = {"verify=1,torture=97",
                                           "verify=1,torture=97,concurrent=1"};
    for (size_t i = 0; i < COUNT_OF(tortures) && !runs_under("valgrind"); i++) {
        printf("# with WISP_OPTIONS=%s\n", tortures[i]);
        setenv("WISP_OPTIONS", tortures[i], 1);
        run_cases();
    }
    return tap_done();
}
