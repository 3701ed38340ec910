/* Making a use of a freed slot visible: to ASan, to Valgrind's Memcheck, and under torture to the
 * program itself. A slot is poisoned by its sweeper, before it is published, and is cleaned by the
 * thread that next takes it. */
#ifndef WISP_HEAP_POISON_H
#define WISP_HEAP_POISON_H

#include "heap/space.h"

/* A word of these is not an address that can be mapped. */
#define WISP__POISON_BYTE 0xdb

/* Also makes LeakSanitizer scan the objects. */
void wisp__poison_init(struct wisp__space *space, bool fill);
void wisp__poison_destroy(struct wisp__space *space);

/* Call these only if space->poisons. */
void wisp__poison(const struct wisp__space *space, void *start, size_t bytes);
void wisp__unpoison(void *start, size_t bytes);
/* Just before the page is swept. */
void wisp__poison_dead(const struct wisp__space *space, const struct wisp__page *page);

#endif
