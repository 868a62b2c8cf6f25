#include "engine/graph/loop.h"

#include <assert.h>
#include <math.h>

static Node *new_carry(const Loop *loop, const Node *like_this)
{
    Node carry = {.kind = NODE_CARRY,
                  .dtype = like_this->dtype,
                  .shape = like_this->shape,
                  .loop_id = loop->id,
                  .mark_id = loop->g->nodes.count};
    return graph_node(loop->g, carry, NULL, 0);
}

static void add_carry(Loop *loop, Node *carry, Node *start, Node *next)
{
    PUSH(loop->g->scope, loop->carries, carry);
    PUSH(loop->g->scope, loop->starts, start);
    PUSH(loop->g->scope, loop->nexts, next);
}

void loop_recount(Loop *loop)
{
    Loop old = *loop;
    loop->carries = loop->starts = loop->nexts = (NodeList){0};
    Node *zero = fill(loop->g, DT_INT32, SCALAR, 0), *step = new_carry(loop, zero);
    add_carry(loop, step, zero, offset(loop->g, step, 1));
    for (int i = 0; i < old.carries.count; i++)
        add_carry(loop, old.carries.at[i], old.starts.at[i], old.nexts.at[i]);
}

Loop loop_begin(Graph *g, int steps)
{
    Loop loop = {g, ++g->loops, steps};
    loop_recount(&loop);
    return loop;
}

Node *loop_step(const Loop *loop)
{
    return loop->carries.at[0];
}

Node *loop_carry(Loop *loop, Node *start)
{
    if (start->size == 0)
        return start;
    Node *carry = new_carry(loop, start);
    add_carry(loop, carry, start, carry);
    return carry;
}

void loop_set_next(Loop *loop, const Node *carry, Node *next)
{
    assert(carry->dtype == next->dtype && shape_equal(&carry->shape, &next->shape));
    for (int i = loop->carries.count - 1; i >= 0; i--) {
        if (loop->carries.at[i] == carry) {
            loop->nexts.at[i] = next;
            return;
        }
    }
}

Node *loop_fold(Loop *loop, Function function, Node *x)
{
    Graph *g = loop->g;
    Node *before =
        loop_carry(loop, splat(g, x->dtype, x->shape, function_identity(function, x->dtype)));
    Node *total = apply2(g, function, before, x);
    loop_set_next(loop, before, total);
    return total;
}

Node *row_at(Graph *g, Node *x, Node *index)
{
    Node *row = gather_rows(g, around(g, x, 0, 1), reshape(g, index, SHAPE(1, 1)));
    return reshape(g, row, shape_without(x->shape, AXIS(0)));
}

Node *loop_node(const Loop *loop)
{
    Graph *g = loop->g;
    Node *until = loop->until ? reshape(g, loop->until, SCALAR) : fill(g, DT_BOOL, SCALAR, 0);
    const NodeList parts[] = {loop->carries, loop->starts, loop->nexts, {&until, 1}, loop->kept};
    NodeList in = {0};
    for (int part = 0; part < COUNT_OF(parts); part++)
        for (int i = 0; i < parts[part].count; i++)
            PUSH(g->scope, in, parts[part].at[i]);
    Node node = {.kind = NODE_LOOP,
                 .dtype = DT_INT32,
                 .loop_id = loop->id,
                 .carry_count = loop->carries.count,
                 .value.i = loop->steps};
    return graph_node(g, node, in.at, in.count);
}

Loop loop_of(Graph *g, const Node *node)
{
    Loop loop = {g, node->loop_id, node->value.i};
    int count = node->carry_count;
    for (int i = 0; i < count; i++)
        add_carry(&loop, node->in[i], node->in[count + i], node->in[2 * count + i]);
    Node *until = node->in[3 * count];
    loop.until = until->kind == NODE_SPLAT && !until->value.i ? NULL : until;
    for (int i = 3 * count + 1; i < node->inputs; i++)
        PUSH(g->scope, loop.kept, node->in[i]);
    return loop;
}

Node *loop_last(Graph *g, Node *loop, Node *x)
{
    if (!node_varies_with(x, loop->loop_id))
        return x;
    Node node = {.kind = NODE_LAST, .dtype = x->dtype, .shape = x->shape, .loop_id = loop->loop_id};
    return graph_node(g, node, (Node *[]){loop, x}, 2);
}

Node *loop_trace(Graph *g, Node *loop, Node *x)
{
    Shape shape = shape_inserting(g, x->shape, 0, loop->value.i);
    if (!node_varies_with(x, loop->loop_id))
        return broadcast(g, x, shape);
    Node node = {.kind = NODE_TRACE, .dtype = x->dtype, .shape = shape, .loop_id = loop->loop_id};
    return graph_node(g, node, (Node *[]){loop, x}, 2);
}

Node *trace_until(Graph *g, Node *trace, Node *count)
{
    if (count->kind == NODE_SPLAT && count->value.i == trace->shape.dim[0])
        return trace;
    return only_if(g, less(g, iota(g, trace->shape, 0), count), trace);
}

