/* Comparisons, logical ops and Select. */
#include "tests/ops/case.h"

#define PAIRS                                                                                      \
    {                                                                                              \
        "[1, 2, 3, NaN, -0.0]", "[2, 2, 2, NaN, 0]"                                                \
    }
#define SPECIALS                                                                                   \
    {                                                                                              \
        "[NaN, Infinity, -Infinity, 3e38]"                                                         \
    }
#define TRUTH_TABLE                                                                                \
    {                                                                                              \
        "[[false], [true]]", "[false, true]"                                                       \
    }
#define POSITIVE NODE(positive, Greater, "'a', 0") ", "

// clang-format off
const Case LOGIC_CASES[] = {
    {"Equal", PAIRS, "[false, true, false, false, true]"},
    {"Equal", {"[NaN, 1]"}, "[false, true]", .arguments = "'a', 'a'"},
    {"Equal", {INT([16777216, 16777217])}, "[false, true]", .arguments = "'a', 16777217"},
    {"Equal", TRUTH_TABLE, "[[true, false], [false, true]]"},
    {"NotEqual", PAIRS, "[true, false, true, true, false]"},
    {"Less", PAIRS, "[true, false, false, false, false]"},
    {"Less", {INT([1, 2])}, "[true, false]", .arguments = "'a', 1.5"},
    {"LessEqual", PAIRS, "[true, true, false, false, true]"},
    {"Greater", PAIRS, "[false, false, true, false, false]"},
    {"GreaterEqual", PAIRS, "[false, true, true, false, true]"},
    {"IsNan", SPECIALS, "[true, false, false, false]"},
    {"IsInf", SPECIALS, "[false, true, true, false]"},
    {"IsFinite", SPECIALS, "[false, false, false, true]"},
    {"LogicalAnd", TRUTH_TABLE, "[[false, false], [false, true]]"},
    {"LogicalOr", TRUTH_TABLE, "[[false, true], [true, true]]"},
    {"LogicalNot", {"[true, false]"}, "[false, true]"},
    {"LogicalNot", {INT([1])}, .error = ERR_DTYPE_MISMATCH},

    {"Select", {"[[true], [false]]", "[1, 2]", "3"}, "[[1, 2], [3, 3]]", SMOOTH},
    {"Select", {"[true, false]", INT([16777217, 2])}, INT([16777217, -1]), .arguments = "'a', 'b', -1"},
    {"Select", {"[true, false]", "[1, NaN]", "[Infinity, 2]"}, "[1, 2]", .gradients = {NULL, "[1, 0]", "[0, 1]"}},
    /* The side that is not taken adds nothing, even where its own derivative is not finite. */
    {"Select", {"[-1, 0, 4]"}, "[0, 0, 2]", .gradients = {"[0, 0, 0.25]"},
     .nodes = POSITIVE NODE(root, Sqrt, "'a'"), .arguments = "'positive', 'root', 0"},
    {"Select", {"[-1, 0, 1]"}, "[-1, 0, 0]", .gradients = {"[1, 1, 1]"},
     .nodes = POSITIVE NODE(ln, Log, "'a'") ", " NODE(term, Mul, "'a', 'ln'"), .arguments = "'positive', 'term', 'a'"},
    {"Select", {"[-1, 4]", "3"}, "[0, 6]", .gradients = {"[0, 0.75]", "2"},
     .nodes = POSITIVE NODE(root, Sqrt, "'a'") ", " NODE(term, Mul, "'b', 'root'"), .arguments = "'positive', 'term', 0"},
    {"Select", {"[-1, 4]"}, "[-1, 2]", SMOOTH,
     .nodes = POSITIVE NODE(root, Sqrt, "'a'"), .arguments = "'positive', 'root', 'a'"},
    {0},
};
// clang-format on
