/* Products, convolutions, pools and normalisation. */
#include "engine/formats/tensorflow/ops_fused.h"
#include "engine/ops/window.h"

#include <string.h>

/* Of a list that also has an entry for the batch and one for the channels. */
static AttrValue spatial_entries(Lowering *l, AttrValue value)
{
    if (value.kind != VALUE_NUMBERS || value.count <= 2)
        return value;
    bool first = node_channels_first(l);
    require(l,
            (value.numbers[0] == 1 && value.numbers[first ? 1 : value.count - 1] == 1) ||
                graph_node_of(l)->context->lenient,
            ERR_UNSUPPORTED_MODEL,
            "a window, stride or dilation along the batch or the channels is not supported");
    value.numbers += 1 + first;
    value.count -= 2;
    return value;
}

/* A name, or the pairs of "explicit_paddings". */
static AttrValue padding_scheme(Lowering *l, AttrValue value)
{
    if (!value.string || strcmp(value.string, "EXPLICIT") != 0)
        return lower_case(l, value);
    AttrValue given = node_attr(l, "explicit_paddings");
    if (given.kind != VALUE_NUMBERS || given.count % 2 || given.count < 4)
        return (AttrValue){VALUE_OTHER};
    double *numbers = scope_copy(l->scope, given.numbers, (size_t)given.count * sizeof *numbers);
    /* A pool is applied with its channels last, so their pair moves too. */
    if (node_channels_first(l) && is_one_of("data_format", row_of(l)->reads)) {
        memmove(numbers + 2, numbers + 4, (size_t)(given.count - 4) * sizeof *numbers);
        memcpy(numbers + given.count - 2, given.numbers + 2, 2 * sizeof *numbers);
    }
    return (AttrValue){VALUE_PAIRS, given.count, .numbers = numbers};
}

/* TensorFlow's has the filter first. */
static Node *backprop_input(Graph *g, Lowering *l)
{
    (void)g;
    Value operands[] = {{lowering_input(l, 2)}, {lowering_input(l, 1)}};
    return first_of(row_apply(l, (ValueList){operands, 2}, NO_ATTRS));
}

/* The terms are summed in the dtype of the result. */
static Node *widening_product(Graph *g, Lowering *l)
{
    ValueList operands = row_operands(l);
    for (int i = 0; i < operands.count; i++) {
        Node *x = operands.at[i].real;
        operands.at[i].real = cast(g, x, dtype_part(node_dtype(l, "Tout", x->dtype)));
    }
    return first_of(row_apply(l, operands, NO_ATTRS));
}

static AttrValue window_list(Lowering *l, const char *name, int input)
{
    return input < graph_node_of(l)->data_inputs ? node_input_value(l, input) : node_attr(l, name);
}

/* The window may also span channels alone, if it steps by its own size. */
static Node *max_pool(Graph *g, Lowering *l)
{
    AttrValue size = window_list(l, "ksize", 1), strides = window_list(l, "strides", 2);
    Node *x = lowering_input(l, 0);
    if (l->host->pending)
        return NULL;
    if (size.kind != VALUE_NUMBERS || size.count != 4 || size.numbers[3] == 1 ||
        node_channels_first(l))
        return channels_last(g, l);
    bool tiles = strides.kind == VALUE_NUMBERS && strides.count == 4 && x->shape.rank == 4 &&
                 size.numbers[3] >= 1 && size.numbers[3] <= MAX_ELEMENTS;
    for (int axis = 0; tiles && axis < 4; axis++)
        tiles =
            size.numbers[axis] == strides.numbers[axis] && (axis == 3 || size.numbers[axis] == 1);
    require(l, tiles, ERR_UNSUPPORTED_MODEL,
            "a window along the channels must span no other axis, and step by its own size");
    Shape shape = x->shape;
    int depth = (int)size.numbers[3];
    require(l, shape.dim[3] % depth == 0, ERR_SHAPE_MISMATCH,
            "%d channels do not divide into windows of %d", shape.dim[3], depth);
    shape.dim[3] /= depth;
    Node *y = OP(l, "MaxPool", IN(reshape(g, x, SHAPE(x->size / depth, 1, depth, 1))),
                 WITH({"filterSize", a_list(l, SHAPE(1, depth))}, {"pad", a_string("valid")}));
    return reshape(g, y, shape);
}

