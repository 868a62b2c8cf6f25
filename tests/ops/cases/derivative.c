#include "tests/ops/case.h"

#define CUBE NODE(square, Square, "'a'") ", " NODE(cube, Mul, "'square', 'a'")
#define PRODUCT NODE(product, Mul, "'a', 'b'")
#define GUARDED_ROOT                                                                               \
    NODE(root, Sqrt, "'a'")                                                                        \
    ", " NODE(positive, Greater, "'a', 0") ", " NODE(guarded, Select, "'positive', 'root', 0")

// clang-format off
const Case DERIVATIVE_CASES[] = {
    {"Grad", {"[1, -2]"}, "[3, 12]", .nodes = CUBE, .arguments = "'cube', 'a'"},
    {"Grad", {"[1, -2]", "[2, 0.5]"}, "[6, 6]", .nodes = CUBE, .arguments = "'cube', 'a', 'b'", SMOOTH},
    {"Grad", {"[1, -2]"}, "[-3, -12]", .nodes = CUBE, .arguments = "'cube', 'a', -1"},
    {"Grad", {"[1, -2]"}, "[6, -12]", .nodes = CUBE ", " NODE(slope, Grad, "'cube', 'a'"), .arguments = "'slope', 'a'"},
    {"Grad", {"[1, 2]"}, "[1, 1]", .arguments = "'a', 'a'"},
    {"Grad", {"[1, 2]", "[[3]]"}, "[[0]]"},
    {"Grad", {"[1, 2]", "3"}, "3", .nodes = PRODUCT, .arguments = "'product', ['a', 'b']", .output = 1},
    /* Naming an inner node does not block the path through it. */
    {"Grad", {"[1, -2]"}, "[1, -2]", .nodes = CUBE, .arguments = "'cube', ['square', 'a']"},
    {"Grad", {"[1, -2]"}, "[3, 12]", .nodes = CUBE, .arguments = "'cube', ['square', 'a']", .output = 1},
    /* Two nodes with equal values are still two variables. */
    {"Grad", {"[3]"}, "[0]", .nodes = CUBE ", " NODE(twin, Square, "'a'"), .arguments = "'cube', 'twin'"},
    /* Nothing flows through a bool. */
    {"Grad", {"[2, -2]"}, "[1, 0]", .nodes = NODE(b, Greater, "'a', 0") ", " PRODUCT, .arguments = "'product', 'a'"},
    {"Grad", {"[1]", INT([2])}, .nodes = PRODUCT, .arguments = "'product', 'b'", .error = ERR_DTYPE_MISMATCH},
    {"Grad", {"[1, 2]"}, .arguments = "'a', 'a', [1, 2, 3]", .error = ERR_SHAPE_MISMATCH},

    {"Jvp", {"[1, -2]", "[2, 0.5]"}, "[6, 6]", .nodes = CUBE, .arguments = "'cube', 'a', 'b'", SMOOTH},
    {"Jvp", {"[1, 2]", "3"}, "[13, 17]", .nodes = PRODUCT, .arguments = "'product', ['a', 'b'], [[1, -1], 10]"},
    {"Jvp", {"[1, -2]"}, "[6, -12]", .nodes = CUBE ", " NODE(slope, Jvp, "'cube', 'a', 1"), .arguments = "'slope', 'a', 1"},
    {"Jvp", {"[1, 2]", "[[3]]"}, "[0, 0]", .arguments = "'a', 'b', 1"},
    {"Jvp", {"[-1, 4]"}, "[0, 0.25]", .nodes = GUARDED_ROOT, .arguments = "'guarded', 'a', 1"},
    {"Jvp", {"[]"}, "[]", .nodes = CUBE, .arguments = "'cube', 'a', 'a'"},
    {"Jvp", {"[1, 2]"}, .arguments = "'a', 'a', [1, 2, 3]", .error = ERR_SHAPE_MISMATCH},
    {"Jvp", {"[1, 2]", "3"}, .nodes = PRODUCT, .arguments = "'product', ['a', 'b'], ['a']", .error = ERR_INVALID_REQUEST},

    {"Jacobian", {"[1, -2]"}, "[[3, 0], [0, 12]]", .nodes = CUBE, .arguments = "'cube', 'a'", BATCHED},
    {"Jacobian", {"[1, 2]", "3"}, "[[3, 0], [0, 3]]", .nodes = PRODUCT, .arguments = "'product', ['a', 'b']", .more = {"[1, 2]"}},
    {"Jacobian", {"[1, 2]", "[[3]]"}, "[[[0]], [[0]]]"},
    {"Jacobian", {"[1, 2]", "[]"}, EMPTY(2, 0)},
    {"Jacobian", {"[-1, 4]"}, "[[0, 0], [0, 0.25]]", .nodes = GUARDED_ROOT, .arguments = "'guarded', 'a'"},
    /* An infinite slope spoils only its own entry. */
    {"Jacobian", {"[0, 4]"}, "[[Infinity, 0], [0, 0.25]]", .nodes = GUARDED_ROOT, .arguments = "'root', 'a'"},
    {"Jacobian", {"[[[[[1]]]]]"}, .arguments = "'a', 'a'", .error = ERR_SHAPE_MISMATCH},

    {"StopGradient", {"[1, 2]"}, "[1, 2]", .gradients = {"[0, 0]"}},
    {"Grad", {"[3, 4]"}, "[3, 4]", .nodes = NODE(b, StopGradient, "'a'") ", " PRODUCT, .arguments = "'product', 'a'"},
    {0},
};
// clang-format on
