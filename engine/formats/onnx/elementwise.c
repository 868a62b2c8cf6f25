/* ONNX ops that work on each element alone. */
#include "engine/formats/onnx/call.h"
#include "engine/formats/onnx/quantize.h"
#include "engine/ops/activation.h"

#include <math.h>

static Node *unary(Graph *g, OnnxCall *c)
{
    return apply(g, c->variant, c->x[0]);
}

/* Before opset 7, the second operand may be lined up with an axis of the first. */
static Node *second(Graph *g, OnnxCall *c)
{
    Node *b = c->x[1];
    if (!onnx_attribute(c->node, "axis"))
        return b;
    int rank = c->x[0]->shape.rank, axis = onnx_axis(c, onnx_int(c, "axis", 0), rank);
    Shape shape = b->shape;
    while (axis + shape.rank < rank)
        shape_push(g, &shape, 1);
    return reshape(g, b, shape);
}

static Node *binary(Graph *g, OnnxCall *c)
{
    return apply2(g, c->variant, c->x[0], second(g, c));
}

static Node *swapped(Graph *g, OnnxCall *c)
{
    return apply2(g, c->variant, second(g, c), c->x[0]);
}

static Node *fold(Graph *g, OnnxCall *c)
{
    Node *total = c->x[0];
    for (int i = 1; i < c->count; i++)
        total = apply2(g, c->variant, total, c->x[i]);
    return total;
}

static Node *mean_op(Graph *g, OnnxCall *c)
{
    Node *total = fold(g, c);
    return divide(g, total, like(g, total, c->count));
}

static Node *is_negative(Graph *g, Node *x)
{
    return less(g, x, like(g, x, 0));
}

static Node *truncated_quotient(Graph *g, Node *a, Node *b)
{
    Node *floored = apply2(g, FN_floor_divide, a, b);
    Node *inexact = logical_not(g, is_zero(g, apply2(g, FN_modulo, a, b)));
    return add(g, floored, cast(g, logical_and(g, inexact, is_negative(g, floored)), a->dtype));
}

static Node *quotient(Graph *g, OnnxCall *c)
{
    return (dtype_is_float(c->x[0]->dtype) ? divide : truncated_quotient)(g, c->x[0], second(g, c));
}

static Node *remainder_op(Graph *g, OnnxCall *c)
{
    Node *a = c->x[0], *b = c->x[1];
    if (!onnx_int(c, "fmod", 0))
        return apply2(g, FN_modulo, a, b);
    if (!dtype_is_float(a->dtype))
        return sub(g, a, mul(g, truncated_quotient(g, a, b), b));
    Node *size = apply2(g, FN_modulo, apply(g, FN_abs, a), apply(g, FN_abs, b));
    return where(g, is_negative(g, a), neg(g, size), size);
}

/* The cube is that of Gelu's approximation, written out. */
static Node *power(Graph *g, OnnxCall *c)
{
    Node *a = c->x[0], *b = second(g, c);
    DType dtype = dtype_is_float(b->dtype) && !dtype_is_float(a->dtype) ? DT_FLOAT64 : a->dtype;
    b = cast(g, b, dtype);
    if (b->kind == NODE_SPLAT && b->shape.rank <= a->shape.rank && b->size == 1 &&
        scalar_number(dtype, b->value) == 3)
        return mul(g, mul(g, a, a), a);
    return cast(g, OP(c->l, "Pow", IN(cast(g, a, dtype), b), NO_ATTRS), a->dtype);
}

static Node *reciprocal(Graph *g, OnnxCall *c)
{
    return divide(g, like(g, c->x[0], 1), c->x[0]);
}

static Node *not_op(Graph *g, OnnxCall *c)
{
    return logical_not(g, c->x[0]);
}

static Node *bitwise_not(Graph *g, OnnxCall *c)
{
    return neg(g, offset(g, c->x[0], 1));
}

static Node *bit_shift(Graph *g, OnnxCall *c)
{
    Node *unit = apply2(g, FN_power, like(g, c->x[1], 2), c->x[1]); /* 0 once all bits have gone */
    return apply2(g, onnx_choice(c, "direction", "LEFT RIGHT") ? FN_floor_divide : FN_multiply,
                  c->x[0], unit);
}

static Node *is_inf(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0],
         *wanted = where(g, is_positive(g, x),
                         fill(g, DT_BOOL, SCALAR, onnx_int(c, "detect_positive", 1) != 0),
                         fill(g, DT_BOOL, SCALAR, onnx_int(c, "detect_negative", 1) != 0));
    return logical_and(g, apply(g, FN_is_inf, x), wanted);
}

static Node *where_op(Graph *g, OnnxCall *c)
{
    return where(g, c->x[0], c->x[1], c->x[2]);
}

static Node *cast_op(Graph *g, OnnxCall *c)
{
    return cast_straight_through(
        g, c->x[0], c->x[1] ? c->x[1]->dtype : wire_dtype(c->scope, onnx_int(c, "to", 0)));
}

