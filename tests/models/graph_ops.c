/* Single nodes of graph models: where TensorFlow's op differs from the request op of its name, and
 * what is refused. The values are TensorFlow's. */
#include "engine/formats/tensorflow/graph_ops.h"
#include "engine/base/base64.h"
#include "engine/base/files.h"
#include "tests/models/graph_text.h"

#define I(name, value) "'" name "': {'i': '" #value "'}"
#define F(name, value) "'" name "': {'f': " #value "}"
#define B(name, value) "'" name "': {'b': " #value "}"
#define TYPE(name, type) "'" name "': {'type': '" type "'}"
#define LIST_OF(name, ...) "'" name "': {'list': {'i': [" #__VA_ARGS__ "]}}"
/* Strings are written between angle brackets, and put into base64 by encoded(). */
#define S(name, value) "'" name "': {'s': '<" value ">'}"
#define STEPS(names) "'fused_ops': {'list': {'s': [" names "]}}"

static const char *encoded(const char *json)
{
    Text text = {.scope = test_scope};
    for (const char *open; (open = strchr(json, '<')); json = strchr(open, '>') + 1) {
        size_t length = strcspn(open + 1, ">");
        char *digits = scope_alloc(test_scope, 2 * length + 32);
        base64_encode(digits, open + 1, length);
        text_printf(&text, "%.*s%s", (int)(open - json), json, digits);
    }
    text_add(&text, json);
    return text_string(&text);
}

/* The node is "y". Its inputs are the weights, in their order. */
static const char *lone_node(const char *op, const char *attrs, const char *weights)
{
    Text constants = {.scope = test_scope}, inputs = {.scope = test_scope};
    const cJSON *all = json_parse(test_scope, requote(FORMAT("{%s}", weights))), *weight;
    cJSON_ArrayForEach (weight, all) {
        text_printf(&constants, NODE("%s", "Const", "") ", ", weight->string);
        text_printf(&inputs, "%s'%s'", inputs.length ? ", " : "", weight->string);
    }
    return encoded(FORMAT("{'node': [%s" NODE_WITH("y", "%s", "%s", "%s") "]}",
                          text_string(&constants), op, text_string(&inputs), attrs));
}

// clang-format off
#define PIXEL(value) SHAPED((1, 1, 1, 1), value)
#define PLAIN_WINDOW LIST_OF("strides", 1, 1, 1, 1) ", " S("padding", "VALID")
#define AFFINE "'x': [[-1], [2]], 'w': [[2]], 'b': [1]"
#define NEIGHBOURS "'boxes': [[0, 0, 1, 10], [0, 0, 1, 7]], 'scores': [1, 0.5], 'most': " INT(2)

