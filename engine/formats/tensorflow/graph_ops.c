#include "engine/formats/tensorflow/graph_ops.h"

#include <string.h>

static const GraphNode *self(const Lowering *l)
{
    return l->node->data;
}

static const char *op_of(const Lowering *l)
{
    return self(l)->op->op ? self(l)->op->op : self(l)->op->name;
}

static ValueList operands_of(Lowering *l)
{
    return rules_operands(l, self(l)->op->attrs);
}

/* Applies the row's op with the row's attrs and `more`. No outputs if a stage is pending. */
static ValueList apply_row(Lowering *l, ValueList operands, Attrs more)
{
    Attrs attrs = rules_attrs(l, self(l)->op->attrs);
    for (int i = 0; i < more.count; i++)
        PUSH(l->scope, attrs, more.at[i]);
    return l->host->pending ? (ValueList){0}
                            : lowering_call(l, op_of(l), operands.at, operands.count, attrs);
}

static Node *first_of(ValueList outputs)
{
    return outputs.count ? outputs.at[0].real : NULL;
}

static Node *as_written(Graph *g, Lowering *l)
{
    (void)g;
    l->outputs = apply_row(l, operands_of(l), NO_ATTRS);
    return NULL;
}

Node *graph_op_lower(Graph *g, Lowering *l)
{
    require(l, self(l)->op, ERR_UNSUPPORTED_MODEL, "the op %.60s is not supported", l->node->kind);
    return (self(l)->op->lower ? self(l)->op->lower : as_written)(g, l);
}

/* Applies the row with the first operand replaced. */
static Node *apply_row_to(Lowering *l, Node *x)
{
    ValueList operands = operands_of(l);
    require(l, operands.count, ERR_INVALID_MODEL, "an input is missing");
    operands.at[0] = (Value){x, NULL};
    return first_of(apply_row(l, operands, NO_ATTRS));
}

/* TensorFlow's has the filter first. */
static Node *backprop_input(Graph *g, Lowering *l)
{
    (void)g;
    Value operands[] = {{lowering_input(l, 2)}, {lowering_input(l, 1)}};
    return first_of(apply_row(l, (ValueList){operands, 2}, NO_ATTRS));
}

/* For the ops of ours that know only channels last. */
static Node *channels_last(Graph *g, Lowering *l)
{
    Node *x = lowering_input(l, 0);
    int last = x->shape.rank - 1;
    if (!node_channels_first(l) || last < 2)
        return apply_row_to(l, x);
    Node *y = apply_row_to(l, move_axis(g, x, 1, last));
    return y ? move_axis(g, y, last, 1) : NULL;
}

static Node *pass_on(Graph *g, Lowering *l)
{
    (void)g;
    for (int i = 0; i < self(l)->data_inputs; i++)
        PUSH(l->scope, l->outputs, l->in[i]);
    return NULL;
}

static Node *pass_on_first(Graph *g, Lowering *l)
{
    (void)g;
    lowering_input(l, 0);
    PUSH(l->scope, l->outputs, l->in[0]);
    return NULL;
}

static Node *fused(Graph *g, Lowering *l)
{
    (void)g;
    AttrValue steps = node_attr(l, "fused_ops");
    require(l, steps.kind == VALUE_STRINGS || !steps.count, ERR_INVALID_MODEL,
            "fused_ops must be names");
    bool biased = false;
    const char *activation = "linear";
    for (int i = 0; i < steps.count; i++) {
        const char *name = steps.strings[i];
        biased |= !strcmp(name, "BiasAdd");
        activation =
            !strcmp(name, "BiasAdd") || !strcmp(name, "NoOp") || !*name ? activation : name;
    }
    /* Without a bias, the third input is the weights of Prelu. */
    Value in[4] = {0};
    for (int i = 0; i < MIN(self(l)->data_inputs, 3 + biased); i++)
        in[i + (i >= 2 && !biased)] = l->in[i];
    return first_of(apply_row(l, (ValueList){in, COUNT_OF(in)},
                              WITH({"activation", lower_case(l, a_string(activation))},
                                   {"leakyreluAlpha", node_attr(l, "leakyrelu_alpha")})));
}

