#include "tests/ops/case.h"

// clang-format off
#define MATRIX "[[1, 2, 3], [4, 5, 6]]"
#define IMAGE SHAPED((1, 2, 3, 1), 1, 2, 3, 4, 5, 6)
#define BLOCKS SHAPED((4, 1, 2, 1), 0, 2, 1, 3, 0, 5, 4, 6)

const Case REARRANGE_CASES[] = {
    {"Pack", {"[1, 2]", "[3, 4]"}, "[[1, 3, 1], [2, 4, 2]]", "'axis': -1", .arguments = "'a', 'b', 'a'", SMOOTH},
    {"Pack", {INT(2), "true"}, INT([2, 1])},
    {"Pack", {COMPLEX64([1, 2]), "[3]"}, COMPLEX64([[[1, 2]], [[3, 0]]])},
    {"Pack", {"[]", "[]"}, EMPTY(2, 0)},
    {"Pack", {"[1, 2]", "[3]"}, .error = ERR_SHAPE_MISMATCH},
    {"Unpack", {MATRIX}, "[2, 5]", "'axis': 1", .output = 1, .more = {"[3, 6]"}, SMOOTH},
    {"Unpack", {"[true, false]"}, "true", .more = {"false"}},
    {"Unpack", {"[1, 2]"}, .output = 2, .error = ERR_UNKNOWN_NAME},
    {"Unpack", {"1"}, .error = ERR_SHAPE_MISMATCH},
    {"SplitV", {MATRIX}, "[[1, 2], [4, 5]]", "'numOrSizeSplits': [-1, 0, 1], 'axis': 1", .more = {EMPTY(2, 0), "[[3], [6]]"}, SMOOTH},
    {"Split", {INT([1, 2, 3, 4])}, INT([1, 2]), "'numOrSizeSplits': 2", .more = {INT([3, 4])}},
    {"SplitV", {"[1, 2, 3]"}, .attrs = "'numOrSizeSplits': 2", .error = ERR_SHAPE_MISMATCH},
    {"SplitV", {"[1, 2, 3]"}, .attrs = "'numOrSizeSplits': [-1, -1]", .error = ERR_SHAPE_MISMATCH},
    {"SplitV", {"[1, 2, 3]"}, .attrs = "'numOrSizeSplits': 0", .error = ERR_INVALID_ATTR},
    {"Reverse", {MATRIX}, "[[3, 2, 1], [6, 5, 4]]", "'dims': [-1]", SMOOTH},
    {"Reverse", {MATRIX}, "[[6, 5, 4], [3, 2, 1]]"},
    {"Reverse", {COMPLEX64([1, 2, 3, 4])}, COMPLEX64([3, 4, 1, 2]), "'axis': 0"},
    {"Reverse", {"[]"}, "[]"},
    {"FlipLeftRight", {IMAGE}, SHAPED((1, 2, 3, 1), 3, 2, 1, 6, 5, 4), SMOOTH},
    {"FlipLeftRight", {MATRIX}, .error = ERR_SHAPE_MISMATCH},

    {"StridedSlice", {MATRIX}, "[[6, 4]]", "'begin': [1, -1], 'end': [9, 0], 'strides': [1, -2], 'endMask': 2", BATCHED},
    {"StridedSlice", {MATRIX}, "[[3], [6]]", "'begin': [0, -1, 0], 'end': [0, 0, 0], 'ellipsisMask': 1, 'shrinkAxisMask': 2, 'newAxisMask': 4"},
    {"StridedSlice", {MATRIX}, "[[4, 5, 6], [1, 2, 3]]", "'begin': [0], 'end': [-9], 'strides': [-1], 'beginMask': 1"},
    {"StridedSlice", {INT([1, 2, 3])}, INT([3]), "'begin': [2147483647], 'end': [-2147483648], 'strides': [-2147483648]"},
    {"StridedSlice", {"[1, 2, 3]"}, "[]", "'begin': [2], 'end': [1]", .gradients = {"[0, 0, 0]"}},
    {"StridedSlice", {"[1, 2, 3]"}, .attrs = "'begin': [3], 'end': [4], 'shrinkAxisMask': 1", .error = ERR_SHAPE_MISMATCH},
    {"StridedSlice", {"[1, 2, 3]"}, .attrs = "'begin': [0], 'end': [1], 'strides': [0]", .error = ERR_INVALID_ATTR},
    {"StridedSlice", {"[1, 2, 3]"}, .attrs = "'begin': [0, 0], 'end': [1, 1]", .error = ERR_SHAPE_MISMATCH},
    {"MirrorPad", {MATRIX}, "[[6, 5, 4, 5, 6, 5], [3, 2, 1, 2, 3, 2], [6, 5, 4, 5, 6, 5]]", "'paddings': [[1, 0], [2, 1]], 'mode': 'reflect'", SMOOTH},
    {"MirrorPad", {INT([1, 2])}, INT([2, 1, 1, 2, 2]), "'paddings': [[2, 1]], 'mode': 'symmetric'"},
    {"MirrorPad", {"[1, 2]"}, .attrs = "'paddings': [[2, 0]], 'mode': 'reflect'", .error = ERR_SHAPE_MISMATCH},
    {"Diag", {"[1, 2]"}, "[[1, 0], [0, 2]]", SMOOTH},
    {"Diag", {"[[NaN, 2]]"}, "[[[[NaN, 0]], [[0, 2]]]]"},
    {"Diag", {"[]"}, EMPTY(0, 0)},

    {"DepthToSpace", {SHAPED((1, 1, 2, 4), 1, 2, 3, 4, 5, 6, 7, 8)}, SHAPED((1, 2, 4, 1), 1, 2, 5, 6, 3, 4, 7, 8), "'blockSize': 2", SMOOTH},
    {"DepthToSpace", {SHAPED((1, 8, 1, 1), 1, 2, 3, 4, 5, 6, 7, 8)}, SHAPED((1, 2, 2, 2), 1, 3, 5, 7, 2, 4, 6, 8), "'blockSize': 2, 'dataFormat': 'NCHW'"},
    {"DepthToSpace", {IMAGE}, .attrs = "'blockSize': 2", .error = ERR_SHAPE_MISMATCH},
    {"SpaceToBatchND", {IMAGE}, BLOCKS, "'blockShape': [2, 2], 'paddings': [[0, 0], [1, 0]]", SMOOTH},
    {"SpaceToBatchND", {INT([[1, 2, 3, 4], [5, 6, 7, 8]])}, INT([[1, 3], [5, 7], [2, 4], [6, 8]]), "'blockShape': [2], 'paddings': [[0, 0]]"},
    {"SpaceToBatchND", {IMAGE}, .attrs = "'blockShape': [2, 2], 'paddings': [[0, 0], [0, 0]]", .error = ERR_SHAPE_MISMATCH},
    {"BatchToSpaceND", {BLOCKS}, IMAGE, "'blockShape': [2, 2], 'crops': [[0, 0], [1, 0]]", SMOOTH},
    {"BatchToSpaceND", {SHAPED((12, 1, 1), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)}, "[[[1, 3, 5], [7, 9, 11]], [[2, 4, 6], [8, 10, 12]]]", "'blockShape': [2, 3], 'crops': [[0, 0], [0, 0]]"},
    {"BatchToSpaceND", {BLOCKS}, .attrs = "'blockShape': [3], 'crops': [[0, 0]]", .error = ERR_SHAPE_MISMATCH},
    {"BatchToSpaceND", {BLOCKS}, .attrs = "'blockShape': [2], 'crops': [[2, 1]]", .error = ERR_SHAPE_MISMATCH},
    {0},
};
// clang-format on
