/* Ops that sample images at computed points, change their contrast, or pick boxes. */
#include "engine/formats/tensorflow/graph_row.h"
#include "engine/ops/tensorflow.h"

/* Whatever the dtype of the images, it computes in float32. */
static Node *crop_and_resize(Graph *g, Lowering *l)
{
    ValueList operands = row_operands(l);
    for (int i = 0; i < MIN(operands.count, 2); i++)
        operands.at[i].real = cast(g, operands.at[i].real, DT_FLOAT32);
    return first_of(row_apply(l, operands, NO_ATTRS));
}

static AttrValue as_pixel(Lowering *l, AttrValue value)
{
    value.number =
        dtype_is_float(lowering_input(l, 0)->dtype) ? value.number : truncl(value.number);
    return value;
}

/* The result has the dtype of the images. */
static Node *transform(Graph *g, Lowering *l)
{
    Node *y = first_of(row_apply(l, row_operands(l), NO_ATTRS));
    return y ? cast(g, y, lowering_input(l, 0)->dtype) : NULL;
}

static Node *adjust_contrast(Graph *g, Call *c)
{
    Node *x = input_of_rank(c, 0, 3, MAX_RANK), *centre = mean(g, x, 3U << (x->shape.rank - 3));
    return add(g, mul(g, sub(g, x, centre), input_of_rank(c, 1, 0, 0)), centre);
}

/* TensorFlow's has a count as its third output, and may pad the other two. */
static Node *soft_suppression(Graph *g, Lowering *l)
{
    as_written(g, l);
    if (!l->outputs.count)
        return NULL;
    lowering_output(l, fill(g, DT_INT32, SCALAR, l->outputs.at[0].real->size));
    const Word *most = node_flag(l, "pad_to_max_output_size", false)
                           ? known_value(g, l->host, cast(g, lowering_input(l, 2), DT_INT32))
                           : NULL;
    for (int i = 0; most && i < 2; i++)
        l->outputs.at[i].real = with_length(g, l->outputs.at[i].real, most->i);
    return NULL;
}

// clang-format off
#define TRANSFORM {{"outputShape", FROM_INPUT(2)}, {"fillValue", FROM_INPUT(3), .filter = as_pixel}, {"interpolation", FROM_ATTR("interpolation"), .filter = lower_case}, \
    {"fillMode", FROM_ATTR("fill_mode"), .filter = lower_case}}, "Transform", transform, .variant = AS_IN_TENSORFLOW
#define SUPPRESSION {"maxOutputSize", FROM_INPUT(2)}, {"iouThreshold", FROM_INPUT(3)}, {"scoreThreshold", FROM_INPUT(4)}

const GraphOp GRAPH_IMAGE_OPS[] = {
    {"CropAndResize", 4, {{"cropSize", FROM_INPUT(3)}, {"method", FROM_ATTR("method")}, {"extrapolationValue", FROM_ATTR("extrapolation_value")}},
     .lower = crop_and_resize, .variant = AS_IN_TENSORFLOW, .results = {ALWAYS(DT_FLOAT32)}},
    {"ImageProjectiveTransformV2", 3, TRANSFORM},
    {"ImageProjectiveTransformV3", 4, TRANSFORM},
    {"AdjustContrastv2", 2, OWN(adjust_contrast, {{"images", FLOAT}, {"contrast_factor", FLOAT}}), .results = {TYPE_IN("T", DT_FLOAT32)}},

    {"NonMaxSuppressionV2", 4, {SUPPRESSION}, "NonMaxSuppressionV3", .variant = AS_IN_TENSORFLOW},
    {"NonMaxSuppressionV3", 5, {SUPPRESSION}, .variant = AS_IN_TENSORFLOW},
    {"NonMaxSuppressionV4", 5, {SUPPRESSION, {"padToMaxOutputSize", FROM_ATTR("pad_to_max_output_size")}}, .variant = AS_IN_TENSORFLOW,
     .outputs = "selected_indices valid_outputs"},
    {"NonMaxSuppressionV5", 6, {SUPPRESSION, {"softNmsSigma", FROM_INPUT(5)}}, .lower = soft_suppression, .variant = AS_IN_TENSORFLOW,
     .reads = "pad_to_max_output_size", .outputs = "selected_indices selected_scores valid_outputs"},
    {0},
};
// clang-format on