static Node *batch_norm(Graph *g, Lowering *l)
{
    require(l, !node_flag(l, "is_training"), ERR_UNSUPPORTED_MODEL,
            "batch normalisation in training mode is not supported");
    return channels_last(g, l);
}

static Node *ints(Graph *g, Shape shape, const int *values)
{
    return constant(g, &(Tensor){DT_INT32, shape, (Word *)values});
}

static Node *shapes(Graph *g, Lowering *l)
{
    for (int i = 0; i < self(l)->data_inputs; i++) {
        const Shape *shape = &lowering_input(l, i)->shape;
        lowering_output(l, ints(g, SHAPE(shape->rank), shape->dim));
    }
    return NULL;
}

static Node *size_op(Graph *g, Lowering *l)
{
    return ints(g, SCALAR, &lowering_input(l, 0)->size);
}

static Node *rank_op(Graph *g, Lowering *l)
{
    return ints(g, SCALAR, &lowering_input(l, 0)->shape.rank);
}

static Node *squeeze_op(Graph *g, Lowering *l)
{
    Node *x = lowering_input(l, 0);
    AttrValue listed = node_attr(l, "squeeze_dims");
    int rank = x->shape.rank;
    Axes axes = 0;
    for (int axis = 0; axis < rank; axis++)
        axes |= listed.count == 0 && x->shape.dim[axis] == 1 ? AXIS(axis) : 0;
    for (int i = 0; listed.kind == VALUE_NUMBERS && i < listed.count; i++) {
        double given = listed.numbers[i];
        int axis = given >= -rank && given < rank ? ((int)given + rank) % rank : -1;
        require(l, axis >= 0 && x->shape.dim[axis] == 1, ERR_SHAPE_MISMATCH,
                "axis %g of shape %s cannot be squeezed", given, shape_text(l->scope, &x->shape));
        axes |= AXIS(axis);
    }
    PUSH(l->scope, l->outputs,
         (Value){squeeze(g, x, axes), l->in[0].imag ? squeeze(g, l->in[0].imag, axes) : NULL});
    return NULL;
}

/* Its dtype is that of its inputs. */
static Node *range(Graph *g, Lowering *l)
{
    (void)g;
    AttrValue dtype = a_string(dtype_name(lowering_input(l, 0)->dtype));
    return first_of(apply_row(l, operands_of(l), WITH({"dtype", dtype})));
}

static Node *one_hot(Graph *g, Lowering *l)
{
    Node *marks = first_of(apply_row(l, (ValueList){&(Value){lowering_input(l, 0)}, 1},
                                     WITH({"dtype", a_string("bool")})));
    if (!marks)
        return NULL;
    int last = marks->shape.rank - 1, axis = node_int(l, "axis", -1);
    require(l, axis >= -1 && axis <= last, ERR_INVALID_MODEL, "the axis %d does not exist", axis);
    return OP(l, "Select",
              IN(move_axis(g, marks, last, axis < 0 ? last : axis), lowering_input(l, 2),
                 lowering_input(l, 3)),
              NO_ATTRS);
}

/* A list of conditions chooses along the first axis. */
static Node *select_rows(Graph *g, Lowering *l)
{
    Node *condition = lowering_input(l, 0);
    Shape shape = condition->shape;
    while (condition->shape.rank == 1 && shape.rank < lowering_input(l, 1)->shape.rank)
        shape_push(g, &shape, 1);
    return apply_row_to(l, reshape(g, condition, shape));
}

static Node *clip_op(Graph *g, Lowering *l)
{
    (void)g;
    Node *raised = OP(l, "Maximum", IN(lowering_input(l, 0), lowering_input(l, 1)), NO_ATTRS);
    return OP(l, "Minimum", IN(raised, lowering_input(l, 2)), NO_ATTRS);
}

