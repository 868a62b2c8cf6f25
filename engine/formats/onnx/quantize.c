/* ONNX's quantised ops. Their values are exact, and their gradients are those of the float model
 * that they stand for, as if nothing were rounded or clipped.
 *
 * Quantising gives cast(STAND_IN(rounded, exact)). When integers become floats again, the integer
 * nodes back to such a cast are built a second time in floats, and the gradient goes to that copy:
 *
 *     y = cast(matmul(q, w))    becomes    y = STAND_IN(cast(matmul(q, w)), matmul(exact, cast(w)))
 */
#include "engine/formats/onnx/quantize.h"

#include "engine/formats/onnx/window.h"

typedef struct {
    Graph *g;
    DType dtype;
    Table copies; /* by node id; a node itself if it stands for no float */
} Shadow;

static bool is_conversion(const Node *x)
{
    return x->kind == NODE_MAP && FUNCTIONS[x->function].result == 'c';
}

/* Whether its twin for floats is the row before. */
static bool has_float_twin(Function f)
{
    return f == FN_add_int || f == FN_subtract_int || f == FN_multiply_int || f == FN_negate_int ||
           f == FN_maximum_int || f == FN_minimum_int;
}

static bool carries_values(const Node *x, int input)
{
    bool is_index = input == 1 && (x->kind == NODE_GATHER || x->kind == NODE_SCATTER);
    bool computes = x->kind == NODE_MAP || x->kind == NODE_REDUCE;
    return dtype_is_integer(x->in[input]->dtype) && !is_index && x->kind != NODE_ARGSORT &&
           (!computes || is_conversion(x) || has_float_twin(x->function));
}

static Node *copy_of(const Shadow *s, const Node *x)
{
    return table_get(&s->copies, &x->id, sizeof x->id);
}

static Node *copy_in_floats(const Shadow *s, Node *x)
{
    Graph *g = s->g;
    if (is_conversion(x) && x->in[0]->kind == NODE_STAND_IN)
        return cast(g, x->in[0], s->dtype);
    Node **in = NEW(g->scope, Node *, x->inputs), twin = *x;
    bool any = false;
    for (int i = 0; i < x->inputs; i++)
        any |= carries_values(x, i) && copy_of(s, x->in[i]) != x->in[i];
    if (!any)
        return x;
    for (int i = 0; i < x->inputs; i++)
        in[i] = carries_values(x, i) ? cast(g, copy_of(s, x->in[i]), s->dtype) : x->in[i];
    if (is_conversion(x) || x->kind == NODE_MARK)
        return in[0];
    twin.dtype = s->dtype;
    twin.function -= x->kind == NODE_MAP || x->kind == NODE_REDUCE;
    twin.value = scalar_of(s->dtype, scalar_number(x->dtype, x->value));
    return graph_rebuild(g, &twin, in);
}

Node *cast_straight_through(Graph *g, Node *x, DType dtype)
{
    if (!dtype_is_integer(x->dtype) || !dtype_is_float(dtype))
        return cast(g, x, dtype);
    Shadow s = {g, DTYPES[dtype].held_as, {scope_child(g->scope)}};
    NodeList stack = {0};
    PUSH(s.copies.scope, stack, x);
    while (stack.count) {
        Node *top = stack.at[stack.count - 1];
        int waiting = stack.count;
        for (int i = 0; i < top->inputs && !copy_of(&s, top); i++)
            if (carries_values(top, i) && !copy_of(&s, top->in[i]))
                PUSH(s.copies.scope, stack, top->in[i]);
        if (stack.count > waiting)
            continue;
        Node *copy = copy_of(&s, top) ? copy_of(&s, top) : copy_in_floats(&s, top);
        table_entry(&s.copies, &top->id, sizeof top->id)->value = copy;
        stack.count--;
    }
    Node *copy = copy_of(&s, x);
    scope_free(s.copies.scope);
    return copy == x ? cast(g, x, dtype) : stand_in(g, cast(g, x, dtype), cast(g, copy, dtype));
}

/* A scale or a zero point for each element of x: one for all, one along an axis, or one for each
 * block along it. */
static Node *spread(Graph *g, OnnxCall *c, Node *values, const Node *x)
{
    int block = onnx_size(c, onnx_int(c, "block_size", 0), 0), rank = x->shape.rank;
    if (values->size == 1)
        return reshape(g, values, SCALAR);
    int axis = onnx_axis(c, onnx_int(c, "axis", 1), rank);
    if (!block)
        return broadcast(g, onnx_along(c, values, axis, rank), x->shape);
    require(c,
            values->shape.rank == rank &&
                values->shape.dim[axis] == CEIL_DIV(x->shape.dim[axis], block),
            ERR_SHAPE_MISMATCH, "the scales do not fit blocks of %d", block);
    Node *place = positions(g, SHAPE(x->shape.dim[axis]));
    return broadcast(
        g, take(g, values, apply2(g, FN_floor_divide, place, like(g, place, block)), axis),
        x->shape);
}

