/* Why is it still alive? Each call collects, searches the heap in that pause, and then prints
 * chains of references, with the names of roots, threads, types and fields. The calling thread's
 * own locals are named only for what nothing else holds. The text is for people, and may change.
 *
 * Each works in or out of a scope, and may park and block. Each fails with ENOENT, and prints
 * nothing, if no such object is alive; or with ENOMEM, EINVAL for NULL, the error of the write, or
 * as wisp_collect. */
#ifndef WISP_WHY_H
#define WISP_WHY_H

#include <stdio.h>

#include <wisp/weak.h>

WISP__BEGIN

/* Prints the shortest chain from a root to the target of `weak`, and the bytes that it keeps. */
WISP__API int wisp_why_alive(wisp_thread *t, wisp_weak weak, FILE *out);

/* Groups the objects of `type` and its subtypes by the nearest field of the program's own, or else
 * the root, that holds them, and by the one before it. Prints the 20 groups that keep the most
 * bytes alive, each with its count and the chain that leads to most of it. */
WISP__API int wisp_why_type_alive(wisp_thread *t, const wisp_type *type, FILE *out);

/* The same for the objects that have been killed but are still held. */
WISP__API int wisp_why_killed_alive(wisp_thread *t, FILE *out);

WISP__END

#endif
