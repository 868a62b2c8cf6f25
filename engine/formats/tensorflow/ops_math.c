/* Elementwise ops. */
#include "engine/formats/tensorflow/ops_math.h"

#include "engine/formats/tensorflow/graph_row.h"
#include "engine/ops/activation.h"
#include "engine/ops/attrs.h"
#include "engine/ops/complex.h"
#include "engine/ops/tensorflow.h"

static Node *is_negative(Graph *g, Node *x)
{
    return less(g, x, like(g, x, 0));
}

/* Whether rounding a / b down and rounding it toward zero give two integers. */
static Node *rounds_apart(Graph *g, Node *a, Node *b)
{
    return logical_not(g, logical_or(g, is_zero(g, apply2(g, FN_modulo, a, b)),
                                     equal(g, is_negative(g, a), is_negative(g, b))));
}

Node *truncated_quotient(Graph *g, Node *a, Node *b)
{
    if (dtype_is_integer(a->dtype))
        return add(g, apply2(g, FN_floor_divide, a, b), cast(g, rounds_apart(g, a, b), a->dtype));
    Node *exact = divide(g, a, b);
    return where(g, is_negative(g, exact), apply(g, FN_ceil, exact), apply(g, FN_floor, exact));
}

/* With the sign of a. Floats take it from the magnitudes, since subtracting b would round. */
static Node *truncated_remainder(Graph *g, Node *a, Node *b)
{
    if (dtype_is_integer(a->dtype))
        return sub(g, apply2(g, FN_modulo, a, b), only_if(g, rounds_apart(g, a, b), b));
    Node *below = is_negative(g, a);
    Node *size = apply2(g, FN_modulo, where(g, below, neg(g, a), a), apply(g, FN_abs, b));
    return where(g, below, neg(g, size), size);
}

enum { DIV, FLOOR_DIV, FLOOR_MOD, TRUNCATE_DIV, TRUNCATE_MOD };

static Node *division(Graph *g, Call *c)
{
    if (c->imag[0])
        return output_value(c, complex_quotient(g, input_value(c, 0), input_value(c, 1)));
    Node *a = c->in[0], *b = c->in[1];
    bool whole = dtype_is_integer(a->dtype);
    int kind = c->op->variant;
    Node *y = kind == FLOOR_DIV               ? apply2(g, FN_floor_divide, a, b)
              : kind == FLOOR_MOD             ? apply2(g, FN_modulo, a, b)
              : kind == TRUNCATE_MOD          ? truncated_remainder(g, a, b)
              : kind == TRUNCATE_DIV || whole ? truncated_quotient(g, a, b)
                                              : divide(g, a, b);
    return whole ? checked_that_not(g, c->host, y, is_zero(g, b), "an integer is divided by zero")
                 : y;
}

static Node *power(Graph *g, Lowering *l)
{
    Node *y = first_of(row_apply(l, row_operands(l), NO_ATTRS));
    if (!y || !dtype_is_integer(y->dtype))
        return y;
    return checked_that_not(g, l->host, y, is_negative(g, lowering_input(l, 1)),
                            "an integer is raised to a negative power");
}

static Node *div_no_nan(Graph *g, Call *c)
{
    return unless(g, is_zero(g, c->in[1]), divide(g, c->in[0], c->in[1]));
}

/* A finite x stays in the product, for the slope by y. */
static Node *mul_no_nan(Graph *g, Call *c)
{
    Node *x = c->in[0], *y = c->in[1];
    Node *dropped = logical_and(g, is_zero(g, y), logical_not(g, apply(g, FN_is_finite, x)));
    return mul(g, unless(g, dropped, x), y);
}

/* x / y, or x times a logarithm of y, and 0 where x is. */
static Node *unless_x_is_zero(Graph *g, Call *c)
{
    Node *x = c->in[0], *y = c->in[1];
    Function function = c->op->variant;
    return unless(g, is_zero(g, x),
                  function == FN_divide ? divide(g, x, y) : mul(g, x, apply(g, function, y)));
}

