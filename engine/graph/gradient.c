/* Reverse mode: one walk from the result back to the wrt nodes, applying each primitive's rule.
 *
 * The side that a SELECT does not take must add nothing, even where its slope is NaN, and a zero
 * cotangent cannot say that: 0 * NaN is NaN, and rightly so at a real singularity. So a cotangent
 * carries a mask of the elements that count, down through the elementwise nodes below.
 *
 * That costs next to nothing. With Graph.careful, masks also start wherever a primitive leaves out
 * an element, as a slice or a Relu does, and pass through every primitive (careful.c). */
#include "engine/graph/gradient.h"

#include "engine/graph/careful.h"
#include "engine/graph/examples.h"
#include "engine/graph/join_slices.h"
#include "engine/graph/loop.h"
#include "engine/graph/picks.h"
#include "engine/graph/reversal.h"
#include "engine/graph/vmap.h"

/* A node's cotangent while its users add to it. */
typedef struct {
    Cotangent total;
    NodeList slices; /* UNVIEWs that are not yet in the total */
} Sum;

/* Through the graph, or through the body of one loop. */
typedef struct {
    Graph *g;
    const Table *active; /* by node: those that depend on a wrt */
    Table cotangents;    /* by node, its Sum */
    NodeList reached;    /* the nodes that have one */
    Table results;       /* by LOOP node, the Flows of its results */
} Walk;

static bool is_negation(const Node *a, const Node *b)
{
    return a->kind == NODE_MAP && a->function == FN_equal_int && a->in[0] == b &&
           a->in[1]->kind == NODE_SPLAT && a->in[1]->value.i == 0;
}

static Cotangent merge(Graph *g, Cotangent a, Cotangent b)
{
    if (!a.value || !b.value)
        return a.value ? a : b;
    if (a.mask == b.mask)
        return (Cotangent){add(g, a.value, b.value), a.mask, a.zeroed && b.zeroed};
    bool masked = a.mask && b.mask;
    if (masked && (is_negation(a.mask, b.mask) || is_negation(b.mask, a.mask)))
        return (Cotangent){.value = where(g, a.mask, a.value, b.value)};
    Node *total = add(g, cotangent_settled(g, a), cotangent_settled(g, b));
    return (Cotangent){total, masked ? logical_or(g, a.mask, b.mask) : NULL, true};
}

static Cotangent pull_back(Graph *g, Node *y, int operand, Cotangent dy)
{
    if (g->careful && y->kind != NODE_SELECT)
        return careful_pull_back(g, y, operand, dy);
    switch (y->kind) {
    case NODE_SELECT: {
        Node *taken = operand == 1 ? y->in[0] : logical_not(g, y->in[0]);
        return (Cotangent){dy.value, dy.mask ? logical_and(g, dy.mask, taken) : taken, false};
    }
    case NODE_MARK:
        return dy;
    case NODE_MAP:
        return (Cotangent){rule_apply(g, y, operand, dy.value), dy.mask, false};
    case NODE_RESHAPE:
    case NODE_VIEW: {
        /* An element counts if any of its copies does. */
        Node *copies = dy.mask ? rule_apply(g, y, operand, cast(g, dy.mask, DT_INT32)) : NULL;
        Node *mask = copies ? is_positive(g, copies) : NULL;
        return (Cotangent){rule_apply(g, y, operand, cotangent_settled(g, dy)), mask, true};
    }
    default:
        return (Cotangent){.value = rule_apply(g, y, operand, cotangent_settled(g, dy))};
    }
}

static Cotangent piece_of(Graph *g, Cotangent whole, int begin, int length)
{
    Node *mask = whole.mask ? slice_axis(g, whole.mask, 1, begin, length) : NULL;
    return (Cotangent){slice_axis(g, whole.value, 1, begin, length), mask, whole.zeroed};
}

static void add_cotangent(Walk *walk, Node *node, Cotangent part)
{
    if (!part.value || !node_get(walk->active, node))
        return;
    Scope *scope = walk->cotangents.scope;
    Sum *sum = node_get(&walk->cotangents, node);
    if (!sum) {
        node_put(&walk->cotangents, node, sum = NEW(scope, Sum, 1));
        PUSH(scope, walk->reached, node);
    }
    if (!part.mask && is_slice_in_zeros(part.value))
        PUSH(scope, sum->slices, part.value);
    else
        sum->total = merge(walk->g, sum->total, part);
}

/* NULL if it has none. */
static const Cotangent *cotangent_of(const Walk *walk, const Node *node)
{
    Sum *sum = node_get(&walk->cotangents, node);
    if (sum && sum->slices.count) {
        sum->total = merge(walk->g, sum->total, (Cotangent){join_slices(walk->g, sum->slices)});
        sum->slices.count = 0;
    }
    return sum ? &sum->total : NULL;
}

