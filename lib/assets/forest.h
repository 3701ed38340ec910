/* A forest in which trees are joined and cut, and which finds the root of any node: the link-cut
 * trees of Sleator and Tarjan. Each call takes amortized logarithmic time at worst. None recurses
 * or allocates. Every call may rearrange the nodes, so all need the same lock. */
#ifndef WISP_ASSETS_FOREST_H
#define WISP_ASSETS_FOREST_H

/* A tree is stored as paths, and a path as a splay tree in order of depth. Zeroed, a node is a tree
 * by itself, and it is zero again once it has neither parent nor child. */
struct wisp__tree_node {
    /* Its parent in the splay tree, or at the top of that, the node from which its path hangs. */
    struct wisp__tree_node *up;
    struct wisp__tree_node *side[2];
};

struct wisp__tree_node *wisp__tree_root(struct wisp__tree_node *node);
/* Makes `root` a child of `parent`, which is in another tree. */
void wisp__tree_link(struct wisp__tree_node *root, struct wisp__tree_node *parent);
/* Takes `node`, with all that is below it, from its parent. */
void wisp__tree_cut(struct wisp__tree_node *node);

#endif