static Node *sign(Graph *g, Call *c)
{
    Node *x = detach(g, c->in[0]);
    return where(g, equal(g, x, x), apply(g, FN_sign, x), x);
}

/* At 0 it has the slope of the positive side. */
static Node *selu(Graph *g, Call *c)
{
    Node *x = c->in[0];
    return where(g, is_negative(g, x), scale(g, apply(g, FN_expm1, x), 1.7580993408473766),
                 scale(g, x, 1.0507009873554805));
}

Node *two_sided_relu(Graph *g, Node *x, Node *alpha)
{
    return where(g, is_positive(g, x), x, mul(g, alpha, unless(g, is_zero(g, x), x)));
}

static Node *prelu_op(Graph *g, Call *c)
{
    return two_sided_relu(g, c->in[0], c->in[1]);
}

static Node *softsign(Graph *g, Call *c)
{
    return divide(g, c->in[0], offset(g, apply(g, FN_abs, c->in[0]), 1));
}

/* If the bounds cross, the lower one wins. */
static Node *clip_op(Graph *g, Call *c)
{
    return maximum(g, minimum(g, c->in[0], c->in[2]), c->in[1]);
}

static Node *approximately_equal(Graph *g, Call *c)
{
    Node *distance = apply(g, FN_abs, sub(g, c->in[0], c->in[1]));
    return less_equal(g, distance, like(g, distance, attr_number(c, "tolerance")));
}

/* A list of conditions chooses along the first axis. */
static Node *select_rows(Graph *g, Lowering *l)
{
    Node *condition = lowering_input(l, 0);
    Shape shape = condition->shape;
    while (condition->shape.rank == 1 && shape.rank < lowering_input(l, 1)->shape.rank)
        shape_push(g, &shape, 1);
    ValueList operands = row_operands(l);
    require(l, operands.count, ERR_INVALID_MODEL, "an input is missing");
    operands.at[0].real = reshape(g, condition, shape);
    l->outputs = row_apply(l, operands, NO_ATTRS);
    return NULL;
}

static Node *bitwise(Graph *g, Call *c)
{
    return apply2(g, c->op->variant, c->in[0], c->in[1]);
}

static Node *invert(Graph *g, Call *c)
{
    Node *x = c->in[0];
    return sub(g, like(g, x, DTYPES[x->dtype].least < 0 ? -1 : (Number)DTYPES[x->dtype].greatest),
               x);
}

/* The distance is clamped to the width. It is taken in two steps, since a signed type does not hold
 * the greatest power of two. */
static Node *shift_bits(Graph *g, Call *c)
{
    Node *x = c->in[0], *distance = clip(g, c->in[1], 0, 8 * DTYPES[x->dtype].bytes - 1);
    Node *first = minimum(g, distance, like(g, distance, 1));
    Node *steps[] = {first, sub(g, distance, first)};
    for (int i = 0; i < COUNT_OF(steps); i++)
        x = apply2(g, c->op->variant, x, apply2(g, FN_power, like(g, distance, 2), steps[i]));
    return x;
}

static AttrValue dtype_by_name(Lowering *l, AttrValue value)
{
    return a_string(dtype_name(graph_dtype(l->scope, value, DT_FLOAT32)));
}

static const char *truncating_cast(Scope *scope, const GraphNode *node)
{
    DType dtype = graph_dtype_if_any(graph_attr(scope, node->attrs, "DstT"));
    bool rounds = dtype != DTYPE_COUNT && DTYPES[dtype].kind >= KIND_FLOAT && dtype != DT_FLOAT64;
    return rounds && graph_attr(scope, node->attrs, "Truncate").number != 0
               ? "the attr \"Truncate\" is not supported for floats"
               : NULL;
}

/* One of the ops divides by the step and the others multiply, which decides the ties. */
enum { MULTIPLIES, DIVIDES };

