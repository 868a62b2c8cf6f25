#include "engine/explain/features.h"

#include "engine/graph/loop.h"

/* The input from which each element of a node comes, if that input is among `dependent`. A
 * comparison ends the trail, so a mask or a position that is computed from tokens is no token. */
static Node *source_of(const Node *node, const Table *dependent)
{
    NodeKind kind = node->kind;
    bool keeps_elements = kind == NODE_MAP || kind == NODE_SELECT || kind == NODE_RESHAPE ||
                          kind == NODE_VIEW || kind == NODE_CONCAT || kind == NODE_MARK;
    for (int i = 0; keeps_elements && i < node->inputs; i++)
        if (node->in[i]->dtype != DT_BOOL && node_get(dependent, node->in[i]))
            return node->in[i];
    return NULL;
}

static bool is_among(const Node *node, NodeList nodes)
{
    for (int i = 0; i < nodes.count; i++)
        if (nodes.at[i] == node)
            return true;
    return false;
}

/* Adds x as a feature if its integers lead back to one of the forms. */
static void add_if_traced(Graph *g, Features *features, Node *x, Node *integers, NodeList forms,
                          const Table *dependent)
{
    Feature feature = {x};
    for (Node *at = integers; at && node_get(dependent, at); at = source_of(at, dependent)) {
        PUSH(g->scope, feature.chain, at);
        if (is_among(at, forms)) {
            PUSH(g->scope, *features, feature);
            return;
        }
    }
}

static bool reads_weights_alone(Graph *g, Node *table)
{
    NodeList order = graph_reachable(g, &table, 1);
    for (int n = 0; n < order.count; n++)
        if (order.at[n]->kind == NODE_INPUT)
            return false;
    return true;
}

Features features_find(Graph *g, NodeList order, NodeList forms, bool converted)
{
    Table dependent = dependents_of(g, order, forms, false);
    Features features = {0}, conversions = {0};
    for (int n = 0; n < order.count; n++) {
        Node *x = order.at[n];
        if (!dtype_is_float(x->dtype) || x->open || !node_get(&dependent, x))
            continue;
        if (x->kind == NODE_GATHER && reads_weights_alone(g, x->in[0]))
            add_if_traced(g, &features, x, x->in[1], forms, &dependent);
        else if (converted && x->kind == NODE_MAP && dtype_is_integer(x->in[0]->dtype))
            add_if_traced(g, &conversions, x, x->in[0], forms, &dependent);
    }
    /* Keras takes tokens as floats, and a table's columns may be of both kinds. */
    for (int i = 0; i < forms.count; i++) {
        if (!dtype_is_float(forms.at[i]->dtype))
            continue;
        Table smooth = dependents_of(g, order, (NodeList){&forms.at[i], 1}, true);
        if (!features.count || node_get(&smooth, order.at[order.count - 1]))
            PUSH(g->scope, features, (Feature){forms.at[i]});
    }
    return features.count ? features : conversions;
}

NodeList feature_values(Graph *g, Features features)
{
    NodeList xs = {0};
    for (int i = 0; i < features.count; i++)
        PUSH(g->scope, xs, features.at[i].x);
    return xs;
}

/* From one number for each element of `node` to one for each of its input's. */
static Node *credit_input(Graph *g, Node *credit, const Node *node, const Node *input)
{
    if (node->kind == NODE_VIEW)
        return unview(g, credit, node->map[0]);
    if (node->kind != NODE_CONCAT)
        return reshape(g, credit, input->shape);
    int begin = 0;
    for (int i = 0; node->in[i] != input; i++)
        begin += node->in[i]->shape.dim[1];
    return slice_axis(g, credit, 1, begin, input->shape.dim[1]);
}

Node *feature_credit(Graph *g, const Feature *feature)
{
    NodeList chain = feature->chain;
    Node *credit = feature->attribution;
    if (feature->x->kind == NODE_GATHER && chain.count)
        credit = squeeze(g, sum(g, credit, AXIS(2)), AXIS(2));
    for (int i = 1; i < chain.count; i++)
        credit = credit_input(g, credit, chain.at[i - 1], chain.at[i]);
    return credit;
}
