/* Numbers are read and written the same in every locale, while other threads use other ones. */
#include <locale.h>
#include <spawn.h>

#include "folder.h"
#include "types.h"

static wisp_heap *heap;

/* A locale with a decimal comma, or zero if the system cannot make one. */
static locale_t make_comma_locale(void)
{
    write_file("source", "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\n"
                         "END LC_NUMERIC\n");
    char script[] = "cd \"$0\" && localedef -c -i ./source ./comma 2>/dev/null";
    char *arguments[] = {(char[]){"sh"}, (char[]){"-c"}, script, scratch_folder, NULL};
    pid_t child;
    if (posix_spawnp(&child, "sh", NULL, NULL, arguments, environ) || waitpid(child, NULL, 0) < 0)
        return (locale_t)0;
    setenv("LOCPATH", scratch_folder, 1);
    locale_t comma = setlocale(LC_NUMERIC, "comma") && *localeconv()->decimal_point == ','
                         ? duplocale(LC_GLOBAL_LOCALE)
                         : (locale_t)0;
    REQUIRE(setlocale(LC_NUMERIC, "C"));
    unsetenv("LOCPATH");
    return comma;
}

static void *load_and_save(void *locale)
{
    if (locale)
        uselocale(locale);
    wisp_thread *t = wisp_attach(heap, "reader");
    for (int round = 0; round < 200; round++) {
        wisp_enter(t);
        All *all = parse_as(t, WISP_TYPEOF(All),
                            "{\"reals\": [1.5, 2.5e-30, 0.30000000000000004], \"port\": 1.25e2}");
        REQUIRE(all);
        CHECK(all->reals[0] == 1.5 && all->reals[1] == 2.5e-30 && all->port == 125);
        CHECK(strstr(wisp_string_data(wisp_json_format(t, all, NULL)),
                     "[1.5, 2.5e-30, 0.30000000000000004, 0.0"));
        CHECK(!parse_as(t, WISP_TYPEOF(All), "{\"port\": 3.5}") &&
              strstr(wisp_last_error(), "3.5"));
        wisp_leave(t);
    }
    wisp_detach(t);
    uselocale(LC_GLOBAL_LOCALE);
    return NULL;
}

static void two_threads_in_two_locales_agree(void)
{
    locale_t comma = make_comma_locale();
    if (!comma) {
        tap_skip("no locale with a decimal comma can be made here");
        return;
    }
    heap = wisp_heap_create(NULL);
    pthread_t other = start_thread(load_and_save, comma);
    load_and_save(NULL);
    join_thread(other);
    freelocale(comma);
    CHECK_EQ(wisp_heap_destroy(heap), 0);
}

int main(void)
{
    make_scratch_folder();
    TAP_RUN(two_threads_in_two_locales_agree);
    return tap_done();
}
