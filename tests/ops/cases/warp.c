#include "tests/ops/case.h"

// clang-format off
/* Between its pixels this is 1 + 2 x + 4 y + 2 x y. */
#define IMAGE SHAPED((1, 2, 2, 1), 1, 3, 5, 9)
#define ROW SHAPED((1, 1, 3, 1), 1, 2, 3)
#define SHIFT(x) "[[1, 0, " #x ", 0, 1, 0, 0, 0]]"

const Case WARP_CASES[] = {
    {"CropAndResize", {IMAGE, "[[0.25, 0.25, 0.5, 0.75]]", INT([0])}, SHAPED((1, 2, 2, 1), 2.625, 3.875, 3.75, 5.25), "'cropSize': [2, 2]", SMOOTH},
    {"CropAndResize", {IMAGE, "[[1, 1, 0, -1]]", "[0]"}, SHAPED((1, 2, 2, 1), 9, -7, 3, -7), "'cropSize': [2, 2], 'extrapolationValue': -7", .gradients = {SHAPED((1, 2, 2, 1), 0, 1, 0, 1)}},
    {"CropAndResize", {SHAPED((2, 1, 2, 1), 1, 2, 3, 4), "[[0, 0.25, 1, 1], [0, 0, 1, 0.5]]", "[1, 0]"}, SHAPED((2, 1, 1, 1), 4, 1), "'cropSize': [1, 1], 'method': 'nearest'"},
    {"CropAndResize", {IMAGE, EMPTY(0, 4), "[]"}, EMPTY(0, 2, 2, 1), "'cropSize': [2, 2]"},
    {"CropAndResize", {IMAGE, "[[0, 0, 1, 1]]", "[1]"}, .attrs = "'cropSize': [2, 2]", .error = ERR_INVALID_VALUE},
    {"CropAndResize", {IMAGE, "[[0, 0, 1]]", "[0]"}, .attrs = "'cropSize': [2, 2]", .error = ERR_SHAPE_MISMATCH},

    {"Transform", {IMAGE, "[[0.75, 0, 0.25, 0, 1, 0.5, 1, 0]]"}, SHAPED((1, 1, 2, 1), 3.75, 3.25), "'interpolation': 'bilinear', 'outputShape': [1, 2]", SMOOTH},
    {"Transform", {ROW, SHIFT(0.5)}, SHAPED((1, 1, 3, 1), 1.5, 2.5, 5), "'interpolation': 'bilinear', 'fillValue': 7"},
    {"Transform", {ROW, SHIFT(-2)}, SHAPED((1, 1, 3, 1), 1, 1, 1), "'fillMode': 'nearest'"},
    {"Transform", {ROW, SHIFT(-2)}, SHAPED((1, 1, 3, 1), 2, 1, 1), "'fillMode': 'reflect'"},
    {"Transform", {ROW, SHIFT(1)}, SHAPED((1, 1, 3, 1), 2, 3, 1), "'fillMode': 'wrap'"},
    /* The middle pixel maps to infinity. */
    {"Transform", {ROW, "[[1, 0, 0, 0, 1, 0, -1, 0]]"}, SHAPED((1, 1, 3, 1), 1, 0, 1), "'fillMode': 'nearest'"},
    {"Transform", {ROW, "[[1, 0, 0, 0, 1, 0]]"}, .error = ERR_SHAPE_MISMATCH},
    {"RotateWithOffset", {IMAGE}, SHAPED((1, 2, 2, 1), 3, 9, 1, 5), "'radians': 1.5707963, 'center': 0.25", SMOOTH},
    {"RotateWithOffset", {SHAPED((1, 1, 2, 3), 1, 2, 3, 4, 5, 6)}, SHAPED((1, 1, 2, 3), 1, 2, 3, 7, 8, 9), "'radians': 3.1415927, 'center': [0, 0], 'fillValue': [7, 8, 9]"},
    {"RotateWithOffset", {IMAGE}, .attrs = "'radians': 1, 'center': [0.5]", .error = ERR_INVALID_ATTR},
    {0},
};
// clang-format on
