/* Derivatives as ops. They make ordinary nodes, so they nest to any order. */
#include "engine/graph/gradient.h"
#include "engine/ops/op.h"

enum { OF = DERIVATIVE_OF, WITH_RESPECT_TO = DERIVATIVE_WRT, DIRECTION = DERIVATIVE_DIRECTION };

static void require_float(Call *c, int input)
{
    blame_input(c, input);
    for (int i = 0; i < c->list[input].count; i++) {
        DType dtype = c->list[input].at[i]->dtype;
        require(c, dtype_is_float(dtype), ERR_DTYPE_MISMATCH,
                "%s must be a float to take a derivative, not %s", c->op->inputs[input].name,
                dtype_name(dtype));
    }
}

/* A direction in the space of x. A plain number stands for that value throughout. */
static Node *direction_for(Graph *g, Call *c, Node *direction, const Node *x, const char *name)
{
    if (direction->kind == NODE_SPLAT && direction->shape.rank == 0)
        return broadcast(g, direction, x->shape);
    blame_input(c, DIRECTION);
    require(c, shape_equal(&direction->shape, &x->shape), ERR_SHAPE_MISMATCH,
            "%s has shape %s, but %s has %s", c->op->inputs[DIRECTION].name,
            shape_text(c->scope, &direction->shape), name, shape_text(c->scope, &x->shape));
    return direction;
}

static NodeList checked_wrt(Call *c)
{
    require_float(c, OF);
    require_float(c, WITH_RESPECT_TO);
    c->scope->at = c->path;
    return c->list[WITH_RESPECT_TO];
}

static Node *output_all(Call *c, Node *const *nodes, int count)
{
    for (int i = 0; i < count; i++)
        output(c, nodes[i]);
    return NULL;
}

static Node *grad(Graph *g, Call *c)
{
    NodeList wrt = checked_wrt(c);
    Node *of = c->in[OF], **gradients = NEW(c->scope, Node *, wrt.count);
    Node *dy = c->in[DIRECTION] ? direction_for(g, c, c->in[DIRECTION], of, "of") : like(g, of, 1);
    vjp(g, of, dy, wrt.at, wrt.count, gradients);
    return output_all(c, gradients, wrt.count);
}

static Node *jvp_op(Graph *g, Call *c)
{
    NodeList wrt = checked_wrt(c), dx = c->list[DIRECTION];
    blame_input(c, DIRECTION);
    require(c, dx.count == wrt.count, ERR_INVALID_REQUEST,
            "dx must have one entry for each of the %d in wrt, not %d", wrt.count, dx.count);
    for (int i = 0; i < dx.count; i++)
        dx.at[i] = direction_for(g, c, dx.at[i], wrt.at[i], "its wrt");
    return jvp(g, c->in[OF], wrt.at, dx.at, wrt.count);
}

static Node *jacobian_op(Graph *g, Call *c)
{
    NodeList wrt = checked_wrt(c);
    Node **jacobians = NEW(c->scope, Node *, wrt.count);
    jacobian(g, c->in[OF], wrt.at, wrt.count, jacobians);
    return output_all(c, jacobians, wrt.count);
}

static Node *stop_gradient(Graph *g, Call *c)
{
    return detach(g, c->in[0]);
}

#define OF_AND_WRT                                                                                 \
    {"of", AS_IS},                                                                                 \
    {                                                                                              \
        "wrt", AS_IS | MANY | WRT                                                                  \
    }

// clang-format off
const Op DERIVATIVE_OPS[] = {
    {"Grad", "For each wrt, dy times the Jacobian of `of`. dy defaults to ones.", grad, {OF_AND_WRT, {"dy", TANGENT | OPTIONAL}}},
    {"Jvp", "The change in `of` when each wrt moves along its dx.", jvp_op, {OF_AND_WRT, {"dx", TANGENT | MATCHING}}},
    {"Jacobian", "For each wrt, all partial derivatives, shaped as `of` followed by that wrt.", jacobian_op, {OF_AND_WRT}},
    {"StopGradient", "x, as a constant to derivatives.", stop_gradient, {{"x", EACH_PART}}},
    {0},
};
// clang-format on
