/* Layers and options that TensorFlow.js lacks, with answers derived from Keras's definitions. */
#include "engine/base/files.h"
#include "engine/formats/keras/operations.h"
#include "tests/models/harness.h"

typedef struct {
    const char *kind, *options, *weights; /* the layer is named "l" */
    const char *x, *y;
    const char *second; /* input */
    const char *version;
} Case;

#define LINE "[[[1], [2], [3], [4]]]"
#define PAIR "[[[1], [2]]]"
#define VOLUME "[[[[[1], [4]]]]]"
#define DEPTHWISE "[[[1], [10]], [[2], [20]]]"
#define BILINEAR "'size': [1, 2], 'interpolation': 'bilinear'"
#define FUNCTION(module, name)                                                                     \
    "'activation': {'module': '" module "', 'class_name': 'function', 'config': '" name "'}"
#define LINEAR "'activation': 'linear', 'recurrent_activation': 'linear'"
#define PLAIN_RNN                                                                                  \
    "{'class_name': 'SimpleRNN', 'config': {'name': 'rnn', 'use_bias': false, " LINEAR "}}"
#define UNCHANGED(kind)                                                                            \
    {                                                                                              \
        kind, "", "", "[[1, -2]]", "[[1, -2]]"                                                     \
    }

// clang-format off
static const Case CASES[] = {
    {"Conv1D", "'padding': 'causal', 'dilation_rate': [2], 'use_bias': false", "'l/kernel': [[[10]], [[1]]]", LINE, "[[[1], [2], [13], [24]]]"},
    {"Conv1D", "'groups': 2, 'use_bias': false", "'l/kernel': [[[3, 4]]]", "[[[1, 2]]]", "[[[3, 8]]]"},
    {"Conv1D", "'data_format': 'channels_first'", "'l/kernel': [[[1, 2]]], 'l/bias': [10, 20]", "[[[1, 2, 3]]]", "[[[11, 12, 13], [22, 24, 26]]]"},
    {"Conv1DTranspose", "'strides': [2], 'output_padding': 1, 'use_bias': false", "'l/kernel': [[[1]], [[10]], [[100]]]", PAIR, "[[[1], [10], [102], [20], [200], [0]]]"},
    {"Conv1DTranspose", "'dilation_rate': 2, 'use_bias': false", "'l/kernel': [[[1]], [[10]]]", PAIR, "[[[1], [2], [10], [20]]]"},
    {"Conv2DTranspose", "'strides': [1, 2], 'padding': 'same', 'output_padding': [0, 0], 'use_bias': false", "'l/kernel': [[[[1]], [[10]], [[100]]]]", "[" PAIR "]", "[[[[10], [102], [20]]]]"},
    {"DepthwiseConv1D", "'use_bias': false", "'l/kernel': " DEPTHWISE, "[[[1, 2], [3, 4]]]", "[[[7, 100]]]"},
    {"SeparableConv1D", "", "'l/depthwise_kernel': " DEPTHWISE ", 'l/pointwise_kernel': [[[1], [2]]], 'l/bias': [1]", "[[[1, 2], [3, 4]]]", "[[[208]]]"},
    {"GlobalMaxPooling3D", "'keepdims': true", "", VOLUME, "[[[[[4]]]]]"},
    {"GlobalAveragePooling3D", "", "", VOLUME, "[[2.5]]"},
    {"ZeroPadding1D", "'padding': [1, 2]", "", PAIR, "[[[0], [1], [2], [0], [0]]]"},
    {"ZeroPadding3D", "'padding': [0, [1, 0], 0]", "", VOLUME, "[[[[[0], [0]], [[1], [4]]]]]"},
    {"Cropping1D", "'cropping': 1", "", LINE, "[[[2], [3]]]"},
    {"Cropping3D", "'cropping': [[0, 0], [0, 0], [1, 0]]", "", VOLUME, "[[[[[4]]]]]"},
    {"CenterCrop", "'height': 2, 'width': 2", "", "[" LINE "]", "[[[[2], [2]], [[2], [2]]]]"},
    {"Resizing", "'height': 1, 'width': 4", "", "[" PAIR "]", "[[[[1], [1.25], [1.75], [2]]]]"},
    {"Resizing", "'height': 1, 'width': 2, 'interpolation': 'nearest'", "", "[" LINE "]", "[[[[2], [4]]]]"},
    {"Resizing", "'height': 1, 'width': 2, 'crop_to_aspect_ratio': true", "", "[" LINE "]", "[[[[2], [3]]]]"},
    {"UpSampling1D", "'size': 2", "", PAIR, "[[[1], [1], [2], [2]]]"},
    {"UpSampling3D", "'size': [2, 1, 1]", "", VOLUME, "[[[[[1], [4]]], [[[1], [4]]]]]"},

    {"Subtract", "", "", "[[5, 1]]", "[[3, -3]]", "[[2, 4]]"},
    /* TensorFlow.js has this one, but takes the statistics along the last axis whatever it is told. */
    {"BatchNormalization", "'axis': [1], 'epsilon': 1", "'l/gamma': [2, 3], 'l/beta': [10, 20], 'l/moving_mean': [1, 2], 'l/moving_variance': [3, 8]", "[[[1, 2], [4, 5]]]", "[[[10, 11], [22, 23]]]"},
    {"UnitNormalization", "", "", "[[3, 4]]", "[[0.6, 0.8]]"},
    {"Normalization", "'axis': [-1]", "'l/mean': [1, 2], 'l/variance': [4, 16], 'l/count': 9", "[[5, 4]]", "[[2, 0.5]]"},
    {"Normalization", "'axis': null, 'mean': 1, 'variance': 4, 'invert': true", "", "[[5, 4]]", "[[11, 9]]"},
    {"Rescaling", "'scale': [2, 3], 'offset': 1", "", "[[5, 4]]", "[[11, 13]]"},
    {"Embedding", "", "'l/embeddings': [[5], [6], [7]]", INT([[2, 0]]), "[[[7], [5]]]"},

    {"ReLU", "'max_value': {'type': 'ndarray', 'value': 3}, 'negative_slope': 0.5, 'threshold': 1", "", "[[-1, 1, 2, 5]]", "[[-1, 0, 2, 3]]"},
    {"LeakyReLU", "'negative_slope': 0.5", "", "[[-4, 1]]", "[[-2, 1]]"},
    {"ELU", "'alpha': 2", "", "[[-100, 1]]", "[[-2, 1]]"},
    {"Softmax", "'axis': 1", "", "[[[0, 5], [0, 5]]]", "[[[0.5, 0.5], [0.5, 0.5]]]"},
    {"Softmax", "'axis': [1, 2]", "", "[[[1, 1], [1, 1]]]", "[[[0.25, 0.25], [0.25, 0.25]]]"},
    {"Activation", "'activation': 'hard_sigmoid'", "", "[[1.5, -4]]", "[[0.8, 0]]"},
    {"Activation", "'activation': 'hard_sigmoid'", "", "[[1.5, -4]]", "[[0.75, 0]]", .version = "3.4.1"},
    {"Activation", "'activation': 'hardSwish'", "", "[[1.5, -4]]", "[[1.125, 0]]"},
    {"Activation", "'activation': 'exponential'", "", "[[0, 1]]", "[[1, 2.7182818]]"},
    {"Activation", "'activation': 'leaky_relu'", "", "[[-5, 1]]", "[[-1, 1]]"},
    {"Activation", "'activation': {'class_name': 'LeakyReLU', 'config': {'alpha': 0.5}}", "", "[[-4, 1]]", "[[-2, 1]]"},

    {"Activation", FUNCTION("tensorflow.python.ops.nn_ops", "gelu"), "", "[[1]]", "[[0.8413447]]"},
    {"Activation", FUNCTION("keras.ops", "gelu"), "", "[[1]]", "[[0.841192]]"},

    /* Update, reset and candidate are 0.5, 2 and 5, and then 1.625, 5.5 and 51.75. */
    {"GRU", "'reset_after': true, 'return_sequences': true, " LINEAR,
     "'l/gru_cell_3/kernel': [[0.5, 1, 2]], 'l/gru_cell_3/recurrent_kernel': [[0.25, 1, 3]], 'l/gru_cell_3/bias': [[0, 0, 1], [0, 1, 1]]",
     PAIR, "[[[2.5], [-28.28125]]]"},
    {"Bidirectional", "'layer': " PLAIN_RNN,
     "'l/backward_rnn/cell_2/kernel': [[2]], 'l/backward_rnn/cell_2/recurrent_kernel': [[100]], 'l/forward_rnn/cell_1/kernel': [[1]], 'l/forward_rnn/cell_1/recurrent_kernel': [[10]]",
     PAIR, "[[12, 402]]"},
    {"TimeDistributed", "'layer': " PLAIN_RNN, "'rnn/kernel': [[1]], 'rnn/recurrent_kernel': [[10]]", "[[[[1], [2]], [[3], [4]]]]", "[[[12], [34]]]"},
    {"Dense", "", "'layers/dense/vars/1': [1], 'layers/dense/vars/0': [[2], [3]], 'optimizer/vars/0': 7", "[[1, 10]]", "[[33]]"},
    {"Dense", "", "'l/1': [1], 'l/0': [[2], [3]]", "[[1, 10]]", "[[33]]"},
    {"BatchNormalizationV1", "'epsilon': 0, 'center': false, 'scale': false", "'l/moving_mean': [1], 'l/moving_variance': [4]", "[[5]]", "[[2]]"},

    /* The same layer, as each writer means it. */
    {"UpSampling2D", BILINEAR, "", "[" PAIR "]", "[[[[1], [1.25], [1.75], [2]]]]", .version = "2.2.4-tf"},
    {"UpSampling2D", BILINEAR, "", "[" PAIR "]", "[[[[1], [1.5], [2], [2]]]]", .version = "2.3.1"},
    {"Resizing", "'height': 1, 'width': 3", "", "[" LINE "]", "[[[[1], [2.5], [4]]]]", .version = "tfjs-layers 4.22.0"},
    {"CenterCrop", "'height': 2, 'width': 2", "", "[" LINE "]", "[[[[1], [3]], [[1], [3]]]]", .version = "tfjs-layers 4.22.0"},
    {"UnitNormalization", "", "", "[[3e-8, 4e-8]]", "[[0.03, 0.04]]", .version = "3.5.0"},
    {"UnitNormalization", "", "", "[[3e-8, 4e-8]]", "[[0.6, 0.8]]", .version = "3.6.0"},
    {"Embedding", "", "'l/embeddings': [[5], [6], [7]]", INT([[-1, 0]]), "[[[7], [5]]]", .version = "3.4.1"},

    UNCHANGED("Identity"), UNCHANGED("ActivityRegularization"), UNCHANGED("SpatialDropout2D"), UNCHANGED("SpatialDropout3D"),
    UNCHANGED("RandomBrightness"), UNCHANGED("RandomContrast"), UNCHANGED("RandomFlip"), UNCHANGED("RandomHeight"),
    UNCHANGED("RandomRotation"), UNCHANGED("RandomTranslation"), UNCHANGED("RandomWidth"), UNCHANGED("RandomZoom"),
    UNCHANGED("RandomColorDegeneration"), UNCHANGED("RandomColorJitter"), UNCHANGED("RandomElasticTransform"),
    UNCHANGED("RandomErasing"), UNCHANGED("RandomGaussianBlur"), UNCHANGED("RandomGrayscale"), UNCHANGED("RandomHue"),
    UNCHANGED("RandomInvert"), UNCHANGED("RandomPerspective"), UNCHANGED("RandomPosterization"),
    UNCHANGED("RandomSaturation"), UNCHANGED("RandomSharpness"), UNCHANGED("RandomShear"),
};

