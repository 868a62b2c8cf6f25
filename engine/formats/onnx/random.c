/* ONNX's random ops. It names no generator, so a seed repeats our numbers and not another
 * runtime's. */
#include "engine/formats/onnx/call.h"

#include <math.h>

enum { UNIFORM, NORMAL };

/* The attrs of one of our random ops, and after them any seed. */
static Attrs seeded(OnnxCall *c, Attrs given)
{
    Attrs attrs = {0};
    for (int i = 0; i < given.count; i++)
        PUSH(c->scope, attrs, given.at[i]);
    if (onnx_attribute(c->node, "seed"))
        PUSH(c->scope, attrs, (Attr){"seed", a_number(onnx_float(c, "seed", 0))});
    return attrs;
}

static Node *standard(OnnxCall *c, int kind, DType dtype, Shape shape)
{
    require(c, dtype_is_float(dtype), ERR_DTYPE_MISMATCH, "it cannot draw %s", dtype_name(dtype));
    return lowering_op(
        c->l, kind == NORMAL ? "RandomStandardNormal" : "RandomUniform", NULL, 0,
        seeded(c, WITH({"shape", a_list(c->l, shape)}, {"dtype", a_string(dtype_name(dtype))})));
}

static Node *draw(Graph *g, OnnxCall *c)
{
    const Node *model = c->x[0];
    Node *y = standard(c, c->variant, onnx_dtype(c, "dtype", model ? model->dtype : DT_FLOAT32),
                       model ? model->shape : onnx_shape(c, onnx_list(c, NO_INPUT, "shape")));
    double start = onnx_float(c, c->variant == NORMAL ? "mean" : "low", 0),
           spread =
               c->variant == NORMAL ? onnx_float(c, "scale", 1) : onnx_float(c, "high", 1) - start;
    require(c, isfinite(start) && isfinite(spread), ERR_INVALID_MODEL,
            "its parameters must be finite");
    return offset(g, scale(g, y, spread), start);
}

static Node *bernoulli(Graph *g, OnnxCall *c)
{
    Node *chance = c->x[0];
    return cast(g, less(g, standard(c, UNIFORM, chance->dtype, chance->shape), chance),
                onnx_dtype(c, "dtype", chance->dtype));
}

static Node *multinomial(Graph *g, OnnxCall *c)
{
    int samples = onnx_size(c, onnx_int(c, "sample_size", 1), 0);
    return cast(g,
                OP(c->l, "Multinomial", IN(onnx_input(c, 0, 2, 2)),
                   seeded(c, WITH({"numSamples", a_number(samples)}))),
                onnx_dtype(c, "dtype", DT_INT32));
}

// clang-format off
const OnnxOp ONNX_RANDOM[] = {
    {"RandomUniform", draw, "", "dtype seed low high shape", UNIFORM},
    {"RandomUniformLike", draw, "a", "dtype seed low high", UNIFORM},
    {"RandomNormal", draw, "", "dtype seed mean scale shape", NORMAL},
    {"RandomNormalLike", draw, "a", "dtype seed mean scale", NORMAL},
    {"Bernoulli", bernoulli, "F", "dtype seed"},
    {"Multinomial", multinomial, "F", "dtype seed sample_size"},
    {0},
};
// clang-format on
