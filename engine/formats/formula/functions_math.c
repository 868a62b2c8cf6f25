/* NumPy's elementwise functions. */
#include "engine/formats/formula/functions.h"
#include "engine/formats/formula/operators.h"

#include <stdlib.h>

static const Item *truth(Evaluation *e, const Item *x)
{
    return x->kind == ITEM_NUMBER ? item_number(e, PLAIN_BOOL, x->number != 0)
                                  : item_cast(e, x, DT_BOOL);
}

static const Item *truth_of(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    return truth(e, in[0]);
}

static const Item *choose(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    require(e, is_given(in[1]) == is_given(in[2]), ERR_INVALID_REQUEST,
            "where needs both x and y, or neither");
    if (is_given(in[1]))
        return OP3(e, "Select", truth(e, in[0]), in[1], in[2]);
    return APPLY(e, "Unpack", {.item = OP1(e, "Where", in[0])}, {"axis", item_integer(e, 1)});
}

static const Item *select_of(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    if (in[0]->kind != ITEM_LIST || in[1]->kind != ITEM_LIST)
        return OP3(e, "Select", in[0], in[1], in[2]);
    require(e, in[0]->items.count == in[1]->items.count, ERR_INVALID_REQUEST,
            "select needs as many choices as conditions");
    const Item *y = in[2];
    for (int i = in[0]->items.count - 1; i >= 0; i--)
        y = OP3(e, "Select", in[0]->items.at[i], in[1]->items.at[i], y);
    return y;
}

static const Item *clipped(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    const Item *x = is_given(in[1]) ? OP2(e, "Maximum", in[0], in[1]) : in[0];
    return is_given(in[2]) ? OP2(e, "Minimum", x, in[2]) : x;
}

static const Item *rounded(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    int decimals = item_int(e, in[1], "decimals");
    DType dtype = item_dtype(e, in[0]);
    if (!decimals || (decimals > 0 && !dtype_is_float(dtype)))
        return OP1(e, "Round", in[0]);
    const Item *factor =
        operator_binary(e, "**", item_number(e, PLAIN_FLOAT, 10), item_integer(e, abs(decimals)));
    const Item *y = OP1(e, "Round", OP2(e, decimals > 0 ? "Multiply" : "RealDiv", in[0], factor));
    y = OP2(e, decimals > 0 ? "RealDiv" : "Multiply", y, factor);
    return dtype_is_float(dtype) ? y : item_cast(e, y, dtype);
}

static const Item *reciprocal(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    require(e,
            item_is_plain(in[0]) ? in[0]->type == PLAIN_FLOAT
                                 : !dtype_is_integer(item_dtype(e, in[0])),
            ERR_DTYPE_MISMATCH, "NumPy's reciprocal of an integer is an integer; write 1 / x");
    return OP1(e, "Reciprocal", in[0]);
}

/* A tensor that has the first argument's value and the second's derivatives. */
static const Item *standing_in(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    if (in[0]->kind == ITEM_NUMBER || !dtype_is_float(item_dtype(e, in[1])))
        return in[0];
    Node *value = item_value(e, in[0]).real, *formula = item_value(e, in[1]).real;
    require(e, shape_equal(&value->shape, &formula->shape) && value->dtype == formula->dtype,
            ERR_SHAPE_MISMATCH, "a value and its stand-in must have one shape and dtype");
    return item_node(e, stand_in(e->g, value, formula));
}

#define TWO "a|x1 b|x2"

// clang-format off
const Builtin MATH_FUNCTIONS[] = {
    {"add", TWO, "array(a) + b"},
    {"multiply", TWO, "array(a) * b"},
    {"floor_divide", TWO, "array(a) // b"},
    {"power pow", TWO, "array(a) ** b"},
    {"matmul linalg.matmul", TWO, "a @ b"},
    {"bitwise_and", TWO, "a & b"},
    {"bitwise_or", TWO, "a | b"},
    {"bitwise_xor", TWO, "a ^ b"},
    {"invert bitwise_not", "x", "~x"},
    {"positive copy", "x|a", "Identity(x)"},
    {"bool", "x", .call = truth_of},
    {"logical_and", TWO, "LogicalAnd(bool(a), bool(b))"},
    {"logical_or", TWO, "LogicalOr(bool(a), bool(b))"},
    {"logical_xor", TWO, "bool(a) != bool(b)"},
    {"logical_not", "x", "LogicalNot(bool(x))"},
    {"where", "condition x=None y=None", .call = choose},
    {"nonzero", "a", "where(a)"},
    {"select", "condlist choicelist default=0", .call = select_of},
    {"clip", "a|x a_min|min=None a_max|max=None", .call = clipped},
    {"round around", "a|x decimals=0", .call = rounded},
    {"reciprocal", "x", .call = reciprocal},
    {"sign", "x", "Select(IsNan(x), x, Sign(x))"},
    {"trunc fix", "x", "Select(Less(x, 0), Ceil(x), Floor(x))"},
    {"fmod", TWO, "Select(Less(a, 0), -Mod(Neg(a), Abs(b)), Mod(a, Abs(b)))"},
    {"fmax", TWO, "Select(IsNan(a), b, Select(IsNan(b), a, Maximum(a, b)))"},
    {"fmin", TWO, "Select(IsNan(a), b, Select(IsNan(b), a, Minimum(a, b)))"},
    {"heaviside", TWO, "Select(Equal(a, 0), b, Step(array(a) * 1.0))"},
    {"exp2", "x", "2.0 ** array(x)"},
    {"log2", "x", "`.exact_log`(x, 2.0, Log(x) / Log(2))"},
    {"log10", "x", "`.exact_log`(x, 10.0, Log(x) / Log(10))"},
    {".exact_log", "x base y", "`.stand_in`(Select(base ** Round(y) == x, Round(y), y), y)"},
    {".stand_in", "value formula", .call = standing_in},
    {"logaddexp", TWO, "LogSumExp(Pack(Select(True, a, Mul(1.0, b)), Select(True, b, Mul(1.0, a))), axis=0)"},
    {"hypot", TWO, "`.hypot`(a, b, StopGradient(Maximum(Abs(a), Abs(b))))"},
    {".hypot", "a b top", "`.scaled_hypot`(a, b, Select(IsFinite(top) & (top > 0), top, 1))"},
    {".scaled_hypot", "a b unit", "unit * Sqrt(Square(a / unit) + Square(b / unit))"},
    {"degrees rad2deg", "x", "array(x) * (180 / np.pi)"},
    {"radians deg2rad", "x", "array(x) * (np.pi / 180)"},
    {"silu swish", "x", "x * Sigmoid(x)"},
    {"log_sigmoid", "x", "-Softplus(Neg(x))"},
    {0},
};
// clang-format on
