/* ONNX's normalisations. Their statistics are at least float32, which is all that stash_type asks.
 */
#include "engine/ops/normalize.h"
#include "engine/formats/onnx/call.h"

static Node *by_channel(OnnxCall *c, int input, int rank)
{
    Node *values = cast(c->l->g, c->x[input], c->x[0]->dtype);
    return values->shape.rank > 1 ? values : onnx_along(c, values, 1, rank);
}

static Node *batch_norm(Graph *g, OnnxCall *c)
{
    enum { X, GAIN, BIAS, MEAN, VARIANCE };
    Node *x = onnx_input(c, X, 1, MAX_RANK);
    int rank = x->shape.rank;
    double epsilon = onnx_float(c, "epsilon", 1e-5), momentum = onnx_float(c, "momentum", 0.9);
    Node *gain = by_channel(c, GAIN, rank), *bias = by_channel(c, BIAS, rank),
         *stored[] = {by_channel(c, MEAN, rank), by_channel(c, VARIANCE, rank)};
    if (!onnx_int(c, "training_mode", 0))
        return affine(g, sub(g, x, stored[0]),
                      mul(g, gain, apply(g, FN_rsqrt, offset(g, stored[1], epsilon))), bias);
    Normalized n = normalized(g, x, (AXIS(rank) - 1) & ~AXIS(1), epsilon, true);
    onnx_output(c, affine(g, n.y, gain, bias));
    for (int i = 0; i < 2; i++)
        onnx_output(c, onnx_reshape(c,
                                    add(g, scale(g, stored[i], momentum),
                                        scale(g, i ? n.variance : n.mean, 1 - momentum)),
                                    c->x[MEAN + i]->shape));
    return NULL;
}

/* Before opset 21, GroupNormalization has a gain and a bias for each group. */
static Node *group_norm(Graph *g, OnnxCall *c)
{
    Node *x = onnx_input(c, 0, 2, MAX_RANK);
    int rank = x->shape.rank, channels = x->shape.dim[1],
        groups = onnx_size(c, onnx_int(c, "num_groups", channels), 1);
    require(c, channels % groups == 0, ERR_SHAPE_MISMATCH, "%d channels do not make %d groups",
            channels, groups);
    Node *y = onnx_reshape(
        c, x, SHAPE(x->shape.dim[0], groups, (int)(shape_span(&x->shape, 1, rank) / groups)));
    y = normalized(g, y, AXIS(2), onnx_float(c, "epsilon", 1e-5), true).y;
    y = c->x[1]->size == groups ? y : reshape(g, y, x->shape);
    return reshape(g,
                   affine(g, y, by_channel(c, 1, y->shape.rank), by_channel(c, 2, y->shape.rank)),
                   x->shape);
}

static Node *layer_norm(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0];
    bool centred = c->variant;
    int rank = x->shape.rank, axis = onnx_axis(c, onnx_int(c, "axis", -1), rank);
    Normalized n =
        normalized(g, x, AXIS(rank) - AXIS(axis), onnx_float(c, "epsilon", 1e-5), centred);
    onnx_output(c, affine(g, n.y, c->x[1], c->x[2]));
    if (centred)
        onnx_output(c, n.mean);
    return n.factor;
}

static Node *skip_layer_norm(Graph *g, OnnxCall *c)
{
    bool centred = c->variant;
    Node *x =
        affine(g, add(g, onnx_input(c, 0, 1, MAX_RANK), c->x[1]), NULL, c->x[centred ? 4 : 3]);
    Normalized n =
        normalized(g, x, AXIS(x->shape.rank - 1), onnx_float(c, "epsilon", 1e-12), centred);
    onnx_output(c, affine(g, n.y, c->x[2], centred ? c->x[3] : NULL));
    onnx_output(c, n.mean);
    onnx_output(c, n.factor);
    return x;
}

static Node *looked_up(Graph *g, OnnxCall *c, Node *ids, int table)
{
    Node *rows = onnx_input(c, table, 2, 2);
    return take(g, rows, onnx_indices(c, ids, rows->shape.dim[0]), 0);
}