static Node *quantisation_bound(Graph *g, Call *c, int input, const char *name)
{
    if (!c->in[input])
        return fill(g, c->in[0]->dtype, SCALAR, attr_number(c, name));
    broadcast(g, blame_input(c, input), c->in[0]->shape); /* refuses a shape that does not fit */
    return c->in[input];
}

/* Rounds to evenly spaced levels, which are moved so that one of them is 0. The gradient is that of
 * clipping alone. */
static Node *fake_quantise(Graph *g, Call *c)
{
    Node *x = c->in[0], *low = quantisation_bound(g, c, 1, "min"),
         *high = quantisation_bound(g, c, 2, "max");
    int bits = attr_at_least(c, "bits", 2), first = attr_bool(c, "narrow");
    require(c, bits <= 16, ERR_INVALID_ATTR, "num_bits must be at most 16");
    int last = (1 << bits) - 1;
    Node *span = sub(g, high, low), *levels = like(g, span, last - first),
         *step = divide(g, span, levels);
    Node *zero =
        round_away(g, clip(g, sub(g, like(g, step, first), divide(g, low, step)), first, last));
    Node *least = unfused(g, mul(g, sub(g, like(g, zero, first), zero), step)),
         *greatest = unfused(g, mul(g, sub(g, like(g, zero, last), zero), step));
    Node *above = sub(g, maximum(g, minimum(g, x, greatest), least), least);
    Node *level = c->op->variant == DIVIDES ? divide(g, above, step)
                                            : unfused(g, mul(g, above, divide(g, levels, span)));
    Node *y = add(g, unfused(g, mul(g, apply(g, FN_floor, offset(g, level, 0.5)), step)), least);
    Node *clipped = where(g, less(g, x, least), low, where(g, less(g, greatest, x), high, x));
    Node *unset = logical_and(g, is_zero(g, low), is_zero(g, high));
    return stand_in(g, unless(g, unset, y), where(g, unset, x, clipped));
}

// clang-format off
#define X(kind) {{"x", kind}}
#define XY(kind) {{"x", kind}, {"y", kind}}
#define LEVELS {"bits", FROM_ATTR("num_bits")}, {"narrow", FROM_ATTR("narrow_range")}
#define FAKE_QUANTISE(how) OWN(fake_quantise, {{"inputs", FLOAT}, {"min", FLOAT | OPTIONAL}, {"max", FLOAT | OPTIONAL}}, \
    {{"bits", ATTR_INT, OR_NUMBER(8)}, {"narrow", ATTR_BOOL, OR_FLAG(false)}, {"min", ATTR_NUMBER, OR_NUMBER(-6)}, {"max", ATTR_NUMBER, OR_NUMBER(6)}}, how)

