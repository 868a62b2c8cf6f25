#include "engine/explain/affine.h"

#include "engine/graph/loop.h"

/* Whether a node is affine in xs, given that each of its inputs which `varies` with them is. */
static bool stays_affine(const Node *node, const Table *varies)
{
    bool first = node_get(varies, node->in[0]),
         second = node->inputs > 1 && node_get(varies, node->in[1]);
    switch (node->kind) {
    case NODE_RESHAPE:
    case NODE_VIEW:
    case NODE_CONCAT:
    case NODE_MARK:
        return true;
    case NODE_CONTRACT:
        return first != second;
    case NODE_MAP:
        return node->function == FN_add || node->function == FN_subtract ||
               (node->function == FN_multiply && first != second) ||
               (node->function == FN_divide && !second);
    default:
        return false;
    }
}

NodeList affine_products(Graph *g, Node *y, NodeList xs)
{
    enum { LEAST_TERMS = 24 }; /* in each element of a product */
    NodeList order = graph_reachable_since(g, &y, 1, xs), products = {0};
    Table varies = dependents_of(g, order, xs, false), affine = {g->scope};
    for (int i = 0; i < xs.count; i++)
        node_put(&affine, xs.at[i], xs.at[i]);
    for (int n = 0; n < order.count; n++) {
        Node *node = order.at[n];
        bool is_affine = node_get(&varies, node) && !node->open && !node_get(&affine, node) &&
                         stays_affine(node, &varies);
        for (int i = 0; is_affine && i < node->inputs; i++)
            is_affine = node_get(&affine, node->in[i]) || !node_get(&varies, node->in[i]);
        if (is_affine)
            node_put(&affine, node, node);
        if (is_affine && node->kind == NODE_CONTRACT &&
            node_work(node) >= (double)LEAST_TERMS * node->size)
            PUSH(g->scope, products, node);
    }
    return products;
}
