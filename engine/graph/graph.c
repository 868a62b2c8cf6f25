#include "engine/graph/graph.h"

#include <assert.h>
#include <string.h>

_Static_assert(offsetof(Node, id) ==
                   5 * sizeof(void *) + sizeof(Scalar) + 7 * sizeof(int) + sizeof(Shape),
               "a node's identity must hold no padding");

Graph *graph_create(Scope *scope, int max_nodes)
{
    Graph *g = NEW(scope, Graph, 1);
    g->scope = g->shared.scope = g->interned.scope = g->evaluated.scope = scope;
    g->max_nodes = max_nodes;
    return g;
}

void shape_push(Graph *g, Shape *shape, int64_t size)
{
    require(g, shape->rank < MAX_AXES, ERR_LIMIT_EXCEEDED,
            "the computation needs more than %d axes at once", MAX_AXES);
    require(g, size <= MAX_ELEMENTS, ERR_LIMIT_EXCEEDED,
            "an axis would pass the limit of %d elements, the most that --max-tensor allows",
            MAX_ELEMENTS);
    shape->dim[shape->rank++] = (int)size;
}

/* Finding a node again, or walking past it, adds nothing to the graph. So that a request cannot do
 * those without end, they are counted too. The compiler's passes are few, and are not. */
void graph_spend(Graph *g, int64_t steps)
{
    enum { STEPS_PER_NODE = 16, FREE_STEPS = 1 << 16 };
    g->steps += steps;
    if (g->spare_nodes || g->steps <= FREE_STEPS + (int64_t)STEPS_PER_NODE * g->max_nodes)
        return;
    g->scope->at = NULL;
    fail(g, ERR_LIMIT_EXCEEDED,
         "the graph and its derivatives repeat more work than the limit (--max-nodes) of %d "
         "primitives allows",
         g->max_nodes);
}

/* One lasting copy of equal bytes, so that nodes can compare them by address. */
static const void *intern(Graph *g, const void *bytes, size_t length)
{
    return table_entry(&g->interned, bytes, length)->key;
}

const IndexMap *graph_map(Graph *g, IndexMap map)
{
    enum { STEPS_PER_MAP = 4 };
    graph_spend(g, STEPS_PER_MAP);
    for (int j = 0; j < map.source.rank; j++) {
        for (int i = 0; i < map.loop.rank; i++)
            if (map.loop.dim[i] <= 1)
                map.step[j][i] = 0;
        Range range = map_range(&map, j);
        require(g, range.least >= -MAX_ELEMENTS && range.greatest < MAX_ELEMENTS,
                ERR_LIMIT_EXCEEDED, "an index would pass the limit of %d", MAX_ELEMENTS);
    }
    return intern(g, &map, sizeof map);
}

static bool is_arithmetic(const Node *node)
{
    NodeKind kind = node->kind;
    return kind == NODE_UNVIEW || kind == NODE_REDUCE || kind == NODE_CONTRACT ||
           kind == NODE_SCATTER || kind == NODE_SCAN;
}

static Node *converted(Graph *g, Node *x, DType dtype)
{
    return x && x->dtype != dtype ? map_node(g, function_converting_to(dtype), x, NULL) : x;
}

static Node *widened(Graph *g, Node *x)
{
    return x ? converted(g, x, DTYPES[x->dtype].held_as) : NULL;
}

size_t node_bytes(const Node *node)
{
    return (size_t)node->size * dtype_words(node->dtype) * sizeof(Word);
}

double node_work(const Node *node)
{
    if (node->kind == NODE_VIEW || node->kind == NODE_RESHAPE || node->kind == NODE_SPLAT)
        return 0;
    return node->map[0] ? (double)shape_size(&node->map[0]->loop) : node->size;
}

void *node_get(const Table *table, const Node *node)
{
    return table_get(table, &node->id, sizeof node->id);
}

void node_put(Table *table, const Node *node, const void *value)
{
    table_entry(table, &node->id, sizeof node->id)->value = (void *)value;
}

bool node_is_map(const Node *node, Function function)
{
    return node->kind == NODE_MAP && node->function == function;
}