/* Integers divide as integers. */
static Node *div_op(Graph *g, Lowering *l)
{
    (void)g;
    return OP(l, lowering_input(l, 0)->dtype == DT_INT32 ? "FloorDiv" : "RealDiv",
              IN(lowering_input(l, 0), lowering_input(l, 1)), NO_ATTRS);
}

/* The result is 0 where the second input is. */
static Node *no_nan(Graph *g, Lowering *l)
{
    Node *y = first_of(apply_row(l, operands_of(l), NO_ATTRS));
    return unless(g, is_zero(g, lowering_input(l, 1)), y);
}

static Node *softsign(Graph *g, Lowering *l)
{
    Node *x = cast(g, lowering_input(l, 0), DT_FLOAT32);
    return divide(g, x, offset(g, apply(g, FN_abs, x), 1));
}

static Node *space_to_depth(Graph *g, Lowering *l)
{
    (void)g;
    Node *x = lowering_input(l, 0);
    int block = node_int(l, "block_size", 0);
    const int *size = x->shape.dim;
    require(l, x->shape.rank == 4 && block > 0 && !node_channels_first(l), ERR_INVALID_MODEL,
            "it needs NHWC images and a block size");
    Shape blocks = SHAPE(size[0], size[1] / block, block, size[2] / block, block, size[3]);
    x = OP(l, "Reshape", IN(x), WITH({"shape", a_list(l, blocks)}));
    x = OP(l, "Transpose", IN(x), WITH({"perm", a_list(l, SHAPE(0, 1, 3, 2, 4, 5))}));
    return OP(l, "Reshape", IN(x),
              WITH({"shape", a_list(l, SHAPE(size[0], size[1] / block, size[2] / block, -1))}));
}

/* The last axis, cut or padded with zeros to this length. */
static Node *with_length(Graph *g, Node *x, int length)
{
    IndexMap map = map_aligned(x->shape, x->shape);
    map.loop = shape_without(x->shape, AXIS(x->shape.rank - 1));
    shape_push(g, &map.loop, length);
    return view(g, x, &map);
}

/* Returns 0 if the length is still to be fetched. */
static int transform_length(Graph *g, Lowering *l)
{
    require(l, lowering_input(l, 0)->shape.rank > 0 && lowering_input(l, 1)->size == 1,
            ERR_INVALID_MODEL, "it needs a signal and one length");
    const Word *length = known_value(g, l->host, cast(g, lowering_input(l, 1), DT_INT32));
    require(l, !length || length->i > 0, ERR_INVALID_MODEL, "the length must be positive");
    return length ? length->i : 0;
}

static Node *real_fft(Graph *g, Lowering *l)
{
    int n = transform_length(g, l);
    if (n == 0)
        return NULL;
    Value z = lowering_call(l, "FFT", &(Value){with_length(g, l->in[0].real, n), NULL}, 1, NO_ATTRS)
                  .at[0];
    PUSH(l->scope, l->outputs,
         (Value){with_length(g, z.real, n / 2 + 1), with_length(g, z.imag, n / 2 + 1)});
    return NULL;
}

/* Each frequency between the ends also stands for its mirror image, so it counts twice. */
static Node *inverse_real_fft(Graph *g, Lowering *l)
{
    int n = transform_length(g, l);
    if (n == 0)
        return NULL;
    require(l, l->in[0].imag, ERR_DTYPE_MISMATCH, "the input must be complex64");
    Node *twice = scale(g, positions(g, SHAPE(n)), 2), *length = like(g, twice, n);
    Node *copies =
        add(g, cast(g, less_equal(g, twice, length), DT_FLOAT32),
            cast(g, logical_and(g, is_positive(g, twice), less(g, twice, length)), DT_FLOAT32));
    Value z = {mul(g, with_length(g, l->in[0].real, n), copies),
               mul(g, with_length(g, l->in[0].imag, n), copies)};
    return lowering_call(l, "IFFT", &z, 1, NO_ATTRS).at[0].real;
}

