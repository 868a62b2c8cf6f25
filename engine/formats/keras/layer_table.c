/* The supported layer classes, but for the activations. Models, InputLayer and TimeDistributed
 * compute nothing of their own, so the reader deals with them. Options that no row needs to read
 * are in layer_config.c. */
#include "engine/formats/keras/layers.h"

#include <string.h>

#define OPTION_TEST(name, key, fallback)                                                           \
    static bool name(const cJSON *config)                                                          \
    {                                                                                              \
        return option_flag(config, key, fallback);                                                 \
    }
OPTION_TEST(biased, "use_bias", true)
OPTION_TEST(has_bias_axes, "bias_axes", false)
OPTION_TEST(has_lora, "lora_rank", false)
OPTION_TEST(gated, "use_gate", false)
OPTION_TEST(uses_scale, "use_scale", false)
OPTION_TEST(renormalizes, "renorm", false)

static bool has_gate_bias(const cJSON *config)
{
    return gated(config) && biased(config);
}

static bool has_gamma(const cJSON *config)
{
    return option_flag(config, "scale", true) || option_flag(config, "rms_scaling", false);
}

static bool has_beta(const cJSON *config)
{
    return option_flag(config, "center", true) && !option_flag(config, "rms_scaling", false);
}

static bool was_adapted(const cJSON *config)
{
    return !option(config, "mean");
}

static bool scores_by_concat(const cJSON *config)
{
    return !strcmp(json_text(config, "score_mode", ""), "concat");
}

// clang-format off
#define LORA(of) {"lora_" of "_a", has_lora, FOLDED}, {"lora_" of "_b", has_lora, FOLDED}
#define PROJECTION(sublayer, attribute, kernel_exists, bias_exists) \
    {"kernel", kernel_exists, NEEDED, sublayer, attribute}, {"bias", bias_exists, NEEDED, sublayer, attribute}

static const WeightSpec
    KERNEL[] = {{"kernel"}, {"bias", biased}, LORA("kernel"), {0}},
    EINSUM[] = {{"kernel"}, {"bias", has_bias_axes}, LORA("kernel"), {0}},
    EMBEDDINGS[] = {{"embeddings"}, LORA("embeddings"), {0}},
    TRANSPOSED[] = {{"kernel"}, {"bias", biased}, {0}},
    DEPTHWISE[] = {{"depthwise_kernel|kernel"}, {"bias", biased}, {0}},
    SEPARABLE[] = {{"depthwise_kernel"}, {"pointwise_kernel"}, {"bias", biased}, {0}},
    CELL[] = {{"kernel"}, {"recurrent_kernel"}, {"bias", biased}, {0}},
    AFFINE[] = {{"gamma", has_gamma}, {"beta", has_beta}, {0}},
    BATCH_NORM[] = {{"gamma", has_gamma}, {"beta", has_beta}, {"moving_mean"}, {"moving_variance"},
                    {"moving_stddev", renormalizes, SPARE}, {"renorm_mean", renormalizes, SPARE},
                    {"renorm_stddev", renormalizes, SPARE}, {0}},
    ADAPTED[] = {{"mean", was_adapted}, {"variance", was_adapted}, {"count", was_adapted, SPARE}, {0}},
    SCALE[] = {{"scale"}, {0}},
    LAYER_SCALE[] = {{"gamma|variable*"}, {0}},
    SCORING[] = {{"scale", uses_scale}, {"concat_score_weight", scores_by_concat}, {0}},
    HEADS[] = {PROJECTION("query", "query_dense", NULL, biased), PROJECTION("key", "key_dense", NULL, biased),
               PROJECTION("value", "value_dense", NULL, biased), PROJECTION("attention_output", "output_dense", NULL, biased),
               PROJECTION("gate", "gate_dense", gated, has_gate_bias), {0}};

