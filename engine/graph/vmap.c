#include "engine/graph/vmap.h"

#include "engine/graph/build.h"

typedef struct {
    Graph *g;
    int batch_size;
    Table batched; /* by node id; present for the nodes that vary between examples */
} Batcher;

static Node *batched_of(const Batcher *b, const Node *node)
{
    return table_get(&b->batched, &node->id, sizeof node->id);
}

static Shape with_batch_axis(const Batcher *b, Shape shape)
{
    return shape_inserting(b->g, shape, 0, b->batch_size);
}

static Node *for_every_example(const Batcher *b, Node *node)
{
    Node *batched = batched_of(b, node);
    return batched ? batched : broadcast(b->g, node, with_batch_axis(b, node->shape));
}

/* The examples join the first axis, along which the primitive treats everything separately. */
static Node *folded(const Batcher *b, Node *node)
{
    Shape shape = shape_inserting(b->g, shape_without(node->shape, AXIS(0)), 0,
                                  (int64_t)b->batch_size * node->shape.dim[0]);
    return reshape(b->g, for_every_example(b, node), shape);
}

/* The loop space gains a leading axis, and so does the source if it `varies`. */
static IndexMap lifted(const Batcher *b, const IndexMap *map, bool varies)
{
    IndexMap result = map_constant(with_batch_axis(b, map->loop),
                                   varies ? with_batch_axis(b, map->source) : map->source);
    result.step[0][0] = varies;
    for (int j = 0; j < map->source.rank; j++) {
        result.offset[j + varies] = map->offset[j];
        for (int i = 0; i < map->loop.rank; i++)
            result.step[j + varies][i + 1] = map->step[j][i];
    }
    return result;
}

static Node *batch_contract(const Batcher *b, const Node *node)
{
    Node *in[2];
    IndexMap map[2], result = lifted(b, node->map[2], true);
    for (int i = 0; i < 2; i++) {
        Node *batched = batched_of(b, node->in[i]);
        in[i] = batched ? batched : node->in[i];
        map[i] = lifted(b, node->map[i], batched);
    }
    return contract(b->g, in[0], &map[0], in[1], &map[1], &result);
}

/* With the same indices for every example, the examples go inside the rows, and are sorted only
 * once. */
static Node *batch_scatter(const Batcher *b, const Node *node)
{
    Graph *g = b->g;
    int length = node->shape.dim[1];
    if (batched_of(b, node->in[1]))
        return scatter_rows(g, folded(b, node->in[0]), folded(b, node->in[1]), length);
    Node *rows = around(g, move_axis(g, batched_of(b, node->in[0]), 0, 2), 1, 2);
    Node *sums = scatter_rows(g, rows, node->in[1], length);
    return move_axis(g, reshape(g, sums, shape_inserting(g, node->shape, 2, b->batch_size)), 2, 0);
}

/* The result has the right elements in the right order, but any shape. */
static Node *batch_node(const Batcher *b, const Node *node)
{
    Graph *g = b->g;
    Node *const *in = node->in;
    switch (node->kind) {
    case NODE_RESHAPE:
    case NODE_MARK:
        return batched_of(b, in[0]);
    case NODE_VIEW:
    case NODE_UNVIEW: {
        IndexMap map = lifted(b, node->map[0], true);
        Node *x = batched_of(b, in[0]);
        return node->kind == NODE_VIEW ? view_filled(g, x, &map, node->value) : unview(g, x, &map);
    }
    case NODE_CONTRACT:
        return batch_contract(b, node);
    case NODE_SCATTER:
        return batch_scatter(b, node);
    default:
        break;
    }
    bool elementwise = node->kind == NODE_MAP || node->kind == NODE_SELECT ||
                       node->kind == NODE_DETACH || node->kind == NODE_STAND_IN;
    Node **operands = NEW(g->scope, Node *, node->inputs), wider = *node;
    for (int i = 0; i < node->inputs; i++)
        operands[i] = elementwise ? for_every_example(b, in[i]) : folded(b, in[i]);
    if (elementwise)
        wider.shape = operands[0]->shape;
    else
        wider.shape.dim[0] = operands[0]->shape.dim[0];
    return graph_rebuild(g, &wider, operands);
}

void vmap(Graph *g, int batch_size, NodeList ys, NodeList xs, Node *const *values)
{
    Batcher b = {g, batch_size, {.scope = scope_child(g->scope)}};
    for (int i = 0; i < xs.count; i++)
        table_entry(&b.batched, &xs.at[i]->id, sizeof(int))->value = values[i];
    NodeList order = graph_reachable_since(g, ys.at, ys.count, xs);
    for (int n = 0; n < order.count; n++) {
        const Node *node = order.at[n];
        bool varies = false;
        for (int i = 0; i < node->inputs; i++)
            varies |= batched_of(&b, node->in[i]) != NULL;
        if (varies && !batched_of(&b, node)) {
            Node *batched = reshape(g, batch_node(&b, node), with_batch_axis(&b, node->shape));
            table_entry(&b.batched, &node->id, sizeof node->id)->value = batched;
        }
    }
    for (int i = 0; i < ys.count; i++)
        ys.at[i] = for_every_example(&b, ys.at[i]);
    scope_free(b.batched.scope);
}