bool node_varies_with(const Node *node, int loop_id)
{
    for (int i = 0; node->open && i < node->open->count; i++)
        if (node->open->ids[i] == loop_id)
            return true;
    return false;
}

bool node_is_nested_in(const Node *node, const Node *loop)
{
    for (int i = 0; node->open && i < node->open->count; i++)
        if (node->open->ids[i] != loop->loop_id && !node_varies_with(loop, node->open->ids[i]))
            return true;
    return false;
}

bool node_is_loop_result(const Node *node)
{
    return node->kind == NODE_LAST || node->kind == NODE_TRACE;
}

/* The loops of both sets but for `closed`. Equal sets are the same pointer. */
static const LoopSet *united(Graph *g, const LoopSet *a, const LoopSet *b, int closed)
{
    if (!closed && (a == b || !a || !b))
        return a ? a : b;
    int left = a ? a->count : 0, right = b ? b->count : 0;
    LoopSet *both = scope_alloc(g->scope, sizeof *both + (size_t)(left + right) * sizeof(int));
    for (int i = 0, j = 0; i < left || j < right;) {
        int id = MIN(i < left ? a->ids[i] : INT32_MAX, j < right ? b->ids[j] : INT32_MAX);
        i += i < left && a->ids[i] == id;
        j += j < right && b->ids[j] == id;
        if (id != closed)
            both->ids[both->count++] = id;
    }
    return both->count ? intern(g, both, sizeof *both + (size_t)both->count * sizeof(int)) : NULL;
}

static const LoopSet *open_loops(Graph *g, const Node *node)
{
    if (node->kind == NODE_CARRY)
        return intern(g, (int[]){1, node->loop_id}, 2 * sizeof(int));
    const LoopSet *open = NULL;
    for (int i = 0; i < node->inputs; i++)
        open = united(g, open, node->in[i]->open, 0);
    return united(g, open, NULL, node->loop_id);
}

Node *graph_node(Graph *g, Node node, Node *const *in, int inputs)
{
    DType dtype = node.dtype;
    if (inputs && dtype_is_narrow(dtype) && is_arithmetic(&node)) {
        Node *held[] = {widened(g, in[0]), widened(g, in[inputs - 1])};
        node.dtype = DTYPES[dtype].held_as;
        return converted(g, graph_node(g, node, held, inputs), dtype);
    }
    int64_t size = shape_size(&node.shape);
    require(g, size <= MAX_ELEMENTS, ERR_LIMIT_EXCEEDED,
            "a tensor of shape %s would pass the limit of %d elements, the most that --max-tensor "
            "allows",
            shape_text(g->scope, &node.shape), MAX_ELEMENTS);
    if (size == 0 && node.kind != NODE_MARK) {
        node = (Node){.kind = NODE_SPLAT, .dtype = node.dtype, .shape = node.shape};
        inputs = 0;
    }
    int pieces = node.kind == NODE_CONCAT ? inputs : 1; /* each becomes a kernel */
    graph_spend(g, pieces);
    node.size = (int)size;
    node.inputs = inputs;
    node.in = inputs ? intern(g, in, (size_t)inputs * sizeof(Node *)) : NULL;

    TableEntry *entry = table_entry(&g->shared, &node, offsetof(Node, id));
    if (!entry->value) {
        g->primitives += pieces;
        if (g->primitives - g->spare_nodes > g->max_nodes)
            g->scope->at = NULL; /* no one node is to blame */
        require(g, g->primitives - g->spare_nodes <= g->max_nodes, ERR_LIMIT_EXCEEDED,
                "the graph and its derivatives pass the limit (--max-nodes) of %d primitives",
                g->max_nodes);
        node.id = g->nodes.count;
        node.origin = g->origin;
        node.open = open_loops(g, &node);
        entry->value = scope_copy(g->scope, &node, sizeof node);
        PUSH(g->scope, g->nodes, entry->value);
    }
    return entry->value;
}

static bool is_splat(const Node *node, Scalar value)
{
    return node->kind == NODE_SPLAT && node->value.bits == value.bits;
}

