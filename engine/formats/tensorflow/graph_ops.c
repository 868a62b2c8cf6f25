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

/* The first output of a recipe. NULL if a stage is pending. */
static Node *follow(Lowering *l, const char *recipe)
{
    ValueList outputs = recipe_follow(l, recipe, op_of(l));
    return outputs.count ? outputs.at[0].real : NULL;
}

static Node *as_written(Graph *g, Lowering *l)
{
    (void)g;
    l->outputs = recipe_follow(l, self(l)->op->recipe ? self(l)->op->recipe : "$*", op_of(l));
    return NULL;
}

Node *graph_op_lower(Graph *g, Lowering *l)
{
    require(l, self(l)->op, ERR_INVALID_MODEL, "the op %.60s is not supported", l->node->kind);
    return (self(l)->op->lower ? self(l)->op->lower : as_written)(g, l);
}

/* Follows the row's recipe with the first input replaced. */
static Node *follow_on(Lowering *l, Node *x)
{
    Value *in = scope_copy(l->scope, l->in, (size_t)l->node->input_count * sizeof(Value));
    in[0] = (Value){x, NULL};
    l->in = in;
    return follow(l, self(l)->op->recipe);
}

/* For the ops of ours that know only channels last. */
static Node *channels_last(Graph *g, Lowering *l)
{
    Node *x = lowering_input(l, 0);
    int last = x->shape.rank - 1;
    if (!node_channels_first(l) || last < 2)
        return follow_on(l, x);
    Node *y = follow_on(l, move_axis(g, x, 1, last));
    return y ? move_axis(g, y, last, 1) : NULL;
}

static Node *pass_on(Graph *g, Lowering *l)
{
    (void)g;
    for (int i = 0; i < self(l)->data_inputs; i++)
        PUSH(l->scope, l->outputs, l->in[i]);
    return NULL;
}

static Node *fused(Graph *g, Lowering *l)
{
    (void)g;
    const cJSON *step;
    bool biased = false;
    const char *activation = "";
    cJSON_ArrayForEach (step, node_attr(l, "fused_ops")) {
        const char *name = json_string(l->scope, step, NULL, "a fused op");
        biased |= !strcmp(name, "BiasAdd");
        activation = !strcmp(name, "BiasAdd") || !strcmp(name, "NoOp") ? activation : name;
    }
    require(l, !strpbrk(activation, " |=\"\\"), ERR_INVALID_MODEL, "a fused op is not supported");
    /* Without a bias, the third input is the weights of Prelu. */
    Value *in = NEW(l->scope, Value, 4);
    for (int i = 0; i < MIN(self(l)->data_inputs, 3 + biased); i++)
        in[i + (i >= 2 && !biased)] = l->in[i];
    GraphNode four = *self(l);
    ForeignNode node = *l->node;
    four.data_inputs = node.input_count = 4;
    node.data = &four;
    Lowering widened = *l;
    widened.node = &node;
    widened.in = in;
    return follow(&widened,
                  scope_printf(l->scope,
                               "$* leakyreluAlpha=leakyrelu_alpha activation=\"%s\"|lower %s",
                               *activation ? activation : "linear", four.op->recipe));
}

