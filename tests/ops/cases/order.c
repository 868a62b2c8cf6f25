/* Short rows. Long ones are in tests/ops/sequences.c. */
#include "tests/ops/case.h"

// clang-format off
#define MATRIX "[[1, 5, 3], [4, 2, 6]]"

const Case ORDER_CASES[] = {
    {"Cumsum", {MATRIX}, "[[1, 6, 9], [4, 6, 12]]", "'axis': 1", BATCHED},
    {"Cumsum", {MATRIX}, "[[4, 2, 6], [0, 0, 0]]", "'exclusive': true, 'reverse': true", .gradients = {"[[0, 0, 0], [1, 1, 1]]"}},
    {"Cumsum", {"[1, Infinity, 2]"}, "[0, 1, Infinity]", "'exclusive': true"},
    {"Cumsum", {"[true, false, true]"}, INT([1, 1, 2])},
    {"Cumsum", {COMPLEX64([1, 2, 3, 4])}, COMPLEX64([1, 2, 4, 6])},
    {"Cumsum", {"[]"}, "[]", .gradients = {"[]"}},
    {"Cumsum", {"1"}, .error = ERR_SHAPE_MISMATCH},
    {"Cumprod", {"[[1, 2, -1.5], [0.5, 0, 2]]"}, "[[1, 2, -3], [0.5, 0, 0]]", "'axis': 1", BATCHED},
    {"Cumprod", {"[2, 0, 3, 4]"}, "[0, 12, 4, 1]", "'exclusive': true, 'reverse': true", .gradients = {"[0, 12, 4, 4]"}},
    {"Cumprod", {"[3]"}, "[3]", .gradients = {"[1]"}},
    {"Cumprod", {INT([65536, 65537, 2])}, INT([65536, 65536, 131072])},

    {"TopK", {MATRIX}, "[[5, 3], [6, 4]]", "'k': 2", .more = {INT([[1, 2], [2, 0]])}, BATCHED},
    {"TopK", {"[-0.0, 0, NaN, -Infinity, Infinity, -1]"}, "[NaN, Infinity, 0, 0, -1, -Infinity]", "'k': 6", .more = {INT([2, 4, 0, 1, 5, 3])}},
    {"TopK", {INT([-2147483648, 2147483647, 0])}, INT([2147483647, 0, -2147483648]), "'k': 3"},
    {"TopK", {"[false, true, true]"}, "[true]", .more = {INT([1])}},
    {"TopK", {MATRIX}, EMPTY(2, 0), "'k': 0", .more = {EMPTY_INT(2, 0)}},
    {"TopK", {MATRIX}, .attrs = "'k': 4", .error = ERR_SHAPE_MISMATCH},
    {"TopK", {MATRIX}, .attrs = "'k': -1", .error = ERR_INVALID_ATTR},
    {"Sort", {MATRIX}, "[[1, 3, 5], [2, 4, 6]]", .more = {INT([[0, 2, 1], [1, 0, 2]])}, SMOOTH},
    {"Sort", {"[[1, 5], [4, 2], [1, 7]]"}, "[[4, 7], [1, 5], [1, 2]]", "'axis': 0, 'descending': true", .more = {INT([[1, 2], [0, 0], [2, 1]])}},
    {"Sort", {"[NaN, 0, -0.0, -Infinity, Infinity]"}, "[-Infinity, 0, 0, Infinity, NaN]", .more = {INT([3, 1, 2, 4, 0])}},
    {"Sort", {EMPTY(2, 0)}, EMPTY(2, 0)},
    {"Sort", {"1"}, .error = ERR_SHAPE_MISMATCH},
    {"SearchSorted", {"[[1, 3, 3], [0, 2, 4]]", "[[3, 9], [-1, 3]]"}, INT([[1, 3], [0, 2]])},
    {"SearchSorted", {INT([1, 3, 3, 16777217]), INT([3, 16777216])}, INT([3, 3]), "'side': 'right'"},
    {"SearchSorted", {"[]", "[1]"}, INT([0])},
    {"SearchSorted", {MATRIX, "[[1], [2], [3]]"}, .error = ERR_SHAPE_MISMATCH},
    {0},
};
// clang-format on
