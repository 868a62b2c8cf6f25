#include "engine/graph/vmap.h"

#include "engine/graph/linalg.h"
#include "engine/graph/loop.h"

typedef struct {
    Graph *g;
    int batch_size;
    Table batched; /* by node id; present for the nodes that vary between examples */
} Batcher;

static Node *batched_of(const Batcher *b, const Node *node)
{
    return node_get(&b->batched, node);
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

static Node *batch_contract(const Batcher *b, const Node *node)
{
    Node *in[2];
    IndexMap map[2], result = map_with_leading_axis(b->g, node->map[2], b->batch_size, true);
    for (int i = 0; i < 2; i++) {
        Node *batched = batched_of(b, node->in[i]);
        in[i] = batched ? batched : node->in[i];
        map[i] = map_with_leading_axis(b->g, node->map[i], b->batch_size, batched);
    }
    return contract(b->g, in[0], &map[0], in[1], &map[1], &result);
}

/* The examples join the last of three axes. */
static Node *folded_inside(const Batcher *b, const Node *node)
{
    return around(b->g, move_axis(b->g, batched_of(b, node), 0, 2), 1, 2);
}

/* Undoes that for the result of `node`. */
static Node *unfolded_inside(const Batcher *b, const Node *node, Node *result)
{
    Shape shape = shape_inserting(b->g, node->shape, 2, b->batch_size);
    return move_axis(b->g, reshape(b->g, result, shape), 2, 0);
}

/* With the same table for every example, their indices join, and the table is not repeated. */
static Node *batch_gather(const Batcher *b, const Node *node)
{
    Graph *g = b->g;
    if (batched_of(b, node->in[0]))
        return gather_rows(g, folded(b, node->in[0]), folded(b, node->in[1]));
    Node *indices = move_axis(g, batched_of(b, node->in[1]), 0, 1);
    int tables = node->shape.dim[0];
    Node *rows =
        gather_rows(g, node->in[0], reshape(g, indices, SHAPE(tables, indices->size / tables)));
    return move_axis(g, reshape(g, rows, SHAPE(tables, b->batch_size, node->size / tables)), 1, 0);
}

/* With the same indices for every example, the examples go inside the rows, and are sorted only
 * once. */
static Node *batch_scatter(const Batcher *b, const Node *node)
{
    Graph *g = b->g;
    int length = node->shape.dim[1];
    if (batched_of(b, node->in[1]))
        return scatter_rows(g, folded(b, node->in[0]), folded(b, node->in[1]), length);
    return unfolded_inside(b, node,
                           scatter_rows(g, folded_inside(b, node->in[0]), node->in[1], length));
}

/* With the same matrix for every example, the examples are further columns of one solve. */
static Node *batch_right_sides(const Batcher *b, const Node *node)
{
    Node *in[] = {node->in[0], folded_inside(b, node->in[1])}, wider = *node;
    wider.shape = in[1]->shape;
    return unfolded_inside(b, node, graph_rebuild(b->g, &wider, in));
}

/* The loop goes on until every example is done. The carries of one that is done stay as they
 * entered its last step, so it repeats that step, and has the same last values. */
static Node *batch_loop(const Batcher *b, const Node *node)
{
    Graph *g = b->g;
    Loop loop = loop_of(g, node);
    Node *done = loop.until ? batched_of(b, loop.until) : NULL;
    for (int i = 0; i < loop.carries.count; i++) {
        Node *carry = batched_of(b, loop.carries.at[i]);
        if (!carry)
            continue;
        Node *next = for_every_example(b, loop.nexts.at[i]);
        if (done) {
            IndexMap spread = map_aligned(carry->shape, done->shape);
            next = where(g, view(g, done, &spread), carry, next);
        }
        loop.carries.at[i] = carry;
        loop.starts.at[i] = for_every_example(b, loop.starts.at[i]);
        loop.nexts.at[i] = next;
    }
    for (int i = 0; i < loop.kept.count; i++)
        loop.kept.at[i] = for_every_example(b, loop.kept.at[i]);
    if (done) {
        loop.until = reduce(g, FN_minimum, done, AXIS(0));
        loop_recount(&loop);
    }
    return loop_node(&loop);
}

static Node *batch_loop_result(const Batcher *b, const Node *node)
{
    Graph *g = b->g;
    Node *x = batched_of(b, node->in[1]);
    Node *y = (node->kind == NODE_LAST ? loop_last : loop_trace)(g, batched_of(b, node->in[0]),
                                                                 x ? x : node->in[1]);
    return !x                         ? broadcast(g, y, with_batch_axis(b, y->shape))
           : node->kind == NODE_TRACE ? move_axis(g, y, 1, 0)
                                      : y;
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
        IndexMap map = map_with_leading_axis(b->g, node->map[0], b->batch_size, true);
        Node *x = batched_of(b, in[0]);
        return node->kind == NODE_VIEW ? view_filled(g, x, &map, node->value) : unview(g, x, &map);
    }
    case NODE_CONTRACT:
        return batch_contract(b, node);
    case NODE_GATHER:
        return batch_gather(b, node);
    case NODE_SCATTER:
        return batch_scatter(b, node);
    case NODE_LINALG:
        if (linalg_is_solve(node) && !batched_of(b, in[0]))
            return batch_right_sides(b, node);
        break;
    case NODE_CARRY: {
        Node carry = *node;
        carry.shape = with_batch_axis(b, node->shape);
        return graph_node(g, carry, NULL, 0);
    }
    case NODE_LAST:
    case NODE_TRACE:
        return batch_loop_result(b, node);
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
    const char *origin = g->origin;
    Batcher b = {g, batch_size, {.scope = scope_child(g->scope)}};
    Table varying = {b.batched.scope}, loops = {b.batched.scope};
    for (int i = 0; i < xs.count; i++) {
        node_put(&b.batched, xs.at[i], values[i]);
        node_put(&varying, xs.at[i], xs.at[i]);
    }
    NodeList order = graph_reachable_since(g, ys.at, ys.count, xs);
    find_dependents(g, order, &varying, false);
    for (int n = 0; n < order.count; n++) {
        const Node *node = order.at[n];
        if (!node_get(&varying, node) || batched_of(&b, node))
            continue;
        if (node->kind == NODE_LOOP)
            loop_mark_copied(&loops, node->loop_id);
        g->origin = node->origin ? node->origin : origin;
        node_put(&b.batched, node,
                 node->kind == NODE_LOOP
                     ? batch_loop(&b, node)
                     : reshape(g, batch_node(&b, node), with_batch_axis(&b, node->shape)));
    }
    g->origin = origin;
    for (int i = 0; i < ys.count; i++)
        ys.at[i] = for_every_example(&b, ys.at[i]);
    if (loops.count)
        replace_nodes(g, ys, graph_reachable_since(g, ys.at, ys.count, xs), &(Table){loops.scope},
                      &loops);
    scope_free(b.batched.scope);
}
