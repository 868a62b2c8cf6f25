#include "tests/ops/case.h"

#define MATRIX "[[1, 2, 3], [4, 5, 6]]"

// clang-format off
const Case SHAPE_CASES[] = {
    {"Identity", {MATRIX}, MATRIX, SMOOTH},
    {"Shape", {MATRIX}, "{'dtype': 'int64', 'data': [2, 3]}"},
    {"Shape", {MATRIX}, "{'dtype': 'int64', 'data': [3]}", "'start': -1, 'end': 9"},
    {"Shape", {MATRIX}, "{'dtype': 'int64', 'data': [2]}", "'start': -9, 'end': -1"},
    {"Shape", {"true"}, "{'dtype': 'int64', 'data': []}"},
    {"Reshape", {MATRIX}, "[[1, 2], [3, 4], [5, 6]]", "'shape': [-1, 2]", SMOOTH},
    {"Reshape", {"[true]"}, "true", "'shape': []"},
    {"Reshape", {MATRIX}, .attrs = "'shape': [4, -1]", .error = ERR_SHAPE_MISMATCH},
    {"Reshape", {MATRIX}, .attrs = "'shape': [-1, -1]", .error = ERR_INVALID_ATTR},
    {"ExpandDims", {"[1, 2]"}, "[[1, 2]]", SMOOTH},
    {"ExpandDims", {"[1, 2]"}, "[[1], [2]]", "'axis': -1"},
    {"ExpandDims", {"[[[[[[[[1]]]]]]]]"}, .error = ERR_SHAPE_MISMATCH},
    {"Transpose", {MATRIX}, "[[1, 4], [2, 5], [3, 6]]"},
    {"Transpose", {"[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]"}, "[[[1, 5], [2, 6]], [[3, 7], [4, 8]]]", "'perm': [1, 2, 0]", SMOOTH},
    {"Transpose", {COMPLEX64([[1, 2, 3, 4]])}, COMPLEX64([[[1, 2]], [[3, 4]]])},
    {"Transpose", {MATRIX}, .attrs = "'perm': [0, 0]", .error = ERR_INVALID_ATTR},
    {"BroadcastTo", {"[[1], [2]]"}, "[[[1, 1], [2, 2]], [[1, 1], [2, 2]]]", "'shape': [2, 2, 2]", SMOOTH},
    {"BroadcastTo", {"[1, 2]"}, .attrs = "'shape': [3]", .error = ERR_SHAPE_MISMATCH},
    {"Slice", {MATRIX}, "[[5, 6]]", "'begin': [1, 1], 'size': [1, -1]", SMOOTH},
    {"Slice", {MATRIX}, "[[4, 5, 6]]", "'begin': 1"},
    {"Slice", {"[1, 2]"}, "[]", "'begin': [2], 'size': [0]", .gradients = {"[0, 0]"}},
    {"Slice", {MATRIX}, .attrs = "'begin': [0, 2], 'size': [1, 2]", .error = ERR_SHAPE_MISMATCH},
    {"Concat", {"[[7], [8]]", MATRIX}, "[[7, 1, 2, 3, 7], [8, 4, 5, 6, 8]]", "'axis': -1", .arguments = "'a', 'b', 'a'", BATCHED},
    {"Concat", {INT([1]), "[]", "[true]"}, "[1, 1]"},
    {"Concat", {INT([1])}, INT([1, 2, 16777217]), .arguments = "'a', [2, 16777217]"},
    {"Concat", {MATRIX, "[[1, 2]]"}, .error = ERR_SHAPE_MISMATCH},
    {"PadV2", {"[[1, 2]]"}, "[[9, 9, 9, 9], [1, 2, 9, 9]]", "'paddings': [[1, 0], [0, 2]], 'constantValue': 9", BATCHED},
    {"PadV2", {"[]"}, "[NaN, NaN]", "'paddings': [[1, 1]], 'constantValue': NaN"},
    {"Pad", {INT([5])}, INT([0, 5, 0]), "'paddings': [[1, 1]]"},
    {"PadV2", {"[1]"}, .attrs = "'paddings': [[-1, 0]]", .error = ERR_INVALID_ATTR},
    {"Tile", {"[[1, 2], [3, 4]]"}, "[[1, 2, 1, 2], [3, 4, 3, 4], [1, 2, 1, 2], [3, 4, 3, 4]]", "'reps': [2, 2]", BATCHED},
    {"Tile", {MATRIX}, EMPTY(2, 0), "'reps': [1, 0]"},
    {0},
};
// clang-format on