Node *input(Graph *g, int input_index, DType dtype, Shape shape)
{
    return graph_node(
        g, (Node){.kind = NODE_INPUT, .dtype = dtype, .shape = shape, .input_index = input_index},
        NULL, 0);
}

Node *constant(Graph *g, const Tensor *tensor)
{
    int64_t size = shape_size(&tensor->shape);
    if (size <= 1)
        return splat(g, tensor->dtype, tensor->shape,
                     size ? element_get(tensor->dtype, tensor->data, 0) : (Scalar){0});
    Node node = {.kind = NODE_CONSTANT, .dtype = tensor->dtype, .shape = tensor->shape};
    node.data = intern(g, tensor->data, tensor_words(tensor) * sizeof(Word));
    return graph_node(g, node, NULL, 0);
}

Node *weight(Graph *g, const Tensor *tensor, int weight_number)
{
    if (shape_size(&tensor->shape) <= 1)
        return constant(g, tensor);
    Node node = {.kind = NODE_CONSTANT,
                 .dtype = tensor->dtype,
                 .shape = tensor->shape,
                 .data = tensor->data,
                 .weight_number = weight_number};
    return graph_node(g, node, NULL, 0);
}

Node *splat(Graph *g, DType dtype, Shape shape, Scalar value)
{
    return graph_node(g, (Node){.kind = NODE_SPLAT, .dtype = dtype, .shape = shape, .value = value},
                      NULL, 0);
}

Node *positions(Graph *g, Shape shape)
{
    if (shape_size(&shape) == 1)
        return splat(g, DT_INT32, shape, (Scalar){0});
    return graph_node(g, (Node){.kind = NODE_IOTA, .dtype = DT_INT32, .shape = shape}, NULL, 0);
}

/* Only identities that hold for NaN, infinity and negative zero too. */
static bool leaves_unchanged(Function function, const Node *operand)
{
    switch (function) {
    case FN_multiply:
    case FN_divide:
    case FN_multiply_int:
    case FN_floor_divide_int:
        return is_splat(operand, scalar_of(operand->dtype, 1));
    case FN_subtract:
    case FN_add_int:
    case FN_subtract_int:
        return is_splat(operand, (Scalar){0});
    default:
        return false;
    }
}

Node *map_node(Graph *g, Function function, Node *a, Node *b)
{
    assert(!b || (a->dtype == b->dtype && shape_equal(&a->shape, &b->shape)));
    function = function_for(function, a->dtype);
    DType dtype = function_result(function, a->dtype);
    if (dtype_is_narrow(dtype) && FUNCTIONS[function].result != 'c')
        return converted(g, map_node(g, function, widened(g, a), widened(g, b)), dtype);
    if (a->kind == NODE_SPLAT && (!b || b->kind == NODE_SPLAT))
        return splat(g, dtype, a->shape,
                     function_evaluate(function, a->dtype, a->value, (b ? b : a)->value));

    bool commutes = function == FN_add || function == FN_add_int || function == FN_multiply ||
                    function == FN_multiply_int;
    Node *in[] = {a, b};
    if (b && commutes && (a->kind == NODE_SPLAT || (b->kind != NODE_SPLAT && b->id < a->id))) {
        in[0] = b;
        in[1] = a;
    }
    if (b && in[0]->dtype == dtype && leaves_unchanged(function, in[1]))
        return in[0];
    if (function == FN_negate && a->kind == NODE_MAP && a->function == FN_negate)
        return a->in[0];
    if (function == FN_subtract_int && b && b->kind == NODE_MAP && b->function == function &&
        b->in[0] == a)
        return b->in[1];
    Node node = {.kind = NODE_MAP, .dtype = dtype, .shape = a->shape, .function = function};
    return graph_node(g, node, in, b ? 2 : 1);
}

Node *select_node(Graph *g, Node *condition, Node *a, Node *b)
{
    assert(condition->dtype == DT_BOOL && a->dtype == b->dtype);
    if (a == b || condition->kind == NODE_SPLAT)
        return condition->value.i ? a : b;
    return graph_node(g, (Node){.kind = NODE_SELECT, .dtype = a->dtype, .shape = a->shape},
                      (Node *[]){condition, a, b}, 3);
}

