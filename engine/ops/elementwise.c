/* Ops that work on each element alone. */
#include "engine/ops/activation.h"
#include "engine/ops/attrs.h"
#include "engine/ops/complex.h"

#include <math.h>

static Node *unary(Graph *g, Call *c)
{
    return apply(g, c->op->variant, c->in[0]);
}

static Node *binary(Graph *g, Call *c)
{
    return apply2(g, c->op->variant, c->in[0], c->in[1]);
}

static Node *swapped(Graph *g, Call *c)
{
    return apply2(g, c->op->variant, c->in[1], c->in[0]);
}

/* Whole numbers are already rounded. */
static Node *rounding(Graph *g, Call *c)
{
    return dtype_is_float(c->in[0]->dtype) ? unary(g, c) : c->in[0];
}

static Node *not_equal(Graph *g, Call *c)
{
    return logical_not(g, equal(g, c->in[0], c->in[1]));
}

static Node *not_op(Graph *g, Call *c)
{
    return logical_not(g, c->in[0]);
}

static Node *reciprocal(Graph *g, Call *c)
{
    return divide(g, like(g, c->in[0], 1), c->in[0]);
}

static Node *square(Graph *g, Call *c)
{
    return mul(g, c->in[0], c->in[0]);
}

static Node *squared_difference(Graph *g, Call *c)
{
    Node *difference = sub(g, c->in[0], c->in[1]);
    return mul(g, difference, difference);
}

/* Squaring is by far the commonest power, and a hundredth of the work. */
static Node *power(Graph *g, Call *c)
{
    Node *a = c->in[0], *b = c->in[1];
    if (b->kind == NODE_SPLAT && b->value.bits == scalar_of(b->dtype, 2).bits)
        return broadcast(g, mul(g, a, a), broadcast_shapes(g, a->shape, b->shape));
    return binary(g, c);
}

static Node *add_n(Graph *g, Call *c)
{
    Node *total = c->in[0];
    for (int i = 1; i < c->list[0].count; i++) {
        Node *x = c->list[0].at[i];
        require(c, shape_equal(&x->shape, &total->shape), ERR_SHAPE_MISMATCH,
                "AddN needs equal shapes, but input 0 is %s and input %d is %s",
                shape_text(c->scope, &total->shape), i, shape_text(c->scope, &x->shape));
        total = add(g, total, x);
    }
    return total;
}

static Node *relu_op(Graph *g, Call *c)
{
    return relu(g, c->in[0]);
}

static Node *relu6_op(Graph *g, Call *c)
{
    return relu6(g, c->in[0]);
}

static Node *leaky_relu(Graph *g, Call *c)
{
    return prelu(g, c->in[0], like(g, c->in[0], attr_value(c, "alpha", c->in[0]->dtype)));
}

static Node *prelu_op(Graph *g, Call *c)
{
    return prelu(g, c->in[0], c->in[1]);
}

static Node *elu_op(Graph *g, Call *c)
{
    return elu(g, c->in[0]);
}

static Node *elu_grad(Graph *g, Call *c)
{
    Node *dy = c->in[0], *y = c->in[1];
    return where(g, is_positive(g, y), dy, mul(g, dy, offset(g, y, 1)));
}

static Node *gelu_op(Graph *g, Call *c)
{
    return gelu(g, c->in[0], attr_choice(c, "approximate", (const char *[]){"none", "tanh", NULL}));
}

static Node *selu(Graph *g, Call *c)
{
    Node *x = c->in[0];
    return where(g, is_positive(g, x), scale(g, x, 1.0507009873554805),
                 scale(g, apply(g, FN_expm1, x), 1.7580993408473766));
}

/* An integer tensor stays so unless the op's attrs need fractions. */
static Node *as_float(Graph *g, const Call *c, Node *x)
{
    return dtype_is_float(x->dtype) ? x : cast(g, x, c->default_float);
}

static Node *step(Graph *g, Call *c)
{
    Node *x = detach(g, c->in[0]);
    x = dtype_holds(x->dtype, attr(c, "alpha")->number) ? x : as_float(g, c, x);
    return where(g, is_positive(g, x), like(g, x, 1),
                 where(g, equal(g, x, x), like(g, x, attr_value(c, "alpha", x->dtype)), x));
}

static Node *clip_by_value(Graph *g, Call *c)
{
    Number low = attr(c, "clipValueMin")->number, high = attr(c, "clipValueMax")->number;
    require(c, low <= high, ERR_INVALID_ATTR,
            "clipValueMin (%Lg) must not exceed clipValueMax (%Lg)", low, high);
    Node *x = c->in[0];
    const DTypeInfo *info = &DTYPES[x->dtype];
    bool below = low > info->least, above = high < info->greatest;
    if (dtype_is_float(x->dtype) || (below && !dtype_holds(x->dtype, low)) ||
        (above && !dtype_holds(x->dtype, high)))
        return clip(g, as_float(g, c, x), low, high);
    x = below ? maximum(g, x, like(g, x, low)) : x;
    return above ? minimum(g, x, like(g, x, high)) : x;
}

