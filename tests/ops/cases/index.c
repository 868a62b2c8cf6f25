#include "tests/ops/case.h"

// clang-format off
#define MATRIX "[[1, 2, 3], [4, 5, 6]]"

const Case INDEX_CASES[] = {
    {"GatherV2", {MATRIX, INT([2, 0, 2])}, "[[3, 1, 3], [6, 4, 6]]", "'axis': 1", BATCHED},
    {"GatherV2", {MATRIX, INT([[2, 2], [0, 1]])}, "[[3, 3], [4, 5]]", "'axis': 1, 'batchDims': 1", SMOOTH},
    {"GatherV2", {"[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]", "[[1], [0]]"}, "[[[2], [4]], [[5], [7]]]", "'axis': 2, 'batchDims': -1"},
    {"Gather", {MATRIX, "1"}, "[4, 5, 6]"},
    {"GatherV2", {"[true, false]", "[[1], [0]]"}, "[[false], [true]]"},
    {"GatherV2", {COMPLEX64([1, 2, 3, 4]), "[1]"}, COMPLEX64([3, 4])},
    {"GatherV2", {"[1, 2]", "[]"}, "[]", .gradients = {"[0, 0]"}},
    {"GatherV2", {"[1, 2]", "[2]"}, .error = ERR_INVALID_VALUE},
    {"GatherV2", {"[1, 2]", "[-1]"}, .error = ERR_INVALID_VALUE},
    {"GatherV2", {"[1, 2]"}, .arguments = "'a', 2", .error = ERR_INVALID_VALUE},
    {"GatherV2", {"[]", "[0]"}, .error = ERR_INVALID_VALUE},
    {"GatherV2", {"[1, 2]", "[0.5]"}, .error = ERR_INVALID_TENSOR},
    {"GatherV2", {MATRIX, "[[0], [0]]"}, .attrs = "'batchDims': 1", .error = ERR_INVALID_ATTR},
    {"GatherNd", {MATRIX, INT([[1, 2], [0, 1], [1, 2]])}, "[6, 2, 6]", SMOOTH},
    {"GatherNd", {MATRIX, "[1]"}, "[4, 5, 6]"},
    {"GatherNd", {"[1, 2]", EMPTY_INT(2, 0)}, "[[1, 2], [1, 2]]", .gradients = {"[2, 2]"}},
    /* The flat position would exist. */
    {"GatherNd", {MATRIX, "[[0, 3]]"}, .error = ERR_INVALID_VALUE},
    {"GatherNd", {MATRIX, "[[0, 0, 0]]"}, .error = ERR_SHAPE_MISMATCH},

    {"ScatterNd", {INT([[2], [0], [2]]), "[[1, 2], [3, 4], [5, 6]]"}, "[[3, 4], [0, 0], [6, 8]]", "'shape': [3, 2]", BATCHED},
    {"ScatterNd", {"[[1, 0], [0, 1]]", INT([16777217, 2])}, INT([[0, 2], [16777217, 0]]), "'shape': [2, 2]"},
    {"ScatterNd", {"[2, 0]", "[Infinity, NaN]"}, "[NaN, 0, Infinity]", "'shape': [3]"},
    {"ScatterNd", {EMPTY_INT(0, 1), "[]"}, "[0, 0]", "'shape': [2]"},
    {"ScatterNd", {"[[2]]", "[1]"}, .attrs = "'shape': [2]", .error = ERR_INVALID_VALUE},
    {"ScatterNd", {"[[0]]", "[1, 2]"}, .attrs = "'shape': [2]", .error = ERR_SHAPE_MISMATCH},
    {"TensorScatterUpdate", {MATRIX, INT([[1, 2], [0, 0], [1, 2]]), "[7, 8, 9]"}, "[[8, 2, 3], [4, 5, 9]]", BATCHED},
    {"TensorScatterUpdate", {"[[true], [true]]", "[[1]]", "[[false]]"}, "[[true], [false]]"},
    {"TensorScatterUpdate", {"[1, 2]", EMPTY_INT(0, 1), "[]"}, "[1, 2]"},
    {"TensorScatterUpdate", {"[1, 2]", "[[-1]]", "[3]"}, .error = ERR_INVALID_VALUE},
    {"SparseToDense", {INT([[1, 0], [0, 1]]), "[2, 3]", "-1"}, "[[-1, 3], [2, -1]]", "'outputShape': [2, 2]", SMOOTH},
    {"SparseToDense", {"[2, 0]", INT(7)}, INT([7, 0, 7]), "'outputShape': [3]"},
    {"SparseToDense", {"1", "5"}, "[0, 5]", "'outputShape': [2]"},
    {"SparseToDense", {"[3]", "[1]"}, .attrs = "'outputShape': [3]", .error = ERR_INVALID_VALUE},
    {"SparseToDense", {"[0]", "[1]"}, .attrs = "'outputShape': [3, 3]", .error = ERR_SHAPE_MISMATCH},

    {"UnsortedSegmentSum", {"[[1, 2], [3, 4], [5, 6]]", INT([2, 0, 2])}, "[[3, 4], [0, 0], [6, 8]]", "'numSegments': 3", SMOOTH},
    {"UnsortedSegmentSum", {MATRIX, "[[0, -1, 1], [2, 1, 0]]"}, "[7, 8]", "'numSegments': 2", .gradients = {"[[1, 0, 1], [0, 1, 1]]"}},
    {"UnsortedSegmentSum", {"[1]", "[0]"}, "[]", "'numSegments': 0", .gradients = {"[0]"}},
    {"UnsortedSegmentSum", {MATRIX, "[0, 0, 0]"}, .attrs = "'numSegments': 1", .error = ERR_SHAPE_MISMATCH},
    {"Bincount", {INT([1, 3, 1, 0]), "[1, 2, 3, 0.5]"}, "[0.5, 4, 0]", "'size': 3", SMOOTH},
    {"Bincount", {"[1, 3, 1, 0]", EMPTY_INT(0)}, INT([1, 2, 0]), "'size': 3"},
    {"Bincount", {"[]"}, "[0]", "'size': 1"},
    {"Bincount", {"[-1]"}, .attrs = "'size': 1", .error = ERR_INVALID_VALUE},
    /* The greatest int32 is as far past the last bin as any other. */
    {"Bincount", {"[2147483647, 0]"}, "[1]", "'size': 1"},
    {"DenseBincount", {INT([[1, 1, 0], [2, 0, 0]]), MATRIX}, "[[3, 3], [11, 0]]", "'size': 2", SMOOTH},
    {"DenseBincount", {"[2, 2, 0]", "[]"}, "[1, 0, 1]", "'size': 3, 'binaryOutput': true"},
    {"DenseBincount", {"[1, 2]", "[1]"}, .attrs = "'size': 3", .error = ERR_SHAPE_MISMATCH},
    {"BroadcastArgs", {"[2, 1, 0]", "[4, 1]"}, INT([2, 4, 0])},
    {"BroadcastArgs", {"[]", "[3]"}, INT([3])},
    {"BroadcastArgs", {"[2]", "[3]"}, .error = ERR_INVALID_VALUE},
    {0},
};
// clang-format on
