/* The supported layer classes, but for the activations. Models, InputLayer and TimeDistributed
 * compute nothing of their own, so the reader deals with them. */
#include "engine/formats/keras/layers.h"

#define KERNEL "kernel bias?use_bias"
#define DEPTHWISE "depthwise_kernel|kernel bias?use_bias"
#define SEPARABLE "depthwise_kernel pointwise_kernel bias?use_bias"
#define CELL "kernel recurrent_kernel bias?use_bias"
/* A server keeps no state between requests. */
#define NOT_RECURRENT "stateful time_major num_constants reverse_state_order"

enum {
    CONV = ACTIVATED | SPATIAL,
    REARRANGES = SPATIAL | ANY_DTYPE,
    TRAINING_ONLY = ANY_DTYPE | KEEPS_MASK | TRAINS,
    SEQUENCE = RECURRENT | READS_MASK,
};

// clang-format off
static const LayerClass OTHER_LAYERS[] = {
    {"Dense", layer_dense, KERNEL, ACTIVATED | KEEPS_MASK, .refused = "quantization_config"},
    {"Embedding", layer_embedding, "embeddings", ANY_DTYPE, .refused = "quantization_config", .mask = layer_embedding_mask},
    {"Masking", layer_masking, .mask = layer_masking_mask},
    {"Identity", layer_identity, NULL, ANY_DTYPE | KEEPS_MASK},
    {"Flatten", layer_flatten, NULL, REARRANGES},
    {"Reshape", layer_reshape, NULL, ANY_DTYPE},
    {"Permute", layer_permute, NULL, ANY_DTYPE},
    {"RepeatVector", layer_repeat, NULL, ANY_DTYPE},

    {"Conv1D", layer_conv, KERNEL, CONV, 1},
    {"Conv2D", layer_conv, KERNEL, CONV, 2},
    {"Conv3D", layer_conv, KERNEL, CONV, 3},
    {"Conv1DTranspose", layer_conv_transpose, KERNEL, CONV, 1},
    {"Conv2DTranspose", layer_conv_transpose, KERNEL, CONV, 2},
    {"Conv3DTranspose", layer_conv_transpose, KERNEL, CONV, 3},
    {"DepthwiseConv1D", layer_depthwise, DEPTHWISE, CONV, 1},
    {"DepthwiseConv2D", layer_depthwise, DEPTHWISE, CONV, 2},
    {"SeparableConv1D", layer_separable, SEPARABLE, CONV, 1},
    {"SeparableConv2D", layer_separable, SEPARABLE, CONV, 2},

    {"MaxPooling1D", layer_pool, NULL, SPATIAL, 1, POOL_MAX},
    {"MaxPooling2D", layer_pool, NULL, SPATIAL, 2, POOL_MAX},
    {"MaxPooling3D", layer_pool, NULL, SPATIAL, 3, POOL_MAX},
    {"AveragePooling1D", layer_pool, NULL, SPATIAL, 1, POOL_AVERAGE},
    {"AveragePooling2D", layer_pool, NULL, SPATIAL, 2, POOL_AVERAGE},
    {"AveragePooling3D", layer_pool, NULL, SPATIAL, 3, POOL_AVERAGE},
    {"GlobalMaxPooling1D", layer_global_pool, NULL, SPATIAL, 1, POOL_MAX},
    {"GlobalMaxPooling2D", layer_global_pool, NULL, SPATIAL, 2, POOL_MAX},
    {"GlobalMaxPooling3D", layer_global_pool, NULL, SPATIAL, 3, POOL_MAX},
    {"GlobalAveragePooling1D", layer_global_pool, NULL, SPATIAL, 1, POOL_AVERAGE},
    {"GlobalAveragePooling2D", layer_global_pool, NULL, SPATIAL, 2, POOL_AVERAGE},
    {"GlobalAveragePooling3D", layer_global_pool, NULL, SPATIAL, 3, POOL_AVERAGE},

    {"ZeroPadding1D", layer_zero_padding, NULL, REARRANGES, 1},
    {"ZeroPadding2D", layer_zero_padding, NULL, REARRANGES, 2},
    {"ZeroPadding3D", layer_zero_padding, NULL, REARRANGES, 3},
    {"Cropping1D", layer_cropping, NULL, REARRANGES, 1},
    {"Cropping2D", layer_cropping, NULL, REARRANGES, 2},
    {"Cropping3D", layer_cropping, NULL, REARRANGES, 3},
    {"UpSampling1D", layer_upsampling, NULL, SPATIAL, 1},
    {"UpSampling2D", layer_upsampling, NULL, SPATIAL, 2},
    {"UpSampling3D", layer_upsampling, NULL, SPATIAL, 3},

    {"BatchNormalization", layer_batch_norm, "gamma?scale beta?center moving_mean moving_variance", KEEPS_MASK | TRAINS},
    {"LayerNormalization", layer_layer_norm, "gamma?scale beta?center", KEEPS_MASK, .refused = "rms_scaling"},
    {"UnitNormalization", layer_unit_norm, NULL, KEEPS_MASK},

    {"Add", layer_merge, NULL, MERGES, 0, MERGE_ADD, .mask = layer_merge_mask},
    {"Subtract", layer_merge, NULL, MERGES, 0, MERGE_SUBTRACT, .mask = layer_merge_mask},
    {"Multiply", layer_merge, NULL, MERGES, 0, MERGE_MULTIPLY, .mask = layer_merge_mask},
    {"Average", layer_merge, NULL, MERGES, 0, MERGE_AVERAGE, .mask = layer_merge_mask},
    {"Maximum", layer_merge, NULL, MERGES, 0, MERGE_MAXIMUM, .mask = layer_merge_mask},
    {"Minimum", layer_merge, NULL, MERGES, 0, MERGE_MINIMUM, .mask = layer_merge_mask},
    {"Concatenate", layer_concatenate, NULL, MERGES, .mask = layer_concatenate_mask},
    {"Dot", layer_dot, NULL, MERGES},

    {"Dropout", layer_identity, NULL, TRAINING_ONLY},
    {"SpatialDropout1D", layer_identity, NULL, TRAINING_ONLY},
    {"SpatialDropout2D", layer_identity, NULL, TRAINING_ONLY},
    {"SpatialDropout3D", layer_identity, NULL, TRAINING_ONLY},
    {"AlphaDropout", layer_identity, NULL, TRAINING_ONLY},
    {"GaussianDropout", layer_identity, NULL, TRAINING_ONLY},
    {"GaussianNoise", layer_identity, NULL, TRAINING_ONLY},
    {"ActivityRegularization", layer_identity, NULL, ANY_DTYPE | KEEPS_MASK},
    {"RandomBrightness", layer_identity, NULL, TRAINING_ONLY},
    {"RandomContrast", layer_identity, NULL, TRAINING_ONLY},
    {"RandomFlip", layer_identity, NULL, TRAINING_ONLY},
    {"RandomHeight", layer_identity, NULL, TRAINING_ONLY},
    {"RandomRotation", layer_identity, NULL, TRAINING_ONLY},
    {"RandomTranslation", layer_identity, NULL, TRAINING_ONLY},
    {"RandomWidth", layer_identity, NULL, TRAINING_ONLY},
    {"RandomZoom", layer_identity, NULL, TRAINING_ONLY},

    {"Rescaling", layer_rescaling, NULL, KEEPS_MASK},
    {"Normalization", layer_normalization, "mean? variance?", KEEPS_MASK},
    {"Resizing", layer_resizing, NULL, SPATIAL, 2, .refused = "pad_to_aspect_ratio antialias"},
    {"CenterCrop", layer_center_crop, NULL, SPATIAL, 2},
    {"CategoryEncoding", layer_categories, NULL, ANY_DTYPE},

    /* The first four are also cells, under their names and "Cell". */
    {"SimpleRNN", layer_recurrent, CELL, SEQUENCE, 0, CELL_SIMPLE, NOT_RECURRENT},
    {"GRU", layer_recurrent, CELL, SEQUENCE, 0, CELL_GRU, NOT_RECURRENT},
    {"LSTM", layer_recurrent, CELL, SEQUENCE, 0, CELL_LSTM, NOT_RECURRENT},
    {"ConvLSTM2D", layer_recurrent, CELL, SEQUENCE, 2, CELL_LSTM, NOT_RECURRENT},
    {"RNN", layer_recurrent, NULL, SEQUENCE, .refused = NOT_RECURRENT},
    {"Bidirectional", layer_bidirectional, NULL, SEQUENCE},
    {0},
};
// clang-format on

const LayerClass *const LAYER_FAMILIES[] = {OTHER_LAYERS, ACTIVATION_LAYERS, NULL};

const LayerClass *layer_class_named(const char *name)
{
    const LayerClass *row = NULL;
    for (const LayerClass *const *family = LAYER_FAMILIES; *family && !row; family++)
        row = layer_class_in(*family, name);
    return row;
}
