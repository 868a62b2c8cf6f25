/* Ops that make a tensor from a description. */
#include "engine/ops/attrs.h"

#include <math.h>

static DType real_dtype(Call *c)
{
    DType dtype = attr_dtype(c, "dtype");
    require(c, dtype != DT_COMPLEX64, ERR_DTYPE_MISMATCH, "%s cannot make complex64", c->op->name);
    return dtype;
}

static Node *filled(Graph *g, Call *c, DType dtype, Shape shape, Number value)
{
    if (dtype != DT_COMPLEX64)
        return fill(g, dtype, shape, value);
    return output_value(c,
                        (Value){fill(g, DT_FLOAT32, shape, value), fill(g, DT_FLOAT32, shape, 0)});
}

static Node *fill_op(Graph *g, Call *c)
{
    bool is_flag = !attr(c, "dtype") && attr(c, "value")->kind == VALUE_FLAG;
    DType dtype = is_flag ? DT_BOOL : attr_dtype(c, "dtype");
    Number value = attr_value(c, "value", dtype);
    return filled(g, c, dtype, attr_shape(c, "shape"), value);
}

static Node *fill_like(Graph *g, Call *c)
{
    return filled(g, c, value_dtype(input_value(c, 0)), c->in[0]->shape, c->op->variant);
}

/* start + i * step. Measuring from the element nearest to zero keeps that one and its neighbours
 * accurate, where two large terms would cancel. */
static Node *progression(Graph *g, DType dtype, double count, double start, double step)
{
    Shape shape = SCALAR;
    shape_push(g, &shape, (int64_t)fmin(count, INT32_MAX));
    double nearest = step ? fmax(0, fmin(round(-start / step), count - 1)) : 0;
    Node *steps = cast(g, offset(g, positions(g, shape), -nearest), DTYPES[dtype].held_as);
    return cast(g, offset(g, scale(g, steps, step), start + nearest * step), dtype);
}

static Number finite_attr(Call *c, const char *name, DType dtype)
{
    Number value = attr_value(c, name, dtype);
    require(c, isfinite(value), ERR_INVALID_ATTR, "%s must be finite", name);
    return value;
}

static Node *range(Graph *g, Call *c)
{
    DType dtype = real_dtype(c);
    require(c, dtype != DT_BOOL, ERR_DTYPE_MISMATCH, "Range cannot make bool");
    Number start = finite_attr(c, "start", dtype), step = finite_attr(c, "step", dtype);
    require(c, step != 0, ERR_INVALID_ATTR, "step must not be 0");
    Number stop = finite_attr(c, "stop", MAX(dtype, DT_FLOAT32));
    step = step == 1 && stop < start ? -1 : step; /* as in TensorFlow.js */
    if (dtype_is_float(dtype)) {
        double count = ceil(((double)stop - (double)start) / (double)step);
        return progression(g, dtype, fmax(count, 0), (double)start, (double)step);
    }
    Shape shape = SCALAR;
    shape_push(g, &shape, (int64_t)fminl(fmaxl(ceill((stop - start) / step), 0), INT32_MAX));
    Node *steps = cast(g, positions(g, shape), DTYPES[dtype].held_as);
    return cast(g, offset(g, scale(g, steps, step), start), dtype);
}

static Node *lin_space(Graph *g, Call *c)
{
    DType dtype = attr_float_dtype(c, "dtype");
    double start = (double)finite_attr(c, "start", dtype),
           stop = (double)finite_attr(c, "stop", dtype);
    int count = attr_at_least(c, "num", 1);
    if (count == 1)
        return fill(g, dtype, SHAPE(1), start);
    Node *y = progression(g, dtype, count, start, (stop - start) / (count - 1)),
         *i = positions(g, y->shape);
    y = where(g, is_zero(g, i), like(g, y, start), y);
    return where(g, equal(g, i, like(g, i, count - 1)), like(g, y, stop), y);
}

static Node *one_hot(Graph *g, Call *c)
{
    DType dtype = real_dtype(c);
    Node *on = fill(g, dtype, SCALAR, attr_value(c, "onValue", dtype));
    Node *off = fill(g, dtype, SCALAR, attr_value(c, "offValue", dtype));
    Shape depth = SCALAR, indices = c->in[0]->shape;
    shape_push(g, &depth, attr_at_least(c, "depth", 0));
    shape_push(g, &indices, 1);
    return where(g, equal(g, reshape(g, c->in[0], indices), positions(g, depth)), on, off);
}

// clang-format off
const Op CREATE_OPS[] = {
    {"Fill", "A tensor with one value throughout.", fill_op,
     .attrs = {{"shape", ATTR_INTS}, {"value", ATTR_NUMBER}, {"dtype", ATTR_STRING, MAY_BE_ABSENT}}},
    {"ZerosLike", "Zeros in the shape and dtype of x.", fill_like, {{"x", COMPLEX}}, .variant = 0},
    {"OnesLike", "Ones in the shape and dtype of x.", fill_like, {{"x", COMPLEX}}, .variant = 1},
    {"Range", "The numbers from start to before stop.", range,
     .attrs = {{"start", ATTR_NUMBER}, {"stop", ATTR_NUMBER}, {"step", ATTR_NUMBER, OR_NUMBER(1)}, {"dtype", ATTR_STRING, MAY_BE_ABSENT}}},
    {"LinSpace", "num evenly spaced numbers from start to stop.", lin_space,
     .attrs = {{"start", ATTR_NUMBER}, {"stop", ATTR_NUMBER}, {"num", ATTR_INT}, {"dtype", ATTR_STRING, MAY_BE_ABSENT}}},
    {"OneHot", "Adds an axis that is onValue at each index. An index out of range marks nothing.", one_hot, {{"indices", INDEX | SATURATES}},
     {{"depth", ATTR_INT}, {"onValue", ATTR_NUMBER, OR_NUMBER(1)}, {"offValue", ATTR_NUMBER, OR_NUMBER(0)}, {"dtype", ATTR_STRING, OR_STRING("int32")}}},
    {0},
};
// clang-format on
