/* C++17 can include the header and use types that C defines. */
#include "cxx.h"
#include "../support.h"

WISP_TYPE(Link, WISP_FIELDS(WISP_REF(Link, next, Link), WISP_WEAK(Link, weak)));

static void the_macros_work_in_cxx(void)
{
    wisp_thread *t = open_heap(NULL);
    CHECK_EQ(cxx_use_the_macros(t), 0);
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
    TAP_RUN(an_exception_unwinds_through_a_scope_guard);
    return tap_done();
}
