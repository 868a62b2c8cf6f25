#include "tests/ops/case.h"

#define MATRIX "[[1, 5, 3], [4, 2, 6]]"
#define FLAGS "[[true, true], [true, false], [false, false]]"
/* The logarithms of 1 and 3, and of 2 and 2. */
#define LOGITS "[[0, 1.09861229], [0.69314718, 0.69314718]]"

// clang-format off
const Case REDUCE_CASES[] = {
    {"Sum", {MATRIX}, "21"},
    {"Sum", {MATRIX}, "[[9], [12]]", "'axis': -1, 'keepDims': true", SMOOTH},
    {"Sum", {"[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]"}, "[14, 22]", "'axis': [0, 2]", SMOOTH},
    {"Sum", {MATRIX}, MATRIX, "'axis': []"},
    {"Sum", {EMPTY(0, 2)}, "[0, 0]", "'axis': 0"},
    {"Sum", {"[true, true, false]"}, INT(2)},
    {"Sum", {INT([2147483647, 2])}, INT(-2147483647)},
    {"Sum", {COMPLEX64([1, 2, 3, 4])}, "{'dtype': 'complex64', 'shape': [], 'data': [4, 6]}"},
    {"Sum", {MATRIX}, .attrs = "'axis': 2", .error = ERR_INVALID_ATTR},
    {"Sum", {MATRIX}, .attrs = "'axis': [1, -1]", .error = ERR_INVALID_ATTR},
    {"Prod", {"[[1, 2, -1.5], [0.5, 0, 2]]"}, "[-3, 0]", "'axis': 1", BATCHED},
    {"Prod", {"[[2, 0, 3], [0, 0, 5]]"}, "[0, 0]", "'axis': 1", .gradients = {"[[0, 6, 0], [0, 0, 0]]"}},
    {"Prod", {INT([65536, 65537])}, INT(65536)},
    {"Prod", {"[]"}, "1", .gradients = {"[]"}},
    {"Mean", {MATRIX}, "[2.5, 3.5, 4.5]", "'axis': 0", SMOOTH},
    {"Mean", {INT([1, 2])}, "1.5"},
    {"Mean", {"[]"}, "NaN"},
    {"Max", {MATRIX}, "[5, 6]", "'reductionIndices': [1]", BATCHED},
    {"Max", {"[3, 1, 3]"}, "3", .gradients = {"[0.5, 0, 0.5]"}},
    {"Max", {"[[1, NaN, 3], [-Infinity, -Infinity, -Infinity]]"}, "[NaN, -Infinity]", "'axis': 1"},
    {"Max", {INT([-16777219, -16777217])}, INT(-16777217)},
    {"Min", {MATRIX}, "[1, 2, 3]", "'axis': 0", SMOOTH},
    {"Min", {"[2, 2, 5, 2, 2]"}, "2", .gradients = {"[0.25, 0.25, 0, 0.25, 0.25]"}},
    {"Min", {"[1, NaN, 0]"}, "NaN"},
    {"All", {FLAGS}, "[true, false, false]", "'axis': 1"},
    {"All", {"{'dtype': 'bool', 'data': []}"}, "true"},
    {"Any", {FLAGS}, "[true, true, false]", "'axis': 1"},
    {"Any", {"{'dtype': 'bool', 'data': []}"}, "false"},
    {"ArgMax", {MATRIX}, INT([1, 0, 1])},
    {"ArgMax", {"[[NaN, 2, 2], [NaN, -Infinity, -Infinity], [NaN, NaN, NaN]]"}, INT([1, 1, 0]), "'axis': -1"},
    {"ArgMax", {INT([16777216, 16777217])}, INT(1)},
    {"ArgMax", {"[]"}, .error = ERR_SHAPE_MISMATCH},
    {"ArgMin", {"[[3, NaN, 1, 1], [0, 0, 0, -1]]"}, INT([2, 3]), "'axis': 1"},
    {"Softmax", {LOGITS}, "[[0.25, 0.75], [0.5, 0.5]]", BATCHED},
    {"Softmax", {"[[1000, -Infinity], [1000, -1000]]"}, "[[0.5, 0], [0.5, 1]]", "'dim': 0"},
    {"LogSoftmax", {LOGITS}, "[[-1.38629436, -0.28768207], [-0.69314718, -0.69314718]]", SMOOTH},
    {"LogSoftmax", {"[1000, 0]"}, "[0, -1000]", .gradients = {"[-1, 1]"}},
    {"LogSumExp", {LOGITS}, "[1.38629436, 1.38629436]", "'axis': 1", SMOOTH},
    {"LogSumExp", {"[[1000, 1000], [-Infinity, -Infinity], [Infinity, 0]]"}, "[1000.69315, -Infinity, Infinity]", "'axis': 1"},
    {0},
};
// clang-format on
