#include "engine/graph/rules.h"

#include "engine/graph/build.h"

#include <assert.h>
#include <math.h>

/* x / (a^2 + b^2), without squaring. */
static Node *over_squared_norm(Graph *g, Node *x, Node *a, Node *b)
{
    Node *norm = apply2(g, FN_hypot, a, b);
    return divide(g, divide(g, x, norm), norm);
}

/* ln(a) where a is positive, else 0. */
static Node *log_of_base(Graph *g, Node *a)
{
    return only_if(g, is_positive(g, a), apply(g, FN_log, a));
}

/* The derivative of b * a^(b - 1) with respect to b. */
static Node *power_mixed_slope(Graph *g, Node *a, Node *b)
{
    return mul(g, apply2(g, FN_power, a, offset(g, b, -1)),
               offset(g, mul(g, b, log_of_base(g, a)), 1));
}

static Node *map_rule(Graph *g, Node *y, int operand, Node *dy)
{
    Node *a = y->in[0], *b = y->in[y->inputs - 1];
    switch (2 * (int)y->function + operand) {
#define UNARY(name, result, type, cost, for_a)                                                     \
    case 2 * FN_##name:                                                                            \
        return for_a;
#define BINARY(name, result, type, cost, for_a, for_b)                                             \
    case 2 * FN_##name:                                                                            \
        return for_a;                                                                              \
    case 2 * FN_##name + 1:                                                                        \
        return for_b;
#include "engine/graph/functions.def"
    default:
        return NULL;
    }
}

static Node *reduce_rule(Graph *g, Node *y, Node *dy)
{
    Node *x = y->in[0];
    dy = around(g, dy, 1, 1);
    if (y->function == FN_add)
        return broadcast(g, dy, x->shape);
    /* Equal extremes share the gradient. If there is a NaN, that is the extreme. */
    Node *extreme = logical_or(g, equal(g, x, around(g, y, 1, 1)), apply(g, FN_is_nan, x));
    return only_if(g, extreme, divide(g, dy, sum(g, cast(g, extreme, DT_FLOAT32), AXIS(1))));
}

Node *rule_apply(Graph *g, Node *y, int operand, Node *dy)
{
    const IndexMap *const *map = y->map;
    switch (y->kind) {
    case NODE_MAP:
        return map_rule(g, y, operand, dy);
    case NODE_RESHAPE:
        return reshape(g, dy, y->in[0]->shape);
    case NODE_VIEW:
        return unview(g, dy, map[0]);
    case NODE_UNVIEW:
        return view(g, dy, map[0]);
    case NODE_REDUCE:
        return reduce_rule(g, y, dy);
    case NODE_CONTRACT:
        return contract(g, dy, map[2], y->in[1 - operand], map[1 - operand], map[operand]);
    case NODE_MARK:
        return dy;
    default:
        assert(!"a primitive that passes gradients has no rule");
        return NULL;
    }
}