/* -1 if the value is still to be fetched. */
static int truth_of(Graph *g, Lowering *l, int input)
{
    Node *x = lowering_input(l, input);
    const Word *value = x->shape.rank || !x->size ? &(Word){.i = x->size > 0}
                                                  : known_value(g, l->host, cast(g, x, DT_BOOL));
    return value ? value->i : -1;
}

static Node *switch_op(Graph *g, Lowering *l)
{
    int taken = truth_of(g, l, 1);
    for (int side = 0; side < 2; side++)
        PUSH(l->scope, l->outputs, side == taken ? l->in[0] : (Value){0});
    return NULL;
}

static Node *merge(Graph *g, Lowering *l)
{
    int taken = 0;
    while (taken < self(l)->data_inputs - 1 && !l->in[taken].real)
        taken++;
    require(l, self(l)->data_inputs > 0, ERR_INVALID_MODEL, "an input is missing");
    PUSH(l->scope, l->outputs, l->in[taken]);
    lowering_output(l, l->in[taken].real ? ints(g, SCALAR, &taken) : NULL);
    return NULL;
}

/* What is left of an If once its functions are inlined: the condition, then the results of the
 * else branch, then those of the then branch. */
static Node *choose(Graph *g, Lowering *l)
{
    int count = self(l)->data_inputs / 2, taken = l->in[0].real ? truth_of(g, l, 0) : -1;
    for (int i = 0; i < count; i++)
        PUSH(l->scope, l->outputs, taken < 0 ? (Value){0} : l->in[1 + taken * count + i]);
    return NULL;
}

/* TensorFlow's has a count as its third output, and may pad the other two. */
static Node *soft_suppression(Graph *g, Lowering *l)
{
    as_written(g, l);
    if (!l->outputs.count)
        return NULL;
    lowering_output(l, ints(g, SCALAR, &l->outputs.at[0].real->size));
    const Word *most = node_flag(l, "pad_to_max_output_size")
                           ? known_value(g, l->host, cast(g, lowering_input(l, 2), DT_INT32))
                           : NULL;
    for (int i = 0; most && i < 2; i++)
        l->outputs.at[i].real = with_length(g, l->outputs.at[i].real, most->i);
    return NULL;
}

// clang-format off
#define REDUCTION {"axis", FROM_INPUT(1)}, {"keepDims", FROM_ATTR("keep_dims")}
#define WINDOW {"strides", FROM_ATTR("strides"), .filter = spatial_entries}, \
        {"pad", FROM_ATTR("padding"), .filter = padding_scheme}
#define CONV WINDOW, {"dilations", FROM_ATTR("dilations"), .filter = spatial_entries}, {"dataFormat", FROM_ATTR("data_format")}
#define POOL {"filterSize", FROM_ATTR("ksize"), .filter = spatial_entries}, WINDOW
#define RESIZE {"size", FROM_INPUT(1)}, {"alignCorners", FROM_ATTR("align_corners")}, \
        {"halfPixelCenters", FROM_ATTR("half_pixel_centers")}
#define MATMUL {"transposeA", FROM_ATTR("transpose_a")}, {"transposeB", FROM_ATTR("transpose_b")}
#define BATCH_MATMUL {"transposeA", FROM_ATTR("adj_x")}, {"transposeB", FROM_ATTR("adj_y")}
#define BATCH_NORM {{"varianceEpsilon", FROM_ATTR("epsilon"), .fallback = {VALUE_NUMBER, .number = 0.0001}}}, "FusedBatchNorm", batch_norm
#define SUPPRESSION {"maxOutputSize", FROM_INPUT(2)}, {"iouThreshold", FROM_INPUT(3)}, {"scoreThreshold", FROM_INPUT(4)}
#define SCAN {"axis", FROM_INPUT(1)}, {"exclusive", FROM_ATTR("exclusive")}, {"reverse", FROM_ATTR("reverse")}