#define DENSE "use_bias lora_rank lora_alpha"
#define WINDOW "strides padding dilation_rate use_bias groups"
#define POOL "pool_size strides padding"
#define NORM "axis epsilon center scale"
#define RECURRENCE "return_sequences return_state go_backwards stateful unroll zero_output_for_mask"
#define GATES RECURRENCE " activation recurrent_activation use_bias"
#define CONV_GATES GATES " strides padding dilation_rate data_format"
#define QUANTIZED .refused = "quantization_config"
#define RUNS .refused = "time_major num_constants reverse_state_order", .parameters = "inputs|sequences initial_state mask"
#define HEADS_OPTIONS "use_bias use_gate sliding_window attention_axes"
#define HEADS_CALL .parameters = "query|inputs value key query_mask value_mask key_mask attention_mask return_attention_scores training use_causal_mask"
#define SCORES_CALL .parameters = "inputs mask training return_attention_scores use_causal_mask"

enum {
    CONV = ACTIVATED | SPATIAL,
    REARRANGES = SPATIAL | ANY_DTYPE,
    JOINS = MERGES | ANY_DTYPE | READS_MASK,
    AUGMENTS = RETURNS_INPUT | TRAINS | TRAINS_BY_DEFAULT,
    DROPS = RETURNS_INPUT | TRAINS | ANY_DTYPE,
    SEQUENCE = RECURRENT | READS_MASK,
};