static void keep_all(Loop *loop, NodeList nodes)
{
    for (int i = 0; i < nodes.count; i++)
        PUSH(loop->g->scope, loop->kept, nodes.at[i]);
}

static Node *close_loop(Loop *loop, NodeList lasts, NodeList traces)
{
    keep_all(loop, lasts);
    keep_all(loop, traces);
    Node *node = loop_node(loop);
    for (int i = 0; i < lasts.count; i++)
        lasts.at[i] = loop_last(loop->g, node, lasts.at[i]);
    for (int i = 0; i < traces.count; i++)
        traces.at[i] = loop_trace(loop->g, node, traces.at[i]);
    return node;
}

/* About the square root of the steps, and a divisor of them if one is near. */
static int stretch_length(int steps)
{
    int root = (int)ceil(sqrt(steps));
    for (int length = root; length <= root + root / 2; length++)
        if (steps % length == 0)
            return length;
    return root;
}

/* A gradient keeps each step's carries. Of a loop over stretches of steps it keeps only those that
 * enter a stretch, and runs each stretch again. So n steps need the memory of 2 sqrt(n). */
static void close_in_stretches(const Loop *whole, NodeList lasts, NodeList traces)
{
    Graph *g = whole->g;
    int length = stretch_length(whole->steps), count = whole->carries.count;
    Loop outer = loop_begin(g, CEIL_DIV(whole->steps, length)), inner = *whole;
    inner.steps = length;
    if (whole->steps % length) {
        Node *at_end = equal(g, loop_step(whole), fill(g, DT_INT32, SCALAR, whole->steps - 1));
        inner.until = whole->until ? logical_or(g, whole->until, at_end) : at_end;
    }
    loop_recount(&inner);
    for (int i = 0; i < count; i++)
        inner.starts.at[1 + i] = loop_carry(&outer, whole->starts.at[i]);

    Node *stretch = close_loop(&inner, lasts, traces);
    for (int i = 0; i < count; i++)
        outer.nexts.at[1 + i] = loop_last(g, stretch, whole->nexts.at[i]);
    outer.until = whole->until ? loop_last(g, stretch, whole->until) : NULL;
    close_loop(&outer, lasts, traces);
    for (int i = 0; i < traces.count; i++) {
        Shape shape = shape_without(traces.at[i]->shape, AXIS(0));
        shape.dim[0] *= outer.steps;
        traces.at[i] = slice_axis(g, reshape(g, traces.at[i], shape), 0, 0, whole->steps);
    }
}

Node *loop_end(Loop *loop, NodeList lasts, NodeList traces)
{
    enum { FEWEST_TO_CUT = 8 };
    Graph *g = loop->g;
    assert(loop->steps > 0);
    NodeList all = {0};
    PUSH(g->scope, all, loop->nexts.at[0]);
    for (int i = 0; i < lasts.count; i++)
        PUSH(g->scope, all, lasts.at[i]);
    double saved = 0;
    for (int i = 0; i < loop->carries.count; i++)
        saved += (double)loop->steps * (double)node_bytes(loop->carries.at[i]);
    if (saved > LOOP_SAVED_BYTES && loop->steps >= FEWEST_TO_CUT)
        close_in_stretches(loop, all, traces);
    else
        close_loop(loop, all, traces);
    for (int i = 0; i < lasts.count; i++)
        lasts.at[i] = all.at[1 + i];
    return loop->until ? all.at[0] : fill(g, DT_INT32, SCALAR, loop->steps);
}

static bool is_in_body(const Node *node, void *loop_id)
{
    return node_varies_with(node, *(int *)loop_id);
}

NodeList loop_body(Graph *g, NodeList roots, int loop_id)
{
    return graph_walk(g, roots, is_in_body, &loop_id);
}

static const Node *unshaped(const Node *node)
{
    return node->kind == NODE_RESHAPE ? node->in[0] : node;
}

static bool is_map_of(const Node *node, Function function, int splat_at)
{
    return node_is_map(node, function) && node->in[splat_at]->kind == NODE_SPLAT;
}

/* Whether it is a carry of the loop that counts 0, 1, 2 and so on. */
static bool counts_steps(const Node *loop, const Node *node)
{
    for (int i = 0; i < loop->carry_count; i++) {
        const Node *start = loop->in[loop->carry_count + i],
                   *next = loop->in[2 * loop->carry_count + i];
        if (loop->in[i] == node)
            return start->kind == NODE_SPLAT && !start->value.i && is_map_of(next, FN_add_int, 1) &&
                   next->in[0] == node && next->in[1]->value.i == 1;
    }
    return false;
}

RowWalk loop_row_walk(const Node *loop, const Node *gather)
{
    const Node *x = gather->in[0], *index = unshaped(gather->in[1]);
    RowWalk walk = {0, 1};
    if (is_map_of(index, FN_subtract_int, 0)) {
        walk = (RowWalk){index->in[0]->value.i, -1};
        index = unshaped(index->in[1]);
    }
    int64_t last = walk.first + (int64_t)walk.direction * (loop->value.i - 1);
    bool walks = gather->in[1]->size == 1 && !node_varies_with(x, loop->loop_id) &&
                 MIN(walk.first, last) >= 0 && MAX(walk.first, last) < x->shape.dim[1] &&
                 counts_steps(loop, index);
    return walks ? walk : (RowWalk){0};
}

