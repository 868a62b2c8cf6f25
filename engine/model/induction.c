#include "engine/model/induction.h"

#include "engine/graph/evaluate.h"

#include <math.h>

enum { DEEPEST = 6 }; /* of the formulas that are looked into */

/* The same elements, before any change of shape. */
static const Node *bare(const Node *x)
{
    for (int i = 0; i < DEEPEST && (x->kind == NODE_RESHAPE || x->kind == NODE_MARK); i++)
        x = x->in[0];
    return x;
}

static bool is_map(const Node *x, Function function)
{
    return x->kind == NODE_MAP && x->function == function;
}

static bool known_number(Graph *g, const Node *x, Number *number)
{
    const Word *data = evaluate(g, x);
    *number = data ? element_number(x->dtype, data, 0) : 0;
    return data;
}

/* A carry whose next value is itself plus a constant. */
static bool counts(const Loop *loop, const Node *carry, Progression *p)
{
    int i = 0;
    while (i < loop->carries.count && loop->carries.at[i] != carry)
        i++;
    if (i == loop->carries.count || !known_number(loop->g, loop->starts.at[i], &p->first))
        return false;
    const Node *next = bare(loop->nexts.at[i]);
    bool adds = is_map(next, FN_add_int);
    if (!adds && !is_map(next, FN_subtract_int))
        return next == carry;
    int own = adds && bare(next->in[1]) == carry;
    if (bare(next->in[own]) != carry || !known_number(loop->g, next->in[!own], &p->stride))
        return false;
    p->stride = adds ? p->stride : -p->stride;
    return true;
}

/* Cuts it short where it leaves the range of the dtype. */
static Progression within(Progression p, DType dtype)
{
    Number room = (p.stride > 0 ? (Number)DTYPES[dtype].greatest : DTYPES[dtype].least) - p.first;
    if (!dtype_holds(dtype, p.first))
        p.steps = 0;
    else if (p.stride != 0)
        p.steps = fminl(p.steps, floorl(room / p.stride) + 1);
    return p;
}

static Progression combined(Progression a, int sign, Progression b)
{
    return (Progression){a.first + sign * b.first, a.stride + sign * b.stride,
                         fminl(a.steps, b.steps)};
}

static bool follow(const Loop *loop, const Node *x, int depth, Progression *p)
{
    x = bare(x);
    *p = (Progression){.steps = INFINITY};
    if (x->size != 1 || !dtype_is_integer(x->dtype) || depth > DEEPEST)
        return false;
    if (!x->open)
        return known_number(loop->g, x, &p->first);
    Progression b = {.steps = INFINITY};
    bool subtracts = is_map(x, FN_subtract_int), found = false;
    if (x->kind == NODE_CARRY)
        found = counts(loop, x, p);
    else if (is_map(x, FN_to_int32_int) || is_map(x, FN_to_int64_int))
        found = follow(loop, x->in[0], depth + 1, p);
    else if (subtracts || is_map(x, FN_add_int))
        found = follow(loop, x->in[0], depth + 1, p) && follow(loop, x->in[1], depth + 1, &b);
    *p = within(combined(*p, subtracts ? -1 : 1, b), x->dtype);
    return found;
}

bool progression_of(const Loop *loop, const Node *x, Progression *found)
{
    return follow(loop, x, 0, found);
}

static StepBound bound_within(const Loop *loop, const Node *x, int depth)
{
    const StepBound unknown = {INFINITY, false};
    x = bare(x);
    Number always;
    if (known_number(loop->g, x, &always))
        return (StepBound){always != 0 ? INFINITY : 1, true};
    if (is_map(x, FN_minimum_int) && depth < DEEPEST) { /* of bools, their conjunction */
        StepBound a = bound_within(loop, x->in[0], depth + 1),
                  b = bound_within(loop, x->in[1], depth + 1);
        return (StepBound){fmin(a.steps, b.steps), a.exact && b.exact};
    }
    Progression low, high;
    if (!(is_map(x, FN_less_int) || is_map(x, FN_less_equal_int)) ||
        !progression_of(loop, x->in[0], &low) || !progression_of(loop, x->in[1], &high))
        return unknown;
    /* The loop goes on while the gap is positive. */
    Progression gap = combined(high, -1, low);
    gap.first += x->function == FN_less_equal_int;
    Number steps = gap.first <= 0   ? 1
                   : gap.stride < 0 ? 1 + ceill(gap.first / -gap.stride)
                                    : INFINITY;
    return steps <= gap.steps ? (StepBound){(double)steps, true} : unknown;
}

StepBound step_bound(const Loop *loop, const Node *goes_on)
{
    return bound_within(loop, goes_on, 0);
}