Node *reshape(Graph *g, Node *x, Shape shape)
{
    assert(shape_size(&shape) == x->size);
    if (x->kind == NODE_RESHAPE)
        x = x->in[0];
    if (shape_equal(&x->shape, &shape))
        return x;
    if (x->kind == NODE_SPLAT)
        return splat(g, x->dtype, shape, x->value);
    return graph_node(g, (Node){.kind = NODE_RESHAPE, .dtype = x->dtype, .shape = shape}, &x, 1);
}

/* The map of a VIEW, also through a RESHAPE that only adds or drops axes of size 1. Otherwise NULL.
 */
static const IndexMap *map_of_view(Graph *g, const Node *x)
{
    if (x->kind != NODE_RESHAPE || x->in[0]->kind != NODE_VIEW)
        return x->kind == NODE_VIEW ? x->map[0] : NULL;
    IndexMap map = map_constant(x->shape, x->in[0]->shape);
    for (int i = 0, j = 0; i < map.loop.rank; i++) {
        if (map.loop.dim[i] == 1)
            continue;
        while (map.source.dim[j] == 1)
            j++;
        if (map.source.dim[j] != map.loop.dim[i])
            return NULL;
        map.step[j++][i] = 1;
    }
    return graph_map(g, map_compose(&map, x->in[0]->map[0]));
}

Node *view_filled(Graph *g, Node *x, const IndexMap *map, Scalar fill)
{
    assert(shape_equal(&x->shape, &map->source));
    if (x->size == 0 || shape_size(&map->loop) == 0)
        return splat(g, x->dtype, map->loop, fill);
    map = graph_map(g, *map);
    /* A loop, since the chain of views below may be of any length. */
    for (const IndexMap *inner;
         !map_is_reshape(map) && (inner = map_of_view(g, x)) && map_can_compose(map, inner);) {
        x = x->kind == NODE_RESHAPE ? x->in[0] : x;
        fill = map_in_range(map) ? x->value : fill;
        map = graph_map(g, map_compose(map, inner));
        x = x->in[0];
    }
    bool in_range = map_in_range(map);
    if (x->kind == NODE_SPLAT && (in_range || is_splat(x, fill)))
        return splat(g, x->dtype, map->loop, x->value);
    if (map_is_reshape(map))
        return reshape(g, x, map->loop);
    Node node = {.kind = NODE_VIEW, .dtype = x->dtype, .shape = map->loop, .map = {map}};
    node.value = in_range ? (Scalar){0} : fill;
    return graph_node(g, node, &x, 1);
}

Node *view(Graph *g, Node *x, const IndexMap *map)
{
    return view_filled(g, x, map, (Scalar){0});
}

Node *unview(Graph *g, Node *x, const IndexMap *map)
{
    assert(shape_equal(&x->shape, &map->loop));
    if (x->size == 0 || is_splat(x, (Scalar){0}))
        return splat(g, x->dtype, map->source, (Scalar){0});
    if (map_is_reshape(map))
        return reshape(g, x, map->source);
    Node node = {.kind = NODE_UNVIEW, .dtype = x->dtype, .shape = map->source};
    node.map[0] = graph_map(g, *map);
    return graph_node(g, node, &x, 1);
}

Node *reduce_middle(Graph *g, Function function, Node *x)
{
    assert(x->shape.rank == 3);
    function = function_for(function, x->dtype);
    Shape shape = SHAPE(x->shape.dim[0], x->shape.dim[2]);
    Scalar identity = function_identity(function, x->dtype);
    if (x->size == 0 || is_splat(x, identity))
        return splat(g, x->dtype, shape, identity);
    if (x->shape.dim[1] == 1)
        return reshape(g, x, shape);
    Node node = {.kind = NODE_REDUCE, .dtype = x->dtype, .shape = shape, .function = function};
    return graph_node(g, node, &x, 1);
}