/* `steps` is in units of the scale. */
static Node *quantized(Graph *g, Node *steps, Node *zero)
{
    Node *shift = cast(g, zero, steps->dtype), *rounded = add(g, apply(g, FN_round, steps), shift);
    rounded = clip(g, rounded, DTYPES[zero->dtype].least, DTYPES[zero->dtype].greatest);
    return cast(g, stand_in(g, rounded, add(g, steps, shift)), zero->dtype);
}

/* `zero` may be NULL. */
static Node *centred(Graph *g, Node *x, Node *zero)
{
    x = cast(g, x, DT_INT32);
    return zero ? sub(g, x, cast(g, zero, DT_INT32)) : x;
}

static Node *quantize_linear(Graph *g, OnnxCall *c)
{
    DType precision = onnx_dtype(c, "precision", c->l->in[1].real->dtype),
          dtype = onnx_dtype(c, "output_dtype", DT_UINT8);
    require(c, dtype_is_float(precision) && dtype_is_integer(dtype), ERR_UNSUPPORTED_MODEL,
            "it must turn floats into integers");
    Node *x = c->x[0],
         *steps = divide(g, cast(g, x, precision), cast(g, spread(g, c, c->x[1], x), precision));
    return quantized(g, cast(g, steps, DTYPES[precision].held_as),
                     c->x[2] ? spread(g, c, c->x[2], x) : fill(g, dtype, SCALAR, 0));
}

static Node *dequantize_linear(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0], *steps = centred(g, x, c->x[2] ? spread(g, c, c->x[2], x) : NULL);
    Node *y = mul(g, cast_straight_through(g, steps, c->x[1]->dtype), spread(g, c, c->x[1], x));
    return cast(g, y, onnx_dtype(c, "output_dtype", c->l->in[1].real->dtype));
}

static Node *dynamic_quantize_linear(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0], *all = detach(g, reshape(g, x, SHAPE(x->size))),
         *none = fill(g, x->dtype, SCALAR, 0);
    Node *low = minimum(g, squeeze(g, reduce(g, FN_minimum, all, AXIS(0)), AXIS(0)), none),
         *range = sub(g, maximum(g, squeeze(g, reduce(g, FN_maximum, all, AXIS(0)), AXIS(0)), none),
                      low);
    Node *step =
        where(g, is_zero(g, range), like(g, range, 1), divide(g, range, like(g, range, UINT8_MAX)));
    Node *zero =
        cast(g, apply(g, FN_round, clip(g, divide(g, neg(g, low), step), 0, UINT8_MAX)), DT_UINT8);
    onnx_output(c, quantized(g, divide(g, x, step), zero));
    onnx_output(c, step);
    return zero;
}

/* A vector belongs to the rows of a first operand, or to the filters of a convolution. */
static Node *for_rows(OnnxCall *c, Node *values, int rank)
{
    return values && values->shape.rank == 1 ? onnx_along(c, values, 0, rank) : values;
}

static Node *integer_product(Graph *g, OnnxCall *c, Node *a, Node *zero_a, Node *b, Node *zero_b,
                             Node *bias)
{
    if (!c->variant)
        return onnx_product(c, centred(g, a, for_rows(c, zero_a, 2)), centred(g, b, zero_b));
    return onnx_convolve(g, c, centred(g, a, zero_a),
                         centred(g, b, for_rows(c, zero_b, b->shape.rank)),
                         bias ? cast(g, bias, DT_INT32) : NULL);
}

static Node *integer_op(Graph *g, OnnxCall *c)
{
    return integer_product(g, c, c->x[0], c->x[2], c->x[1], c->x[3], NULL);
}

static Node *linear_op(Graph *g, OnnxCall *c)
{
    enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, Y_SCALE, Y_ZERO, BIAS };
    Node *const *x = c->x, *sums = integer_product(g, c, x[A], x[A_ZERO], x[B], x[B_ZERO], x[BIAS]);
    Node *by_filter = c->variant ? onnx_along(c, x[B_SCALE], 1, sums->shape.rank) : x[B_SCALE];
    Node *factor =
        divide(g, mul(g, for_rows(c, x[A_SCALE], 2), by_filter), for_rows(c, x[Y_SCALE], 2));
    return quantized(g, mul(g, cast_straight_through(g, sums, factor->dtype), factor),
                     for_rows(c, x[Y_ZERO], 2));
}

// clang-format off
const OnnxOp ONNX_QUANTIZE[] = {
    {"QuantizeLinear", quantize_linear, "nf?i", "axis block_size output_dtype precision saturate"},
    {"DequantizeLinear", dequantize_linear, "If?I", "axis block_size output_dtype"},
    {"DynamicQuantizeLinear", dynamic_quantize_linear, "F"},
    {"MatMulInteger", integer_op, "ii?ii"},
    {"ConvInteger", integer_op, "ii?ii", WINDOW_ATTRIBUTES " group", true},
    {"QLinearMatMul", linear_op, "iFiiFiFi"},
    {"QLinearConv", linear_op, "iFiiFiFi?i", WINDOW_ATTRIBUTES " group", true},
    {0},
};
// clang-format on