static Node *select_op(Graph *g, Call *c)
{
    return where(g, c->in[0], c->in[1], c->in[2]);
}

static Node *cast_op(Graph *g, Call *c)
{
    DType dtype = attr_dtype(c, "dtype");
    Node *x = cast(g, c->in[0], dtype_part(dtype)), *imag = c->imag[0];
    if (dtype != DT_COMPLEX64)
        return dtype == DT_BOOL && imag ? logical_or(g, x, cast(g, imag, DT_BOOL)) : x;
    return output_value(c, (Value){x, imag ? imag : like(g, x, 0)});
}

static Node *multiply(Graph *g, Call *c)
{
    return c->imag[0] ? output_value(c, complex_product(g, input_value(c, 0), input_value(c, 1)))
                      : binary(g, c);
}

static Node *real_div(Graph *g, Call *c)
{
    return c->imag[0] ? output_value(c, complex_quotient(g, input_value(c, 0), input_value(c, 1)))
                      : binary(g, c);
}

static Node *absolute(Graph *g, Call *c)
{
    return c->imag[0] ? apply2(g, FN_hypot, c->in[0], c->imag[0]) : unary(g, c);
}

#define X(kind)                                                                                    \
    {                                                                                              \
        {                                                                                          \
            "x", kind                                                                              \
        }                                                                                          \
    }
#define AB(kind)                                                                                   \
    {                                                                                              \
        {"a", kind},                                                                               \
        {                                                                                          \
            "b", kind                                                                              \
        }                                                                                          \
    }