/* Its second output is the length of each example, which is what the fused Attention masks by. */
static Node *embed_layer_norm(Graph *g, OnnxCall *c)
{
    enum { IDS, SEGMENTS, WORDS, PLACES, SEGMENT_TABLE, GAIN, BIAS, MASK, POSITIONS };
    Node *ids = onnx_input(c, IDS, 2, 2), *x = looked_up(g, c, ids, WORDS);
    x = affine(g, x, NULL,
               looked_up(g, c,
                         c->x[POSITIONS] ? c->x[POSITIONS] : positions(g, SHAPE(ids->shape.dim[1])),
                         PLACES));
    if (c->x[SEGMENTS])
        x = affine(g, x, NULL, looked_up(g, c, c->x[SEGMENTS], SEGMENT_TABLE));
    DType dtype = c->l->in[WORDS].real->dtype;
    onnx_output(c,
                cast(g,
                     affine(g, normalized(g, x, AXIS(2), onnx_float(c, "epsilon", 1e-12), true).y,
                            c->x[GAIN], c->x[BIAS]),
                     dtype));
    Node *counted = c->x[MASK] ? cast(g, is_positive(g, onnx_input(c, MASK, 2, 2)), DT_INT32)
                               : fill(g, DT_INT32, ids->shape, 0);
    onnx_output(c, squeeze(g, sum(g, counted, AXIS(1)), AXIS(1)));
    return cast(g, x, dtype);
}

static Node *lp_norm(Graph *g, OnnxCall *c)
{
    Node *x = c->x[0];
    Axes axis = AXIS(onnx_axis(c, onnx_int(c, "axis", -1), x->shape.rank));
    int64_t p = onnx_int(c, "p", 2);
    require(c, p == 1 || p == 2, ERR_INVALID_MODEL, "p must be 1 or 2");
    Node *norm =
        p == 1 ? sum(g, apply(g, FN_abs, x), axis) : apply(g, FN_sqrt, sum(g, mul(g, x, x), axis));
    return unless(g, is_zero(g, norm), divide(g, x, norm));
}

static Node *mean_variance_norm(Graph *g, OnnxCall *c)
{
    Numbers given = onnx_list(c, NO_INPUT, "axes");
    Node *x = c->x[0];
    Normalized n = normalized(
        g, x, onnx_axes(c, given.at ? given : (Numbers){(Number[]){0, 2, 3}, 3}, x->shape.rank), 0,
        true);
    return divide(g, sub(g, x, n.mean), offset(g, apply(g, FN_sqrt, n.variance), 1e-9));
}

static Node *local_response(Graph *g, OnnxCall *c)
{
    Node *x = around(g, onnx_input(c, 0, 2, MAX_RANK), 1, 2);
    int size = onnx_size(c, onnx_int(c, "size", 0), 1);
    IndexMap map = map_constant(shape_inserting(g, x->shape, 2, size), x->shape);
    map.step[0][0] = map.step[1][1] = map.step[1][2] = map.step[2][3] = 1;
    map.offset[1] = -((size - 1) / 2);
    Node *energy = squeeze(g, sum(g, view(g, mul(g, x, x), &map), AXIS(2)), AXIS(2));
    Node *base =
        offset(g, scale(g, energy, onnx_float(c, "alpha", 1e-4) / size), onnx_float(c, "bias", 1));
    return reshape(
        g, mul(g, x, apply2(g, FN_power, base, like(g, base, -onnx_float(c, "beta", 0.75)))),
        c->x[0]->shape);
}

// clang-format off
const OnnxOp ONNX_NORMALIZE[] = {
    {"BatchNormalization", batch_norm, "Fffff", "epsilon momentum training_mode spatial is_test"},
    {"InstanceNormalization", group_norm, "FFF", "epsilon"},
    {"GroupNormalization", group_norm, "FFF", "epsilon num_groups stash_type"},
    {"LayerNormalization", layer_norm, "Ff?f", "axis epsilon stash_type", true},
    {"RMSNormalization", layer_norm, "Ff", "axis epsilon stash_type", false},
    {"SimplifiedLayerNormalization", layer_norm, "Ff", "axis epsilon stash_type", false},
    {"com.microsoft:SkipLayerNormalization", skip_layer_norm, "FFF?FF", "epsilon", true},
    {"com.microsoft:SkipSimplifiedLayerNormalization", skip_layer_norm, "FFF?F", "epsilon", false},
    {"com.microsoft:EmbedLayerNormalization", embed_layer_norm, "i?iFFFFFii", "epsilon mask_index_type"},
    {"LpNormalization", lp_norm, "F", "axis p"},
    {"MeanVarianceNormalization", mean_variance_norm, "F", "axes"},
    {"LRN", local_response, "F", "alpha beta bias size"},
    {0},
};
// clang-format on
