/* Derivatives as ops. They make ordinary nodes, so they nest to any order. */
#include "engine/graph/gradient.h"
#include "engine/ops/op.h"

enum { OF, WITH_RESPECT_TO, DIRECTION };

static void require_float(Call *c, int input)
{
    blame_input(c, input);
    for (int i = 0; i < c->list[input].count; i++) {
        DType dtype = c->list[input].at[i]->dtype;
        require(c, dtype == DT_FLOAT32, ERR_DTYPE_MISMATCH,
                "%s must be float32 to take a derivative, not %s", c->op->inputs[input].name,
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

static Node *grad(Graph *g, Call *c)
{
    require_float(c, OF);
    require_float(c, WITH_RESPECT_TO);
    Node *of = c->in[OF];
    Node *dy = c->in[DIRECTION] ? direction_for(g, c, c->in[DIRECTION], of, "of") : like(g, of, 1);
    NodeList wrt = c->list[WITH_RESPECT_TO];
    Node **gradients = NEW(c->scope, Node *, wrt.count);
    c->scope->at = c->path;
    vjp(g, of, dy, wrt.at, wrt.count, gradients);
    for (int i = 0; i < wrt.count; i++)
        output(c, gradients[i]);
    return NULL;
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
    {"Grad", "For each wrt, dy times the Jacobian of `of`. dy defaults to ones.", grad, {OF_AND_WRT, {"dy", FLOAT | OPTIONAL}}},
    {"StopGradient", "x, as a constant to derivatives.", stop_gradient, {{"x", EACH_PART}}},
    {0},
};
// clang-format on
