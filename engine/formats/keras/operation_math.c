/* The operations that compute: elementwise ones, reductions and products. */
#include "engine/formats/keras/operations.h"
#include "engine/ops/normalize.h"

#include <math.h>
#include <string.h>

static const char *op_of(const LayerCall *c)
{
    return c->layer->operation->op;
}

static Node *as_float(Graph *g, Node *x)
{
    return dtype_is_float(x->dtype) ? x : cast(g, x, DT_FLOAT32);
}

Node *op_constant(Graph *g, LayerCall *c)
{
    return operand_from(g, c, c->config, NULL);
}

Node *op_unary(Graph *g, LayerCall *c)
{
    return OP(c->l, op_of(c), IN(operand(g, c, "x")), NO_ATTRS);
}

/* With a whole number, narrow integers wrap in Keras 3 only if that was not written as a float. */
static Node *arithmetic(Graph *g, LayerCall *c, const char *op)
{
    Node *y = OP(c->l, op, operand_pair(g, c, "x1", "x2").at, 2, NO_ATTRS);
    bool doubtful = !written_for_tensorflow(c) && c->layer->dtype == DT_BOOL && c->count == 1 &&
                    dtype_is_integer(y->dtype) && dtype_is_narrow(y->dtype);
    require(c, !doubtful, ERR_INVALID_MODEL,
            "the file does not say whether the result is %s or a float", dtype_name(y->dtype));
    return y;
}

Node *op_binary(Graph *g, LayerCall *c)
{
    return arithmetic(g, c, op_of(c));
}

Node *op_logical(Graph *g, LayerCall *c)
{
    if (option(c->config, "x"))
        return logical_not(g, cast(g, operand(g, c, "x"), DT_BOOL));
    Node **x = operand_pair(g, c, "x1", "x2").at;
    return OP(c->l, op_of(c), IN(cast(g, x[0], DT_BOOL), cast(g, x[1], DT_BOOL)), NO_ATTRS);
}

/* TensorFlow divides integers of 32 bits or more as float64. */
Node *op_true_divide(Graph *g, LayerCall *c)
{
    Node **x = operand_pair(g, c, "x1", "x2").at;
    bool wide = written_for_tensorflow(c) && dtype_is_integer(x[0]->dtype) &&
                DTYPES[x[0]->dtype].bytes >= 4;
    return OP(c->l, "RealDiv", IN(wide ? cast(g, x[0], DT_FLOAT64) : x[0], x[1]), NO_ATTRS);
}

/* The divisor is replaced first, so that the gradient is finite too. */
Node *op_divide_no_nan(Graph *g, LayerCall *c)
{
    Node **x = operand_pair(g, c, "x1", "x2").at, *zero = is_zero(g, x[1]);
    Node *divisor = where(g, zero, like(g, x[1], 1), x[1]);
    return unless(g, zero, OP(c->l, "RealDiv", IN(x[0], divisor), NO_ATTRS));
}

/* Integers have no negative powers, so such an exponent was written as a float. */
Node *op_power(Graph *g, LayerCall *c)
{
    Node **x = operand_pair(g, c, "x1", "x2").at;
    const cJSON *exponent = option(c->config, "x2");
    bool negative = cJSON_IsNumber(exponent) && exponent->valuedouble < 0;
    return negative ? OP(c->l, "Pow", IN(as_float(g, x[0]), x[1]), NO_ATTRS)
                    : arithmetic(g, c, "Pow");
}

Node *op_log2(Graph *g, LayerCall *c)
{
    return scale(g, op_unary(g, c), M_LOG2E);
}

Node *op_log10(Graph *g, LayerCall *c)
{
    return scale(g, op_unary(g, c), M_LOG10E);
}

Node *op_activation(Graph *g, LayerCall *c)
{
    return activation_named(g, c, as_float(g, operand(g, c, "x")), op_of(c));
}

Node *op_clip(Graph *g, LayerCall *c)
{
    static const char *const bounds[][2] = {{"x_max", "Minimum"}, {"x_min", "Maximum"}};
    Node *x = operand(g, c, "x");
    for (int i = 0; i < COUNT_OF(bounds); i++) {
        const cJSON *bound = option(c->config, bounds[i][0]);
        x = bound ? OP(c->l, bounds[i][1], IN(x, operand_from(g, c, bound, x)), NO_ATTRS) : x;
    }
    return x;
}