static void pass_down(Walk *walk, Node *y, Cotangent dy)
{
    Graph *g = walk->g;
    for (int i = 0, begin = 0; i < y->inputs; i++) {
        int length = y->kind == NODE_CONCAT ? y->in[i]->shape.dim[1] : 0;
        if (node_get(walk->active, y->in[i]))
            add_cotangent(walk, y->in[i],
                          length ? piece_of(g, dy, begin, length) : pull_back(g, y, i, dy));
        begin += length;
    }
}

/* A loop is undone once, when all its results have their cotangents. */
static void await_loop(Walk *walk, Node *result, Cotangent dy)
{
    Flows *results = node_get(&walk->results, result->in[0]);
    if (!results)
        node_put(&walk->results, result->in[0], results = NEW(walk->results.scope, Flows, 1));
    PUSH(walk->results.scope, *results, (Flow){result, dy});
}

static void walk_order(Walk *walk, NodeList order);

static void pass_through_loop(Walk *outer, Node *loop, Flows results)
{
    Graph *g = outer->g;
    Scope *scope = outer->cotangents.scope;
    Walk body = {g, outer->active, .cotangents = {scope}, .results = {scope}};
    Flows seeds = {0}, reached = {0};
    Reversal *reversal = reversal_begin(g, loop, results, outer->active, &seeds);
    for (int i = 0; i < seeds.count; i++)
        add_cotangent(&body, seeds.at[i].node, seeds.at[i].cotangent);
    walk_order(&body, loop_body(g, body.reached, loop->loop_id));
    for (int i = 0; i < body.reached.count; i++)
        PUSH(scope, reached, (Flow){body.reached.at[i], *cotangent_of(&body, body.reached.at[i])});
    Flows leaving = reversal_end(reversal, reached);
    for (int i = 0; i < leaving.count; i++)
        add_cotangent(outer, leaving.at[i].node, leaving.at[i].cotangent);
}

static void walk_order(Walk *walk, NodeList order)
{
    Graph *g = walk->g;
    const char *origin = g->origin;
    for (int n = order.count - 1; n >= 0; n--) {
        Node *y = order.at[n];
        const Cotangent *dy = cotangent_of(walk, y);
        const Flows *results = node_get(&walk->results, y);
        if (!dy && !results)
            continue;
        g->origin = y->origin ? scope_printf(g->scope, "%.200s'", y->origin) : origin;
        if (results)
            pass_through_loop(walk, y, *results);
        else if (node_is_loop_result(y))
            await_loop(walk, y, *dy);
        else
            pass_down(walk, y, *dy);
    }
    g->origin = origin;
}

/* Notes the nodes that depend on a wrt. Returns them among others, inputs first. */
static NodeList find_active(Graph *g, NodeList of, NodeList wrt, Table *active)
{
    for (int i = 0; i < wrt.count; i++)
        node_put(active, wrt.at[i], wrt.at[i]);
    NodeList order = graph_reachable_since(g, of.at, of.count, wrt);
    find_dependents(g, order, active, true);
    return order;
}

/* Each node of `of` starts with its own cotangent in `dy`. */
static void walk_back(Graph *g, NodeList of, const Cotangent *dy, Node *const *wrt, int count,
                      Node **gradients)
{
    Scope *scope = scope_child(g->scope);
    Table active = {scope};
    NodeList order = find_active(g, of, (NodeList){(Node **)wrt, count}, &active);

    Walk walk = {g, &active, .cotangents = {scope}, .results = {scope}};
    for (int i = 0; i < of.count; i++)
        add_cotangent(&walk, of.at[i], dy[i]);
    walk_order(&walk, order);
    for (int i = 0; i < count; i++) {
        const Cotangent *total = cotangent_of(&walk, wrt[i]);
        gradients[i] = total ? cotangent_settled(g, *total) : like(g, wrt[i], 0);
        PUSH(g->scope, g->derivatives, gradients[i]);
    }
    scope_free(scope);
}

void vjp(Graph *g, Node *of, Node *dy, Node *const *wrt, int count, Node **gradients)
{
    picks_narrow(g, (NodeList){&of, 1},
                 graph_reachable_since(g, &of, 1, (NodeList){(Node **)wrt, count}));
    walk_back(g, (NodeList){&of, 1}, &(Cotangent){.value = dy}, wrt, count, gradients);
}

/* A vjp is linear in its cotangent u, so its own vjp with respect to u applies the Jacobian the
 * other way round, and does not depend on the value of u. */
static Node *push_forward(Graph *g, Node *of, Node *const *wrt, const Cotangent *dx, int count)
{
    Node *u = mark(g, like(g, of, 0)), *total;
    Node **pulled = NEW(g->scope, Node *, count);
    vjp(g, of, u, wrt, count, pulled);
    walk_back(g, (NodeList){pulled, count}, dx, &u, 1, &total);
    return total;
}