const GraphOp GRAPH_MATH_OPS[] = {
    {"Abs", 1}, {"Acos", 1}, {"Acosh", 1}, {"Asin", 1}, {"Asinh", 1}, {"Atan", 1}, {"Atanh", 1}, {"Ceil", 1}, {"Cos", 1},
    {"Cosh", 1}, {"Erf", 1}, {"Erfc", 1}, {"Exp", 1}, {"Expm1", 1}, {"Floor", 1}, {"Log", 1}, {"Log1p", 1}, {"Neg", 1},
    {"Reciprocal", 1}, {"Round", 1}, {"Rsqrt", 1}, {"Sin", 1}, {"Sinh", 1}, {"Sqrt", 1}, {"Square", 1}, {"Tan", 1}, {"Tanh", 1},
    {"Digamma", 1}, {"Erfinv", 1}, {"Lgamma", 1}, {"Ndtri", 1},
    {"Inv", 1, .op = "Reciprocal"},
    {"Rint", 1, .op = "Round"},
    {"Sign", 1, OWN(sign, X(NUMBER))},

    {"Elu", 1}, {"Relu", 1}, {"Relu6", 1}, {"Sigmoid", 1}, {"Softplus", 1},
    {"LeakyRelu", 1, {{"alpha", FROM_ATTR("alpha")}}},
    {"Prelu", 2, OWN(prelu_op, XY(FLOAT))},
    {"Selu", 1, OWN(selu, X(FLOAT))},
    {"Softsign", 1, OWN(softsign, X(FLOAT))},

    {"Add", 2}, {"AddN", ANY_INPUTS}, {"Sub", 2}, {"Mul", 2}, {"Maximum", 2}, {"Minimum", 2}, {"SquaredDifference", 2}, {"Atan2", 2},
    {"AddV2", 2, .op = "Add"},
    {"Pow", 2, .lower = power},
    {"Div", 2, OWN(division, XY(NUMBER | COMPLEX), .variant = DIV)},
    {"RealDiv", 2, OWN(division, XY(NUMBER | COMPLEX), .variant = DIV)},
    {"FloorDiv", 2, OWN(division, XY(NUMBER), .variant = FLOOR_DIV)},
    {"FloorMod", 2, OWN(division, XY(NUMBER), .variant = FLOOR_MOD)},
    {"TruncateDiv", 2, OWN(division, XY(NUMBER), .variant = TRUNCATE_DIV)},
    {"TruncateMod", 2, OWN(division, XY(NUMBER), .variant = TRUNCATE_MOD)},
    {"Mod", 2, OWN(division, XY(NUMBER), .variant = TRUNCATE_MOD)},
    {"DivNoNan", 2, OWN(div_no_nan, XY(FLOAT))},
    {"MulNoNan", 2, OWN(mul_no_nan, XY(FLOAT))},
    {"Xdivy", 2, OWN(unless_x_is_zero, XY(FLOAT), .variant = FN_divide)},
    {"Xlogy", 2, OWN(unless_x_is_zero, XY(FLOAT), .variant = FN_log)},
    {"Xlog1py", 2, OWN(unless_x_is_zero, XY(FLOAT), .variant = FN_log1p)},
    {"ClipByValue", 3, OWN(clip_op, {{"t", NUMBER}, {"clip_value_min", NUMBER}, {"clip_value_max", NUMBER}})},

    {"BitwiseAnd", 2, OWN(bitwise, XY(INTEGER), .variant = FN_bitwise_and)},
    {"BitwiseOr", 2, OWN(bitwise, XY(INTEGER), .variant = FN_bitwise_or)},
    {"BitwiseXor", 2, OWN(bitwise, XY(INTEGER), .variant = FN_bitwise_xor)},
    {"Invert", 1, OWN(invert, X(INTEGER))},
    {"LeftShift", 2, OWN(shift_bits, XY(INTEGER), .variant = FN_multiply)},
    {"RightShift", 2, OWN(shift_bits, XY(INTEGER), .variant = FN_floor_divide)},

    {"Equal", 2}, {"NotEqual", 2}, {"Less", 2}, {"LessEqual", 2}, {"Greater", 2}, {"GreaterEqual", 2},
    {"IsFinite", 1}, {"IsInf", 1}, {"IsNan", 1}, {"LogicalAnd", 2}, {"LogicalOr", 2}, {"LogicalNot", 1},
    {"ApproximateEqual", 2, {{"tolerance", FROM_ATTR("tolerance")}},
     OWN(approximately_equal, XY(FLOAT), {{"tolerance", ATTR_NUMBER, OR_NUMBER(1e-5)}})},
    {"Select", 3, .lower = select_rows},
    {"SelectV2", 3, .op = "Select"},

    {"Cast", 1, {{"dtype", FROM_ATTR("DstT"), .filter = dtype_by_name}}, .reads = "Truncate", .refusal = truncating_cast},
    {"FakeQuantWithMinMaxArgs", 1, {LEVELS, {"min", FROM_ATTR("min")}, {"max", FROM_ATTR("max")}}, FAKE_QUANTISE(MULTIPLIES)},
    {"FakeQuantWithMinMaxVars", 3, {LEVELS}, FAKE_QUANTISE(DIVIDES)},
    {"FakeQuantWithMinMaxVarsPerChannel", 3, {LEVELS}, FAKE_QUANTISE(MULTIPLIES)},
    {0},
};
// clang-format on
