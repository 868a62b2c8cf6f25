/* One small geometry, mostly. The others are in tests/ops/windows.c. */
#include "tests/ops/case.h"

// clang-format off
#define IMAGE SHAPED((1, 2, 3, 1), 1, 5, 3, 4, 2, 6)
#define PAIR SHAPED((1, 1, 2, 1), 1, -2)
#define VOLUME SHAPED((1, 1, 2, 3, 1), 1, 5, 3, 4, 2, 6)
#define PAIR_3D SHAPED((1, 1, 1, 2, 1), 1, -2)
#define ELEMENT SHAPED((2, 2, 1), 0.5, 0, 2, -1)
#define VALID "'pad': 'valid'"
#define SQUARES "'filterSize': 2, " VALID
#define SLABS "'filterSize': [1, 2, 2], " VALID

const Case POOL_CASES[] = {
    {"MaxPool", {IMAGE}, SHAPED((1, 1, 2, 1), 5, 6), SQUARES, BATCHED},
    {"MaxPool", {SHAPED((1, 2, 3, 1), NaN, 2, 2, 2, 1, NaN)}, SHAPED((1, 1, 2, 1), 2, 2), SQUARES, .gradients = {SHAPED((1, 2, 3, 1), 0, 2, 0, 0, 0, 0)}},
    {"MaxPool", {SHAPED_INT((1, 2, 1), -16777219, -16777217)}, SHAPED_INT((1, 2, 1), -16777217, -16777217), "'filterSize': 2, 'pad': 'same'"},
    /* Padding takes no gradient, even from a window that holds nothing greater. */
    {"MaxPool", {SHAPED((1, 1, 2, 1), -Infinity, -Infinity)}, SHAPED((1, 1, 2, 1), -Infinity, -Infinity), "'filterSize': 3, 'pad': 'same'", .gradients = {SHAPED((1, 1, 2, 1), 2, 0)}},
    {"MaxPool", {SHAPED((1, 1, 2, 1), NaN, -Infinity)}, SHAPED((1, 1, 2, 1), -Infinity, -Infinity), "'filterSize': 3, 'pad': 'same'", .gradients = {SHAPED((1, 1, 2, 1), 0, 2)}},
    {"MaxPool3D", {SHAPED((1, 1, 1, 1, 1), -Infinity)}, SHAPED((1, 1, 1, 1, 1), -Infinity), "'filterSize': 3, 'pad': 'same'", .gradients = {SHAPED((1, 1, 1, 1, 1), 1)}},
    {"Dilation2D", {SHAPED((1, 1, 1, 1), -Infinity), SHAPED((1, 3, 1), 0, 1, Infinity)}, SHAPED((1, 1, 1, 1), -Infinity), "'pad': 'same'", .gradients = {SHAPED((1, 1, 1, 1), 1), SHAPED((1, 3, 1), 0, 1, 0)}},
    {"MaxPool", {EMPTY(0, 2, 3, 1)}, EMPTY(0, 1, 2, 1), SQUARES},
    {"MaxPool", {IMAGE}, .attrs = "'filterSize': 0, " VALID, .error = ERR_INVALID_ATTR},
    {"MaxPool", {IMAGE}, .attrs = SLABS, .error = ERR_INVALID_ATTR},
    {"MaxPool", {"[[1]]"}, .attrs = SQUARES, .error = ERR_SHAPE_MISMATCH},
    {"MaxPool3D", {VOLUME}, SHAPED((1, 1, 1, 2, 1), 5, 6), SLABS, SMOOTH},
    {"MaxPoolWithArgmax", {IMAGE}, SHAPED((1, 1, 2, 1), 5, 6), SQUARES, .more = {SHAPED_INT((1, 1, 2, 1), 1, 5)}, SMOOTH},
    {"MaxPoolWithArgmax", {SHAPED((2, 1, 2, 2), 1, 4, 2, 4, 7, 5, 6, 8)}, SHAPED_INT((2, 1, 1, 2), 2, 1, 4, 7), "'filterSize': [1, 2], 'includeBatchInIndex': true, " VALID, .output = 1},
    {"MaxPoolGrad", {PAIR, IMAGE}, SHAPED((1, 2, 3, 1), 0, 1, 0, 0, 0, -2), SQUARES, SMOOTH},
    {"MaxPoolGrad", {IMAGE, IMAGE}, .attrs = SQUARES, .error = ERR_SHAPE_MISMATCH},
    {"MaxPool3DGrad", {PAIR_3D, VOLUME}, SHAPED((1, 1, 2, 3, 1), 0, 1, 0, 0, 0, -2), SLABS, SMOOTH},

    {"AvgPool", {IMAGE}, SHAPED((1, 1, 2, 1), 3, 4), SQUARES, SMOOTH},
    {"AvgPool", {IMAGE}, SHAPED((1, 1, 2, 1), 3, 4.5), "'filterSize': 2, 'strides': 2, 'pad': 0, 'dimRoundingMode': 'ceil'"},
    {"AvgPool3D", {VOLUME}, SHAPED((1, 1, 1, 2, 1), 3, 4), SLABS, SMOOTH},
    {"AvgPoolGrad", {PAIR, IMAGE}, SHAPED((1, 2, 3, 1), 0.25, -0.25, -0.5, 0.25, -0.25, -0.5), SQUARES, SMOOTH},
    {"AvgPool3DGrad", {PAIR_3D, VOLUME}, SHAPED((1, 1, 2, 3, 1), 0.25, -0.25, -0.5, 0.25, -0.25, -0.5), SLABS, SMOOTH},

    {"Dilation2D", {IMAGE, ELEMENT}, SHAPED((1, 1, 2, 1), 6, 5.5), VALID, SMOOTH},
    {"Dilation2D", {IMAGE, SHAPED((1, 1, 2), 0, 0)}, .attrs = VALID, .error = ERR_SHAPE_MISMATCH},
    {"Dilation2DBackpropInput", {IMAGE, ELEMENT, PAIR}, SHAPED((1, 2, 3, 1), 0, -2, 0, 1, 0, 0), VALID, SMOOTH},
    {"Dilation2DBackpropFilter", {IMAGE, ELEMENT, PAIR}, SHAPED((2, 2, 1), -2, 0, 1, 0), VALID, SMOOTH},
    {0},
};
// clang-format on