static const struct {
    const char *op, *attrs, *weights, *outputs, *gradients;
} MEANINGS[] = {
    {"Div", "", "'a': " INT([-9, 9, -8]) ", 'b': " INT([2, -4, 4]), "'y': " INT([-4, -2, -2])},
    {"Mod", "", "'a': " INT([-9, 9, -8]) ", 'b': " INT([2, -4, 4]), "'y': " INT([-1, 1, 0])},
    {"Mod", "", "'a': [-5.5, 5.5], 'b': [2, -2]", "'y': [-1.5, 1.5]", "'a': [1, 1]"},
    {"Mean", "", "'x': " INT([[-3, -4], [2000000000, 2000000001]]) ", 'axis': " INT(1), "'y': " INT([-3, 2000000000])},
    {"Range", "", "'start': 0, 'limit': 1.2, 'delta': 0.2", "'y': [0, 0.2, 0.4, 0.6, 0.8, 1]"},
    {"Max", "", "'x': [3, 1, 3], 'axis': " INT(0), "'y': 3", "'x': [0.5, 0, 0.5]"},
    {"Prelu", "", "'x': [-2, 0, 2], 'alpha': 0.5", "'y': [-1, 0, 2]", "'x': [0.5, 0, 1]"},
    {"Selu", "", "'x': [0]", "'y': [0]", "'x': [1.050701]"},
    {"Lgamma", "", "'x': [5]", "'y': [3.1780538]", "'x': [1.5061177]"},
    {"Digamma", "", "'x': [1]", "'y': [-0.57721566]", "'x': [1.6449341]"},
    {"Erfinv", "", "'x': [0.5]", "'y': [0.47693628]"},
    {"Ndtri", "", "'x': [0.975]", "'y': [1.959964]"},
    {"MulNoNan", "", "'a': [3], 'b': [0]", "'y': [0]", "'b': [3]"},
    {"ClipByValue", "", "'x': [0, 5], 'low': 3, 'high': 1", "'y': [3, 3]"},
    {"FakeQuantWithMinMaxVars", I("num_bits", 2), "'x': [-2, 0.4, 0.6, 9], 'min': -1.2, 'max': 1.8", "'y': [-1, 0, 1, 2]",
     "'x': [0, 1, 1, 0], 'min': 1, 'max': 1"},

    {"MaxPool", LIST_OF("ksize", 1, 1, 1, 3) ", " LIST_OF("strides", 1, 1, 1, 3) ", " S("padding", "VALID"),
     "'x': " SHAPED((1, 1, 1, 6), 1, 5, 2, 0, -1, -2), "'y': " SHAPED((1, 1, 1, 2), 5, 0)},
    {"ResizeNearestNeighbor", "", "'x': " SHAPED_INT((1, 1, 2, 1), 16777217, 5) ", 'size': " INT([1, 3]),
     "'y': " SHAPED_INT((1, 1, 3, 1), 16777217, 16777217, 5)},
    /* The boxes overlap by 7 / 10, which as a float32 is the threshold and no more. */
    {"NonMaxSuppressionV2", "", NEIGHBOURS ", 'overlap': 0.7", "'y': " INT([0, 1])},
    {"NonMaxSuppressionV5", "", NEIGHBOURS ", 'overlap': 0.1, 'least': 0, 'sigma': 0.245", "'y': " INT([0, 1]) ", 'y:1': [1, 0.18393972]"},
    /* The middle point is 1.4999999, where the product 0.9 * 5 is not rounded up first. */
    {"CropAndResize", S("method", "nearest"), "'x': " SHAPED((1, 6, 1, 1), 0, 1, 2, 3, 4, 5) ", 'boxes': [[0.9, 0, -0.3, 1]], 'of': " INT([0]) ", 'size': " INT([3, 1]),
     "'y': " SHAPED((1, 3, 1, 1), 5, 1, 0)},
    /* Half a pixel to the left of the image rounds away from it. */
    {"ImageProjectiveTransformV2", S("interpolation", "NEAREST"), "'x': " PIXEL(3) ", 't': [[1, 0, -0.5, 0, 1, 0, 0, 0]], 'size': " INT([1, 1]), "'y': " PIXEL(0)},
    {"FusedBatchNorm", F("epsilon", 3), "'x': " SHAPED((2, 1, 1, 1), 1, 3) ", 'scale': [4], 'offset': [1], 'mean': [], 'variance': []",
     "'y': " SHAPED((2, 1, 1, 1), -1, 3) ", 'y:1': [2], 'y:2': [2]"},

    {"_FusedMatMul", STEPS("'<BiasAdd>', '<Add>', '<Relu>'"), AFFINE ", 'residual': [[0.5], [10]]", "'y': [[0], [15]]"},
    {"_FusedMatMul", STEPS("'<BiasAdd>', '<Mul>', '<AddV2>'"), AFFINE ", 'factor': 3, 'term': 1", "'y': [[-2], [16]]"},
    {"_FusedMatMul", STEPS("'<BiasAdd>', '<Tanh>'"), AFFINE, "'y': [[-0.7615942], [0.9999092]]"},
    {"_FusedMatMul", STEPS("'<BiasAdd>', '<GeluExact>'"), AFFINE, "'y': [[-0.15865526], [4.9999986]]"},
    {"_FusedMatMul", STEPS("'<BiasAdd>', '<GeluApproximate>'"), AFFINE, "'y': [[-0.158808], [5]]"},
    {"_FusedMatMul", STEPS("'<BiasAdd>', '<_MklSwish>'"), AFFINE, "'y': [[-0.26894143], [4.9665357]]"},
    {"_FusedMatMul", STEPS("'<BiasAdd>', '<_FusedHardSwish>'"), AFFINE, "'y': [[-0.33333334], [5]]"},
    {"_FusedMatMul", STEPS("'<BiasAdd>', '<_MklFusedMish>'"), AFFINE, "'y': [[-0.30340147], [4.999552]]"},
    {"_FusedConv2D", PLAIN_WINDOW ", " STEPS("'<FusedBatchNorm>', '<LeakyRelu>'") ", " F("epsilon", 1) ", " F("leakyrelu_alpha", 0.5),
     "'x': " PIXEL(1) ", 'w': " PIXEL(2) ", 'scale': [3], 'offset': [1], 'mean': [6], 'variance': [3]", "'y': " PIXEL(-2.5)},
    {"_FusedConv2D", PLAIN_WINDOW ", " STEPS("'<BiasAdd>'") ", " S("data_format", "NCHW"),
     "'x': " SHAPED((1, 1, 1, 2), 1, 2) ", 'w': " SHAPED((1, 1, 1, 2), 1, 2) ", 'b': [10, 20]", "'y': " SHAPED((1, 2, 1, 2), 11, 12, 22, 24)},
    {"_FusedDepthwiseConv2dNative", PLAIN_WINDOW ", " STEPS("'<BiasAdd>'"), "'x': " PIXEL(3) ", 'w': " PIXEL(2) ", 'b': [1]", "'y': " PIXEL(7)},
    {"_FusedConv3D", S("padding", "SAME") ", " STEPS("'<BiasAdd>', '<Relu6>'"), "'x': [[[[[2], [3]]]]], 'w': [[[[[2]]]]], 'b': [1]", "'y': [[[[[5], [6]]]]]"},

    /* The converter removes or rewrites these, so no recorded model has them. */
    {"IdentityN", "", "'a': 1, 'b': true", "'y': 1, 'y:1': true"},
    {"Print", S("message", "a") ", " I("first_n", 1), "'a': 1, 'b': 2", "'y': 1"},
    {"CheckNumerics", S("message", "a"), "'a': 1", "'y': 1", "'a': 1"},
    {"StopGradient", "", "'a': 1", "'y': 1", "'a': 0"},
    {"PreventGradient", "", "'a': 1", "'y': 1", "'a': 0"},
    {"DepthwiseConv2d", PLAIN_WINDOW, "'x': " PIXEL(3) ", 'w': " PIXEL(2), "'y': " PIXEL(6)},
};

