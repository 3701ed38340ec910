#include "inspect/names.h"

#include <string.h>

#include "base/offheap.h"
#include "containers/siphash.h"

/* A text's key is its hash, and the number of earlier texts with the same hash. */
uint32_t wisp__name_number(struct wisp__names *names, const char *text)
{
    static const struct wisp__sip_key seed;
    struct wisp__table_key key = {wisp__siphash(seed, text, strlen(text)), 0};
    for (;; key.second++) {
        struct wisp__name *name = wisp__table_entry(&names->table, sizeof *name, key);
        if (name && !name->text)
            name->text = wisp__strdup(text);
        if (!name || !name->text)
            break;
        if (strcmp(name->text, text) == 0)
            return (uint32_t)(name - (struct wisp__name *)names->table.entries.items);
    }
    names->out_of_memory = true;
    return 0;
}

void wisp__names_free(struct wisp__names *names)
{
    for (size_t i = 0; i < wisp__name_count(names); i++)
        wisp__free(wisp__name_at(names, i));
    wisp__table_free(&names->table);
}
