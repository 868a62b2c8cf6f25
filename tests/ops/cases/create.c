#include "tests/ops/case.h"

// clang-format off
const Case CREATE_CASES[] = {
    {"Fill", .wanted = "[[1.5], [1.5]]", "'shape': [2, 1], 'value': 1.5"},
    {"Fill", .wanted = "-Infinity", "'shape': [], 'value': -Infinity"},
    {"Fill", .wanted = "[true]", "'shape': [1], 'value': true"},
    {"Fill", .wanted = INT([16777217]), "'shape': [1], 'value': 16777217, 'dtype': 'int32'"},
    {"Fill", .attrs = "'shape': [1], 'value': 0.5, 'dtype': 'int32'", .error = ERR_INVALID_ATTR},
    {"Fill", .attrs = "'shape': [-1], 'value': 0", .error = ERR_INVALID_ATTR},
    {"ZerosLike", {"[1, 2]"}, "[0, 0]", SMOOTH},
    {"ZerosLike", {"[[true]]"}, "[[false]]"},
    {"OnesLike", {"[3, 4]"}, "[1, 1]", SMOOTH},
    {"OnesLike", {COMPLEX64([5, 6])}, COMPLEX64([1, 0])},
    {"Range", .wanted = "[0, 1, 2]", "'start': 0, 'stop': 3"},
    {"Range", .wanted = "[3, 2, 1]", "'start': 3, 'stop': 0"},
    {"Range", .wanted = "[1, 0.5, 0, -0.5]", "'start': 1, 'stop': -0.75, 'step': -0.5"},
    {"Range", .wanted = "[]", "'start': 2, 'stop': 2"},
    {"Range", .wanted = INT([16777217, 16777220]), "'start': 16777217, 'stop': 16777221, 'step': 3, 'dtype': 'int32'"},
    {"Range", .attrs = "'start': 0, 'stop': 1, 'step': 0", .error = ERR_INVALID_ATTR},
    {"Range", .attrs = "'start': 0, 'stop': 1e30", .error = ERR_LIMIT_EXCEEDED},
    {"LinSpace", .wanted = "[-0.3, -0.1, 0.1, 0.3]", "'start': -0.3, 'stop': 0.3, 'num': 4"},
    {"LinSpace", .wanted = "[2]", "'start': 2, 'stop': 9, 'num': 1"},
    {"OneHot", {"[2, 0, -1, 3]"}, INT([[0, 0, 1], [1, 0, 0], [0, 0, 0], [0, 0, 0]]), "'depth': 3"},
    {"OneHot", {INT(1)}, "[-1, 0.5]", "'depth': 2, 'onValue': 0.5, 'offValue': -1, 'dtype': 'float32'"},
    {"OneHot", .arguments = "[0.5]", .attrs = "'depth': 2", .error = ERR_INVALID_TENSOR},
    {0},
};
// clang-format on
