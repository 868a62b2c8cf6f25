/* Reverse mode: one walk from the result back to the wrt nodes, applying each primitive's rule.
 *
 * The side that a SELECT does not take must add nothing, even where its slope is NaN, and a zero
 * cotangent cannot say that: 0 * NaN is NaN, and rightly so at a real singularity. So a cotangent
 * carries a mask of the elements that count, down through the elementwise nodes below.
 *
 * That costs next to nothing. With Graph.careful, masks also start wherever a primitive leaves out
 * an element, as a slice or a Relu does, and pass through every primitive (careful.c). */
#include "engine/graph/gradient.h"

#include "engine/graph/build.h"
#include "engine/graph/careful.h"
#include "engine/graph/rules.h"
#include "engine/graph/vmap.h"

typedef struct {
    Graph *g;
    Table cotangents; /* by node; present for the nodes that depend on a wrt */
} Walk;

static Cotangent *cotangent_of(Walk *walk, const Node *node)
{
    return table_get(&walk->cotangents, &node->id, sizeof node->id);
}

static void activate(Walk *walk, const Node *node)
{
    table_entry(&walk->cotangents, &node->id, sizeof node->id)->value =
        NEW(walk->cotangents.scope, Cotangent, 1);
}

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

static void pass_down(Walk *walk, Node *y, Cotangent dy)
{
    Graph *g = walk->g;
    int begin = 0;
    for (int i = 0; i < y->inputs; i++) {
        Cotangent *target = cotangent_of(walk, y->in[i]);
        int length = y->kind == NODE_CONCAT ? y->in[i]->shape.dim[1] : 0;
        if (target)
            *target =
                merge(g, *target, length ? piece_of(g, dy, begin, length) : pull_back(g, y, i, dy));
        begin += length;
    }
}

/* Each node of `of` starts with its own cotangent in `dy`. */
static void walk_back(Graph *g, NodeList of, const Cotangent *dy, Node *const *wrt, int count,
                      Node **gradients)
{
    Walk walk = {g, {.scope = scope_child(g->scope)}};
    for (int i = 0; i < count; i++)
        activate(&walk, wrt[i]);
    NodeList order = graph_reachable_since(g, of.at, of.count, (NodeList){(Node **)wrt, count});
    for (int n = 0; n < order.count; n++) {
        const Node *node = order.at[n];
        bool passes = dtype_is_float(node->dtype) && node->kind != NODE_DETACH;
        for (int i = 0; passes && i < node->inputs && !cotangent_of(&walk, node); i++)
            if (cotangent_of(&walk, node->in[i]))
                activate(&walk, node);
    }

    const char *origin = g->origin;
    for (int i = 0; i < of.count; i++) {
        Cotangent *seed = cotangent_of(&walk, of.at[i]);
        if (seed)
            *seed = merge(g, *seed, dy[i]);
    }
    for (int n = order.count - 1; n >= 0; n--) {
        const Cotangent *cotangent = cotangent_of(&walk, order.at[n]);
        if (!cotangent || !cotangent->value)
            continue;
        g->origin =
            order.at[n]->origin ? scope_printf(g->scope, "%.200s'", order.at[n]->origin) : origin;
        pass_down(&walk, order.at[n], *cotangent);
    }
    g->origin = origin;
    for (int i = 0; i < count; i++) {
        Cotangent total = *cotangent_of(&walk, wrt[i]);
        gradients[i] = total.value ? cotangent_settled(g, total) : like(g, wrt[i], 0);
        PUSH(g->scope, g->derivatives, gradients[i]);
    }
    scope_free(walk.cotangents.scope);
}

void vjp(Graph *g, Node *of, Node *dy, Node *const *wrt, int count, Node **gradients)
{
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

void jacobian(Graph *g, Node *of, Node *const *wrt, int count, Node **jacobians)
{
    Node *element = mark(g, fill(g, DT_INT32, SCALAR, 0));
    Cotangent unit = unit_vector(g, of, element);
    walk_back(g, (NodeList){&of, 1}, &unit, wrt, count, jacobians);
    NodeList rows = {NEW(g->scope, Node *, count)};
    for (int i = 0; i < count; i++)
        if (of->size && of->size <= wrt[i]->size)
            rows.at[rows.count++] = jacobians[i];
    over_elements(g, rows, element, of->size);
    for (int i = 0, next = 0; i < count; i++) {
        Node *x = wrt[i];
        Shape shape = of->shape;
        for (int axis = 0; axis < x->shape.rank; axis++)
            shape_push(g, &shape, x->shape.dim[axis]);
        jacobians[i] = shape_size(&shape) == 0 ? fill(g, x->dtype, shape, 0)
                       : of->size <= x->size   ? reshape(g, rows.at[next++], shape)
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