/* `y` is a part of the reason. */
static const Case REFUSALS[] = {
    {"Lambda", "", "", PAIR, "\"Lambda\" is not supported"},
    {"Activation", "'activation': 'mine'", "", PAIR, "activation \"mine\" is not supported"},
    {"Activation", FUNCTION("__main__", "swish"), "", PAIR, "activation \"swish\" is not supported"},
    {"Flatten", "'order': 'F'", "", PAIR, "the option \"order\" is not supported"},
    {"Activation", "'activation': {'class_name': 'ELU', 'config': {'beta': 2}}", "", PAIR, "the option \"beta\""},
    {"RNN", "'cell': {'class_name': 'GRUCell', 'config': {'peephole': true}}", "", PAIR, "the option \"peephole\""},
    {"TimeDistributed", "'axis': 2, 'layer': {'class_name': 'Flatten'}", "", PAIR, "the option \"axis\""},
    {"Dense", "'use_bias': false", "'l/kernel': [[1]], 'l/kernel_scale': [2]", PAIR, "no layer uses the weight \"l/kernel_scale\""},
    {"Dense", "'use_bias': false", "'layers/dense_1/vars/0': [[1]]", PAIR, "lacks its weight \"kernel\""},
    {"Dense", "'use_bias': false, 'lora_rank': 1", "'l/kernel': [[1]]", PAIR, "lacks its weight \"lora_kernel_a\""},
    {"Dense", "'dtype': {'class_name': 'QuantizedDTypePolicy'}", "", PAIR, "QuantizedDTypePolicy is not supported"},
    {"Dense", "'dtype': 'int8_from_float32'", "", PAIR, "dtype \"int8_from_float32\" is not supported"},
    {"TFOpLambda", "'function': 'signal.stft'", "", PAIR, "\"tf.signal.stft\" is not supported"},
    {"RandomHeight", "", "", PAIR, "random in inference too", .version = "tfjs-layers 4.22.0"},
    {"Bidirectional", "'layer': {'class_name': 'GRU', 'config': {'time_major': true}}", "", PAIR, "time_major is not supported"},
    {"RNN", "'cell': {'class_name': 'PeepholeLSTMCell'}", "", PAIR, "\"PeepholeLSTMCell\" is not supported"},
    {"UpSampling2D", "'interpolation': 'bicubic'", "", "[" PAIR "]", "\"bicubic\" is not supported"},
    {"Resizing", "'pad_to_aspect_ratio': true", "", "[" PAIR "]", "pad_to_aspect_ratio is not supported"},
    {"MaxPooling1D", "'padding': 'causal'", "", PAIR, "\"causal\" is not supported"},
    {"Dense", "", "'l/kernel': [[1]], 'other/bias': [1]", PAIR, "lacks its weight \"bias\""},
    {"Dense", "'use_bias': false", "'a/l/kernel': [[1]], 'b/l/kernel': [[2]]", PAIR, "could be \"a/l/kernel\" or \"b/l/kernel\""},
    {"Dense", "'use_bias': false", "'l/kernel': [[1]], 'l/kernel': [[2]]", PAIR, "two weights named \"l/kernel\""},
    {"Dense", "'use_bias': false", "'l/kernel': [1]", PAIR, "\"l/kernel\" must have 2 axes"},
    {"Flatten", "", "", PAIR, "takes 1 input, not 2", PAIR},
};
// clang-format on

