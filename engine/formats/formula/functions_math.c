/* NumPy's arithmetic, reductions and linear algebra. */
#include "engine/formats/formula/functions.h"
#include "engine/formats/formula/indexing.h"
#include "engine/formats/formula/operators.h"

#include <math.h>
#include <stdlib.h>

static const Item *flat(Evaluation *e, const Item *x)
{
    return item_reshape(e, x, SHAPE(-1));
}

/* NumPy adds up narrow integers in a wider dtype. */
static const Item *summand(Evaluation *e, const Item *x, const Item *dtype)
{
    if (is_given(dtype))
        return item_cast(e, x, item_as_dtype(e, dtype));
    DType has = item_dtype(e, x);
    return dtype_is_integer(has) && dtype_is_narrow(has) ? item_cast(e, x, DTYPES[has].held_as) : x;
}

static const Item *total(Evaluation *e, const Builtin *self, const Item *const *in)
{
    const Item *y = APPLY(e, self->op, {.item = summand(e, in[0], in[2])}, {"axis", in[1]},
                          {"keepDims", in[3]});
    return is_given(in[2]) ? item_cast(e, y, item_as_dtype(e, in[2])) : y;
}

static const Item *running(Evaluation *e, const Builtin *self, const Item *const *in)
{
    const Item *x = summand(e, in[0], in[2]);
    const Item *y = APPLY(e, self->op, {.item = is_given(in[1]) ? x : flat(e, x)}, {"axis", in[1]});
    return is_given(in[2]) ? item_cast(e, y, item_as_dtype(e, in[2])) : y;
}

/* Of two plain numbers it is Python's own. */
static const Item *extreme(Evaluation *e, const Builtin *self, const Item *const *in)
{
    const char *of_two = !strcmp(self->op, "Max") ? "maximum" : "minimum";
    if (in[0]->kind == ITEM_NUMBER && in[1]->kind == ITEM_NUMBER)
        return OP2(e, !strcmp(self->op, "Max") ? "Maximum" : "Minimum", in[0], in[1]);
    require(e, in[1]->kind != ITEM_TENSOR && in[1]->type != PLAIN_FLOAT, ERR_INVALID_ATTR,
            "the second argument of %.3s is an axis; to compare two values, write %s(a, b)", of_two,
            of_two);
    return APPLY(e, self->op, {.item = in[0]}, {"axis", in[1]}, {"keepDims", in[2]});
}

/* Integers in the order that x has in a float dtype, with NaN as the greatest. */
static const Item *sort_keys(Evaluation *e, const Item *x, DType dtype)
{
    Node *real = item_value(e, item_cast(e, x, DTYPES[dtype].held_as)).real;
    return item_node(e, apply(e->g, FN_sort_key, detach(e->g, real)));
}

static const Item *search_sorted(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    DType dtype = dtype_promote(e->scope, item_dtype(e, in[0]), item_dtype(e, in[1]));
    if (item_is_plain(in[1]) && in[1]->type != PLAIN_FLOAT &&
        dtype_is_integer(item_dtype(e, in[0])))
        dtype = DT_INT64;
    const Item *keys[2];
    for (int i = 0; i < 2; i++)
        keys[i] = dtype_is_float(dtype) ? sort_keys(e, in[i], dtype) : item_cast(e, in[i], dtype);
    keys[1] = item_shape(e, in[0]).rank == 1 ? flat(e, keys[1]) : keys[1];
    return item_reshape(
        e, APPLY(e, "SearchSorted", {.item = keys[0]}, {.item = keys[1]}, {"side", in[2]}),
        item_shape(e, in[1]));
}

/* NumPy gives the first NaN, which the op skips. */
static const Item *arg_extreme_of(Evaluation *e, const Builtin *self, const Item *const *in)
{
    Shape kept = item_shape(e, in[0]);
    const Item *x = is_given(in[1]) ? in[0] : flat(e, in[0]);
    const char *op = self->op;
    if (dtype_is_float(item_dtype(e, x))) {
        x = sort_keys(e, !strcmp(op, "ArgMin") ? OP1(e, "Neg", x) : x, item_dtype(e, x));
        op = "ArgMax";
    }
    const Item *y = APPLY(e, op, {.item = x}, {"axis", in[1]});
    for (int axis = 0; axis < kept.rank; axis++)
        kept.dim[axis] =
            !is_given(in[1]) || axis == item_axis(e, in[1], kept.rank) ? 1 : kept.dim[axis];
    return item_int(e, in[2], "keepdims") ? item_reshape(e, y, kept) : y;
}

