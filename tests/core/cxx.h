/* Shared by the C half of the C++ test, which defines the descriptor, and the C++ half. */
#ifndef WISP_TESTS_CORE_CXX_H
#define WISP_TESTS_CORE_CXX_H

#include <wisp.h>

typedef struct Link {
    int value;
    struct Link *next;
    wisp_weak weak;
} Link;
WISP_DECLARE(Link);
WISP_DECLARE_WEAK_PTR(Link);

typedef struct Shelf {
    WISP_GUARDED(Link *) links[3];
} Shelf;
WISP_DECLARE(Shelf);

/* Each gives the line of its first failed expectation, or zero. */
WISP__EXTERN int cxx_use_the_macros(wisp_thread *t);
WISP__EXTERN int cxx_write_guarded_fields(wisp_thread *t);
WISP__EXTERN int cxx_unwind_through_a_scope(wisp_thread *t);

#endif
