#include "tests/ops/case.h"

// clang-format off
/* With these splits: [[1, 2], [], [3]]. */
#define VALUES "[1, 2, 3]"
#define SPLITS INT([0, 2, 2, 3])
#define PARTITIONS(names) "'rowPartitionTypes': [" names "]"

const Case RAGGED_CASES[] = {
    {"RaggedGather", {INT([0, 1, 3]), "[7, 8, 9]", INT(1)}, "[8, 9]"},
    {"RaggedGather", {SPLITS, VALUES, INT([2, 1, 0, 2])}, "[3, 1, 2, 3]", .output = 1, SMOOTH},
    {"RaggedGather", {SPLITS, VALUES, "[[2, 1], [0, 2]]"}, INT([0, 2, 4]), .more = {INT([0, 1, 1, 3, 4]), "[3, 1, 2, 3]"}},
    {"RaggedGather", {"[0, 1, 3]", SPLITS, VALUES, "[1, 0]"}, INT([0, 2, 3]), .arguments = "['a', 'b'], 'c', 'd'", .more = {INT([0, 0, 1, 3]), "[3, 1, 2]"}},
    {"RaggedGather", {SPLITS, VALUES, "[]"}, INT([0]), .more = {"[]"}},
    {"RaggedGather", {SPLITS, VALUES, "[3]"}, .error = ERR_INVALID_VALUE},
    {"RaggedGather", {"[0, 4]", VALUES, "[0]"}, .error = ERR_INVALID_VALUE},
    {"RaggedGather", {"[0, 2, 1]", VALUES, "[0]"}, .error = ERR_INVALID_VALUE},
    {"RaggedRange", {"[0, 3]", "[1.5, 2]", "[1, -0.75]"}, "[0, 1, 3, 2.25]", .output = 1, SMOOTH},
    {"RaggedRange", {INT([16777217, 5, 16777219]), INT(16777220), INT([2, -1, 2])}, INT([0, 2, 2, 3]), .more = {INT([16777217, 16777219, 16777219])}},
    {"RaggedRange", {"[]", "1", "1"}, INT([0]), .more = {"[]"}},
    {"RaggedRange", {"0", "1", "0"}, .error = ERR_INVALID_VALUE},
    {"RaggedRange", {"0", "1e30", "1"}, .error = ERR_LIMIT_EXCEEDED},
    {"RaggedTensorToTensor", {INT(-1), VALUES, "9", SPLITS}, "[[1, 2], [9, 9], [3, 9]]", PARTITIONS("'ROW_SPLITS'"), SMOOTH},
    {"RaggedTensorToTensor", {"[4, 1]", VALUES, "9", SPLITS}, "[[1], [9], [3], [9]]", PARTITIONS("'ROW_SPLITS'")},
    {"RaggedTensorToTensor", {"[-1, -1, 2]", "[[1, 2], [3, 4]]", "[8, 9]", "3", "[0, 2]"}, "[[[1, 2]], [[8, 9]], [[3, 4]]]", PARTITIONS("'FIRST_DIM_SIZE', 'VALUE_ROWIDS'"), .arguments = "'a', 'b', 'c', ['d', 'e']"},
    {"RaggedTensorToTensor", {"-1", VALUES, "0", "[0, 1, 3]", "[0, 2, 2, 3]"}, "[[[1, 2], [0, 0]], [[0, 0], [3, 0]]]", PARTITIONS("'ROW_SPLITS', 'ROW_SPLITS'"), .arguments = "'a', 'b', 'c', ['d', 'e']"},
    {"RaggedTensorToTensor", {"-1", VALUES, "0", "[0, 4]"}, .attrs = PARTITIONS("'ROW_SPLITS'"), .error = ERR_INVALID_VALUE},
    {"RaggedTensorToTensor", {"[1, 1, 1]", VALUES, "0", SPLITS}, .attrs = PARTITIONS("'ROW_SPLITS'"), .error = ERR_SHAPE_MISMATCH},
    {"RaggedTensorToTensor", {"-1", VALUES, "0", SPLITS}, .attrs = PARTITIONS("'VALUE_ROWIDS'"), .error = ERR_INVALID_ATTR},
    {0},
};
// clang-format on
