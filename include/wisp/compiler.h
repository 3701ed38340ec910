/* Keeps pointers where the stack scan can see them.
 *
 * In a loop over `p[i - first]`, an optimizer may keep only `p - first`, which points outside the
 * object, so that a collection frees it. pkg-config's flags turn off the two passes of gcc that do
 * this. This header does the same for the functions that follow it: without those flags, include
 * wisp.h first. Define WISP_NO_PRAGMA to go without, and use WISP_KEEP after such loops.
 * clang has no such pragma. The guarantees in the manual give the flags that it needs. */
#ifndef WISP_COMPILER_H
#define WISP_COMPILER_H

#if defined(__GNUC__) && !defined(__clang__) && defined(__OPTIMIZE__) && !defined(WISP_NO_PRAGMA)

#if __GNUC__ >= 12
/* Even with the flags: it also stops LTO from inlining a function into a file that lacks them. */
#pragma GCC optimize("no-ivopts", "no-tree-ter")
#elif !defined(WISP__HAS_FLAGS)
/* Here the pragma resets each flag that the -O level sets. We cannot see which of those the command
 * line gave, so we name the safe side of the ones that a program can depend on. */
#ifdef __FAST_MATH__ /* first, since any other pragma undefines it */
#pragma GCC optimize("fast-math")
#endif
#pragma GCC optimize("no-ivopts", "no-tree-ter", "no-strict-aliasing", "no-omit-frame-pointer")
#if __GNUC__ < 8
#pragma GCC optimize("no-strict-overflow")
#endif
#endif

#endif

#endif