static const struct {
    const char *op, *attrs, *weights, *reason;
} REFUSALS[] = {
    {"Relu", F("threshold", 1), "'x': 1", "Relu \"y\": the attr \"threshold\" is not supported"},
    {"Relu", TYPE("out_type", "DT_INT32"), "'x': 1", "the attr \"out_type\""},
    {"Relu", TYPE("T", "DT_QINT8"), "'x': 1", "the type DT_QINT8"},
    {"Identity", "", "'a': 1, 'b': 2", "Identity takes 1 input, not 2"},
    {"LeakyRelu", "'alpha': {'placeholder': 'slope'}", "'x': 1", "the attr \"alpha\" is left open"},
    {"Cast", TYPE("DstT", "DT_HALF") ", " B("Truncate", true), "'x': 1", "Truncate"},
    {"Reciprocal", TYPE("T", "DT_INT32"), "'x': " INT(2), "Reciprocal is not supported for int32"},
    {"_FusedMatMul", STEPS("'<BiasAdd>', '<Requantize>', '<Relu>'"), AFFINE, "the step \"Requantize\" of fused_ops"},
    {"_FusedMatMul", STEPS("'<BiasAdd>'"), AFFINE ", 'more': 1", "takes 3 inputs, not 4"},
    {"_FusedConv2D", PLAIN_WINDOW ", " S("filter_format", "OIHW"), "'x': " PIXEL(1) ", 'w': " PIXEL(1), "the filter_format \"OIHW\""},
    {"BiasAdd", S("data_format", "NCHW_VECT_C"), "'x': " PIXEL(1) ", 'b': [1]", "the data_format \"NCHW_VECT_C\""},
    {"AvgPool", PLAIN_WINDOW ", " LIST_OF("ksize", 1, 1, 1, 2), "'x': " SHAPED((1, 1, 1, 2), 1, 2), "along the batch or the channels"},
    {"MaxPool", PLAIN_WINDOW ", " LIST_OF("ksize", 1, 1, 1, 2), "'x': " SHAPED((1, 1, 1, 2), 1, 2), "step by its own size"},
    {"MatrixDiagPartV3", "", "'x': [[1, 2], [3, 4]], 'k': " INT([0, 1]) ", 'padding': 0", "several diagonals"},
};

