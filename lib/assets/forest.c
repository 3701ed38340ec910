#include "assets/forest.h"

#include <stdbool.h>
#include <stddef.h>

#include "base/check.h"
#include "base/testing.h"

enum {
    SHALLOWER,
    DEEPER
};

static int side_of(const struct wisp__tree_node *node)
{
    return node->up->side[DEEPER] == node ? DEEPER : SHALLOWER;
}

static bool is_top(const struct wisp__tree_node *node)
{
    return !node->up || node->up->side[side_of(node)] != node;
}

static void rotate_up(struct wisp__tree_node *node)
{
    wisp__step("load.graph_step");
    struct wisp__tree_node *above = node->up;
    int side = side_of(node);
    if (!is_top(above))
        above->up->side[side_of(above)] = node;
    node->up = above->up;
    above->side[side] = node->side[!side];
    if (above->side[side])
        above->side[side]->up = above;
    node->side[!side] = above;
    above->up = node;
}

static void splay(struct wisp__tree_node *node)
{
    while (!is_top(node)) {
        if (!is_top(node->up))
            rotate_up(side_of(node) == side_of(node->up) ? node->up : node);
        rotate_up(node);
    }
}

/* Puts `node` at the top of a splay tree that holds exactly the path from its root to it. */
static void expose(struct wisp__tree_node *node)
{
    splay(node);
    node->side[DEEPER] = NULL;
    for (struct wisp__tree_node *below = node, *path; (path = below->up); below = path) {
        splay(path);
        path->side[DEEPER] = below;
    }
    splay(node);
}

struct wisp__tree_node *wisp__tree_root(struct wisp__tree_node *node)
{
    expose(node);
    while (node->side[SHALLOWER]) {
        wisp__step("load.graph_step");
        node = node->side[SHALLOWER];
    }
    splay(node);
    return node;
}

void wisp__tree_link(struct wisp__tree_node *root, struct wisp__tree_node *parent)
{
    expose(root);
    expose(parent);
    WISP__CHECK(!root->side[SHALLOWER] && !root->up);
    root->up = parent;
}

void wisp__tree_cut(struct wisp__tree_node *node)
{
    expose(node);
    node->side[SHALLOWER]->up = NULL;
    node->side[SHALLOWER] = NULL;
}
