#include "engine/graph/rules.h"

#include "engine/graph/linalg.h"
#include "engine/graph/sequence.h"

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

/* dy times the slope of y = a^b by a, where `slope` is that slope.
 *
 * For a negative b the slope can underflow or overflow where y does not, and dy is then often as
 * extreme the other way, as in log(1 / a). So dy meets y first. For other b that form would leave
 * rounding noise in the higher derivatives of a polynomial, which should be 0. */
static Node *through_power(Graph *g, Node *dy, Node *y, Node *a, Node *b, Node *slope)
{
    Node *falls = less(g, b, like(g, b, 0));
    if (falls->kind == NODE_SPLAT && !falls->value.i)
        return mul(g, dy, slope);
    Node *tame = logical_and(g, falls, is_positive(g, apply(g, FN_abs, y)));
    tame =
        logical_and(g, tame, logical_and(g, apply(g, FN_is_finite, y), apply(g, FN_is_finite, b)));
    return where(g, tame, divide(g, mul(g, mul(g, dy, y), b), a), mul(g, dy, slope));
}

/* The second derivative of log_ndtr at a, where y is the first.
 *
 * It is -y (a + y), but to the left y is nearly -a, and each further derivative of that product
 * would cancel more. There y = -a + m(1), in the continued fraction of normal.glsl. The slope of
 * m(n) is m(n) (m(n + 1) - m(n)), which cancels little at any order. */
static Node *log_ndtr_curvature(Graph *g, Node *a, Node *y)
{
    Node *first = apply2(g, FN_mills_fraction, neg(g, a), like(g, a, 1)),
         *second = apply2(g, FN_mills_fraction, neg(g, a), like(g, a, 2));
    return where(g, less(g, a, like(g, a, -1)), offset(g, mul(g, first, sub(g, second, first)), -1),
                 neg(g, mul(g, y, add(g, a, y))));
}

/* y is 1 / a, or for a negative a pi cot(pi a). */
static Node *digamma_pole_slope(Graph *g, Node *a, Node *y)
{
    Node *of_cotangent = only_if(g, less(g, a, like(g, a, 0)), like(g, a, -M_PI * M_PI));
    return sub(g, of_cotangent, mul(g, y, y));
}

/* The slope of digamma(1 + |a|) - digamma_pole(a). The kink of |a| lies at a pole. */
static Node *trigamma(Graph *g, Node *a)
{
    Node *smooth = apply2(g, FN_zeta_after, apply(g, FN_abs, a), like(g, a, 2));
    return sub(g, mul(g, apply(g, FN_sign, a), smooth),
               digamma_pole_slope(g, a, apply(g, FN_digamma_pole, a)));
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
    if (y->function == FN_multiply) {
        /* The product of all the others. Dividing y by x would fail at zeros. */
        Node *before = running_product(g, shift(g, x, 1, 1, 1));
        Node *after = running_product(g, shift(g, reverse(g, x, AXIS(1)), 1, 1, 1));
        return mul(g, dy, mul(g, before, reverse(g, after, AXIS(1))));
    }
    /* Equal extremes share the gradient. If there is a NaN, that is the extreme. */
    Node *extreme = logical_or(g, equal(g, x, around(g, y, 1, 1)), apply(g, FN_is_nan, x));
    return only_if(g, extreme, divide(g, dy, sum(g, cast(g, extreme, x->dtype), AXIS(1))));
}

Node *scan_rule(Graph *g, Node *y, Node *factors, int operand, Node *dy)
{
    Node *backward = shift(g, reverse(g, factors, AXIS(1)), 1, 1, 1);
    Node *db = reverse(g, scan_middle(g, backward, reverse(g, dy, AXIS(1))), AXIS(1));
    /* a[0] is unused, even where db[0] is infinite. */
    Node *used = cast(g, is_positive(g, iota(g, y->shape, 1)), y->dtype);
    return operand == 1 ? db : apply2(g, FN_gate, mul(g, db, shift(g, y, 1, 1, 0)), used);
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
    case NODE_GATHER:
        return scatter_rows(g, dy, y->in[1], y->in[0]->shape.dim[1]);
    case NODE_SCATTER:
        return gather_rows(g, dy, y->in[1]);
    case NODE_SCAN:
        return scan_rule(g, y, y->in[0], operand, dy);
    case NODE_LINALG:
        return linalg_rule(g, y, operand, dy);
    case NODE_STAND_IN:
    case NODE_MARK:
        return dy;
    default:
        assert(!"a primitive that passes gradients has no rule");
        return NULL;
    }
}

Node *cotangent_mask(Graph *g, Cotangent c)
{
    return c.mask ? c.mask : fill(g, DT_BOOL, c.value->shape, 1);
}

Node *cotangent_settled(Graph *g, Cotangent c)
{
    return c.mask && !c.zeroed ? only_if(g, c.mask, c.value) : c.value;
}
