/* Root handles: cells in blocks, taken and freed with no lock and no atomic read-modify-write.
 *
 * - A block belongs to at most one thread, and only that thread turns its free cells into roots.
 * - Any thread frees a cell, at any time, with one store: its last access to the block.
 * - A mark's first pause recalls every block. No thread takes a cell from one of those until the
 *   marker has visited it, and has either freed it or offered it again.
 * - During a concurrent mark, a block can be listed as changed. The next pause reads it again. */
#ifndef WISP_WORLD_ROOTS_H
#define WISP_WORLD_ROOTS_H

#include <stdatomic.h>

#include <wisp/root.h>

#include "base/stack.h"

enum {
    WISP__ROOT_BLOCK_BYTES = 4096,
    WISP__MOST_CHANGED_ROOT_BLOCKS = 256 /* what one pause reads again: a mebibyte */
};

struct wisp__world;

struct wisp_root {
    void *_Atomic obj; /* the cell's own address while it is free */
    const char *_Atomic name;
};

struct wisp__roots {
    struct wisp__stack with_room;
    struct wisp__root_block *_Atomic all; /* threads add at the front; only the marker unlinks */
    struct wisp__root_block *recalled;    /* the front, at the last recall */
    struct wisp__root_block *_Atomic changed;
    _Atomic size_t changed_count;
    uint64_t changes_taken; /* how often; only a pause writes it */
};

/* A thread's place in its block. */
struct wisp__root_cursor {
    struct wisp__root_block *block;
    uint32_t next_cell;
    uint32_t found_this_lap;
};

/* In a scope. NULL if no block has room: add one, and ask again. */
wisp_root *wisp__root_take(struct wisp__roots *roots, struct wisp__root_cursor *cursor, void *obj);
bool wisp__roots_add_block(struct wisp__world *world, struct wisp__root_cursor *cursor);
struct wisp__world *wisp__root_world(const wisp_root *root);

/* Lets other threads use the block. Not during a pause. */
void wisp__root_cursor_return(struct wisp__roots *roots, struct wisp__root_cursor *cursor);

typedef void wisp__root_visitor(const wisp_root *root, void *obj, void *arg);

/* Visits each open root, even one that holds NULL. Beside the program it may miss new ones.
 */
void wisp__roots_visit(struct wisp__roots *roots, wisp__root_visitor *visit, void *arg);
/* In a scope: lists the root's block as changed. False if the list is full. */
bool wisp__root_note_change(const wisp_root *root);
/* With the world stopped: visits the open roots of those blocks, and empties the list. */
void wisp__roots_visit_changed(struct wisp__roots *roots, wisp__root_visitor *visit, void *arg);

/* After wisp__world_recall_root_blocks and a visit: frees the empty blocks, and offers those that
 * have room. Gives the bytes of the blocks that it kept. */
size_t wisp__roots_tidy(struct wisp__roots *roots);

void wisp__roots_destroy(struct wisp__roots *roots);

#endif