Node *jvp(Graph *g, Node *of, Node *const *wrt, Node *const *dx, int count)
{
    Cotangent *directions = NEW(g->scope, Cotangent, count);
    for (int i = 0; i < count; i++)
        directions[i].value = dx[i];
    return push_forward(g, of, wrt, directions, count);
}

/* The unit vector along one element of x. As a mask, its zeros stay zeros even against an
 * infinite slope, so a singular element spoils only its own entries. */
static Cotangent unit_vector(Graph *g, const Node *x, Node *element)
{
    return (Cotangent){like(g, x, 1), equal(g, positions(g, x->shape), element), false};
}

static void over_elements(Graph *g, NodeList ys, Node *element, int count)
{
    vmap(g, count, ys, (NodeList){&element, 1}, (Node *[]){positions(g, SHAPE(count))});
}

static Node *by_columns(Graph *g, Node *of, Node *x, Node *element)
{
    Cotangent unit = unit_vector(g, x, element);
    Node *columns = push_forward(g, of, &x, &unit, 1);
    over_elements(g, (NodeList){&columns, 1}, element, x->size);
    return move_axis(g, columns, 0, of->shape.rank);
}

static double active_work(NodeList nodes, const Table *active)
{
    double work = 0;
    for (int n = 0; n < nodes.count; n++)
        work += node_get(active, nodes.at[n]) ? node_work(nodes.at[n]) : 0;
    return work;
}

/* What share of a whole pass it takes to go back from one example alone. */
static double cost_of_example(const Examples *examples, Node *of, NodeList wrt)
{
    Graph *g = examples->g;
    Table active = {g->scope};
    NodeList order = find_active(g, (NodeList){&of, 1}, wrt, &active), whole = {0};
    double work = 0;
    for (int i = 0; i < examples->all.count; i++) {
        const Share *share = examples->all.at[i];
        if (share->rebuilt && node_get(&active, share->node))
            work += node_work(share->node) / (share->run ? examples->batch : 1);
        else if (!share->rebuilt && !share->run)
            PUSH(g->scope, whole, share->node);
    }
    work += active_work(graph_reachable_since(g, whole.at, whole.count, wrt), &active);
    return (work + 1) / (active_work(order, &active) + 1);
}

/* Sets the row of the Jacobian for one element of `of`, and returns what share of a whole pass that
 * takes. Where `of` has a batch whose examples do not mix, the row needs only the element's own. */
static double one_row(Graph *g, Node *of, Node *element, NodeList wrt, Node **rows)
{
    const double worth_cutting = 0.5;
    int batch = of->shape.rank && of->size ? of->shape.dim[0] : 1;
    Examples *examples = batch > 2 ? examples_find(g, (NodeList){&of, 1}, batch, true) : NULL;
    double cost = examples ? cost_of_example(examples, of, wrt) : 1;
    if (examples && cost < worth_cutting) {
        int per_example = of->size / batch;
        Node *each = like(g, element, per_example);
        of = *examples_build(examples, apply2(g, FN_floor_divide, element, each));
        element = apply2(g, FN_modulo, element, each);
    }
    Cotangent unit = unit_vector(g, of, element);
    walk_back(g, (NodeList){&of, 1}, &unit, wrt.at, wrt.count, rows);
    return cost < worth_cutting ? cost : 1;
}

void jacobian(Graph *g, Node *of, Node *const *wrt, int count, Node **jacobians)
{
    Node *element = mark(g, fill(g, DT_INT32, SCALAR, 0));
    double passes = of->size * one_row(g, of, element, (NodeList){(Node **)wrt, count}, jacobians);
    NodeList rows = {NEW(g->scope, Node *, count)};
    for (int i = 0; i < count; i++)
        if (of->size && passes <= wrt[i]->size)
            rows.at[rows.count++] = jacobians[i];
    over_elements(g, rows, element, of->size);
    for (int i = 0, next = 0; i < count; i++) {
        Node *x = wrt[i];
        Shape shape = of->shape;
        for (int axis = 0; axis < x->shape.rank; axis++)
            shape_push(g, &shape, x->shape.dim[axis]);
        jacobians[i] = shape_size(&shape) == 0 ? fill(g, x->dtype, shape, 0)
                       : passes <= x->size     ? reshape(g, rows.at[next++], shape)
                                               : reshape(g, by_columns(g, of, x, element), shape);
        jacobians[i] = cast(g, jacobians[i], x->dtype);
    }
}

Node *pull_back_to(Graph *g, Node *y, Node *dy, Node *x)
{
    require(g, shape_equal(&y->shape, &dy->shape), ERR_SHAPE_MISMATCH,
            "dy has shape %s, but the forward op gives %s", shape_text(g->scope, &dy->shape),
            shape_text(g->scope, &y->shape));
    Node *gradient;
    vjp(g, y, dy, &x, 1, &gradient);
    return gradient;
}