static const LayerClass OTHER_LAYERS[] = {
    {"Dense", layer_dense, DENSE, KERNEL, ACTIVATED | KEEPS_MASK, QUANTIZED},
    {"EinsumDense", layer_einsum_dense, "equation bias_axes lora_rank lora_alpha", EINSUM, ACTIVATED, .refused = "quantization_config gptq_unpacked_column_size"},
    {"Embedding", layer_embedding, "mask_zero lora_rank lora_alpha", EMBEDDINGS, ANY_DTYPE, QUANTIZED, .mask = layer_embedding_mask},
    {"Masking", layer_masking, "mask_value", .mask = layer_masking_mask},
    {"Identity", layer_identity, NULL, NULL, ANY_DTYPE | KEEPS_MASK_3 | RETURNS_INPUT},
    {"Flatten", layer_flatten, NULL, NULL, REARRANGES},
    {"Reshape", layer_reshape, "target_shape", NULL, ANY_DTYPE},
    {"Permute", layer_permute, "dims", NULL, ANY_DTYPE},
    {"RepeatVector", layer_repeat, "n", NULL, ANY_DTYPE},

    {"Conv1D", layer_conv, WINDOW " " DENSE, KERNEL, CONV, 1},
    {"Conv2D", layer_conv, WINDOW " " DENSE, KERNEL, CONV, 2},
    {"Conv3D", layer_conv, WINDOW " " DENSE, KERNEL, CONV, 3},
    {"Conv1DTranspose", layer_conv_transpose, WINDOW " output_padding", TRANSPOSED, CONV, 1},
    {"Conv2DTranspose", layer_conv_transpose, WINDOW " output_padding", TRANSPOSED, CONV, 2},
    {"Conv3DTranspose", layer_conv_transpose, WINDOW " output_padding", TRANSPOSED, CONV, 3},
    {"DepthwiseConv1D", layer_depthwise, WINDOW, DEPTHWISE, CONV, 1},
    {"DepthwiseConv2D", layer_depthwise, WINDOW, DEPTHWISE, CONV, 2},
    {"SeparableConv1D", layer_separable, WINDOW, SEPARABLE, CONV, 1},
    {"SeparableConv2D", layer_separable, WINDOW, SEPARABLE, CONV, 2},

    {"MaxPooling1D", layer_pool, POOL, NULL, SPATIAL, 1, POOL_MAX},
    {"MaxPooling2D", layer_pool, POOL, NULL, SPATIAL, 2, POOL_MAX},
    {"MaxPooling3D", layer_pool, POOL, NULL, SPATIAL, 3, POOL_MAX},
    {"AveragePooling1D", layer_pool, POOL, NULL, SPATIAL, 1, POOL_AVERAGE},
    {"AveragePooling2D", layer_pool, POOL, NULL, SPATIAL, 2, POOL_AVERAGE},
    {"AveragePooling3D", layer_pool, POOL, NULL, SPATIAL, 3, POOL_AVERAGE},
    {"GlobalMaxPooling1D", layer_global_pool, "keepdims", NULL, SPATIAL, 1, POOL_MAX},
    {"GlobalMaxPooling2D", layer_global_pool, "keepdims", NULL, SPATIAL, 2, POOL_MAX},
    {"GlobalMaxPooling3D", layer_global_pool, "keepdims", NULL, SPATIAL, 3, POOL_MAX},
    {"GlobalAveragePooling1D", layer_global_pool, "keepdims", NULL, SPATIAL | READS_MASK, 1, POOL_AVERAGE},
    {"GlobalAveragePooling2D", layer_global_pool, "keepdims", NULL, SPATIAL, 2, POOL_AVERAGE},
    {"GlobalAveragePooling3D", layer_global_pool, "keepdims", NULL, SPATIAL, 3, POOL_AVERAGE},

    {"ZeroPadding1D", layer_zero_padding, "padding", NULL, REARRANGES, 1},
    {"ZeroPadding2D", layer_zero_padding, "padding", NULL, REARRANGES, 2},
    {"ZeroPadding3D", layer_zero_padding, "padding", NULL, REARRANGES, 3},
    {"Cropping1D", layer_cropping, "cropping", NULL, REARRANGES, 1},
    {"Cropping2D", layer_cropping, "cropping", NULL, REARRANGES, 2},
    {"Cropping3D", layer_cropping, "cropping", NULL, REARRANGES, 3},
    {"UpSampling1D", layer_upsampling, "size", NULL, SPATIAL, 1},
    {"UpSampling2D", layer_upsampling, "size interpolation", NULL, SPATIAL, 2},
    {"UpSampling3D", layer_upsampling, "size", NULL, SPATIAL, 3},

    {"BatchNormalization", layer_batch_norm, NORM " renorm", BATCH_NORM, KEEPS_MASK | TRAINS | UNROUNDED, .refused = "virtual_batch_size mode"},
    {"LayerNormalization", layer_layer_norm, NORM " rms_scaling", AFFINE, KEEPS_MASK | UNROUNDED},
    {"GroupNormalization", layer_group_norm, NORM " groups", AFFINE, KEEPS_MASK | READS_MASK},
    {"RMSNormalization", layer_rms_norm, "axis epsilon", SCALE},
    {"UnitNormalization", layer_unit_norm, "axis", NULL, KEEPS_MASK},

    {"Add", layer_merge, NULL, NULL, MERGES | ANY_DTYPE, 0, MERGE_ADD, .mask = layer_merge_mask},
    {"Subtract", layer_merge, NULL, NULL, MERGES | ANY_DTYPE, 0, MERGE_SUBTRACT, .mask = layer_merge_mask},
    {"Average", layer_merge, NULL, NULL, MERGES, 0, MERGE_AVERAGE, .mask = layer_merge_mask},
    {"Multiply", layer_merge, NULL, NULL, JOINS, 0, MERGE_MULTIPLY, .mask = layer_merge_mask},
    {"Maximum", layer_merge, NULL, NULL, JOINS, 0, MERGE_MAXIMUM, .mask = layer_merge_mask},
    {"Minimum", layer_merge, NULL, NULL, JOINS, 0, MERGE_MINIMUM, .mask = layer_merge_mask},
    {"Concatenate", layer_concatenate, "axis", NULL, MERGES | ANY_DTYPE, .mask = layer_concatenate_mask},
    {"Dot", layer_dot, "axes normalize", NULL, MERGES},

    {"MultiHeadAttention", layer_multi_head_attention, HEADS_OPTIONS, HEADS, ATTENDS | READS_MASK, HEADS_CALL},
    {"GroupedQueryAttention", layer_multi_head_attention, HEADS_OPTIONS, HEADS, ATTENDS | READS_MASK, HEADS_CALL},
    {"Attention", layer_attention, "use_scale score_mode causal", SCORING, MERGES | READS_MASK | KEEPS_MASK, 0, SCORE_BY_MODE, SCORES_CALL},
    {"AdditiveAttention", layer_attention, "use_scale causal", SCORING, MERGES | READS_MASK | KEEPS_MASK, 0, SCORE_ADDITIVE, SCORES_CALL},

    {"Dropout", layer_identity, NULL, NULL, DROPS | COPIES_IN_2},
    {"SpatialDropout1D", layer_identity, NULL, NULL, DROPS | COPIES_IN_2},
    {"SpatialDropout2D", layer_identity, NULL, NULL, DROPS | COPIES_IN_2},
    {"SpatialDropout3D", layer_identity, NULL, NULL, DROPS | COPIES_IN_2},
    {"AlphaDropout", layer_identity, NULL, NULL, DROPS},
    {"GaussianDropout", layer_identity, NULL, NULL, DROPS},
    {"GaussianNoise", layer_identity, NULL, NULL, DROPS},
    {"ActivityRegularization", layer_identity, NULL, NULL, ANY_DTYPE | RETURNS_INPUT},
    {"RandomBrightness", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomColorDegeneration", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomColorJitter", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomContrast", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomElasticTransform", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomErasing", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomFlip", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomGaussianBlur", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomGrayscale", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomHeight", layer_identity, NULL, NULL, AUGMENTS | ALWAYS_IN_TFJS},
    {"RandomHue", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomInvert", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomPerspective", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomPosterization", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomRotation", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomSaturation", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomSharpness", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomShear", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomTranslation", layer_identity, NULL, NULL, AUGMENTS},
    {"RandomWidth", layer_identity, NULL, NULL, AUGMENTS | ALWAYS_IN_TFJS},
    {"RandomZoom", layer_identity, NULL, NULL, AUGMENTS},

    {"Rescaling", layer_rescaling, "scale offset", NULL, KEEPS_MASK_3},
    {"Normalization", layer_normalization, "axis mean variance invert", ADAPTED, KEEPS_MASK_3},
    {"Resizing", layer_resizing, "height width interpolation crop_to_aspect_ratio", NULL, SPATIAL, 2, .refused = "pad_to_aspect_ratio antialias"},
    {"CenterCrop", layer_center_crop, "height width", NULL, SPATIAL, 2},
    {"CategoryEncoding", layer_categories, "num_tokens output_mode", NULL, ANY_DTYPE},

    /* The two that Keras's ConvNeXt brings along. */
    {"LayerScale", layer_scale, NULL, LAYER_SCALE},
    {"StochasticDepth", layer_identity, NULL, NULL, DROPS},

    /* Those with weights are also cells, under their names and "Cell". */
    {"SimpleRNN", layer_recurrent, GATES, CELL, SEQUENCE, 0, CELL_SIMPLE, RUNS},
    {"GRU", layer_recurrent, GATES " reset_after", CELL, SEQUENCE, 0, CELL_GRU, RUNS},
    {"LSTM", layer_recurrent, GATES, CELL, SEQUENCE, 0, CELL_LSTM, RUNS},
    {"ConvLSTM1D", layer_recurrent, CONV_GATES, CELL, SEQUENCE, 1, CELL_LSTM, RUNS},
    {"ConvLSTM2D", layer_recurrent, CONV_GATES, CELL, SEQUENCE, 2, CELL_LSTM, RUNS},
    {"ConvLSTM3D", layer_recurrent, CONV_GATES, CELL, SEQUENCE, 3, CELL_LSTM, RUNS},
    {"RNN", layer_recurrent, RECURRENCE " cell", NULL, SEQUENCE, RUNS},
    {"Bidirectional", layer_bidirectional, "layer backward_layer merge_mode", NULL, SEQUENCE, RUNS},
    {0},
};

/* Names that some releases wrote. */
static const char *const FORMER_NAMES[][2] = {
    {"BatchNormalizationV1", "BatchNormalization"}, {"BatchNormalizationV2", "BatchNormalization"},
    {"SyncBatchNormalization", "BatchNormalization"}, {"UnifiedGRU", "GRU"}, {"UnifiedLSTM", "LSTM"},
    {"GroupQueryAttention", "GroupedQueryAttention"},
};
// clang-format on

const LayerClass *const LAYER_FAMILIES[] = {OTHER_LAYERS, ACTIVATION_LAYERS, NULL};

const LayerClass *layer_class_named(const char *name)
{
    for (int i = 0; i < COUNT_OF(FORMER_NAMES); i++)
        name = strcmp(name, FORMER_NAMES[i][0]) ? name : FORMER_NAMES[i][1];
    const LayerClass *row = NULL;
    for (const LayerClass *const *family = LAYER_FAMILIES; *family && !row; family++)
        row = layer_class_in(*family, name);
    return row;
}