Node *op_where(Graph *g, LayerCall *c)
{
    require(c, option(c->config, "x1"), ERR_UNSUPPORTED_MODEL,
            "where without values to choose from is not supported");
    Node **x = operand_pair(g, c, "x1", "x2").at;
    return OP(c->l, "Select", IN(cast(g, operand(g, c, "condition"), DT_BOOL), x[0], x[1]),
              NO_ATTRS);
}

static Node *as_asked(Graph *g, LayerCall *c, Node *x)
{
    return cast(g, x, option_dtype(c, "dtype", x->dtype));
}

Node *op_cast(Graph *g, LayerCall *c)
{
    return as_asked(g, c, operand(g, c, "x"));
}

Node *op_filled_like(Graph *g, LayerCall *c)
{
    return as_asked(g, c, op_unary(g, c));
}

Node *op_bias_add(Graph *g, LayerCall *c)
{
    Node **x = operand_pair(g, c, "value", "bias").at;
    Shape shape = x[1]->shape;
    bool first = !strncmp(json_text(c->config, "data_format", ""), "NC", 2);
    while (first && shape.rank < x[0]->shape.rank - 1)
        shape_push(g, &shape, 1);
    return OP(c->l, "Add", IN(x[0], reshape(g, x[1], shape)), NO_ATTRS);
}

Node *op_add_n(Graph *g, LayerCall *c)
{
    NodeList terms = operand_list(g, c, "inputs");
    return OP(c->l, "AddN", terms.at, terms.count, NO_ATTRS);
}

/* Drops the reduced axes, unless the call keeps them. */
static Node *reduced(Graph *g, LayerCall *c, Node *y, Axes axes)
{
    return option_flag(c->config, "keepdims", false) ? y : squeeze(g, y, axes);
}

/* Keras 3 adds and multiplies narrow integers in 32 bits. */
static Node *accumulated(Graph *g, LayerCall *c, Node *x)
{
    if (written_for_tensorflow(c) || !dtype_is_integer(x->dtype) || DTYPES[x->dtype].bytes >= 4)
        return x;
    return cast(g, x, DTYPES[x->dtype].least < 0 ? DT_INT32 : DT_UINT32);
}

/* TensorFlow's mean of integers is an integer. */
Node *op_reduce(Graph *g, LayerCall *c)
{
    Node *x = operand(g, c, "x");
    Axes axes = operand_axes(g, c, x);
    x = word_place("Sum Prod", op_of(c)) >= 0 ? accumulated(g, c, x) : x;
    require(c, !option(c->config, "weights"), ERR_UNSUPPORTED_MODEL,
            "the argument \"weights\" is not supported");
    Shape listed = SCALAR;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axes & AXIS(axis))
            shape_push(g, &listed, axis);
    bool logical = !strcmp(op_of(c), "All") || !strcmp(op_of(c), "Any");
    Node *y = OP(c->l, op_of(c), IN(logical ? cast(g, x, DT_BOOL) : x),
                 WITH({"axis", a_list(c->l, listed)}, {"keepDims", a_flag(true)}));
    if (option(c->config, "initial"))
        y = OP(c->l, strcmp(op_of(c), "Max") ? "Minimum" : "Maximum",
               IN(y, operand_from(g, c, option(c->config, "initial"), y)), NO_ATTRS);
    return reduced(g, c, written_for_tensorflow(c) ? cast(g, y, x->dtype) : y, axes);
}

static Node *variance_over(Graph *g, Node *x, Axes axes)
{
    return normalized(g, x, axes, 0, true).variance;
}

/* The variance, or the op of it. */
Node *op_spread(Graph *g, LayerCall *c)
{
    Node *x = as_float(g, operand(g, c, "x"));
    Axes axes = operand_axes(g, c, x);
    return reduced(g, c, OP(c->l, op_of(c), IN(variance_over(g, x, axes)), NO_ATTRS), axes);
}