static const Item *sorted(Evaluation *e, const Builtin *self, const Item *const *in)
{
    const Item *y =
        APPLY(e, "Sort", {.item = is_given(in[1]) ? in[0] : flat(e, in[0])}, {"axis", in[1]});
    return self->op ? y : y->items.at[1];
}

static const Item *all_sorted(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    require(e, !is_given(in[1]), ERR_INVALID_ATTR,
            "unique cannot sort along an axis; Unique gives the slices in order of appearance");
    return OP1(e, "Sort", flat(e, in[0]));
}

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

/* Sums over the last `count` axes of a and the first `count` of b. */
static const Item *contracted(Evaluation *e, const Item *a, const Item *b, int count)
{
    Shape left = item_shape(e, a), right = item_shape(e, b);
    int kept = left.rank - count;
    require(e,
            count >= 0 && kept >= 0 && count <= right.rank &&
                !memcmp(left.dim + kept, right.dim, (size_t)count * sizeof(int)),
            ERR_SHAPE_MISMATCH, "the shapes %s and %s do not share %d axes to sum over",
            shape_text(e->scope, &left), shape_text(e->scope, &right), count);
    Shape shape = shape_without(left, AXIS(left.rank) - AXIS(kept));
    for (int axis = count; axis < right.rank; axis++)
        shape_push(e->g, &shape, right.dim[axis]);
    int depth = (int)shape_span(&right, 0, count);
    return item_reshape(
        e,
        operator_binary(
            e, "@", item_reshape(e, a, SHAPE((int)shape_span(&left, 0, kept), depth)),
            item_reshape(e, b, SHAPE(depth, (int)shape_span(&right, count, right.rank)))),
        shape);
}

/* The last axis of a meets the last but one of b, or for `inner` its last. */
static const Item *dot(Evaluation *e, const Builtin *self, const Item *const *in)
{
    int rank = item_shape(e, in[1]).rank;
    if (!rank || !item_shape(e, in[0]).rank)
        return contracted(e, in[0], in[1], 0);
    if (!self->op && rank <= 2)
        return operator_binary(e, "@", in[0], in[1]);
    int summed = self->op ? rank - 1 : rank - 2;
    Shape order = SHAPE(summed);
    for (int axis = 0; axis < rank; axis++)
        if (axis != summed)
            shape_push(e->g, &order, axis);
    return contracted(e, in[0], item_transpose(e, in[1], order), 1);
}

static const Item *tensordot(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    return contracted(e, in[0], in[1], item_int(e, in[2], "axes of tensordot"));
}

static const Item *norm(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    const Item *order = in[1], *x = OP1(e, "Abs", in[0]);
    x = dtype_is_float(item_dtype(e, x)) ? x : item_cast(e, x, default_float(e->doubles));
    int axes = in[2]->kind == ITEM_LIST ? in[2]->items.count
               : is_given(in[2])        ? 1
                                        : item_shape(e, x).rank;
    bool euclidean = !is_given(order) || (order->string && !strcmp(order->string, "fro"));
    require(e, euclidean || (axes == 1 && order->kind == ITEM_NUMBER && order->number != 0),
            ERR_INVALID_ATTR,
            "ord of norm must be None or \"fro\", or along one axis a number other than 0");
    if (euclidean || order->number == 2)
        return OP1(
            e, "Sqrt",
            APPLY(e, "Sum", {.item = OP1(e, "Square", x)}, {"axis", in[2]}, {"keepDims", in[3]}));
    if (isinf(order->number) || order->number == 1)
        return APPLY(e,
                     order->number == 1  ? "Sum"
                     : order->number > 0 ? "Max"
                                         : "Min",
                     {.item = x}, {"axis", in[2]}, {"keepDims", in[3]});
    x = APPLY(e, "Sum", {.item = OP2(e, "Pow", x, order)}, {"axis", in[2]}, {"keepDims", in[3]});
    return OP2(e, "Pow", x, item_number(e, PLAIN_FLOAT, 1 / order->number));
}

/* The value of the first, with the derivatives of the second. */
static const Item *standing_in(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    if (in[0]->kind == ITEM_NUMBER || !dtype_is_float(item_dtype(e, in[1])))
        return in[0];
    return item_node(e, stand_in(e->g, item_value(e, in[0]).real, item_value(e, in[1]).real));
}

static const Item *all_results(Evaluation *e, const Builtin *self, const Item *const *in)
{
    return item_list(e, FORM_RESULTS, OP1(e, self->op, in[0])->items);
}

