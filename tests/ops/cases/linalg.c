/* Small products. Those large enough to be tiled are in tests/ops/products.c. */
#include "tests/ops/case.h"

#define LEFT "[[1, 2, 3], [-1, 0, 2]]"
#define RIGHT "[[1, 0], [2, -1], [0, 0.5]]"
#define PRODUCT "[[5, -0.5], [-1, 1]]"

// clang-format off
const Case LINALG_CASES[] = {
    {"BatchMatMul", {LEFT, RIGHT}, PRODUCT, SMOOTH},
    {"BatchMatMul", {RIGHT, LEFT}, "[[5, -1], [-0.5, 1]]", "'transposeA': true, 'transposeB': true", SMOOTH},
    {"BatchMatMul", {"[[[1, 2]], [[3, 4]]]", "[[1], [-2]]"}, "[[[-3]], [[-5]]]", SMOOTH},
    {"BatchMatMul", {"[[1, 2], [3, 4]]"}, "[[7, 10], [15, 22]]", .arguments = "'a', 'a'", .gradients = {"[[7, 11], [9, 13]]"}},
    {"BatchMatMul", {EMPTY(2, 0), EMPTY(0, 1)}, "[[0], [0]]"},
    {"BatchMatMul", {"[[Infinity, 1], [1, 1]]", "[[0, 1], [1, 1]]"}, "[[NaN, Infinity], [1, 2]]"},
    {"MatMul", {INT([[4097, 1], [0, 2]]), INT([[4097, 0], [2, 3]])}, INT([[16785411, 3], [4, 6]])},
    {"BatchMatMul", {LEFT, LEFT}, .error = ERR_SHAPE_MISMATCH},
    {"BatchMatMul", {"[1, 2, 3]", RIGHT}, .error = ERR_SHAPE_MISMATCH},

    {"_FusedMatMul", {LEFT, RIGHT}, PRODUCT},
    {"_FusedMatMul", {LEFT, RIGHT, "[2, -0.25]"}, "[[7, 0], [1, 0.75]]", "'activation': 'relu'"},
    {"_FusedMatMul", {LEFT, RIGHT, "[2, -0.25]"}, "[[6, 0], [1, 0.75]]", "'activation': 'relu6'"},
    {"_FusedMatMul", {LEFT, RIGHT}, "[[5, -0.39346934], [-0.63212056, 1]]", "'activation': 'elu'"},
    {"_FusedMatMul", {LEFT, RIGHT}, "[[0.99330715, 0.37754067], [0.26894142, 0.73105858]]", "'activation': 'sigmoid'"},
    {"_FusedMatMul", {LEFT, RIGHT}, "[[5, -0.25], [-0.5, 1]]", "'activation': 'leakyrelu', 'leakyreluAlpha': 0.5"},
    {"_FusedMatMul", {LEFT, RIGHT, "[-1, 0]", "[0.5, 2]"}, "[[4, -1], [-1, 1]]", "'activation': 'prelu'", BATCHED},
    {"_FusedMatMul", {LEFT, RIGHT}, .attrs = "'activation': 'prelu'", .error = ERR_INVALID_REQUEST},
    {"_FusedMatMul", {LEFT, RIGHT, "[1, 2, 3]"}, .error = ERR_SHAPE_MISMATCH},
    {0},
};
// clang-format on
