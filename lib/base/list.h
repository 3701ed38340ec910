/* An intrusive list, for any struct that has the members `next` and `link_to_it`, the address of
 * the pointer that leads to it. The list itself is a pointer to its first item. The caller locks.
 */
#ifndef WISP_BASE_LIST_H
#define WISP_BASE_LIST_H

#define WISP__LIST_PUSH(first, item)                                                               \
    do {                                                                                           \
        (item)->next = (first);                                                                    \
        (item)->link_to_it = &(first);                                                             \
        if ((item)->next)                                                                          \
            (item)->next->link_to_it = &(item)->next;                                              \
        (first) = (item);                                                                          \
    } while (0)

#define WISP__LIST_REMOVE(item)                                                                    \
    do {                                                                                           \
        *(item)->link_to_it = (item)->next;                                                        \
        if ((item)->next)                                                                          \
            (item)->next->link_to_it = (item)->link_to_it;                                         \
    } while (0)

#endif
