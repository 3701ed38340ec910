/* Numbering distinct strings, in the order they are first seen. Start it as zero. */
#ifndef WISP_INSPECT_NAMES_H
#define WISP_INSPECT_NAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "inspect/table.h"

struct wisp__name {
    struct wisp__table_key key;
    char *text; /* a copy */
};

struct wisp__names {
    struct wisp__table table;
    bool out_of_memory; /* then some numbers were wrongly zero, and some texts may be NULL */
};

uint32_t wisp__name_number(struct wisp__names *names, const char *text);
void wisp__names_free(struct wisp__names *names);

static inline char *wisp__name_at(const struct wisp__names *names, size_t number)
{
    return ((const struct wisp__name *)names->table.entries.items)[number].text;
}

static inline size_t wisp__name_count(const struct wisp__names *names)
{
    return names->table.entries.count;
}

#endif
