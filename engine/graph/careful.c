/* Take y = slice(sqrt(x), 1) at x = [0, 4]. The plain rules give the dropped element a cotangent of
 * 0, and its infinite slope turns that into NaN. Here the slice gives the mask [false, true], the
 * root keeps it, and the gradient is [0, 0.25].
 *
 * An element counts if some element that it went into does. A zero that merely came out of
 * arithmetic still counts, so a real singularity stays NaN. */
#include "engine/graph/careful.h"

#include "engine/graph/sequence.h"

#include <math.h>

static Cotangent restricted(Graph *g, Node *value, Node *mask, Node *further)
{
    return (Cotangent){value, mask ? logical_and(g, mask, further) : further, false};
}

static bool is_zeros(const Node *x)
{
    return x->kind == NODE_SPLAT && x->value.bits == 0;
}

/* A rule that selects zeros, as those of Relu and Max do, leaves those elements out. */
static Cotangent with_selections(Graph *g, Node *value, Node *mask)
{
    Cotangent c = {value, mask, false};
    for (const Node *x = value; x && x->kind == NODE_SELECT; x = c.value) {
        if (is_zeros(x->in[2]))
            c = restricted(g, x->in[1], c.mask, x->in[0]);
        else if (is_zeros(x->in[1]))
            c = restricted(g, x->in[2], c.mask, logical_not(g, x->in[0]));
        else
            break;
    }
    return c;
}

/* One operand of a sum of products, as the indicators whose products count its kinds of terms. */
typedef struct {
    Node *finite;               /* the value, with 0 in place of infinities and NaN */
    Node *counts, *extreme;     /* 1 where it counts, and where it is also not finite */
    Node *sign, *infinite_sign; /* 0 for NaN */
} Factor;

static Factor factor_of(Graph *g, Node *value, Node *mask)
{
    value = detach(g, value);
    Node *is_finite = apply(g, FN_is_finite, value),
         *sign = cast(g, apply(g, FN_sign, value), DT_FLOAT32);
    return (Factor){only_if(g, is_finite, value), cast(g, mask, DT_FLOAT32),
                    cast(g, logical_not(g, is_finite), DT_FLOAT32), sign,
                    unless(g, is_finite, sign)};
}

static Node *contracted(Graph *g, const Node *y, int operand, Node *dy, Node *other)
{
    return contract(g, dy, y->map[2], other, y->map[1 - operand], y->map[operand]);
}

/* A kernel multiplies every pair, padding and masked elements included. So the finite terms are
 * summed apart, and the others are counted: they make the sum infinite if all are infinities of one
 * sign, and otherwise NaN. */
static Cotangent through_contract(Graph *g, Node *y, int operand, Cotangent dy)
{
    Node *settled = cotangent_settled(g, dy), *other = y->in[1 - operand];
    Factor a = factor_of(g, settled, cotangent_mask(g, dy)),
           b = factor_of(g, other, fill(g, DT_BOOL, other->shape, 1));
    Node *extreme = add(g, contracted(g, y, operand, a.extreme, b.counts),
                        contracted(g, y, operand, sub(g, a.counts, a.extreme), b.extreme));
    Node *signs = add(g, contracted(g, y, operand, a.infinite_sign, b.sign),
                      contracted(g, y, operand, sub(g, a.sign, a.infinite_sign), b.infinite_sign));
    Node *special = where(g, equal(g, apply(g, FN_abs, signs), extreme), scale(g, signs, INFINITY),
                          like(g, signs, NAN));
    Node *total = where(g, is_zero(g, extreme), contracted(g, y, operand, a.finite, b.finite),
                        cast(g, special, y->dtype));
    return (Cotangent){stand_in(g, total, rule_apply(g, y, operand, settled)),
                       is_positive(g, contracted(g, y, operand, a.counts, b.counts)), true};
}

/* Step i counts if it or a later one does. The factors after the last such step play no part. */
static Cotangent through_scan(Graph *g, Node *y, int operand, Cotangent dy)
{
    Node *later = reverse(g, cast(g, cotangent_mask(g, dy), DT_INT32), AXIS(1));
    Node *mask = is_positive(g, reverse(g, running_sum(g, later), AXIS(1)));
    Node *factors = y->in[0], *settled = cotangent_settled(g, dy);
    factors = factors->dtype == DT_BOOL ? factors : only_if(g, mask, factors);
    return (Cotangent){scan_rule(g, y, factors, operand, settled), mask, false};
}

/* A matrix counts as a whole, if any element of its result does. */
static Cotangent through_routine(Graph *g, Node *y, int operand, Cotangent dy)
{
    Node *any = reduce(g, FN_maximum, cotangent_mask(g, dy), AXIS(1) | AXIS(2));
    return with_selections(g, rule_apply(g, y, operand, cotangent_settled(g, dy)),
                           broadcast(g, any, y->in[operand]->shape));
}

Cotangent careful_pull_back(Graph *g, Node *y, int operand, Cotangent dy)
{
    switch (y->kind) {
    case NODE_MARK:
    case NODE_STAND_IN:
        return dy;
    case NODE_MAP:
        if (y->function == FN_gate && operand == 0)
            return restricted(g, dy.value, dy.mask, cast(g, y->in[1], DT_BOOL));
        return with_selections(g, rule_apply(g, y, operand, dy.value), dy.mask);
    case NODE_REDUCE: {
        Node *mask = dy.mask ? broadcast(g, around(g, dy.mask, 1, 1), y->in[0]->shape) : NULL;
        return with_selections(g, rule_apply(g, y, operand, dy.value), mask);
    }
    case NODE_CONTRACT:
        return through_contract(g, y, operand, dy);
    case NODE_SCAN:
        return through_scan(g, y, operand, dy);
    case NODE_LINALG:
        return through_routine(g, y, operand, dy);
    default: { /* it only moves and adds elements, so its rule can count them */
        Node *uses = rule_apply(g, y, operand, cast(g, cotangent_mask(g, dy), DT_INT32));
        return (Cotangent){rule_apply(g, y, operand, cotangent_settled(g, dy)),
                           is_positive(g, uses), true};
    }
    }
}
