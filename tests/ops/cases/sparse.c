#include "tests/ops/case.h"

// clang-format off
#define ROWS "[[1, 2], [3, 4], [5, 6]]"

const Case SPARSE_CASES[] = {
    {"SparseFillEmptyRows", {"[[2, 1], [0, 3], [2, 0]]", INT([5, 6, 7]), "[4, 5]", INT(-1)}, INT([[0, 3], [1, 0], [2, 1], [2, 0], [3, 0]]),
     .more = {INT([6, -1, 5, 7, -1]), "[false, true, false, true]", INT([2, 0, 3])}},
    {"SparseFillEmptyRows", {INT([[1, 1]]), "[2]", INT([3, 2]), "0.5"}, "[0.5, 2, 0.5]", .output = 1, SMOOTH},
    {"SparseFillEmptyRows", {EMPTY_INT(0, 2), "[]", "[1, 2]", "9"}, INT([[0, 0]]), .more = {"[9]", "[true]", EMPTY_INT(0)}},
    {"SparseFillEmptyRows", {"[[3, 0]]", "[1]", "[3, 2]", "0"}, .error = ERR_INVALID_VALUE},
    {"SparseFillEmptyRows", {"[[0, 0]]", "[1, 2]", "[3, 2]", "0"}, .error = ERR_SHAPE_MISMATCH},
    {"SparseReshape", {"[[0, 2], [1, 0], [1, 2]]", "[2, 3]", "[-1, 2]"}, INT([[1, 0], [1, 1], [2, 1]]), .more = {INT([3, 2])}},
    /* The flat position is past int32. */
    {"SparseReshape", {"[[99999, 99998]]", "[100000, 100000]", "[10, -1]"}, INT([[9, 999999998]]), .more = {INT([10, 1000000000])}},
    {"SparseReshape", {"[[0, 0]]", "[2, 3]", "[4, -1]"}, .error = ERR_SHAPE_MISMATCH},
    {"SparseReshape", {"[[0, 0]]", "[2, 3]", "[-1, -1]"}, .error = ERR_INVALID_VALUE},
    {"SparseReshape", {"[[0, 3]]", "[2, 3]", "[6]"}, .error = ERR_INVALID_VALUE},
    {"SparseSegmentSum", {ROWS, INT([2, 0, 2]), INT([0, 0, 2])}, "[[6, 8], [0, 0], [5, 6]]", SMOOTH},
    {"SparseSegmentSum", {INT([1, 2]), "[]", "[]"}, EMPTY_INT(0)},
    {"SparseSegmentSum", {ROWS, "[0, 1]", "[1, 0]"}, .error = ERR_INVALID_VALUE},
    {"SparseSegmentSum", {ROWS, "[3]", "[0]"}, .error = ERR_INVALID_VALUE},
    {"SparseSegmentSum", {ROWS, "[0]", "[2147483647]"}, .error = ERR_LIMIT_EXCEEDED},
    {"SparseSegmentMean", {ROWS, INT([2, 0, 2]), INT([0, 0, 2])}, "[[3, 4], [0, 0], [5, 6]]", SMOOTH},
    {0},
};
// clang-format on
