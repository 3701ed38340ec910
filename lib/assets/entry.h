/* The entry that all soft pointers to one path share, and what hangs on it.
 *
 *   path table ..> entry ..> object       "..>" is weak
 *   object ==> record --> entry           "==>" is an ephemeron: a named object keeps its entry
 *   request or record --> keeper --> pin --> object
 *   entry ..> pin                         so that a swap can update the pin
 *
 * Invariants
 * 1. `target`, `alias`, `pin`, `load` and a record's fields are written under the assets lock.
 *    Readers of `target`, `alias`, `part` and a record take no lock.
 * 2. `target` is WISP__REDIRECTED exactly while the entry is an alias: `alias` is set before that
 *    value is stored, and cleared after it is replaced. Aliases form no cycle.
 * 3. The entry of "asset#part" has no target of its own. It answers from the record of the asset's
 *    current object, so one store swaps an asset together with its parts.
 * 4. An entry that only a finalizer can reach has left the table, and the path may have a new one.
 *    Such an orphan has no target and is no alias; its `self` is dead. */
#ifndef WISP_ASSETS_ENTRY_H
#define WISP_ASSETS_ENTRY_H

#include <wisp.h>

/* Never resolves, as its serial is zero. */
#define WISP__REDIRECTED ((uint64_t)1)

/* The sub-objects of one version of an asset. It keeps none of them alive. */
typedef struct wisp__parts {
    wisp_weak owner; /* null until it is published, and once its owner has other parts */
    WISP_GUARDED(wisp_map *) by_name;
} wisp__parts;

typedef struct wisp__part {
    wisp_weak object;
    WISP_GUARDED(wisp__parts *) parts;
} wisp__part;

/* Keeps a path's current object alive, for as long as some keeper keeps the pin. When two paths
 * become one, the pin of lower rank keeps the other pin instead. The ranks limit such a chain to
 * the logarithm of the number of pins. */
typedef struct wisp__pin {
    WISP_GUARDED(void *) object;
    uint32_t rank; /* the length of the longest chain that ends here */
} wisp__pin;

/* Keeps one part or pin alive, as a member of a list. */
typedef struct wisp__keeper {
    WISP_GUARDED(void *) object;
    WISP_GUARDED(struct wisp__keeper *) next;
} wisp__keeper;

/* What an object owns because it has, or had, a path. */
typedef struct wisp__record {
    WISP_GUARDED(wisp_path_entry *)
    entry; /* the object has this path only while it is the entry's target */
    WISP_GUARDED(wisp__parts *) parts;
    WISP_GUARDED(wisp__keeper *) kept; /* its parts, and the pins of its dependencies */
} wisp__record;

struct wisp_path_entry {
    wisp_weak target; /* the field of wisp__path_entry_base; wisp_soft_get reads it inline */
    wisp_weak self;
    WISP_GUARDED(wisp_path_entry *) alias;
    WISP_GUARDED(wisp_path_entry *) asset; /* for "asset#part" */
    WISP_GUARDED(wisp__part *) part;       /* a cache: the part that this entry last resolved to */
    wisp_weak pin;
    WISP_GUARDED(wisp_load *) load;
    WISP_GUARDED(wisp_path_entry *) previous_alias; /* the list that keeps aliases alive */
    WISP_GUARDED(wisp_path_entry *) next_alias;
    uint32_t length;
    char text[];
};

_Static_assert(offsetof(wisp_path_entry, target) == 0, "programs compile this in");

WISP_DECLARE(wisp_path_entry);
WISP_DECLARE(wisp__parts);
WISP_DECLARE(wisp__part);
WISP_DECLARE(wisp__pin);
WISP_DECLARE(wisp__keeper);
WISP_DECLARE(wisp__record);

/* All of these need a scope. The first two may park, and fail with errno. */

wisp_map *wisp__entry_table_new(wisp_thread *t);
/* Checks `path`, and finds or makes its entry. */
wisp_path_entry *wisp__entry_intern(wisp_thread *t, const char *path);

wisp_path_entry *wisp__entry_find(wisp_thread *t, const char *path, size_t length);
bool wisp__entry_is_orphan(wisp_thread *t, const wisp_path_entry *entry);
/* Where its aliases end. Stable only under the lock. */
wisp_path_entry *wisp__entry_follow(wisp_path_entry *entry);
/* The same, and from a part on to its asset. */
wisp_path_entry *wisp__entry_asset(wisp_path_entry *entry);
/* The name after the "#". */
const char *wisp__entry_part_name(const wisp_path_entry *entry);

wisp__record *wisp__record_of(wisp_thread *t, const void *obj);
/* The sub-object `name`, if it is alive. */
void *wisp__parts_get(wisp_thread *t, const wisp__parts *parts_or_null, const char *name);

#endif