static const Item *differences(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    const Item *x = in[0];
    int order = item_int(e, in[1], "n"),
        axis = order ? item_axis(e, in[2], item_shape(e, x).rank) : 0;
    require(e, order >= 0, ERR_INVALID_ATTR, "n must be at least 0, not %d", order);
    for (int i = 0; i < order && item_shape(e, x).dim[axis]; i++)
        x = OP2(e, item_dtype(e, x) == DT_BOOL ? "NotEqual" : "Sub",
                item_index_axis(e, x, axis, item_slice(e, item_integer(e, 1), &NONE_ITEM)),
                item_index_axis(e, x, axis, item_slice(e, &NONE_ITEM, item_integer(e, -1))));
    return x;
}

static const Item *bincount(Evaluation *e, const Builtin *self, const Item *const *in)
{
    (void)self;
    const Item *size = item_integer(e, item_int(e, in[2], "minlength"));
    if (item_value(e, in[0]).real->size)
        size = OP2(e, "Maximum", size, OP2(e, "Add", OP1(e, "Max", in[0]), item_integer(e, 1)));
    const Item *weights =
        is_given(in[1]) ? in[1] : item_node(e, fill(e->g, DT_INT32, item_shape(e, in[0]), 1));
    return APPLY(e, "Bincount", {.item = in[0]}, {.item = weights}, {"size", size});
}

#define REDUCED "a|x axis=None * keepdims=False"
#define SUMMED "a|x axis=None dtype=None * keepdims=False"
#define TWO "a|x1 b|x2"

/* A name that begins with a dot is for these formulas alone, and they write it in backquotes. In
 * them an op's own spelling, such as Sign, means the op. */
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

    {"sum", SUMMED, .call = total, "Sum"},
    {"prod", SUMMED, .call = total, "Prod"},
    {"mean", SUMMED, .call = total, "Mean"},
    {"max amax", REDUCED, .call = extreme, "Max"},
    {"min amin", REDUCED, .call = extreme, "Min"},
    {"all", REDUCED, "All(bool(a), axis, keepdims)"},
    {"any", REDUCED, "Any(bool(a), axis, keepdims)"},
    {"count_nonzero", REDUCED, "Sum(bool(a), axis, keepdims)"},
    {"argmax", REDUCED, .call = arg_extreme_of, "ArgMax"},
    {"argmin", REDUCED, .call = arg_extreme_of, "ArgMin"},
    {"var", "a|x axis=None dtype=None * ddof|correction=0 keepdims=False",
     "`.per_term`(sum(Square(Abs(a - mean(a, axis, dtype, keepdims=True))), axis, dtype, keepdims=keepdims), size(a), ddof)"},
    {".per_term", "total terms ddof", "total / max(terms // max(size(total), 1) - ddof, 0)"},
    {"std", "a|x axis=None dtype=None * ddof|correction=0 keepdims=False", "Sqrt(var(a, axis, dtype, ddof=ddof, keepdims=keepdims))"},
    {"cumsum", "a|x axis=None dtype=None", .call = running, "Cumsum"},
    {"cumprod", "a|x axis=None dtype=None", .call = running, "Cumprod"},
    {"diff", "a n=1 axis=-1", .call = differences},
    {"sort", "a|x axis=-1", .call = sorted, "Sort"},
    {"argsort", "a|x axis=-1", .call = sorted},
    {"searchsorted", "a v side='left'", .call = search_sorted},
    {"unique", "ar|x * axis=None", "`.distinct`(`.all_sorted`(ar, axis))"},
    {".all_sorted", "x axis", .call = all_sorted},
    {".distinct", "x", "x[Concat(ones(min(size(x), 1), 'bool'), (x[1:] != x[:-1]) & ~IsNan(x[:-1]))]"},
    {"bincount", "x weights=None minlength=0", .call = bincount},

    {"dot", "a b", .call = dot},
    {"inner", "a b", .call = dot, "inner"},
    {"outer", "a b", "ravel(a)[:, None] * ravel(b)"},
    {"tensordot", "a b axes=2", .call = tensordot},
    {"norm linalg.norm", "x ord=None axis=None keepdims=False", .call = norm},
    {"slogdet linalg.slogdet", "a", "`.log_det`(a)[::-1]"},
    {"det linalg.det", "a", "`.signed_exp`(`.log_det`(a))"},
    {".log_det", "a", .call = all_results, "LogDet"},
    {".signed_exp", "pair", "pair[1] * Exp(pair[0])"},
    /* NumPy reads the lower triangle where the ops read the symmetric part. */
    {"linalg.cholesky", "a", "Cholesky(`.mirrored`(a))"},
    {"linalg.eigh", "a", "Eigh(`.mirrored`(a))"},
    {"eigvalsh linalg.eigvalsh", "a", "linalg.eigh(a)[0]"},
    {".mirrored", "a", "`.stand_in`(tril(a) + tril(a, -1).mT, a)"},
    {0},
};
// clang-format on
