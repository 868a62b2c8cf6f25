#include "tests/ops/case.h"

// clang-format off
const Case SET_CASES[] = {
    {"Unique", {"[3, 1, 2]"}, "[3, 1, 2]", .more = {INT([0, 1, 2])}, SMOOTH},
    {"Unique", {"[3, 1, 3, 2, 1]"}, "[3, 1, 2]", .more = {INT([0, 1, 0, 2, 1])}, .gradients = {"[1, 1, 0, 1, 0]"}},
    {"Unique", {"[0, NaN, -0.0, NaN]"}, "[0, NaN, NaN]", .more = {INT([0, 1, 0, 2])}},
    {"Unique", {INT([[1, 1, 1], [2, 3, 2]])}, INT([[1, 1], [2, 3]]), "'axis': 1", .more = {INT([0, 1, 0])}},
    {"Unique", {"[true, true]"}, "[true]"},
    {"Unique", {"[]"}, "[]", .more = {EMPTY_INT(0)}},
    {"Unique", {EMPTY(2, 0)}, EMPTY(1, 0), .more = {INT([0, 0])}},
    {"Unique", {"1"}, .error = ERR_SHAPE_MISMATCH},
    {"Where", {"[[true, false], [true, true]]"}, INT([[0, 0], [1, 0], [1, 1]])},
    {"Where", {"true"}, EMPTY_INT(1, 0)},
    {"Where", {"[false]"}, EMPTY_INT(0, 1)},
    {"Where", {"[0, NaN, -2]"}, INT([[1], [2]])},
    {0},
};
// clang-format on
