/* What is certain about the random ops. Their statistics are in tests/ops/randomness.c. */
#include "tests/ops/case.h"

// clang-format off
const Case RANDOM_CASES[] = {
    {"RandomUniform", .wanted = EMPTY(2, 0), "'shape': [2, 0]"},
    {"RandomUniform", .attrs = "'shape': [-1]", .error = ERR_INVALID_ATTR},
    {"RandomStandardNormal", .wanted = "[]", "'shape': [0], 'seed': 1"},
    {"Multinomial", {"[[-Infinity, 0, -Infinity], [0, 0, 1000]]"}, INT([[1, 1], [2, 2]]), "'numSamples': 2"},
    {"Multinomial", {"[0, 0, 1, 0]"}, INT([2, 2, 2]), "'numSamples': 3, 'normalized': true"},
    {"Multinomial", {"[[5]]"}, INT([[0]]), "'numSamples': 1"},
    {"Multinomial", {"[]"}, .attrs = "'numSamples': 1", .error = ERR_SHAPE_MISMATCH},
    {0},
};
// clang-format on