static const char *input_layer(const char *name, const char *value)
{
    Tensor x = tensor_from(value);
    return FORMAT("{'class_name': 'InputLayer', 'name': '%s', 'config': {'dtype': '%s', "
                  "'batch_input_shape': %s}}",
                  name, dtype_name(x.dtype), shape_text(test_scope, &x.shape));
}

static void write_case(const Case *c)
{
    const char *links = c->second ? "[['a', 0, 0], ['b', 0, 0]]" : "[['a', 0, 0]]";
    write_model(
        FORMAT("{'keras_version': '%s', 'model_config': {'class_name': 'Model', 'config': "
               "{'layers': [%s, %s, {'class_name': '%s', 'name': 'l', 'config': {%s}, "
               "'inbound_nodes': [%s]}], 'input_layers': %s, 'output_layers': [['l', 0, 0]]}}}",
               c->version ? c->version : "2.15.0", input_layer("a", c->x),
               input_layer("b", c->second ? c->second : c->x), c->kind, c->options, links, links),
        c->weights);
}

TEST(layers_follow_their_definitions)
{
    for (const Case *c = CASES; c < CASES + COUNT_OF(CASES); c++) {
        write_case(c);
        expect_outputs(load_written(),
                       c->second ? FORMAT("'a': %s, 'b': %s", c->x, c->second)
                                 : FORMAT("'a': %s", c->x),
                       FORMAT("'l': %s", c->y));
    }
}

