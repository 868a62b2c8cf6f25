#include "tests/ops/case.h"

// clang-format off
#define CHANNELS SHAPED((1, 1, 1, 3), 1, 2, -2)
/* The bases are 7, 11 and 10. */
#define NEIGHBOURS "'depthRadius': 1, 'bias': 2, 'beta': 1"

const Case NORMALIZE_CASES[] = {
    {"FusedBatchNorm", {"[[1, 2], [3, 5]]", "[2, -1]", "[0.5, 0]", "[1, 3]", "[3, 0]"}, "[[0.5, 1], [2.5, -2]]", "'varianceEpsilon': 1", SMOOTH},
    {"FusedBatchNorm", {"[1, 3]", "1", "0", "1", "3.999"}, "[0, 1]"},
    {"FusedBatchNorm", {"[]", "1", "0", "[]", "1"}, "[]"},
    {"FusedBatchNorm", {"[1, 3]", "1", "0", "[1, 2, 3]", "1"}, .error = ERR_SHAPE_MISMATCH},
    {"LayerNorm", {"[[1, 3], [4, 4]]", "[2, -1]", "[0.5, 0]"}, "[[-0.5, -0.5], [0.5, 0]]", "'epsilon': 3",
     .more = {"[[2], [4]]", "[[0.5], [0.57735027]]"}, SMOOTH},
    {"LayerNorm", {"[[1, 1], [5, 5]]"}, "[[-1, -1], [1, 1]]", "'axis': 0, 'epsilon': 0"},
    {"LayerNorm", {"[1, 3]", "[1, 2, 3]"}, .error = ERR_SHAPE_MISMATCH},
    {"LRN", {CHANNELS}, SHAPED((1, 1, 1, 3), 0.14285714, 0.18181818, -0.2), NEIGHBOURS, BATCHED},
    {"LRN", {CHANNELS}, SHAPED((1, 1, 1, 3), 0.25, 0.5, -0.5), "'bias': 7"},
    {"LRN", {EMPTY(1, 1, 1, 0)}, EMPTY(1, 1, 1, 0)},
    {"LRN", {CHANNELS}, .attrs = "'depthRadius': -1", .error = ERR_INVALID_ATTR},
    /* 1 / 7 - 2 / 49 and -4 / 49. */
    {"LRNGrad", {CHANNELS, CHANNELS, SHAPED((1, 1, 1, 3), 1, 0, 0)}, SHAPED((1, 1, 1, 3), 0.10204082, -0.08163265, 0), NEIGHBOURS, SMOOTH},
    {0},
};
// clang-format on