/* Between integers of one width, wrapping keeps the bits. No primitive reads those of a float. */
static Node *bit_cast(Graph *g, OnnxCall *c)
{
    DType from = c->x[0]->dtype, to = wire_dtype(c->scope, onnx_int(c, "to", 0));
    require(c, DTYPES[from].bytes == DTYPES[to].bytes, ERR_DTYPE_MISMATCH,
            "%s and %s differ in width", dtype_name(from), dtype_name(to));
    require(c, from == to || (DTYPES[from].kind <= KIND_INTEGER && dtype_is_integer(to)),
            ERR_DTYPE_MISMATCH, "BitCast from %s to %s is not supported", dtype_name(from),
            dtype_name(to));
    return cast(g, c->x[0], to);
}

static Node *clip_op(Graph *g, OnnxCall *c)
{
    static const char *const names[] = {"min", "max"};
    Node *x = c->x[0];
    for (int i = 0; i < 2; i++) {
        Node *bound = c->x[1 + i];
        if (onnx_attribute(c->node, names[i]) && dtype_is_float(x->dtype))
            bound = like(g, x, onnx_float(c, names[i], 0));
        x = bound ? (i ? minimum : maximum)(g, x, bound) : x;
    }
    return x;
}

static Node *relu_op(Graph *g, OnnxCall *c)
{
    return relu(g, c->x[0]);
}

static Node *leaky_relu(Graph *g, OnnxCall *c)
{
    return prelu(g, c->x[0], like(g, c->x[0], onnx_float(c, "alpha", 0.01)));
}

static Node *prelu_op(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0], *slope = c->x[1];
    return prelu(g, x,
                 c->opset < 7 && slope->shape.rank == 1 ? onnx_along(c, slope, 1, x->shape.rank)
                                                        : slope);
}

static Node *scaled_elu(Graph *g, Node *x, double alpha)
{
    return where(g, is_positive(g, x), x, scale(g, apply(g, FN_expm1, x), alpha));
}

static Node *elu_op(Graph *g, OnnxCall *c)
{
    return scaled_elu(g, c->x[0], onnx_float(c, "alpha", 1));
}

static Node *selu(Graph *g, OnnxCall *c)
{
    return scale(g, scaled_elu(g, c->x[0], onnx_float(c, "alpha", 1.67326324235)),
                 onnx_float(c, "gamma", 1.05070098736));
}

static Node *celu(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0], *alpha = like(g, x, onnx_float(c, "alpha", 1));
    return where(g, is_positive(g, x), x, mul(g, alpha, apply(g, FN_expm1, divide(g, x, alpha))));
}

static Node *thresholded_relu(Graph *g, OnnxCall *c)
{
    return only_if(g, less(g, like(g, c->x[0], onnx_float(c, "alpha", 1)), c->x[0]), c->x[0]);
}

static Node *hard_sigmoid(Graph *g, OnnxCall *c)
{
    return clip(
        g, offset(g, scale(g, c->x[0], onnx_float(c, "alpha", 0.2)), onnx_float(c, "beta", 0.5)), 0,
        1);
}

static Node *hard_swish(Graph *g, OnnxCall *c)
{
    return mul(g, c->x[0], clip(g, offset(g, scale(g, c->x[0], 1.0 / 6), 0.5), 0, 1));
}

static Node *softsign(Graph *g, OnnxCall *c)
{
    return divide(g, c->x[0], offset(g, apply(g, FN_abs, c->x[0]), 1));
}

static Node *mish(Graph *g, OnnxCall *c)
{
    return mul(g, c->x[0], apply(g, FN_tanh, apply(g, FN_softplus, c->x[0])));
}

static Node *swish(Graph *g, OnnxCall *c)
{
    return mul(
        g, c->x[0],
        apply(g, FN_sigmoid, scale(g, c->x[0], onnx_float(c, "alpha", c->variant ? 1.702 : 1))));
}

static Node *gelu_op(Graph *g, OnnxCall *c)
{
    return gelu(g, c->x[1] ? add(g, c->x[0], c->x[1]) : c->x[0],
                c->variant || onnx_choice(c, "approximate", "none tanh"));
}

static Node *shrink(Graph *g, OnnxCall *c)
{
    Node *x = dtype_is_float(c->x[0]->dtype) ? c->x[0] : cast(g, c->x[0], DT_FLOAT64);
    double bias = onnx_float(c, "bias", 0), limit = onnx_float(c, "lambd", 0.5);
    return cast(g,
                where(g, less(g, x, like(g, x, -limit)), offset(g, x, bias),
                      only_if(g, less(g, like(g, x, limit), x), offset(g, x, -bias))),
                c->x[0]->dtype);
}

/* A model that drops values at random has no one answer, so that is an error. */
static Node *dropout(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0], *ratio = c->x[1] ? c->x[1] : fill(g, DT_FLOAT32, SCALAR, 0.5);
    if (c->x[2])
        x = checked_that_not(g, c->l->host, x, logical_and(g, c->x[2], is_positive(g, ratio)),
                             scope_printf(c->scope, "%s: Dropout in training mode is not supported",
                                          c->scope->within.phrase));
    onnx_output(c, x);
    return fill(g, c->opset < 10 ? x->dtype : DT_BOOL, x->shape, 1);
}