static bool add_dependent(Table *found, const Node *node, bool smoothly)
{
    bool blocks =
        node->kind == NODE_DETACH || (!dtype_is_float(node->dtype) && node->kind != NODE_LOOP);
    if ((smoothly && blocks) || node_get(found, node))
        return false;
    node_put(found, node, node);
    return true;
}

/* Returns whether it added any. */
static bool add_carries(Table *found, const Node *loop, bool smoothly)
{
    int count = loop->carry_count;
    bool added = false, stops_apart = node_get(found, loop->in[3 * count]);
    for (int i = 0; i < count; i++)
        if (stops_apart || node_get(found, loop->in[count + i]) ||
            node_get(found, loop->in[2 * count + i]))
            added |= add_dependent(found, loop->in[i], smoothly);
    return added;
}

void find_dependents(Graph *g, NodeList order, Table *found, bool smoothly)
{
    for (bool again = true; again; scope_check_deadline(g->scope)) {
        again = false;
        for (int n = 0; n < order.count; n++) {
            const Node *node = order.at[n];
            for (int i = smoothly && node_is_loop_result(node); i < node->inputs; i++) {
                if (node_get(found, node->in[i])) {
                    add_dependent(found, node, smoothly);
                    break;
                }
            }
            again |= node->kind == NODE_LOOP && add_carries(found, node, smoothly);
        }
    }
}

Table dependents_of(Graph *g, NodeList order, NodeList sources, bool smoothly)
{
    Table found = {g->scope};
    for (int i = 0; i < sources.count; i++)
        node_put(&found, sources.at[i], sources.at[i]);
    find_dependents(g, order, &found, smoothly);
    return found;
}

static int copy_of_loop(Graph *g, Table *copied, int loop_id)
{
    int *id = table_get(copied, &loop_id, sizeof loop_id);
    if (id && !*id)
        *id = ++g->loops;
    return id ? *id : loop_id;
}

void loop_mark_copied(Table *copied, int loop_id)
{
    TableEntry *entry = table_entry(copied, &loop_id, sizeof loop_id);
    entry->value = entry->value ? entry->value : NEW(copied->scope, int, 1);
}

void replace_nodes(Graph *g, NodeList roots, NodeList order, Table *replaced, Table *copied)
{
    const char *origin = g->origin;
    for (int n = 0; n < order.count; n++) {
        Node node = *order.at[n];
        if (node_get(replaced, &node))
            continue;
        Node **in = NEW(replaced->scope, Node *, node.inputs);
        node.loop_id = copy_of_loop(g, copied, node.loop_id);
        bool changed = node.loop_id != order.at[n]->loop_id;
        for (int i = 0; i < node.inputs; i++) {
            Node *other = node_get(replaced, node.in[i]);
            in[i] = other ? other : node.in[i];
            changed |= other != NULL;
        }
        g->origin = node.origin;
        if (changed)
            node_put(replaced, &node, graph_rebuild(g, &node, in));
    }
    g->origin = origin;
    for (int i = 0; i < roots.count; i++) {
        Node *other = node_get(replaced, roots.at[i]);
        roots.at[i] = other ? other : roots.at[i];
    }
}

void substitute(Graph *g, NodeList roots, NodeList xs, Node *const *values)
{
    NodeList order = graph_reachable_since(g, roots.at, roots.count, xs);
    Table varying = dependents_of(g, order, xs, false), replaced = {g->scope}, copied = {g->scope};
    for (int i = 0; i < xs.count; i++)
        node_put(&replaced, xs.at[i], values[i]);
    for (int n = 0; n < order.count; n++)
        if (order.at[n]->kind == NODE_LOOP && node_get(&varying, order.at[n]))
            loop_mark_copied(&copied, order.at[n]->loop_id);
    replace_nodes(g, roots, order, &replaced, &copied);
}

typedef struct {
    int loop_id;
    Table copied;
} Affected;

/* A loop that varies with the body is met by way of its results, and so before its own body. */
static bool is_affected(const Node *node, void *argument)
{
    Affected *a = argument;
    bool affected = node_varies_with(node, a->loop_id);
    for (int i = 0; node->open && i < node->open->count && !affected; i++)
        affected = table_get(&a->copied, &node->open->ids[i], sizeof(int));
    if (affected && node_is_loop_result(node))
        loop_mark_copied(&a->copied, node->loop_id);
    return affected;
}

void replace_in_body(Graph *g, NodeList roots, int loop_id, Table *replaced)
{
    Affected affected = {loop_id, {replaced->scope}};
    replace_nodes(g, roots, graph_walk(g, roots, is_affected, &affected), replaced,
                  &affected.copied);
}