/* Each window's pixels, side by side in the channels. */
static Node *extract_patches(Graph *g, Call *c)
{
    Window window;
    Node *x = window_enter(g, c, &window, 2, input_of_rank(c, 0, 4, 4));
    window_attr(c, &window, "filterSize", window.size);
    window_place(c, &window, &x->shape);
    Shape shape = SHAPE(x->shape.dim[0], window.out[0], window.out[1]), loop = shape;
    shape_push(g, &loop, window.size[0]);
    shape_push(g, &loop, window.size[1]);
    shape_push(g, &loop, x->shape.dim[3]);
    shape_push(g, &shape, shape_span(&loop, 3, 6));
    IndexMap map = map_constant(loop, x->shape);
    map.step[0][0] = map.step[3][5] = 1;
    window_slide(&window, &map, 1, 3);
    return reshape(g, view(g, x, &map), shape);
}

/* In training it uses the batch's own statistics, and moves the given ones toward them. */
static Node *batch_norm(Graph *g, Lowering *l)
{
    enum { SCALE, OFFSET, MEAN, VARIANCE };
    Node *x = lowering_input(l, 0), *lists[4], *moved[4];
    require(l, x->shape.rank >= 2, ERR_SHAPE_MISMATCH, "x must have a batch and channels");
    for (int i = SCALE; i <= VARIANCE; i++)
        moved[i] = lists[i] = lowering_input(l, 1 + i);
    x = dtype_is_float(x->dtype) ? x : cast(g, x, DT_FLOAT32);
    if (node_flag(l, "is_training", !graph_node_of(l)->context->lenient)) {
        Axes axes =
            (AXIS(x->shape.rank) - 1) & ~AXIS(node_channels_first(l) ? 1 : x->shape.rank - 1);
        Node *wide = cast(g, x, DTYPES[x->dtype].held_as), *centre = mean(g, wide, axes),
             *deviation = sub(g, wide, centre);
        moved[MEAN] = lists[MEAN] = squeeze(g, centre, axes);
        lists[VARIANCE] = squeeze(g, mean(g, mul(g, deviation, deviation), axes), axes);
        double count = (double)x->size / MAX(centre->size, 1),
               share = node_number(l, "exponential_avg_factor", 1);
        moved[VARIANCE] = scale(g, lists[VARIANCE], count / MAX(count - 1, 1));
        for (int i = MEAN; i <= VARIANCE && share != 1; i++)
            moved[i] = add(g, scale(g, moved[i], share),
                           scale(g, cast(g, lowering_input(l, 1 + i), wide->dtype), 1 - share));
    }
    lowering_output(l, normalised(g, l, x, lists));
    lowering_output(l, moved[MEAN]);
    return moved[VARIANCE];
}

// clang-format off
#define MATMUL {{"transposeA", FROM_ATTR("transpose_a")}, {"transposeB", FROM_ATTR("transpose_b")}}
#define BATCH_MATMUL {{"transposeA", FROM_ATTR("adj_x")}, {"transposeB", FROM_ATTR("adj_y")}}, "BatchMatMul"
#define SPATIAL(name, attr) {name, FROM_ATTR(attr), .filter = spatial_entries}
#define PADDING {"pad", FROM_ATTR("padding"), .filter = padding_scheme}
#define WINDOW SPATIAL("strides", "strides"), PADDING
#define POOL SPATIAL("filterSize", "ksize"), WINDOW
#define CONV WINDOW, SPATIAL("dilations", "dilations"), {"dataFormat", FROM_ATTR("data_format")}
#define EXPLICIT .reads = "explicit_paddings"
#define FOR_INPUT 3, {{"inputShape", FROM_INPUT(0)}, CONV}, .lower = backprop_input
#define FOR_FILTER 3, {{"filterShape", FROM_INPUT(1)}, CONV}
#define FUSED(product, more) .op = (product), .lower = fused, .refusal = fused_refusal, .reads = "fused_ops epsilon leakyrelu_alpha" more
#define ANY_LAYOUT .lower = channels_last, .reads = "data_format"
#define BATCH_NORM 5, .lower = batch_norm, .reads = "data_format epsilon exponential_avg_factor is_training", \
    .outputs = "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"