static const GraphOp GRAPH_OPS[] = {
    {"Abs"}, {"Acos"}, {"Acosh"}, {"Add"}, {"AddN"}, {"Asin"}, {"Asinh"}, {"Atan"}, {"Atan2"}, {"Atanh"}, {"BitwiseAnd"},
    {"BroadcastArgs"}, {"Ceil"}, {"Complex"}, {"ComplexAbs"}, {"Cos"}, {"Cosh"}, {"Diag"}, {"Elu"}, {"Equal"}, {"Erf"},
    {"Exp"}, {"Expm1"}, {"FFT"}, {"Floor"}, {"FloorDiv"}, {"GatherNd"}, {"Greater"}, {"GreaterEqual"}, {"IFFT"}, {"Imag"},
    {"IsFinite"}, {"IsInf"}, {"IsNan"}, {"Less"}, {"LessEqual"}, {"Log"}, {"Log1p"}, {"LogSoftmax"}, {"LogicalAnd"},
    {"LogicalNot"}, {"LogicalOr"}, {"Maximum"}, {"Minimum"}, {"Mod"}, {"Mul"}, {"Neg"}, {"NotEqual"}, {"OnesLike"}, {"Pow"},
    {"Prelu"}, {"Real"}, {"RealDiv"}, {"Reciprocal"}, {"Relu"}, {"Relu6"}, {"Round"}, {"Rsqrt"}, {"Selu"}, {"Sigmoid"},
    {"Sign"}, {"Sin"}, {"Sinh"}, {"Softmax"}, {"Softplus"}, {"SparseFillEmptyRows"}, {"SparseReshape"},
    {"SparseSegmentMean"}, {"SparseSegmentSum"}, {"Sqrt"}, {"Square"}, {"SquaredDifference"}, {"StopGradient"}, {"Sub"},
    {"Tan"}, {"Tanh"}, {"TensorScatterUpdate"}, {"Unique"}, {"Where"}, {"ZerosLike"}, {"RaggedRange"},

    {"AddV2", .op = "Add"}, {"FloorMod", .op = "Mod"}, {"Rint", .op = "Round"}, {"Inv", .op = "Reciprocal"},
    {"SelectV2", .op = "Select"}, {"Select", .lower = select_rows},
    {"BiasAdd", .op = "Add", .lower = channels_last}, {"Div", .lower = div_op},
    {"DivNoNan", .op = "RealDiv", .lower = no_nan}, {"MulNoNan", .op = "Mul", .lower = no_nan},
    {"ClipByValue", .lower = clip_op}, {"Softsign", .lower = softsign},
    {"LeakyRelu", {{"alpha", FROM_ATTR("alpha")}}},
    {"Cast", {{"dtype", FROM_ATTR("DstT"), .filter = dtype_by_name}}},

    {"Identity", .lower = pass_on}, {"IdentityN", .lower = pass_on}, {"Snapshot", .lower = pass_on},
    {"PlaceholderWithDefault", .lower = pass_on}, {"PreventGradient", .op = "StopGradient"},
    {"CheckNumerics", .lower = pass_on}, {"EnsureShape", .lower = pass_on}, {"Print", .lower = pass_on_first},
    {"FakeQuantWithMinMaxVars", .lower = pass_on_first},
    {"Switch", .lower = switch_op}, {"Merge", .lower = merge}, {"If", .lower = choose},

    {"Shape", .lower = shapes}, {"ShapeN", .lower = shapes}, {"Size", .lower = size_op}, {"Rank", .lower = rank_op},
    {"Fill", {{"shape", FROM_INPUT(0)}}, "BroadcastTo"},
    {"Range", {{"start", FROM_INPUT(0)}, {"stop", FROM_INPUT(1)}, {"step", FROM_INPUT(2)}}, .lower = range},
    {"LinSpace", {{"start", FROM_INPUT(0)}, {"stop", FROM_INPUT(1)}, {"num", FROM_INPUT(2)}}},
    {"OneHot", {{"depth", FROM_INPUT(1)}}, .lower = one_hot},
    {"RandomUniform", {{"shape", FROM_INPUT(0)}}},
    {"RandomStandardNormal", {{"shape", FROM_INPUT(0)}}},
    {"Multinomial", {{"numSamples", FROM_INPUT(1)}}},

    {"Reshape", {{"shape", FROM_INPUT(1)}}},
    {"Squeeze", .lower = squeeze_op},
    {"ExpandDims", {{"dim", FROM_INPUT(1)}}},
    {"Transpose", {{"perm", FROM_INPUT(1)}}},
    {"BroadcastTo", {{"shape", FROM_INPUT(1)}}},
    {"Tile", {{"reps", FROM_INPUT(1)}}},
    {"Slice", {{"begin", FROM_INPUT(1)}, {"size", FROM_INPUT(2)}}},
    {"ReverseV2", {{"dims", FROM_INPUT(1)}}, "Reverse"},
    {"StridedSlice", {{"begin", FROM_INPUT(1)}, {"end", FROM_INPUT(2)}, {"strides", FROM_INPUT(3)},
        {"beginMask", FROM_ATTR("begin_mask")}, {"endMask", FROM_ATTR("end_mask")},
        {"ellipsisMask", FROM_ATTR("ellipsis_mask")}, {"newAxisMask", FROM_ATTR("new_axis_mask")},
        {"shrinkAxisMask", FROM_ATTR("shrink_axis_mask")}}},
    {"ConcatV2", {{"axis", FROM_INPUT(-1)}}, "Concat"},
    {"Concat", {{"axis", FROM_INPUT(0)}}},
    {"Pack", {{"axis", FROM_ATTR("axis")}}},
    {"Unpack", {{"axis", FROM_ATTR("axis")}}},
    {"Split", {{"axis", FROM_INPUT(0)}, {"numOrSizeSplits", FROM_ATTR("num_split")}}},
    {"SplitV", {{"numOrSizeSplits", FROM_INPUT(1)}, {"axis", FROM_INPUT(2)}}},
    {"Pad", {{"paddings", FROM_INPUT(1)}}},
    {"PadV2", {{"paddings", FROM_INPUT(1)}, {"constantValue", FROM_INPUT(2)}}},
    {"MirrorPad", {{"paddings", FROM_INPUT(1)}, {"mode", FROM_ATTR("mode"), .filter = lower_case}}},
    {"SpaceToBatchND", {{"blockShape", FROM_INPUT(1)}, {"paddings", FROM_INPUT(2)}}},
    {"BatchToSpaceND", {{"blockShape", FROM_INPUT(1)}, {"crops", FROM_INPUT(2)}}},
    {"DepthToSpace", {{"blockSize", FROM_ATTR("block_size")}, {"dataFormat", FROM_ATTR("data_format")}}},
    {"SpaceToDepth", .lower = space_to_depth},

    {"Sum", {REDUCTION}}, {"Mean", {REDUCTION}}, {"Prod", {REDUCTION}}, {"Max", {REDUCTION}}, {"Min", {REDUCTION}},
    {"All", {REDUCTION}},
    {"Any", {REDUCTION}},
    {"ArgMax", {{"axis", FROM_INPUT(1)}}},
    {"ArgMin", {{"axis", FROM_INPUT(1)}}},
    {"Cumsum", {SCAN}},
    {"Cumprod", {SCAN}},
    {"TopKV2", {{"k", FROM_INPUT(1)}}, "TopK"},
    {"UniqueV2", {{"axis", FROM_INPUT(1)}}, "Unique"},
    {"LowerBound", {{"side", .fallback = {VALUE_STRING, .string = "left"}}}, "SearchSorted"}, {"UpperBound", {{"side", .fallback = {VALUE_STRING, .string = "right"}}}, "SearchSorted"},
    {"Gather"},
    {"GatherV2", {{"axis", FROM_INPUT(2)}, {"batchDims", FROM_ATTR("batch_dims")}}},
    {"ScatterNd", {{"shape", FROM_INPUT(2)}}},
    {"SparseToDense", {{"outputShape", FROM_INPUT(1)}}},
    {"UnsortedSegmentSum", {{"numSegments", FROM_INPUT(2)}}},
    {"Bincount", {{"size", FROM_INPUT(1), .filter = sole_entry}}},
    {"DenseBincount", {{"size", FROM_INPUT(1), .filter = sole_entry}, {"binaryOutput", FROM_ATTR("binary_output")}}},

    {"MatMul", {MATMUL}},
    {"_FusedMatMul", {MATMUL}, .lower = fused},
    {"Einsum", {{"equation", FROM_ATTR("equation")}}},
    {"BatchMatMul", {BATCH_MATMUL}}, {"BatchMatMulV2", {BATCH_MATMUL}, "BatchMatMul"}, {"BatchMatMulV3", {BATCH_MATMUL}, "BatchMatMul"},
    {"RFFT", .lower = real_fft}, {"IRFFT", .lower = inverse_real_fft},

    {"Conv2D", {CONV}}, {"Conv3D", {CONV}}, {"_FusedConv2D", {CONV}, "FusedConv2D", fused},
    {"DepthwiseConv2dNative", {CONV}}, {"DepthwiseConv2d", {CONV}, "DepthwiseConv2dNative"},
    {"FusedDepthwiseConv2dNative", {CONV}, "FusedDepthwiseConv2D", fused},
    {"Conv2DBackpropInput", {{"inputShape", FROM_INPUT(0)}, CONV}, .lower = backprop_input},
    {"Conv3DBackpropInputV2", {{"inputShape", FROM_INPUT(0)}, CONV}, .lower = backprop_input},
    {"DepthwiseConv2dNativeBackpropInput", {{"inputShape", FROM_INPUT(0)}, CONV}, .lower = backprop_input},
    {"MaxPool", {POOL}, .lower = channels_last}, {"AvgPool", {POOL}, .lower = channels_last},
    {"MaxPool3D", {POOL}, .lower = channels_last}, {"AvgPool3D", {POOL}, .lower = channels_last},
    {"MaxPoolWithArgmax", {POOL, {"includeBatchInIndex", FROM_ATTR("include_batch_in_index")}}},
    {"Dilation2D", {WINDOW, {"dilations", FROM_ATTR("rates"), .filter = spatial_entries}}},
    {"FusedBatchNorm", BATCH_NORM}, {"FusedBatchNormV2", BATCH_NORM}, {"FusedBatchNormV3", BATCH_NORM},
    {"LRN", {{"depthRadius", FROM_ATTR("depth_radius")}, {"bias", FROM_ATTR("bias")}, {"alpha", FROM_ATTR("alpha")},
        {"beta", FROM_ATTR("beta")}}},

    {"ResizeBilinear", {RESIZE}}, {"ResizeNearestNeighbor", {RESIZE}},
    {"CropAndResize", {{"cropSize", FROM_INPUT(3)}, {"method", FROM_ATTR("method")},
        {"extrapolationValue", FROM_ATTR("extrapolation_value")}}},
    {"ImageProjectiveTransformV3", {{"outputShape", FROM_INPUT(2)}, {"fillValue", FROM_INPUT(3)},
        {"interpolation", FROM_ATTR("interpolation"), .filter = lower_case},
        {"fillMode", FROM_ATTR("fill_mode"), .filter = lower_case}}, "Transform"},
    {"NonMaxSuppressionV2", {SUPPRESSION}, "NonMaxSuppressionV3"}, {"NonMaxSuppressionV3", {SUPPRESSION}},
    {"NonMaxSuppressionV4", {SUPPRESSION, {"padToMaxOutputSize", FROM_ATTR("pad_to_max_output_size")}}},
    {"NonMaxSuppressionV5", {SUPPRESSION, {"softNmsSigma", FROM_INPUT(5)}}, .lower = soft_suppression},
};
// clang-format on

const GraphOp *graph_op_named(const char *name)
{
    for (int i = 0; i < COUNT_OF(GRAPH_OPS); i++)
        if (!strcmp(GRAPH_OPS[i].name, name))
            return &GRAPH_OPS[i];
    return NULL;
}

const GraphOp *graph_op_at(int index)
{
    return index < COUNT_OF(GRAPH_OPS) ? &GRAPH_OPS[index] : NULL;
}
