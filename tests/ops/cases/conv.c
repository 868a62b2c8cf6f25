/* One small geometry, mostly. The others are in tests/ops/windows.c. */
#include "tests/ops/case.h"

// clang-format off
#define IMAGE SHAPED((1, 2, 3, 1), 1, 2, 3, 4, 5, 6)
#define FILTER SHAPED((2, 2, 1, 1), 1, 0.5, -1, 2)
#define PAIR SHAPED((1, 1, 2, 1), 1, -1)
#define VOLUME SHAPED((1, 1, 2, 3, 1), 1, 2, 3, 4, 5, 6)
#define FILTER_3D SHAPED((1, 2, 2, 1, 1), 1, 0.5, -1, 2)
#define PAIR_3D SHAPED((1, 1, 1, 2, 1), 1, -1)
#define VALID "'pad': 'valid'"

const Case CONV_CASES[] = {
    {"Conv2D", {IMAGE, FILTER}, SHAPED((1, 1, 2, 1), 8, 10.5), VALID, SMOOTH},
    {"Conv2D", {IMAGE, SHAPED((2, 2, 1, 2), 1, 0, 0.5, 1, -1, 0, 2, 0)}, SHAPED((1, 1, 2, 2), 8, 2, -3, 0), "'pad': 'same', 'strides': 2", BATCHED},
    {"Conv2D", {IMAGE, FILTER}, SHAPED((1, 1, 2, 1), 8, -3), "'pad': 0, 'strides': 2, 'dimRoundingMode': 'ceil'"},
    {"Conv2D", {SHAPED_INT((2, 3, 1), 1, 2, 3, 4, 5, 6), FILTER}, SHAPED((1, 2, 1), 8, 10.5), VALID},
    /* Padding is zeros, as in TensorFlow, and zero times infinity is NaN. */
    {"Conv2D", {PAIR, SHAPED((1, 2, 1, 1), 1, Infinity)}, SHAPED((1, 1, 2, 1), -Infinity, NaN), "'pad': 'same'"},
    {"Conv2D", {EMPTY(0, 2, 3, 1), FILTER}, EMPTY(0, 1, 2, 1), VALID, .gradients = {NULL, SHAPED((2, 2, 1, 1), 0, 0, 0, 0)}},
    {"Conv2D", {EMPTY(1, 2, 3, 0), EMPTY(2, 2, 0, 1)}, SHAPED((1, 1, 2, 1), 0, 0), VALID},
    {"Conv2D", {IMAGE, SHAPED((1, 1, 2, 1), 1, 1)}, .attrs = VALID, .error = ERR_SHAPE_MISMATCH},
    {"Conv2D", {IMAGE, FILTER}, .attrs = VALID ", 'dilations': 4", .error = ERR_SHAPE_MISMATCH},
    {"Conv2D", {IMAGE, FILTER}, .attrs = VALID ", 'strides': 0", .error = ERR_INVALID_ATTR},
    {"Conv2D", {IMAGE, FILTER}, .attrs = "'pad': -1", .error = ERR_INVALID_ATTR},
    {"Conv2D", {IMAGE, FILTER}, .error = ERR_INVALID_ATTR},
    {"Conv2DBackpropInput", {PAIR, FILTER}, SHAPED((1, 2, 3, 1), 1, -0.5, -0.5, -1, 3, -2), VALID ", 'inputShape': [1, 2, 3, 1]", SMOOTH},
    {"Conv2DBackpropInput", {PAIR, FILTER}, .attrs = VALID ", 'inputShape': [1, 2, 4, 1]", .error = ERR_SHAPE_MISMATCH},
    {"Conv2DBackpropFilter", {IMAGE, PAIR}, SHAPED((2, 2, 1, 1), -1, -1, -1, -1), VALID ", 'filterShape': [2, 2, 1, 1]", SMOOTH},
    {"FusedConv2D", {IMAGE, FILTER, "[-9]", "[0.5]"}, SHAPED((1, 1, 2, 1), -0.5, 1.5), VALID ", 'activation': 'prelu'", SMOOTH},
    {"FusedConv2D", {SHAPED((1, 1, 1, 2), 1, 2), SHAPED((1, 1, 1, 2), 1, 3), "[-1.5, 1]"}, SHAPED((1, 2, 1, 2), 0, 0.5, 4, 6), VALID ", 'activation': 'relu6', 'dataFormat': 'NCHW'"},

    {"DepthwiseConv2dNative", {IMAGE, FILTER}, SHAPED((1, 1, 2, 1), 8, 10.5), VALID, SMOOTH},
    {"DepthwiseConv2dNative", {SHAPED((1, 1, 1, 2), 1, 10), SHAPED((1, 1, 2, 2), 1, 2, 3, 4)}, SHAPED((1, 1, 1, 4), 1, 2, 30, 40), VALID},
    {"DepthwiseConv2dNative", {SHAPED((1, 2, 2, 2), 1, 2, 3, 4, 5, 6, 7, 8), FILTER}, .attrs = VALID, .error = ERR_SHAPE_MISMATCH},
    {"DepthwiseConv2dNativeBackpropInput", {PAIR, FILTER}, SHAPED((1, 2, 3, 1), 1, -0.5, -0.5, -1, 3, -2), VALID ", 'inputShape': [1, 2, 3, 1]", SMOOTH},
    {"DepthwiseConv2dNativeBackpropFilter", {IMAGE, PAIR}, SHAPED((2, 2, 1, 1), -1, -1, -1, -1), VALID ", 'filterShape': [2, 2, 1, 1]", SMOOTH},
    {"FusedDepthwiseConv2D", {IMAGE, FILTER, "[-9]", "[0.5]"}, SHAPED((1, 1, 2, 1), -0.5, 1.5), VALID ", 'activation': 'prelu'", SMOOTH},

    {"Conv3D", {VOLUME, FILTER_3D}, SHAPED((1, 1, 1, 2, 1), 8, 10.5), VALID, SMOOTH},
    {"Conv3D", {VOLUME, FILTER}, .attrs = VALID, .error = ERR_SHAPE_MISMATCH},
    {"Conv3DBackpropInputV2", {PAIR_3D, FILTER_3D}, SHAPED((1, 1, 2, 3, 1), 1, -0.5, -0.5, -1, 3, -2), VALID ", 'inputShape': [1, 1, 2, 3, 1]", SMOOTH},
    {"Conv3DBackpropFilterV2", {VOLUME, PAIR_3D}, SHAPED((1, 2, 2, 1, 1), -1, -1, -1, -1), VALID ", 'filterShape': [1, 2, 2, 1, 1]", SMOOTH},
    {"Conv2D", {"[[[[1]]]]", "[[[[1]]]]"}, .attrs = "'pad': [[1, 0], [0, 0], [0, 0], [0, 0]]", .error = ERR_INVALID_ATTR},
    {"Conv2D", {"[[[[1]]]]", "[[[[1]]]]"}, .attrs = "'pad': [[0, 0], [0, 1], [0, 0], [0, 0]], 'dataFormat': 'NCHW'", .error = ERR_INVALID_ATTR},
    {0},
};
// clang-format on
