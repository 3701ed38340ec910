/* Checks of wisp's own invariants. Test builds run them, and release builds drop them. A mistake
 * in the program that uses wisp is not one of these: see wisp__misuse. */
#ifndef WISP_BASE_CHECK_H
#define WISP_BASE_CHECK_H

#ifdef WISP_TESTING

_Noreturn void wisp__check_failed(const char *condition, const char *file, int line);
#define WISP__CHECK(condition)                                                                     \
    ((condition) ? (void)0 : wisp__check_failed(#condition, __FILE__, __LINE__))

#else

/* The condition must still compile, but is not evaluated. */
#define WISP__CHECK(condition) ((void)sizeof(!(condition)))

#endif
#endif
