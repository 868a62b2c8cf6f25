#include "tests/ops/case.h"

// clang-format off
#define CARRY(start, next) "'carry': {'u': {'start': " start ", 'next': " next "}}"
#define BODY(...) ", 'body': [" __VA_ARGS__ "]"
#define TIMES_B BODY(NODE(v, Mul, "'u', 'b'"))
#define LOOP(...) .arguments = "", .attrs = __VA_ARGS__

const Case LOOP_CASES[] = {
    {"Loop", {"[1, 2]", "[2, 0.5]"}, "[8, 0.25]", LOOP("'steps': 3, 'trace': ['u'], " CARRY("'a'", "'v'") TIMES_B),
     .more = {"[[1, 2], [2, 1], [4, 0.5]]", INT(3)}, BATCHED},
    {"Loop", {"[1, 2]", "[[2, 3], [0.5, -1]]"}, "[1, -6]", LOOP("'scan': {'b': 'b'}, " CARRY("'a'", "'v'") TIMES_B), BATCHED},
    {"Loop", {"[1, 2]", "[[2, 3], [0.5, -1]]"}, "[2, 6]", LOOP("'steps': 1, 'scan': {'b': 'b'}, " CARRY("'a'", "'v'") TIMES_B), SMOOTH},
    {"Loop", {"[[1, 2]]", "[[0, 1], [2, 0]]"}, "[[8, 2]]", LOOP("'steps': 3, " CARRY("'a'", "'v'") BODY(NODE(v, MatMul, "'u', 'b'"))), BATCHED},
    {"Loop", {"1.5", "2"}, "[1.5, 3, 6, 0, 0]", .output = 1, .more = {INT(3)}, BATCHED,
     LOOP("'steps': 5, 'until': 'done', 'trace': 'u', " CARRY("'a'", "'v'") BODY(NODE(v, Mul, "'u', 'b'") ", " NODE(done, Greater, "'v', 10")))},
    {"Loop", {"[1, 2]", "2"}, "[1, 2]", LOOP("'steps': 0, 'trace': ['v'], " CARRY("'a'", "'v'") TIMES_B), .more = {EMPTY(0, 2), INT(0)}, .gradients = {"[1, 1]", "0"}},
    {"Loop", {"[1, 2]", EMPTY(0, 2)}, "[1, 2]", LOOP("'scan': {'b': 'b'}, " CARRY("'a'", "'v'") TIMES_B)},
    {"Loop", {"[]", "2"}, "[]", LOOP("'steps': 2, 'trace': ['u'], " CARRY("'a'", "'v'") TIMES_B), .more = {EMPTY(2, 0)}},
    {"Loop", {"[1, 2, 3]"}, "[1, 4, 9]", LOOP("'scan': {'x': 'a'}, 'trace': ['v']" BODY(NODE(v, Square, "'x'"))), SMOOTH},
    {"Loop", {COMPLEX64([1, 0]), COMPLEX64([0, 1])}, COMPLEX64([0, -1]), LOOP("'steps': 3, " CARRY("'a'", "'v'") TIMES_B)},

    {"Loop", {INT([1, 2])}, INT(2), LOOP("'scan': {'x': 'a'}, " CARRY("0", "'x'"))},
    /* Numbers without a dtype may be indices. */
    {"Loop", {"[10, 20, 30]", "[2, 0]"}, "[30, 10]", LOOP("'scan': {'i': 'b'}, 'trace': 'v'" BODY(NODE(v, Gather, "'a', 'i'"))), .gradients = {"[1, 0, 1]"}},
    {"Loop", {"[10, 20, 30]", "[0.5, 0]"}, LOOP("'scan': {'i': 'b'}, 'trace': 'v'" BODY(NODE(v, Gather, "'a', 'i'"))), .error = ERR_INVALID_VALUE},
    {"Loop", {"[10, 20, 30]", INT([3, 0])}, LOOP("'scan': {'i': 'b'}, 'trace': 'v'" BODY(NODE(v, Gather, "'a', 'i'"))), .error = ERR_INVALID_VALUE},

    {"Loop", {"1", "2"}, LOOP(CARRY("'a'", "'v'") TIMES_B), .error = ERR_INVALID_ATTR},
    {"Loop", {"1", "2"}, LOOP("'steps': 1.5, " CARRY("'a'", "'v'") TIMES_B), .error = ERR_INVALID_ATTR},
    {"Loop", {"1", "2"}, LOOP("'steps': 1e7, " CARRY("'a'", "'v'") TIMES_B), .error = ERR_LIMIT_EXCEEDED},
    {"Loop", {"1", "[2, 3]"}, LOOP("'steps': 2, " CARRY("'a'", "'v'") TIMES_B), .error = ERR_SHAPE_MISMATCH},
    {"Loop", {INT(1), "2"}, LOOP("'steps': 2, " CARRY("'a'", "'v'") TIMES_B), .error = ERR_DTYPE_MISMATCH},
    {"Loop", {"1", "[2, 3]"}, LOOP("'steps': 3, 'scan': {'b': 'b'}, " CARRY("'a'", "'v'") TIMES_B), .error = ERR_SHAPE_MISMATCH},
    {"Loop", {"[1]", "[2, 3]"}, LOOP("'scan': {'p': 'a', 'q': 'b'}, 'trace': 'p'"), .error = ERR_SHAPE_MISMATCH},
    {"Loop", {"1"}, LOOP("'scan': {'p': 'a'}, 'trace': 'p'"), .error = ERR_SHAPE_MISMATCH},
    {"Loop", {"1", "2"}, LOOP("'steps': 2, 'until': 'v', " CARRY("'a'", "'v'") TIMES_B), .error = ERR_DTYPE_MISMATCH},
    {"Loop", {"1", "2"}, LOOP("'steps': 2, " CARRY("'v'", "'v'") TIMES_B), .error = ERR_UNKNOWN_NAME},
    {"Loop", {"1"}, LOOP("'steps': 2, " CARRY("'a'", "'y'")), .error = ERR_CYCLE},
    {"Loop", {"1"}, LOOP("'steps': 2, " CARRY("'a'", "'u'") BODY(NODE(u, Neg, "'a'"))), .error = ERR_DUPLICATE},
    {"Loop", {"[1, 1]"}, LOOP("'steps': 2, " CARRY("'a'", "'v'") BODY(NODE(v, Unique, "'u'"))), .error = ERR_INVALID_REQUEST},
    {0},
};
// clang-format on
