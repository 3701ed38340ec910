/* C++17 can include the header and use types that C defines. */
#include "cxx.h"
#include "../support.h"

WISP_TYPE(Link, WISP_FIELDS(WISP_REF(Link, next, Link), WISP_WEAK(Link, weak)));
WISP_TYPE(Shelf, WISP_FIELDS(WISP_REFS(Shelf, links, Link)), .guarded = true);

static void the_macros_work_in_cxx(void)
{
    wisp_thread *t = open_heap(NULL);
    CHECK_EQ(cxx_use_the_macros(t), 0);
    close_heap(t);
}

/* Verification sees whether each store took the barrier. */
static void guarded_fields_work_in_cxx(void)
{
    wisp_config config = WISP_CONFIG_INIT;
    config.concurrent = config.verify = 1;
    wisp_thread *t = open_heap(&config);
    CHECK_EQ(cxx_write_guarded_fields(t), 0);
    close_heap(t);
}

static void an_exception_unwinds_through_a_scope_guard(void)
{
    wisp_thread *t = open_heap(NULL);
    CHECK_EQ(cxx_unwind_through_a_scope(t), 0);
    close_heap(t);
}

int main(void)
{
    TAP_RUN(the_macros_work_in_cxx);
    TAP_RUN(guarded_fields_work_in_cxx);
    TAP_RUN(an_exception_unwinds_through_a_scope_guard);
    return tap_done();
}
