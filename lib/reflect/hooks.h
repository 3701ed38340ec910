/* Running a type's hooks through its bases and embedded structs. */
#ifndef WISP_REFLECT_HOOKS_H
#define WISP_REFLECT_HOOKS_H

#include "reflect/layout.h"

/* Stops at the first hook that fails, and gives its error. */
int wisp__run_init(wisp_thread *t, const struct wisp__layout *layout, void *self,
                   size_t flex_count);

/* The init hook of a pointer-free type of wisp's own whose slots are handed out as they are. So
 * wisp_new still gives a zeroed object, and only wisp__new_without_init does not. */
int wisp__init_by_zeroing(wisp_thread *t, void *self);

void wisp__run_dispose(wisp_thread *t, const wisp_type *type, void *self);
void wisp__run_finalize(wisp_thread *t, const wisp_type *type, void *self);

#endif
