/* The global variables of the program and of its shared libraries, as seen from a pause.
 *
 * It asks /proc, and never the dynamic loader, whose locks a stopped thread may hold, or one that
 * was lost in a fork. Memory is read through /proc too. So a guard page, or a library that is
 * unloaded meanwhile, is only a failed read, and sanitizers see no access to their red zones.
 * No call here is a cancellation point. */
#ifndef WISP_RUNTIME_VERIFY_MODULES_H
#define WISP_RUNTIME_VERIFY_MODULES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct wisp__range {
    uintptr_t start;
    uintptr_t end;
};

/* One writable segment of a module. */
struct wisp__segment {
    const char *path;
    uintptr_t bias; /* an address in memory, minus the same address in the file's symbols */
    struct wisp__range range;
};

struct wisp__globals_visitor {
    struct wisp__range values; /* the words to look for */
    /* Gives the address to go on from, which is past `at`. */
    uintptr_t (*found)(const struct wisp__segment *segment, uintptr_t at, uintptr_t value,
                       void *arg);
    void *arg;
};

/* Visits the aligned words of each module's data, in address order. Gives 0 or an errno value. */
int wisp__globals_visit(const struct wisp__globals_visitor *visitor);

struct wisp__symbol {
    char name[200];
    struct wisp__range range;
};

/* Looks in the module's file for the variable that covers `address`. */
bool wisp__symbol_at(const struct wisp__segment *segment, uintptr_t address,
                     struct wisp__symbol *symbol);

#endif