Node *contract(Graph *g, Node *a, const IndexMap *map_a, Node *b, const IndexMap *map_b,
               const IndexMap *map_y)
{
    assert(a->dtype == b->dtype);
    assert(shape_equal(&a->shape, &map_a->source) && shape_equal(&b->shape, &map_b->source));
    if (a->size == 0 || b->size == 0 || shape_size(&map_y->loop) == 0)
        return splat(g, a->dtype, map_y->source, (Scalar){0});
    Node node = {.kind = NODE_CONTRACT, .dtype = a->dtype, .shape = map_y->source};
    node.map[0] = graph_map(g, *map_a);
    node.map[1] = graph_map(g, *map_b);
    node.map[2] = graph_map(g, *map_y);
    return graph_node(g, node, (Node *[]){a, b}, 2);
}

Node *concat_middle(Graph *g, Node *const *pieces, int count)
{
    NodeList filled = {0};
    int64_t length = 0;
    for (int i = 0; i < count; i++) {
        length += pieces[i]->shape.dim[1];
        if (pieces[i]->size)
            PUSH(g->scope, filled, pieces[i]);
    }
    if (filled.count == 1)
        return filled.at[0];
    Shape shape = SHAPE(pieces[0]->shape.dim[0]);
    shape_push(g, &shape, length);
    shape_push(g, &shape, pieces[0]->shape.dim[2]);
    return graph_node(g, (Node){.kind = NODE_CONCAT, .dtype = pieces[0]->dtype, .shape = shape},
                      filled.at, filled.count);
}

Node *gather_rows(Graph *g, Node *x, Node *indices)
{
    assert(x->shape.rank == 3 && indices->shape.rank == 2 && indices->dtype == DT_INT32);
    Shape shape = SHAPE(x->shape.dim[0], indices->shape.dim[1], x->shape.dim[2]);
    if (x->size == 0)
        return splat(g, x->dtype, shape, (Scalar){0});
    if (indices->kind == NODE_SPLAT && (uint32_t)indices->value.i < (uint32_t)x->shape.dim[1]) {
        IndexMap row = map_aligned(shape, x->shape);
        row.step[1][1] = 0;
        row.offset[1] = indices->value.i;
        return view(g, x, &row);
    }
    return graph_node(g, (Node){.kind = NODE_GATHER, .dtype = x->dtype, .shape = shape},
                      (Node *[]){x, indices}, 2);
}

Node *scatter_rows(Graph *g, Node *rows, Node *indices, int length)
{
    assert(rows->shape.rank == 3 && indices->shape.rank == 2 && indices->dtype == DT_INT32);
    Shape shape = SHAPE(rows->shape.dim[0], length, rows->shape.dim[2]);
    if (rows->size == 0)
        return splat(g, rows->dtype, shape, (Scalar){0});
    return graph_node(g, (Node){.kind = NODE_SCATTER, .dtype = rows->dtype, .shape = shape},
                      (Node *[]){rows, indices}, 2);
}

Node *scan_middle(Graph *g, Node *a, Node *b)
{
    assert(b->shape.rank == 3 && shape_equal(&a->shape, &b->shape));
    if (b->shape.dim[1] == 1)
        return b;
    return graph_node(g, (Node){.kind = NODE_SCAN, .dtype = b->dtype, .shape = b->shape},
                      (Node *[]){a, b}, 2);
}

Node *argsort(Graph *g, Node *keys, int count)
{
    assert(keys->shape.rank == 2 && count <= keys->shape.dim[1]);
    assert(keys->dtype == DT_INT32 || keys->dtype == DT_INT64);
    Shape shape = SHAPE(keys->shape.dim[0], count);
    return graph_node(g, (Node){.kind = NODE_ARGSORT, .dtype = DT_INT32, .shape = shape}, &keys, 1);
}

Node *stand_in(Graph *g, Node *value, Node *formula)
{
    assert(shape_equal(&value->shape, &formula->shape));
    return graph_node(g,
                      (Node){.kind = NODE_STAND_IN, .dtype = value->dtype, .shape = value->shape},
                      (Node *[]){detach(g, value), formula}, 2);
}

Node *mark(Graph *g, Node *x)
{
    Node node = {
        .kind = NODE_MARK, .dtype = x->dtype, .shape = x->shape, .mark_id = g->nodes.count};
    return graph_node(g, node, &x, 1);
}