static Node *batch_norm(Graph *g, Lowering *l)
{
    require(l, !cJSON_IsTrue(node_attr(l, "is_training")), ERR_INVALID_MODEL,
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
    const cJSON *listed = node_attr(l, "squeeze_dims"), *item;
    Axes axes = 0;
    for (int axis = 0; axis < x->shape.rank; axis++)
        axes |= cJSON_GetArraySize(listed) == 0 && x->shape.dim[axis] == 1 ? AXIS(axis) : 0;
    cJSON_ArrayForEach (item, listed) {
        int axis = item->valueint < 0 ? item->valueint + x->shape.rank : item->valueint;
        require(l, axis >= 0 && axis < x->shape.rank && x->shape.dim[axis] == 1, ERR_SHAPE_MISMATCH,
                "axis %d of shape %s cannot be squeezed", item->valueint,
                shape_text(l->scope, &x->shape));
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
    return follow(l, scope_printf(l->scope, "start=$0 stop=$1 step=$2 dtype=\"%s\"",
                                  dtype_name(lowering_input(l, 0)->dtype)));
}

static Node *one_hot(Graph *g, Lowering *l)
{
    Node *marks = follow(l, "$0 depth=$1 dtype=\"bool\"");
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
    return follow_on(l, reshape(g, condition, shape));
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
    Node *y = follow(l, "$0 $1");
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
    x = OP(l, "Reshape", IN(x), "\"shape\":[%d,%d,%d,%d,%d,%d]", size[0], size[1] / block, block,
           size[2] / block, block, size[3]);
    x = OP(l, "Transpose", IN(x), "\"perm\":[0,1,3,2,4,5]");
    return OP(l, "Reshape", IN(x), "\"shape\":[%d,%d,%d,-1]", size[0], size[1] / block,
              size[2] / block);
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
    Value z =
        lowering_call(l, "FFT", &(Value){with_length(g, l->in[0].real, n), NULL}, 1, "").at[0];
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
    return lowering_call(l, "IFFT", &z, 1, "").at[0].real;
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
    const Word *most = cJSON_IsTrue(node_attr(l, "pad_to_max_output_size"))
                           ? known_value(g, l->host, cast(g, lowering_input(l, 2), DT_INT32))
                           : NULL;
    for (int i = 0; most && i < 2; i++)
        l->outputs.at[i].real = with_length(g, l->outputs.at[i].real, most->i);
    return NULL;
}

#define REDUCTION "$0 axis=$1 keepDims=keep_dims"
#define WINDOW "strides=strides|space pad=padding|pad"
#define CONV WINDOW " dilations=dilations|space dataFormat=data_format"
#define POOL "$0 filterSize=ksize|space " WINDOW
#define RESIZE "$0 size=$1 alignCorners=align_corners halfPixelCenters=half_pixel_centers"
#define MATMUL "transposeA=transpose_a transposeB=transpose_b"
#define BATCH_MATMUL "$* transposeA=adj_x transposeB=adj_y"
#define BATCH_NORM "$* varianceEpsilon=epsilon varianceEpsilon=0.0001", "FusedBatchNorm", batch_norm
#define SUPPRESSION "$0 $1 maxOutputSize=$2 iouThreshold=$3 scoreThreshold=$4"
#define SCAN "$0 axis=$1 exclusive=exclusive reverse=reverse"

// clang-format off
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
    {"SelectV2", .op = "Select"}, {"Select", "$*", .lower = select_rows},
    {"BiasAdd", "$*", "Add", channels_last}, {"Div", .lower = div_op},
    {"DivNoNan", .op = "RealDiv", .lower = no_nan}, {"MulNoNan", .op = "Mul", .lower = no_nan},
    {"ClipByValue", .lower = clip_op}, {"Softsign", .lower = softsign},
    {"LeakyRelu", "$0 alpha=alpha"}, {"Cast", "$0 dtype=DstT|dtype"},

    {"Identity", .lower = pass_on}, {"IdentityN", .lower = pass_on}, {"Snapshot", .lower = pass_on},
    {"PlaceholderWithDefault", .lower = pass_on}, {"PreventGradient", .op = "StopGradient"},
    {"CheckNumerics", .lower = pass_on}, {"EnsureShape", .lower = pass_on}, {"Print", "$0", "Identity"},
    {"FakeQuantWithMinMaxVars", "$0", "Identity"},
    {"Switch", .lower = switch_op}, {"Merge", .lower = merge}, {"If", .lower = choose},

    {"Shape", .lower = shapes}, {"ShapeN", .lower = shapes}, {"Size", .lower = size_op}, {"Rank", .lower = rank_op},
    {"Fill", "$1 shape=$0", "BroadcastTo"}, {"Range", .lower = range}, {"LinSpace", "start=$0 stop=$1 num=$2"},
    {"OneHot", .lower = one_hot}, {"RandomUniform", "shape=$0"}, {"RandomStandardNormal", "shape=$0"},
    {"Multinomial", "$0 numSamples=$1"},

    {"Reshape", "$0 shape=$1"}, {"Squeeze", .lower = squeeze_op}, {"ExpandDims", "$0 dim=$1"}, {"Transpose", "$0 perm=$1"},
    {"BroadcastTo", "$0 shape=$1"}, {"Tile", "$0 reps=$1"}, {"Slice", "$0 begin=$1 size=$2"}, {"ReverseV2", "$0 dims=$1", "Reverse"},
    {"StridedSlice", "$0 begin=$1 end=$2 strides=$3 beginMask=begin_mask endMask=end_mask ellipsisMask=ellipsis_mask "
                     "newAxisMask=new_axis_mask shrinkAxisMask=shrink_axis_mask"},
    {"ConcatV2", "$< axis=$-1", "Concat"}, {"Concat", "$> axis=$0"}, {"Pack", "$* axis=axis"}, {"Unpack", "$0 axis=axis"},
    {"Split", "$1 axis=$0 numOrSizeSplits=num_split"}, {"SplitV", "$0 numOrSizeSplits=$1 axis=$2"},
    {"Pad", "$0 paddings=$1"}, {"PadV2", "$0 paddings=$1 constantValue=$2"}, {"MirrorPad", "$0 paddings=$1 mode=mode|lower"},
    {"SpaceToBatchND", "$0 blockShape=$1 paddings=$2"}, {"BatchToSpaceND", "$0 blockShape=$1 crops=$2"},
    {"DepthToSpace", "$0 blockSize=block_size dataFormat=data_format"}, {"SpaceToDepth", .lower = space_to_depth},

    {"Sum", REDUCTION}, {"Mean", REDUCTION}, {"Prod", REDUCTION}, {"Max", REDUCTION}, {"Min", REDUCTION},
    {"All", REDUCTION}, {"Any", REDUCTION}, {"ArgMax", "$0 axis=$1"}, {"ArgMin", "$0 axis=$1"},
    {"Cumsum", SCAN}, {"Cumprod", SCAN}, {"TopKV2", "$0 k=$1", "TopK"}, {"UniqueV2", "$0 axis=$1", "Unique"},
    {"LowerBound", "$* side=\"left\"", "SearchSorted"}, {"UpperBound", "$* side=\"right\"", "SearchSorted"},
    {"Gather", "$0 $1"}, {"GatherV2", "$0 $1 axis=$2 batchDims=batch_dims"}, {"ScatterNd", "$0 $1 shape=$2"},
    {"SparseToDense", "$0 $2 $3 outputShape=$1"}, {"UnsortedSegmentSum", "$0 $1 numSegments=$2"},
    {"Bincount", "$0 $2 size=$1|one"}, {"DenseBincount", "$0 $2 size=$1|one binaryOutput=binary_output"},

    {"MatMul", "$* " MATMUL}, {"_FusedMatMul", MATMUL, .lower = fused}, {"Einsum", "$* equation=equation"},
    {"BatchMatMul", BATCH_MATMUL}, {"BatchMatMulV2", BATCH_MATMUL, "BatchMatMul"}, {"BatchMatMulV3", BATCH_MATMUL, "BatchMatMul"},
    {"RFFT", .lower = real_fft}, {"IRFFT", .lower = inverse_real_fft},

    {"Conv2D", "$* " CONV}, {"Conv3D", "$* " CONV}, {"_FusedConv2D", CONV, "FusedConv2D", fused},
    {"DepthwiseConv2dNative", "$* " CONV}, {"DepthwiseConv2d", "$* " CONV, "DepthwiseConv2dNative"},
    {"FusedDepthwiseConv2dNative", CONV, "FusedDepthwiseConv2D", fused},
    {"Conv2DBackpropInput", "$2 $1 inputShape=$0 " CONV}, {"Conv3DBackpropInputV2", "$2 $1 inputShape=$0 " CONV},
    {"DepthwiseConv2dNativeBackpropInput", "$2 $1 inputShape=$0 " CONV},
    {"MaxPool", POOL, .lower = channels_last}, {"AvgPool", POOL, .lower = channels_last},
    {"MaxPool3D", POOL, .lower = channels_last}, {"AvgPool3D", POOL, .lower = channels_last},
    {"MaxPoolWithArgmax", POOL " includeBatchInIndex=include_batch_in_index"},
    {"Dilation2D", "$* " WINDOW " dilations=rates|space"},
    {"FusedBatchNorm", BATCH_NORM}, {"FusedBatchNormV2", BATCH_NORM}, {"FusedBatchNormV3", BATCH_NORM},
    {"LRN", "$0 depthRadius=depth_radius bias=bias alpha=alpha beta=beta"},

    {"ResizeBilinear", RESIZE}, {"ResizeNearestNeighbor", RESIZE},
    {"CropAndResize", "$0 $1 $2 cropSize=$3 method=method extrapolationValue=extrapolation_value"},
    {"ImageProjectiveTransformV3", "$0 $1 outputShape=$2 fillValue=$3 interpolation=interpolation|lower fillMode=fill_mode|lower", "Transform"},
    {"NonMaxSuppressionV2", SUPPRESSION, "NonMaxSuppressionV3"}, {"NonMaxSuppressionV3", SUPPRESSION},
    {"NonMaxSuppressionV4", SUPPRESSION " padToMaxOutputSize=pad_to_max_output_size"},
    {"NonMaxSuppressionV5", SUPPRESSION " softNmsSigma=$5", .lower = soft_suppression},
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
