/* Numbering distinct strings, in the order they are first seen. Start it as zero. */
#ifndef WISP_INSPECT_NAMES_H
#define WISP_INSPECT_NAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct wisp__names {
    char **texts;      /* copies */
    uint32_t *buckets; /* twice the capacity; each a number plus one */
    uint32_t count;
    uint32_t capacity;
    bool out_of_memory; /* then some numbers were wrongly zero */
};

uint32_t wisp__name_number(struct wisp__names *names, const char *text);
void wisp__names_free(struct wisp__names *names);

#endif