Node *op_moments(Graph *g, LayerCall *c)
{
    Node *x = as_float(g, operand(g, c, "x"));
    Axes axes = operand_axes(g, c, x);
    lowering_output(c->l, reduced(g, c, mean(g, x, axes), axes));
    lowering_output(c->l, reduced(g, c, variance_over(g, x, axes), axes));
    return NULL;
}

/* Without an axis, Keras 3 runs over all elements, and TensorFlow along the first axis. */
static Node *along_one_axis(Graph *g, LayerCall *c, Node *x, int *axis)
{
    x = option(c->config, "axis") || written_for_tensorflow(c) ? x : flattened(g, x);
    *axis = axis_within(c, integer(g, c, "axis", 0), x->shape.rank);
    return x;
}

Node *op_arg_extreme(Graph *g, LayerCall *c)
{
    int axis;
    Node *x = operand(g, c, "x"), *searched = along_one_axis(g, c, x, &axis);
    Node *y = OP(c->l, op_of(c), IN(searched), WITH({"axis", a_number(axis)}));
    Shape shape = y->shape;
    while (option_flag(c->config, "keepdims", false) && shape.rank < x->shape.rank)
        shape = shape_inserting(g, shape, axis, 1);
    return cast(g, reshape(g, y, shape),
                option_dtype(c, "dtype", written_for_tensorflow(c) ? DT_INT64 : DT_INT32));
}

Node *op_scan(Graph *g, LayerCall *c)
{
    int axis;
    Node *x = along_one_axis(g, c, as_asked(g, c, operand(g, c, "x")), &axis);
    return OP(c->l, op_of(c), IN(x),
              WITH({"axis", a_number(axis)},
                   {"exclusive", a_flag(option_flag(c->config, "exclusive", false))},
                   {"reverse", a_flag(option_flag(c->config, "reverse", false))}));
}

static Node *vector_norm(Graph *g, Node *x, Axes axes, double order)
{
    if (order == 2)
        return apply(g, FN_sqrt, sum(g, mul(g, x, x), axes));
    Node *sizes = apply(g, FN_abs, x);
    if (isinf(order))
        return reduce(g, order > 0 ? FN_maximum : FN_minimum, sizes, axes);
    if (order == 1)
        return sum(g, sizes, axes);
    Node *total = sum(g, apply2(g, FN_power, sizes, like(g, sizes, order)), axes);
    return apply2(g, FN_power, total, like(g, total, 1 / order));
}

/* Over two axes a numbered order is that of a matrix. */
Node *op_norm(Graph *g, LayerCall *c)
{
    Node *x = as_float(g, operand(g, c, "x"));
    Axes axes = operand_axes(g, c, x);
    bool euclidean = !option(c->config, "ord") ||
                     word_place("euclidean fro", json_text(c->config, "ord", "")) >= 0;
    bool of_vectors =
        !(axes & (axes - 1)) || (written_for_tensorflow(c) && !option(c->config, "axis"));
    double order = euclidean ? 2 : option_number(c, "ord", 2);
    require(c, euclidean || (of_vectors && order != 0), ERR_INVALID_MODEL,
            "the norm of order %g over these axes is not supported", order);
    return reduced(g, c, vector_norm(g, x, axes, order), axes);
}

/* TensorFlow's epsilon bounds the square of the length, and Keras's the length. */
Node *op_normalize(Graph *g, LayerCall *c)
{
    Node *x = as_float(g, operand(g, c, "x"));
    Axes axes = operand_axes(g, c, x);
    if (written_for_tensorflow(c))
        return unit_length(g, x, axes, option_number(c, "epsilon", 1e-12));
    double least = option_number(c, "epsilon", 1e-7), order = option_number(c, "order", 2);
    if (order == 2)
        return unit_length(g, x, axes, least * least);
    require(c, order >= 1 && !(axes & (axes - 1)), ERR_INVALID_MODEL,
            "the order %g over these axes is not supported", order);
    Node *length = vector_norm(g, x, axes, order);
    return divide(g, x, maximum(g, length, like(g, length, least)));
}

Node *op_top_k(Graph *g, LayerCall *c)
{
    require(c, option_flag(c->config, "sorted", true), ERR_UNSUPPORTED_MODEL,
            "sorted=False, which leaves the order open, is not supported");
    c->l->outputs = lowering_call(c->l, "TopK", &(Value){operand(g, c, "x")}, 1,
                                  WITH({"k", a_number(integer(g, c, "k", 1))}));
    return NULL;
}