#define OLD "axis broadcast"
/* These concern only floats of 8 bits, which are refused. */
#define FLOAT8 "saturate round_mode"

// clang-format off
const OnnxOp ONNX_ELEMENTWISE[] = {
    {"Abs", unary, "N", .variant = FN_abs},
    {"Neg", unary, "N", .variant = FN_negate},
    {"Sign", unary, "N", .variant = FN_sign},
    {"Floor", unary, "F", .variant = FN_floor},
    {"Ceil", unary, "F", .variant = FN_ceil},
    {"Round", unary, "F", .variant = FN_round},
    {"Sqrt", unary, "F", .variant = FN_sqrt},
    {"Exp", unary, "F", .variant = FN_exp},
    {"Log", unary, "F", .variant = FN_log},
    {"Sin", unary, "F", .variant = FN_sin},
    {"Cos", unary, "F", .variant = FN_cos},
    {"Tan", unary, "F", .variant = FN_tan},
    {"Asin", unary, "F", .variant = FN_asin},
    {"Acos", unary, "F", .variant = FN_acos},
    {"Atan", unary, "F", .variant = FN_atan},
    {"Sinh", unary, "F", .variant = FN_sinh},
    {"Cosh", unary, "F", .variant = FN_cosh},
    {"Tanh", unary, "F", .variant = FN_tanh},
    {"Asinh", unary, "F", .variant = FN_asinh},
    {"Acosh", unary, "F", .variant = FN_acosh},
    {"Atanh", unary, "F", .variant = FN_atanh},
    {"Erf", unary, "F", .variant = FN_erf},
    {"Sigmoid", unary, "F", .variant = FN_sigmoid},
    {"Softplus", unary, "F", .variant = FN_softplus},
    {"Reciprocal", reciprocal, "F"},
    {"IsNaN", unary, "F", .variant = FN_is_nan},
    {"IsInf", is_inf, "F", "detect_negative detect_positive"},

    {"Add", binary, "NN", OLD, FN_add},
    {"Sub", binary, "NN", OLD, FN_subtract},
    {"Mul", binary, "NN", OLD, FN_multiply},
    {"Div", quotient, "NN", OLD},
    {"Mod", remainder_op, "NN", "fmod"},
    {"Pow", power, "Nn", OLD},
    {"Sum", fold, "N*", .variant = FN_add},
    {"Mean", mean_op, "F*", .variant = FN_add},
    {"Max", fold, "N*", .variant = FN_maximum},
    {"Min", fold, "N*", .variant = FN_minimum},
    {"Clip", clip_op, "N?NN", "min max"},

    {"Equal", binary, "AA", OLD, FN_equal},
    {"Less", binary, "NN", OLD, FN_less},
    {"LessOrEqual", binary, "NN", .variant = FN_less_equal},
    {"Greater", swapped, "NN", OLD, FN_less},
    {"GreaterOrEqual", swapped, "NN", .variant = FN_less_equal},
    {"Not", not_op, "B"},
    {"And", binary, "BB", OLD, FN_minimum},
    {"Or", binary, "BB", OLD, FN_maximum},
    {"Xor", binary, "BB", OLD, FN_bitwise_xor},
    {"BitwiseNot", bitwise_not, "I"},
    {"BitwiseAnd", binary, "II", .variant = FN_bitwise_and},
    {"BitwiseOr", binary, "II", .variant = FN_bitwise_or},
    {"BitwiseXor", binary, "II", .variant = FN_bitwise_xor},
    {"BitShift", bit_shift, "II", "direction"},
    {"Where", where_op, "bAA"},
    {"Cast", cast_op, "a", "to " FLOAT8},
    {"CastLike", cast_op, "aa", FLOAT8},
    {"BitCast", bit_cast, "a", "to"},

    {"Relu", relu_op, "N"},
    {"LeakyRelu", leaky_relu, "F", "alpha"},
    {"PRelu", prelu_op, "NN"},
    {"Elu", elu_op, "F", "alpha"},
    {"Selu", selu, "F", "alpha gamma"},
    {"Celu", celu, "F", "alpha"},
    {"ThresholdedRelu", thresholded_relu, "F", "alpha"},
    {"HardSigmoid", hard_sigmoid, "F", "alpha beta"},
    {"HardSwish", hard_swish, "F"},
    {"Softsign", softsign, "F"},
    {"Mish", mish, "F"},
    {"Swish", swish, "F", "alpha"},
    {"Gelu", gelu_op, "F", "approximate"},
    {"Shrink", shrink, "N", "bias lambd"},
    {"Dropout", dropout, "F?fb", "ratio seed is_test"},
    {"com.microsoft:Gelu", gelu_op, "F"},
    {"com.microsoft:BiasGelu", gelu_op, "FF"},
    {"com.microsoft:FastGelu", gelu_op, "F?F", .variant = true},
    {"com.microsoft:QuickGelu", swish, "F", "alpha", true},
    {0},
};
// clang-format on