Node *detach(Graph *g, Node *x)
{
    if (!dtype_is_float(x->dtype) || (x->inputs == 0 && x->kind != NODE_CARRY))
        return x;
    return graph_node(g, (Node){.kind = NODE_DETACH, .dtype = x->dtype, .shape = x->shape}, &x, 1);
}

int *graph_count_users(Graph *g, Node *const *roots, int count)
{
    NodeList order = graph_reachable(g, roots, count);
    int *users = NEW(g->scope, int, g->nodes.count);
    for (int i = 0; i < count; i++)
        users[roots[i]->id]++;
    for (int n = 0; n < order.count; n++)
        for (int i = 0; i < order.at[n]->inputs; i++)
            users[order.at[n]->in[i]->id]++;
    return users;
}

void graph_rewrite(Graph *g, Node **roots, int count,
                   Node *(*rewrite)(void *argument, const Node *node, Node **in), void *argument)
{
    NodeList order = graph_reachable(g, roots, count), in = {NEW(g->scope, Node *, 1), 0, 1};
    Node **counterparts = NEW(g->scope, Node *, g->nodes.count);
    for (int n = 0; n < order.count; n++) {
        const Node *node = order.at[n];
        g->origin = node->origin;
        in.count = 0;
        for (int i = 0; i < node->inputs; i++)
            PUSH(g->scope, in, counterparts[node->in[i]->id]);
        counterparts[node->id] = rewrite(argument, node, in.at);
    }
    for (int i = 0; i < count; i++)
        roots[i] = counterparts[roots[i]->id];
}

Node *graph_rebuild(Graph *g, const Node *node, Node *const *in)
{
    bool is_known = node->id < g->nodes.count && g->nodes.at[node->id] == node;
    if (is_known && (!node->inputs || !memcmp(node->in, in, (size_t)node->inputs * sizeof(Node *))))
        return g->nodes.at[node->id];
    switch (node->kind) {
    case NODE_MAP:
        return map_node(g, node->function, in[0], node->inputs > 1 ? in[1] : NULL);
    case NODE_SELECT:
        return select_node(g, in[0], in[1], in[2]);
    case NODE_RESHAPE:
        return reshape(g, in[0], node->shape);
    case NODE_VIEW:
        return view_filled(g, in[0], node->map[0], node->value);
    default:
        return graph_node(g, *node, in, node->inputs);
    }
}

NodeList graph_walk(Graph *g, NodeList roots, bool (*passes)(const Node *, void *), void *argument)
{
    typedef struct {
        Node *node;
        int next_input;
    } Visit;
    LIST(Visit) stack = {0};
    NodeList order = {0};
    while (g->visits.count < g->nodes.count)
        PUSH(g->scope, g->visits, 0);
    g->walks++;
    for (int root = 0; root < roots.count || stack.count;) {
        Visit *top = stack.count ? &stack.at[stack.count - 1] : NULL;
        if (top && top->next_input == top->node->inputs) {
            PUSH(g->scope, order, top->node);
            stack.count--;
            continue;
        }
        Node *node = top ? top->node->in[top->next_input++] : roots.at[root++];
        graph_spend(g, 1);
        if (g->visits.at[node->id] != g->walks && passes(node, argument)) {
            g->visits.at[node->id] = g->walks;
            PUSH(g->scope, stack, (Visit){node, 0});
        }
    }
    return order;
}

/* A carry is older than its next value, and yet depends on it. */
static bool is_recent(const Node *node, void *least_id)
{
    return node->id >= *(int *)least_id || node->open;
}

NodeList graph_reachable(Graph *g, Node *const *roots, int count)
{
    return graph_walk(g, (NodeList){(Node **)roots, count}, is_recent, &(int){0});
}

NodeList graph_reachable_since(Graph *g, Node *const *roots, int count, NodeList sources)
{
    int oldest = g->nodes.count;
    for (int i = 0; i < sources.count; i++)
        oldest = MIN(oldest, sources.at[i]->id);
    return graph_walk(g, (NodeList){(Node **)roots, count}, is_recent, &oldest);
}