/* As in NumPy, a vector is a matrix for the time of the product. */
Node *op_matmul(Graph *g, LayerCall *c)
{
    Node **x = operand_pair(g, c, "x1", "x2").at;
    bool row = x[0]->shape.rank == 1, column = x[1]->shape.rank == 1;
    bool turn_a =
        option_flag(c->config, "transpose_a", false) || option_flag(c->config, "adjoint_a", false);
    bool turn_b =
        option_flag(c->config, "transpose_b", false) || option_flag(c->config, "adjoint_b", false);
    Node *y = OP(c->l, "BatchMatMul",
                 IN(row ? reshape(g, x[0], SHAPE(1, x[0]->size)) : x[0],
                    column ? reshape(g, x[1], SHAPE(x[1]->size, 1)) : x[1]),
                 WITH({"transposeA", a_flag(turn_a)}, {"transposeB", a_flag(turn_b)}));
    return squeeze(g, y,
                   (row ? AXIS(y->shape.rank - 2) : 0) | (column ? AXIS(y->shape.rank - 1) : 0));
}

/* Sums over `count` pairs of axes. `listed` has those of the first operand and then those of the
 * second. Without it, the first's last axes meet the second's first. */
static Node *summed_product(LayerCall *c, Node **x, int count, const double *listed)
{
    int rank[] = {x[0]->shape.rank, x[1]->shape.rank};
    require(c, count >= 0 && count <= MIN(rank[0], rank[1]) && MAX(rank[0], rank[1]) <= MAX_RANK,
            ERR_INVALID_MODEL, "axes must pair axes of the two operands");
    char letters[2][MAX_RANK + 1] = {{0}}, kept[2 * MAX_RANK + 1] = {0};
    for (int side = 0, used = 0; side < 2; side++) {
        for (int i = 0; i < count; i++) {
            double axis = listed ? listed[side * count + i] : side ? i : i - count;
            letters[side][axis_within(c, axis, rank[side])] = (char)('z' - i);
        }
        for (int axis = 0; axis < rank[side]; axis++) {
            if (!letters[side][axis]) {
                letters[side][axis] = kept[used] = (char)('a' + used);
                used++;
            }
        }
    }
    const char *equation = scope_printf(c->scope, "%s,%s->%s", letters[0], letters[1], kept);
    return OP(c->l, "Einsum", x, 2, WITH({"equation", a_string(equation)}));
}

Node *op_tensordot(Graph *g, LayerCall *c)
{
    Node **x = operand_pair(g, c, "x1", "x2").at;
    if (!cJSON_IsArray(option(c->config, "axes")))
        return summed_product(c, x, integer(g, c, "axes", 2), NULL);
    AttrValue axes = integers(g, c, "axes");
    return summed_product(c, x, axes.count % 2 ? -1 : axes.count / 2, axes.numbers);
}

Node *op_dot(Graph *g, LayerCall *c)
{
    Node **x = operand_pair(g, c, "x1", "x2").at;
    int least = MIN(x[0]->shape.rank, x[1]->shape.rank);
    return summed_product(c, x, MIN(least, 1), (double[]){-1, x[1]->shape.rank > 1 ? -2 : -1});
}

Node *op_einsum(Graph *g, LayerCall *c)
{
    NodeList x = operand_list(g, c, "operands");
    return OP(c->l, "Einsum", x.at, x.count,
              WITH({"equation", a_string(json_text(c->config, "subscripts", ""))}));
}

Node *op_one_hot(Graph *g, LayerCall *c)
{
    Node *marks = OP(c->l, "OneHot", IN(as_indices(g, operand(g, c, "x"))),
                     WITH({"depth", a_number(integer(g, c, "num_classes", -1))},
                          {"onValue", a_number(option_number(c, "on_value", 1))},
                          {"offValue", a_number(option_number(c, "off_value", 0))},
                          {"dtype", a_string(dtype_name(option_dtype(c, "dtype", DT_FLOAT32)))}));
    int rank = marks->shape.rank;
    return move_axis(g, marks, rank - 1, axis_within(c, integer(g, c, "axis", -1), rank));
}
