#include "engine/graph/picks.h"

#include "engine/graph/examples.h"
#include "engine/graph/loop.h"

/* The axis of which a view takes one index, and of the others all. Otherwise -1. */
static int picked_axis(const Node *node)
{
    enum { FEWEST_ROWS = 4 };
    const IndexMap *map = node->map[0];
    if (node->kind != NODE_VIEW || !dtype_is_float(node->dtype) || !node->in[0]->inputs ||
        map->loop.rank != map->source.rank || !map_in_range(map))
        return -1;
    int axis = -1;
    for (int j = 0; j < map->source.rank; j++) {
        int size = map->source.dim[j];
        if (axis < 0 && map->loop.dim[j] == 1 && size >= FEWEST_ROWS)
            axis = j;
        else if (map->loop.dim[j] != size || map->step[j][j] != (size > 1))
            return -1;
    }
    return axis >= 0 && map_range(map, axis).least == map_range(map, axis).greatest ? axis : -1;
}

static bool narrows_a_product(const Examples *examples)
{
    const double worth_it = 1e6;
    double work = 0;
    for (int i = 0; i < examples->all.count; i++) {
        const Share *share = examples->all.at[i];
        work += share->rebuilt && share->node->kind == NODE_CONTRACT ? node_work(share->node) : 0;
    }
    return work >= worth_it;
}

static bool has_one_user(NodeList order, const Node *node)
{
    int users = 0;
    for (int n = 0; n < order.count; n++)
        for (int i = 0; i < order.at[n]->inputs; i++)
            users += order.at[n]->in[i] == node;
    return users == 1 && (node->kind != NODE_RESHAPE || has_one_user(order, node->in[0]));
}

/* The place of the latest pick from a tensor that nothing else reads, or -1. */
static int find_pick(NodeList order)
{
    enum { MOST_TRIES = 16 };
    for (int n = order.count - 1, tries = 0; n >= 0 && tries < MOST_TRIES; n--) {
        if (picked_axis(order.at[n]) < 0)
            continue;
        if (has_one_user(order, order.at[n]->in[0]))
            return n;
        tries++;
    }
    return -1;
}

/* A derivative is taken with respect to the MARK itself, so none may be rebuilt. */
static void replace_unless_marked(Graph *g, NodeList roots, NodeList later, Table *replaced)
{
    Node **before = scope_copy(replaced->scope, roots.at, (size_t)roots.count * sizeof(Node *));
    replace_nodes(g, roots, later, replaced, &(Table){replaced->scope});
    bool marked = false;
    for (int n = 0; n < later.count; n++)
        marked |= later.at[n]->kind == NODE_MARK && node_get(replaced, later.at[n]);
    for (int i = 0; marked && i < roots.count; i++)
        roots.at[i] = before[i];
}

void picks_narrow(Graph *g, NodeList roots, NodeList order)
{
    int last = g->loops ? -1 : find_pick(order);
    if (last < 0)
        return;
    Node *pick = order.at[last];
    int axis = picked_axis(pick);
    Scope *scope = scope_child(g->scope);
    Table whole = {scope}, replaced = {scope};
    for (int i = 0; i < roots.count; i++)
        node_put(&whole, roots.at[i], g);
    for (int n = order.count - 1; n >= 0; n--)
        for (int i = 0; n != last && node_get(&whole, order.at[n]) && i < order.at[n]->inputs; i++)
            node_put(&whole, order.at[n]->in[i], g);

    Examples *examples = examples_find_unshared(g, pick->in[0], axis, order, &whole);
    if (narrows_a_product(examples)) {
        Node *row = fill(g, DT_INT32, SHAPE(1), pick->map[0]->offset[axis]);
        node_put(&replaced, pick, *examples_build(examples, row));
        replace_unless_marked(g, roots, (NodeList){order.at + last, order.count - last}, &replaced);
    }
    scope_free(scope);
}