// clang-format off
const Op ELEMENTWISE_OPS[] = {
    {"Abs", "The absolute value.", absolute, X(NUMBER | COMPLEX), .variant = FN_abs},
    {"Neg", "-x.", unary, X(NUMBER | EACH_PART), .variant = FN_negate},
    {"Sign", "-1, 0 or 1; 0 for NaN.", unary, X(NUMBER), .variant = FN_sign},
    {"Floor", "Rounds down.", rounding, X(NUMBER), .variant = FN_floor},
    {"Ceil", "Rounds up.", rounding, X(NUMBER), .variant = FN_ceil},
    {"Round", "Rounds to the nearest whole number, halves to the even one.", rounding, X(NUMBER), .variant = FN_round},
    {"Square", "x * x.", square, X(NUMBER)},
    {"Reciprocal", "1 / x.", reciprocal, X(FLOAT)},
    {"Sqrt", "The square root.", unary, X(FLOAT), .variant = FN_sqrt},
    {"Rsqrt", "1 / sqrt(x).", unary, X(FLOAT), .variant = FN_rsqrt},
    {"Exp", "e to the power x.", unary, X(FLOAT), .variant = FN_exp},
    {"Expm1", "exp(x) - 1, accurate near 0.", unary, X(FLOAT), .variant = FN_expm1},
    {"Log", "The natural logarithm.", unary, X(FLOAT), .variant = FN_log},
    {"Log1p", "log(1 + x), accurate near 0.", unary, X(FLOAT), .variant = FN_log1p},
    {"Sin", "The sine.", unary, X(FLOAT), .variant = FN_sin},
    {"Cos", "The cosine.", unary, X(FLOAT), .variant = FN_cos},
    {"Tan", "The tangent.", unary, X(FLOAT), .variant = FN_tan},
    {"Asin", "The inverse sine.", unary, X(FLOAT), .variant = FN_asin},
    {"Acos", "The inverse cosine.", unary, X(FLOAT), .variant = FN_acos},
    {"Atan", "The inverse tangent.", unary, X(FLOAT), .variant = FN_atan},
    {"Sinh", "The hyperbolic sine.", unary, X(FLOAT), .variant = FN_sinh},
    {"Cosh", "The hyperbolic cosine.", unary, X(FLOAT), .variant = FN_cosh},
    {"Tanh", "The hyperbolic tangent.", unary, X(FLOAT), .variant = FN_tanh},
    {"Asinh", "The inverse hyperbolic sine.", unary, X(FLOAT), .variant = FN_asinh},
    {"Acosh", "The inverse hyperbolic cosine.", unary, X(FLOAT), .variant = FN_acosh},
    {"Atanh", "The inverse hyperbolic tangent.", unary, X(FLOAT), .variant = FN_atanh},
    {"Erf", "The error function.", unary, X(FLOAT), .variant = FN_erf},
    {"Erfc", "1 - Erf(x), accurate in the tail.", unary, X(FLOAT), .variant = FN_erfc},
    {"Erfinv", "The inverse of Erf.", unary, X(FLOAT), .variant = FN_erfinv},
    {"LogNdtr", "The logarithm of the standard normal distribution function, accurate in both tails.", unary, X(FLOAT), .variant = FN_log_ndtr},
    {"Ndtri", "The inverse of the standard normal distribution function.", unary, X(FLOAT), .variant = FN_ndtri},
    {"Lgamma", "The logarithm of the gamma function's magnitude.", unary, X(FLOAT), .variant = FN_lgamma},
    {"Digamma", "The derivative of Lgamma; NaN at negative whole numbers.", unary, X(FLOAT), .variant = FN_digamma},

    {"Sigmoid", "1 / (1 + exp(-x)).", unary, X(FLOAT), .variant = FN_sigmoid},
    {"Softplus", "log(1 + exp(x)).", unary, X(FLOAT), .variant = FN_softplus},
    {"Relu", "max(0, x).", relu_op, X(NUMBER)},
    {"Relu6", "min(6, max(0, x)).", relu6_op, X(NUMBER)},
    {"LeakyRelu", "x if positive, else alpha * x.", leaky_relu, X(FLOAT), {{"alpha", ATTR_NUMBER, OR_NUMBER(0.2)}}},
    {"Prelu", "x if positive, else alpha * x.", prelu_op, {{"x", FLOAT}, {"alpha", FLOAT}}},
    {"Elu", "x if positive, else exp(x) - 1.", elu_op, X(FLOAT)},
    {"EluGrad", "dy times the slope of Elu where its result is y.", elu_grad, {{"dy", FLOAT}, {"y", FLOAT}}},
    {"Selu", "The self-normalising form of Elu.", selu, X(FLOAT)},
    {"Gelu", "x times the standard normal distribution function. approximate is none or tanh.", gelu_op, X(FLOAT),
     {{"approximate", ATTR_STRING, OR_STRING("none")}}},
    {"Step", "1 if x is positive, else alpha.", step, X(NUMBER), {{"alpha", ATTR_NUMBER, OR_NUMBER(0)}}},
    {"ClipByValue", "x, limited to the bounds.", clip_by_value, X(NUMBER), {{"clipValueMin", ATTR_NUMBER}, {"clipValueMax", ATTR_NUMBER}}},

    {"Add", "a + b.", binary, AB(NUMBER | EACH_PART), .variant = FN_add},
    {"AddN", "The sum of tensors of one shape.", add_n, {{"tensors", NUMBER | EACH_PART | VARIADIC}}},
    {"Sub", "a - b.", binary, AB(NUMBER | EACH_PART), .variant = FN_subtract},
    {"Multiply", "a * b.", multiply, AB(NUMBER | COMPLEX), .variant = FN_multiply, .alias = "Mul"},
    {"RealDiv", "a / b.", real_div, AB(FLOAT | COMPLEX), .variant = FN_divide, .alias = "Div"},
    {"FloorDiv", "floor(a / b); 0 for an integer b of 0.", binary, AB(NUMBER), .variant = FN_floor_divide},
    {"Mod", "The remainder, with the sign of b; 0 for an integer b of 0.", binary, AB(NUMBER), .variant = FN_modulo},
    {"Pow", "a to the power b.", power, AB(NUMBER), .variant = FN_power},
    {"Maximum", "The greater of a and b.", binary, AB(NUMBER), .variant = FN_maximum},
    {"Minimum", "The lesser of a and b.", binary, AB(NUMBER), .variant = FN_minimum},
    {"SquaredDifference", "(a - b) squared.", squared_difference, AB(NUMBER)},
    {"Atan2", "The angle of the point (b, a).", binary, AB(FLOAT), .variant = FN_atan2},
    {"BitwiseAnd", "The bits that two integers share.", binary, AB(INTEGER), .variant = FN_bitwise_and},

    {"Equal", "a == b.", binary, AB(PROMOTED), .variant = FN_equal},
    {"NotEqual", "a != b.", not_equal, AB(PROMOTED)},
    {"Less", "a < b.", binary, AB(PROMOTED), .variant = FN_less},
    {"LessEqual", "a <= b.", binary, AB(PROMOTED), .variant = FN_less_equal},
    {"Greater", "a > b.", swapped, AB(PROMOTED), .variant = FN_less},
    {"GreaterEqual", "a >= b.", swapped, AB(PROMOTED), .variant = FN_less_equal},
    {"IsNan", "Whether x is NaN.", unary, X(FLOAT), .variant = FN_is_nan},
    {"IsInf", "Whether x is infinite.", unary, X(FLOAT), .variant = FN_is_inf},
    {"IsFinite", "Whether x is neither NaN nor infinite.", unary, X(FLOAT), .variant = FN_is_finite},
    {"LogicalAnd", "a and b.", binary, AB(BOOL), .variant = FN_minimum},
    {"LogicalOr", "a or b.", binary, AB(BOOL), .variant = FN_maximum},
    {"LogicalNot", "Not x.", not_op, X(BOOL)},

    {"Select", "t where the condition holds, else e.", select_op, {{"condition", BOOL}, {"t", PROMOTED | EACH_PART}, {"e", PROMOTED | EACH_PART}}},
    {"Cast", "x in another dtype. A float is truncated to an integer, and NaN gives 0.", cast_op, X(COMPLEX), {{"dtype", ATTR_STRING}}},
    {0},
};
// clang-format on