/* TensorFlow fails on these values, where the request op has an answer. */
static const struct {
    const char *op, *weights, *reason;
} FAILURES[] = {
    {"FloorDiv", "'a': " INT(1) ", 'b': " INT(0), "divided by zero"},
    {"Pow", "'a': " INT(2) ", 'b': " INT(-1), "negative power"},
    {"CheckNumerics", "'a': [1, 'NaN']", "CheckNumerics"},
    {"UnsortedSegmentSum", "'x': [1], 'ids': " INT([2]) ", 'count': " INT(2), "not below num_segments"},
    {"SegmentSum", "'x': [1, 2], 'ids': " INT([1, 0]), "must be sorted"},
    {"InvertPermutation", "'x': " INT([1, 1]), "not a permutation"},
};

#define CAST(name, input, type) NODE_WITH(name, "Cast", "'" input "'", TYPE("DstT", type))

TEST(values_wrap_and_round_in_their_declared_dtypes)
{
    load_on(NATIVE);
    write_model("{'node': [" X ", " CAST("half", "x", "DT_HALF") ", " CAST("whole", "x", "DT_INT32") ", " CAST("byte", "whole", "DT_UINT8") ", "
                NODE_WITH("factor", "Const", "", TYPE("dtype", "DT_INT64")) ", " NODE("square", "Mul", "'factor', 'factor'") ", "
                NODE("zero", "Const", "") ", " NODE("best", "ArgMax", "'x', 'zero'") "]}", "'factor': " INT(100000) ", 'zero': " INT(0));
    expect_outputs(load_written(), "'x': [-2, 4099]",
                   "'half': {'dtype': 'float16', 'data': [-2, 4100]}, 'byte': {'dtype': 'uint8', 'data': [254, 3]}, "
                   "'square': {'dtype': 'int64', 'data': 10000000000}, 'best': {'dtype': 'int64', 'data': 1}");
}

/* Lowering stops at the Reshape until a request gives the shape. */
TEST(a_node_behind_a_size_from_the_request_is_refused_at_the_load)
{
    write_model("{'node': [" X ", " PLACEHOLDER("s", "DT_INT32", "{'size': '2'}") ", " NODE("r", "Reshape", "'x', 's'") ", "
                NODE_WITH("y", "Relu", "'r'", F("threshold", 1)) "]}", "");
    expect_load_error(ERR_INVALID_MODEL, "the attr \"threshold\"");
}

TEST(a_weight_that_is_no_constant_is_refused)
{
    write_model("{'node': [" X ", " NODE("y", "Neg", "'x'") "]}", "'stray': 1");
    expect_load_error(ERR_INVALID_MODEL, "the weight \"stray\" belongs to no constant");
    write_model("{'node': [" X ", " NODE("n", "Neg", "'x'") ", " NODE("y", "Neg", "'n'") "]}", "'n': 1");
    expect_load_error(ERR_INVALID_MODEL, "the weight \"n\"");
}