TEST(what_would_be_wrong_is_refused_by_name)
{
    for (const Case *c = REFUSALS; c < REFUSALS + COUNT_OF(REFUSALS); c++) {
        write_case(c);
        expect_load_error(ERR_INVALID_MODEL, c->y);
    }
}

TEST(a_weight_that_fits_no_batch_size_is_refused_on_loading)
{
    write_case(&(Case){"Dense", "'units': 1, 'use_bias': false", "'l/kernel': [[1], [2]]", PAIR});
    expect_load_error(ERR_SHAPE_MISMATCH, "inner size");
}

/* Whether a model that the converter wrote has this member. */
static bool recorded_mention(const char *key, const char *value)
{
    static Text models;
    if (!models.scope) {
        models.scope = test_scope;
        NameList names = files_list(test_scope, RECORDED, NULL);
        size_t length;
        for (int i = 0; i < names.count; i++)
            text_add(&models, files_read(test_scope, FORMAT(RECORDED "/%s/model", names.at[i]),
                                         "model.json", &length));
    }
    return strstr(text_string(&models), FORMAT("\"%s\": \"%s\"", key, value));
}

TEST(every_operation_has_a_recorded_case)
{
    for (const Operation *operation = OPERATIONS; operation->names; operation++) {
        bool covered = false;
        for (char *rest = FORMAT("%s", operation->names), *name; (name = strsep(&rest, " "));)
            covered |= recorded_mention("class_name", name) || recorded_mention("function", name);
        EXPECT(covered, "nothing tests the operation %s", operation->names);
    }
}

TEST(every_layer_class_has_a_fixture_or_a_case)
{
    for (const LayerClass *const *family = LAYER_FAMILIES; *family; family++) {
        for (const LayerClass *layer = *family; layer->name; layer++) {
            bool covered = fixtures_mention("class_name", layer->name) ||
                           recorded_mention("class_name", layer->name);
            for (int i = 0; i < COUNT_OF(CASES); i++)
                covered |= !strcmp(CASES[i].kind, layer->name);
            EXPECT(covered, "nothing tests the class %s", layer->name);
        }
    }
}
