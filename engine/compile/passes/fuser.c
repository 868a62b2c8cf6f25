#include "engine/compile/passes/fuser.h"

bool node_is_arithmetic(const Node *node)
{
    return node->kind == NODE_MAP || node->kind == NODE_SELECT || node->kind == NODE_GATHER;
}

static bool is_indexing(const Node *node)
{
    return node->kind == NODE_VIEW || node->kind == NODE_RESHAPE;
}

bool node_is_anchor(const Node *node)
{
    return node->inputs && !node_is_arithmetic(node) && !is_indexing(node) &&
           !node_is_loop_result(node);
}

void tree_add_leaf(Tree *tree, Leaf leaf)
{
    for (int i = 0; i < tree->leaf_count; i++) {
        if (tree->leaves[i].node == leaf.node) {
            tree->leaves[i].aligned &= leaf.aligned;
            tree->leaves[i].looked_up |= leaf.looked_up;
            tree->leaves[i].spread *= tree->leaves[i].spread == leaf.spread;
            return;
        }
    }
    tree->leaves[tree->leaf_count++] = leaf;
}

bool tree_has_leaf(const Tree *tree, const Node *node)
{
    for (int i = 0; i < tree->leaf_count; i++)
        if (tree->leaves[i].node == node)
            return true;
    return false;
}

Draft *fuser_draft(Fuser *f, Node *root)
{
    Draft *draft = NEW(f->scope, Draft, 1);
    draft->group.anchor = node_is_anchor(root) ? root : NULL;
    draft->tree.leaves = NEW(f->scope, Leaf, f->bindings);
    draft->loop = f->facts[root->id].loop;
    draft->size = root->kind == NODE_LOOP ? 0 : root->size;
    draft->sequence = f->sequence++;
    return draft;
}