const GraphOp GRAPH_NETWORK_OPS[] = {
    {"MatMul", 2, MATMUL},
    {"BatchMatMul", 2, BATCH_MATMUL},
    {"BatchMatMulV2", 2, BATCH_MATMUL},
    {"BatchMatMulV3", 2, BATCH_MATMUL, widening_product, .reads = "Tout"},
    {"Einsum", ANY_INPUTS, {{"equation", FROM_ATTR("equation")}}},
    {"BiasAdd", 2, .op = "Add", ANY_LAYOUT},

    {"Conv2D", 2, {CONV}, EXPLICIT},
    {"Conv2DBackpropInput", FOR_INPUT, EXPLICIT},
    {"Conv2DBackpropFilter", FOR_FILTER, EXPLICIT},
    {"DepthwiseConv2dNative", 2, {CONV}, EXPLICIT},
    {"DepthwiseConv2d", 2, {CONV}, "DepthwiseConv2dNative", EXPLICIT},
    {"DepthwiseConv2dNativeBackpropInput", FOR_INPUT, EXPLICIT},
    {"DepthwiseConv2dNativeBackpropFilter", FOR_FILTER, EXPLICIT},
    {"Conv3D", 2, {CONV}},
    {"Conv3DBackpropInputV2", FOR_INPUT},
    {"Conv3DBackpropFilterV2", FOR_FILTER},

    {"_FusedMatMul", ANY_INPUTS, MATMUL, FUSED("MatMul", "")},
    {"_FusedConv2D", ANY_INPUTS, {CONV}, FUSED("Conv2D", " explicit_paddings filter_format")},
    {"_FusedConv3D", ANY_INPUTS, {CONV}, FUSED("Conv3D", "")},
    {"_FusedDepthwiseConv2dNative", ANY_INPUTS, {CONV}, FUSED("DepthwiseConv2dNative", " explicit_paddings")},
    {"FusedDepthwiseConv2dNative", ANY_INPUTS, {CONV}, FUSED("DepthwiseConv2dNative", " explicit_paddings")},

    {"MaxPool", 1, {POOL}, .lower = max_pool, .reads = "data_format explicit_paddings"},
    {"MaxPoolV2", 3, {{"filterSize", FROM_INPUT(1), .filter = spatial_entries}, {"strides", FROM_INPUT(2), .filter = spatial_entries}, PADDING},
     "MaxPool", max_pool, .reads = "data_format"},
    {"MaxPoolWithArgmax", 1, {POOL, {"includeBatchInIndex", FROM_ATTR("include_batch_in_index")}},
     .outputs = "output argmax", .results[1] = TYPE_IN("Targmax", DT_INT64)},
    {"AvgPool", 1, {POOL}, ANY_LAYOUT},
    {"MaxPool3D", 1, {POOL}, ANY_LAYOUT},
    {"AvgPool3D", 1, {POOL}, ANY_LAYOUT},
    {"Dilation2D", 2, {WINDOW, SPATIAL("dilations", "rates")}},
    {"ExtractImagePatches", 1, {SPATIAL("filterSize", "ksizes"), WINDOW, SPATIAL("dilations", "rates")},
     OWN(extract_patches, {{"images", EACH_PART}}, {{"filterSize", ATTR_INTS}, STRIDES, PAD, DILATIONS})},

    {"FusedBatchNorm", BATCH_NORM}, {"FusedBatchNormV2", BATCH_NORM}, {"FusedBatchNormV3", BATCH_NORM},
    {"LRN", 1, {{"depthRadius", FROM_ATTR("depth_radius")}, {"bias", FROM_ATTR("bias")}, {"alpha", FROM_ATTR("alpha")}, {"beta", FROM_ATTR("beta")}}},
    {0},
};
// clang-format on