/* As the first release wrote it, which passed over the attr and took int64 for int32. */
TEST(a_stored_model_opens_although_its_source_would_now_be_refused)
{
    load_on(NATIVE);
    const char *file = requote("gradserve model 1\n{'source': {'modelTopology': {'node': [" PLACEHOLDER("x", "DT_INT64", "") ", "
        NODE_WITH("y", "Square", "'x'", F("odd", 1)) "]}}, 'inputs': [{'name': 'x', 'dtype': 'int32', 'shape': []}], "
        "'weights': [{'name': 'added', 'dtype': 'int32', 'shape': []}], 'nodes': [[]], 'outputs': ['y', 'added'], 'labels': []}\n" "\x01\x01\x01\x01");
    scratch_write("model.gradserve", file, strlen(file));
    expect_outputs(load_written(), "'x': " INT(100000), "'y': {'dtype': 'int64', 'data': 10000000000}, 'added': " INT(16843009));
}

TEST(a_stored_model_keeps_its_complex_numbers_and_its_own_shapes)
{
    load_on(NATIVE);
    const char *file = requote("gradserve model 1\n{'source': {'modelTopology': {'node': [" PLACEHOLDER("x", "DT_DOUBLE", "{'size': '3'}") ", "
        NODE_WITH("three", "EnsureShape", "'x'", "'shape': {'shape': {'dim': [{'size': '3'}]}}") ", "
        NODE_WITH("y", "Complex", "'three', 'x'", TYPE("Tout", "DT_COMPLEX128")) "]}}, "
        "'inputs': [{'name': 'x', 'dtype': 'float32', 'shape': [1]}], 'weights': [], 'nodes': [[]], 'outputs': ['y'], 'labels': []}\n");
    scratch_write("model.gradserve", file, strlen(file));
    expect_outputs(load_written(), "'x': [2]", "'y': {'dtype': 'complex64', 'shape': [1], 'data': [2, 2]}");
}
// clang-format on

TEST_EACH(a_node_means_what_it_does_in_tensorflow, COUNT_OF(MEANINGS))
{
    load_on(NATIVE);
    write_model(lone_node(MEANINGS[row].op, MEANINGS[row].attrs, MEANINGS[row].weights),
                MEANINGS[row].weights);
    Model *model = load_written();
    expect_outputs(model, "", MEANINGS[row].outputs);
    if (MEANINGS[row].gradients)
        expect_gradients(model, "", "y", MEANINGS[row].gradients);
}

TEST(what_a_row_does_not_account_for_is_refused_by_name)
{
    for (int i = 0; i < COUNT_OF(REFUSALS); i++) {
        write_model(lone_node(REFUSALS[i].op, REFUSALS[i].attrs, REFUSALS[i].weights),
                    REFUSALS[i].weights);
        expect_load_error(ERR_INVALID_MODEL, REFUSALS[i].reason);
    }
}

TEST(values_that_tensorflow_fails_on_fail_the_request)
{
    for (int i = 0; i < COUNT_OF(FAILURES); i++) {
        write_model(lone_node(FAILURES[i].op, "", FAILURES[i].weights), FAILURES[i].weights);
        Job *job = prepare_job(load_written(), "{}");
        if (!job->complete)
            run_together(&job, 1);
        expect_error(FAILURES[i].op, &job->error, ERR_INVALID_VALUE, NULL, FAILURES[i].reason);
    }
}

TEST(every_op_is_in_a_recorded_model_or_in_a_row_above)
{
    Text models = {.scope = test_scope};
    NameList names = files_list(test_scope, RECORDED, "tensorflow_");
    size_t length;
    for (int i = 0; i < names.count; i++)
        text_add(&models, files_read(test_scope, RECORDED,
                                     FORMAT("%s/model/model.json", names.at[i]), &length));
    for (int i = 0; i < COUNT_OF(MEANINGS); i++)
        text_printf(&models, "\"op\": \"%s\"", MEANINGS[i].op);
    for (int i = 0; graph_op_at(i); i++) {
        const char *name = graph_op_at(i)->name;
        /* graphs.c has these two, which the converter writes out. */
        EXPECT(is_one_of(name, "PartitionedCall Case") ||
                   strstr(text_string(&models), FORMAT("\"op\": \"%s\"", name)),
               "no test has the op %s", name);
    }
}
